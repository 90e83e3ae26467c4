#include "core/formats/burn/record/spelling.h"

#include "core/base/text.h"
#include "core/base/transformed.h"

#include <algorithm>

namespace ember::burn {
namespace {

bool consistsOf(std::string_view text, std::string_view alphabet) {
    return text.find_first_not_of(alphabet) == std::string_view::npos;
}

}  // namespace

std::string variantOf(const Node* value) {
    if (const std::string* name = textOf(value))
        return *name;
    return payloadOf(value) != nullptr ? value->children.front().name : std::string();
}

const Node* payloadOf(const Node* value) {
    const bool hasOneKey = value != nullptr && value->children.size() == 1 && !value->isList();
    return hasOneKey ? value->children.front().node.get() : nullptr;
}

NodePtr variantNode(std::string name, NodePtr payload) {
    if (!payload)
        return scalarNode(std::move(name));
    return groupNode(NodeKind::Enum, {{std::move(name), std::move(payload)}});
}

std::optional<Shape> shapeIn(const Node* value) {
    if (variantOf(value) == "dims")
        value = payloadOf(value);
    if (value == nullptr || !value->isList())
        return std::nullopt;
    Shape shape;
    for (const Child& child : value->children) {
        const std::optional<std::uint64_t> length = unsignedOf(child.node.get());
        if (!length)
            return std::nullopt;
        shape.push_back(*length);
    }
    return shape;
}

NodePtr shapeNode(const Shape& shape) {
    return listNode(NodeKind::Vec, transformed(shape, [](std::uint64_t length) { return scalarNode(length); }));
}

std::optional<double> realOf(const Node* value) {
    return value != nullptr && value->scalar ? realOf(*value->scalar) : std::nullopt;
}

std::optional<double> realOf(const Scalar& value) {
    return std::visit(
        []<typename T>(const T& held) -> std::optional<double> {
            if constexpr (std::is_arithmetic_v<T>)
                return static_cast<double>(held);
            else
                return std::nullopt;
        },
        value);
}

std::optional<DType> plainDTypeNamed(std::string_view name) {
    return name == "Flex32" ? DType::F32 : dtypeNamed(toLowerAscii(name));
}

bool canStartId(std::string_view start, std::size_t length) {
    switch (length) {
    case 10:
    case 13: return consistsOf(start, "0123456789abcdefghijklmnopqrstuv");
    case 21: return consistsOf(toLowerAscii(start), "0123456789abcdefghijklmnopqrstuvwxyz_-");
    case 36: return consistsOf(start, "0123456789abcdef-");
    default: return false;
    }
}

bool isSpelledLikeId(std::string_view text) {
    return canStartId(text, text.size()) && (text.size() > 13 || ParamId(std::string(text)).isNumeric());
}

NodeKind kindOfNamedGroup(const Children& children) {
    const auto isKeyedById = [](const Child& child) { return isSpelledLikeId(child.name) && child.name.size() != 21; };
    // A word such as "classifier" is valid base32 too, so at least one key must show more than that.
    const auto isNoWord = [](const Child& child) {
        return child.name.find_first_of("0123456789") != std::string::npos || variantOf(child.node.get()) == "V1";
    };
    if (std::ranges::all_of(children, isKeyedById) && std::ranges::any_of(children, isNoWord))
        return NodeKind::Map;
    return children.size() == 1 && isCapitalised(children.front().name) ? NodeKind::Enum : NodeKind::Struct;
}

}  // namespace ember::burn
