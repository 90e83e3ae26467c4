#include "core/graph/passes/frame.h"

#include "core/base/limits.h"
#include "core/graph/scopes.h"
#include "core/model/tree.h"

#include <algorithm>

namespace ember::folding {
namespace {

/// "layers.0" for "layers.0.up.weight" and "layers.0.down.weight". Names without a module do not count.
std::string commonModule(const std::vector<std::string>& weights) {
    std::optional<std::string> common;
    for (const std::string& name : weights) {
        if (name.find('.') == std::string::npos)
            continue;
        const std::string other = common.value_or(name);
        const std::string shared(name.begin(), std::ranges::mismatch(name, other).in1);
        common = shared.substr(0, shared.rfind('.') + 1);
    }
    return common && !common->empty() ? common->substr(0, common->size() - 1) : std::string();
}

}  // namespace

const std::string* Frame::find(const std::string& name) const {
    for (const Frame* frame = this; frame != nullptr; frame = frame->outer) {
        if (const auto found = frame->names.find(name); found != frame->names.end())
            return &found->second;
    }
    return nullptr;
}

GraphNode Frame::bound(const GraphNode& node) const {
    GraphNode copy = node;
    if (depth == 0)
        return copy;
    std::vector<std::string> all = scopes;
    for (const std::string& own : scopesOf(node)) {
        const std::string path = childPath(module, own);
        if (all.size() < GraphNode::mostScopes && std::ranges::count(all, path) == 0)
            all.push_back(path);
    }
    copy.scopes = std::make_shared<const std::vector<std::string>>(std::move(all));
    copy.attributes.clear();
    for (const Attribute& attribute : node.attributes) {
        const auto argument = std::ranges::find_if(arguments, [&](const Attribute& each) {
            return each.name == attribute.reference && !std::holds_alternative<std::monostate>(each.content);
        });
        if (attribute.reference.empty())
            copy.attributes.push_back(attribute);
        else if (argument != arguments.end())
            copy.attributes.push_back({attribute.name, argument->content});
    }
    return copy;
}

Frame Frame::inside(const GraphNode& node, std::size_t position) const {
    limits::nesting.check(depth + 1);
    return {this, opset, depth + 1, position, scopesOf(node), module, arguments};
}

Frame Frame::called(const GraphNode& node, std::size_t position, const Function& function,
                    const std::vector<std::string>& weights) {
    Frame frame = inside(node, position);
    frame.outer = nullptr;
    frame.opset = function.body->opsetOf("").value_or(opset);
    frame.arguments = node.attributes;
    frame.arguments.insert(frame.arguments.end(), function.attributes.begin(), function.attributes.end());
    // A call that lies in no module of its own is one itself.
    if (frame.scopes == scopes && scopes.size() < GraphNode::mostScopes) {
        const std::string around = scopes.empty() ? std::string() : scopes.back();
        std::string path = commonModule(weights);
        if (path.size() <= around.size() || !path.starts_with(around))
            path = childPath(around, node.op + '.' + std::to_string(callCounts[node.op]++));
        frame.scopes.push_back(std::move(path));
    }
    frame.module = frame.scopes.back();
    return frame;
}

}  // namespace ember::folding
