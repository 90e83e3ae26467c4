#include "core/mapping/layout_rules.h"

#include "core/base/text.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <algorithm>

namespace ember {
namespace {

/// A record without a schema spells an enum as a struct whose one field is the capitalised variant.
bool isVariant(const PathStep& step, std::size_t siblings) {
    return step.container.starts_with("Enum") || (isCapitalised(step.name) && siblings == 1);
}

/// `entries` are in file order and share their first `depth` steps, which `prefix` spells.
void spell(std::span<const ParamEntry> entries, std::size_t depth, const std::string& prefix,
           std::vector<std::string>& paths) {
    std::vector<std::span<const ParamEntry>> children;
    for (auto first = entries.begin(); first != entries.end();) {
        const auto end = std::find_if(first + 1, entries.end(), [&](const ParamEntry& entry) {
            return entry.steps.size() == depth + 1 || first->steps.size() == depth + 1 ||
                   entry.steps[depth].name != first->steps[depth].name;
        });
        children.emplace_back(first, end);
        first = end;
    }
    const auto stepOf = [depth](const std::span<const ParamEntry>& child) -> auto& {
        return child.front().steps[depth];
    };
    const bool isList = std::ranges::all_of(children, [&](auto child) {
        return parseIndex(stepOf(child).name).has_value() && !stepOf(child).container.starts_with("Map");
    });
    for (std::size_t index = 0; index < children.size(); ++index) {
        const PathStep& step = stepOf(children[index]);
        const std::string name = isList ? std::to_string(index) : step.name;
        if (children[index].front().steps.size() == depth + 1)
            paths.push_back(childPath(prefix, torchFieldName(name)));
        else
            spell(children[index], depth + 1, isVariant(step, children.size()) ? prefix : childPath(prefix, name),
                  paths);
    }
}

bool hasField(const ParamEntry& entry, std::string_view name) {
    return !entry.steps.empty() && entry.steps.back().name == name;
}

}  // namespace

std::string_view torchFieldName(std::string_view field) {
    if (field == "gamma" || field == "alpha")
        return "weight";
    return field == "beta" ? "bias" : field;
}

bool isBatchCounter(const ParamEntry& entry) {
    return hasField(entry, "num_batches_tracked");
}

bool mayBeLinearWeight(const ParamEntry& entry) {
    return hasField(entry, "weight") && entry.tensor().rank() == 2;
}

Tensor transposedMatrix(const Tensor& matrix) {
    if (matrix.hasValues())
        return permuted(matrix, {1, 0});
    return {matrix.dtype(), {matrix.shape()[1], matrix.shape()[0]}, nullptr, matrix.encoding()};
}

std::vector<std::string> neutralPaths(const ParamMap& params) {
    if (params.entries().size() == 1 && params.entries().front().steps.empty())
        return {""};
    std::vector<std::string> paths;
    paths.reserve(params.entries().size());
    spell(params.entries(), 0, {}, paths);
    return paths;
}

}  // namespace ember
