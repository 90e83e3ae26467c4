#include "core/graph/scopes.h"

#include "core/base/text.h"

namespace ember {

std::vector<std::string> scopesOf(const GraphNode& node) {
    if (node.scopes)
        return *node.scopes;
    const std::string_view name = node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
    const bool hasSlashes = name.find('/') != std::string_view::npos;
    std::vector<std::string_view> steps = split(name, hasSlashes ? '/' : '.');
    if (steps.size() < (hasSlashes ? 2 : 3))
        return {};
    steps.pop_back();
    std::vector<std::string> scopes;
    std::string_view before;
    for (const std::string_view step : steps) {
        if (step.empty() || scopes.size() == GraphNode::mostScopes)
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

std::string stemOf(std::string_view name) {
    std::string stem(name);
    std::erase_if(stem, [](char letter) { return letter >= '0' && letter <= '9'; });
    return stem;
}

}  // namespace ember
