#include "core/model/flat_models.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/modules.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <unordered_set>

namespace ember {

constexpr auto unnamed = "tensor";

void guessModelLayout(Model& model) {
    model.layout = guessLayout(*model.tree).value_or(Layout::PyTorch);
    model.layoutGuessed = true;
}

Children namedTensors(const Model& model) {
    Children tensors = tensorsOf(model.tree);
    if (model.tree->tensor)
        tensors.front().name = unnamed;
    requireDistinctNames(tensors);
    return tensors;
}

void requireDistinctNames(const Children& tensors) {
    std::unordered_set<std::string_view> names;
    for (const Child& entry : tensors) {
        if (!names.insert(entry.name).second)
            fail(ErrorCode::InvalidArgument, fmt::format("two tensors have the path '{}'", entry.name),
                 "Rename one of them.");
    }
}

Child onlyTensorOf(const Model& model, std::string_view holder) {
    const Children tensors = namedTensors(model);
    if (tensors.size() != 1)
        fail(ErrorCode::InvalidArgument,
             fmt::format("{} holds one tensor, and this model has {}", holder, tensors.size()),
             "Write them all to .npz, or pick one.", Option::Tensor);
    return tensors.front();
}

Model modelOfOneTensor(const std::string& name, Tensor tensor) {
    Model model{.tree = treeFromDottedNames({{name.empty() ? unnamed : name, paramNode(std::move(tensor))}})};
    guessModelLayout(model);
    return model;
}

TextEntries metadataAsText(const Children& metadata, Diagnostics& losses) {
    TextEntries entries;
    std::unordered_set<std::string_view> keys;
    std::vector<std::string> dropped;
    for (const auto& [key, node] : metadata) {
        if (node->scalar && !std::holds_alternative<Bytes>(*node->scalar) && keys.insert(key).second)
            entries.emplace_back(key, formatScalar(*node->scalar));
        else
            dropped.push_back(key);
    }
    if (!dropped.empty())
        losses.push_back(noteThat("Metadata is kept as one text per key, so this drops " + listSome(dropped) + "."));
    return entries;
}

}  // namespace ember
