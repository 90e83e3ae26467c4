#include "core/graph/scopes.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/onnx/wire.h"

#include <algorithm>

namespace ember::diagram {
namespace {

constexpr std::size_t deepest = 16;
constexpr std::uint32_t nodeMetadataField = 9;

/// The exporter writes a Python list, from the model itself down to the node: "['', 'layer1', 'layer1.0', 'relu']".
std::vector<std::string> recordedScopes(const GraphNode& node) {
    std::vector<std::string> scopes;
    for (onnx::Fields field(node.original); field.next();) {
        if (field.number() != nodeMetadataField)
            continue;
        const auto [key, list] = onnx::readEntry(field.inner());
        if (key != "pkg.torch.onnx.name_scopes")
            continue;
        const std::vector<std::string_view> parts = split(list, '\'');
        for (std::size_t part = 1; part + 2 < parts.size() && scopes.size() < deepest; part += 2) {
            if (!parts[part].empty())
                scopes.emplace_back(parts[part]);
        }
    }
    return scopes;
}

std::vector<std::string> scopesInName(std::string_view name) {
    const bool hasSlashes = name.find('/') != std::string_view::npos;
    std::vector<std::string_view> steps = split(name, hasSlashes ? '/' : '.');
    if (steps.size() < (hasSlashes ? 2 : 3))
        return {};
    steps.pop_back();
    std::vector<std::string> scopes;
    std::string_view before;
    for (const std::string_view step : steps) {
        if (step.empty() || scopes.size() == deepest)
            continue;
        // Inside a Sequential the exporter repeats its name: "/layer1/layer1.0/conv1".
        const bool repeats = !before.empty() && step.starts_with(before) && step.substr(before.size()).starts_with('.');
        if (scopes.empty())
            scopes.emplace_back(step);
        else if (!hasSlashes && parseIndex(step))
            scopes.back().append(".").append(step);
        else
            scopes.push_back(scopes.back() + '.' + std::string(step.substr(repeats ? before.size() + 1 : 0)));
        before = step;
    }
    return scopes;
}

}  // namespace

std::vector<std::string> scopesOf(const GraphNode& node) {
    // Damaged metadata costs only the scopes.
    auto recorded = attempt([&] { return recordedScopes(node); });
    if (recorded && !recorded->empty())
        return std::move(*recorded);
    return scopesInName(node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name);
}

std::string stemOf(std::string_view name) {
    std::string stem(name);
    std::erase_if(stem, [](char letter) { return letter >= '0' && letter <= '9'; });
    return stem;
}

}  // namespace ember::diagram
