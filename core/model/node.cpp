#include "core/model/node.h"

#include "core/base/text.h"
#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

namespace ember {

const Node* Node::find(std::string_view name) const {
    return findChild(children, name);
}

const Tensor* Node::findTensor(std::string_view name) const {
    for (const Child& child : children) {
        if (child.node->tensor && child.name == name)
            return &*child.node->tensor;
    }
    return nullptr;
}

NodePtr makeNode(Node node) {
    static std::atomic<std::uint64_t> lastId = 0;
    if (node.tensor && node.tensorId == TensorId::None)
        node.tensorId = static_cast<TensorId>(++lastId);
    return std::make_shared<const Node>(std::move(node));
}

NodePtr noneNode() {
    static const NodePtr none = std::make_shared<const Node>();
    return none;
}

NodePtr scalarNode(Scalar value) {
    auto node = std::make_shared<Node>();
    node->kind = NodeKind::Scalar;
    node->scalar = std::move(value);
    return node;
}

NodePtr paramNode(Tensor tensor, std::optional<ParamId> id) {
    return makeNode({.kind = NodeKind::Param, .tensor = std::move(tensor), .id = std::move(id)});
}

NodePtr tensorNode(Tensor tensor) {
    return makeNode({.kind = NodeKind::Tensor, .tensor = std::move(tensor)});
}

NodePtr groupNode(NodeKind kind, Children children, std::string typeName) {
    return makeNode({.kind = kind, .children = std::move(children), .typeName = std::move(typeName)});
}

NodePtr listNode(NodeKind kind, std::vector<NodePtr> elements) {
    Children children;
    children.reserve(elements.size());
    for (NodePtr& element : elements)
        children.push_back({std::to_string(children.size()), std::move(element)});
    return groupNode(kind, std::move(children));
}

const Node* findChild(const Children& children, std::string_view name) {
    const auto found = std::ranges::find(children, name, &Child::name);
    return found != children.end() ? found->node.get() : nullptr;
}

const std::string* textOf(const Node* node) {
    return node != nullptr && node->scalar ? std::get_if<std::string>(&*node->scalar) : nullptr;
}

bool hasText(const Children& children, std::string_view name, std::string_view text) {
    const std::string* found = textOf(findChild(children, name));
    return found != nullptr && *found == text;
}

std::optional<std::uint64_t> unsignedOf(const Node* node) {
    if (node == nullptr || !node->scalar)
        return std::nullopt;
    if (const auto* value = std::get_if<std::uint64_t>(&*node->scalar))
        return *value;
    if (const auto* value = std::get_if<std::int64_t>(&*node->scalar); value != nullptr && *value >= 0)
        return *value;
    return std::nullopt;
}

std::string_view nameOf(NodeKind kind) {
    constexpr std::string_view names[] = {"None", "Unit",  "Scalar", "Tensor", "Param", "Struct",
                                          "Vec",  "Array", "Tuple",  "Map",    "Enum",  "Opaque"};
    return names[static_cast<std::size_t>(kind)];
}

std::string formatScalar(const Scalar& scalar) {
    return std::visit(
        []<typename T>(const T& value) -> std::string {
            if constexpr (std::is_same_v<T, Bytes>)
                return counted(value.size(), "byte");
            else if constexpr (std::is_floating_point_v<T>)
                return formatExact(value);
            else
                return fmt::format("{}", value);
        },
        scalar);
}

std::string formatValue(const Node& node) {
    constexpr std::size_t mostSpelledOut = 8;
    if (node.scalar)
        return formatScalar(*node.scalar);
    if (node.tensor)
        return fmt::format("{} {}", node.tensor->typeName(), formatShape(node.tensor->shape()));
    if (node.kind == NodeKind::None || node.kind == NodeKind::Unit)
        return node.kind == NodeKind::None ? "none" : "()";
    if (node.kind == NodeKind::Opaque)
        return node.typeName;
    if (!node.isList())
        return counted(node.children.size(), "entry", "entries");
    const auto isLeaf = [](const Child& child) { return child.node->children.empty(); };
    if (lengthOf(node) > mostSpelledOut || !std::ranges::all_of(node.children, isLeaf))
        return counted(lengthOf(node), "item");
    std::vector<std::string> elements =
        transformed(node.children, [&](const Child& child) { return formatValue(*child.node); });
    return "[" + join(elements, ", ") + "]";
}

std::uint64_t lengthOf(const Node& list) {
    const auto* stored = dynamic_cast<const LongList*>(list.details.get());
    return stored != nullptr ? stored->length : list.children.size();
}

LongList::Cursor cursorOn(const Node& list) {
    if (const auto* stored = dynamic_cast<const LongList*>(list.details.get()))
        return stored->start();
    return [child = list.children.begin()]() mutable { return (child++)->node; };
}

}  // namespace ember
