#include "core/model/group_names.h"

#include "core/base/text.h"

#include <algorithm>

namespace ember {
namespace {

/// "Conv2d × 3" where the file states one type for all; else "30 modules", "4 tensors" or "5 items".
std::string listTypeOf(const Children& items) {
    const auto all = [&items](auto holds) { return std::ranges::all_of(items, holds, &Child::node); };
    if (all([](const NodePtr& item) { return item->tensor.has_value(); }))
        return counted(items.size(), "tensor");
    if (const std::string& type = items.front().node->typeName;
        !type.empty() && all([&type](const NodePtr& item) { return item->typeName == type; }))
        return type + " × " + formatExactCount(items.size());
    return counted(items.size(), all([](const NodePtr& item) { return !item->children.empty(); }) ? "module" : "item");
}

bool areAlike(const Node& a, const Node& b) {
    if (a.tensor || b.tensor)
        return a.tensor && b.tensor && a.tensor->shape() == b.tensor->shape() &&
               a.tensor->typeName() == b.tensor->typeName();
    return a.typeName == b.typeName && a.scalar.has_value() == b.scalar.has_value() &&
           (!a.scalar || formatValue(a) == formatValue(b)) &&
           std::ranges::equal(a.children, b.children, [](const Child& one, const Child& other) {
               return one.name == other.name && areAlike(*one.node, *other.node);
           });
}

}  // namespace

bool areEqualLayers(const Node& a, const Node& b) {
    return !a.typeName.empty() && areAlike(a, b);
}

std::string describeGroup(const Node& node, bool hasTensors, const Model& model) {
    const bool isRust = model.origin.format.framework == Layout::Burn;
    if (node.kind == NodeKind::Struct)
        return isRust ? "Struct" : "group";
    if (node.kind == NodeKind::Enum && !node.children.empty())
        return "Enum " + node.children.front().name;
    if (!hasTensors || node.kind == NodeKind::Opaque)
        return formatValue(node);
    return isRust ? std::string(nameOf(node.kind)) + " of " + formatExactCount(node.children.size())
                  : listTypeOf(node.children);
}

}  // namespace ember
