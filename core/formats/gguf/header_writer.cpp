#include "core/formats/gguf/header_writer.h"

#include "core/base/error.h"

#include <fmt/format.h>

#include <utility>

namespace ember::gguf {
namespace {

using enum MetadataType;

std::optional<MetadataType> typeWith(std::optional<DType> dtype) {
    for (std::uint32_t id = 0; dtype && id <= static_cast<std::uint32_t>(F64); ++id) {
        if (dtypeOf(MetadataType{id}) == dtype)
            return MetadataType{id};
    }
    return std::nullopt;
}

std::optional<MetadataType> typeOf(const Node& node) {
    if (node.isList())
        return Array;
    if (!node.scalar || std::holds_alternative<Bytes>(*node.scalar))
        return std::nullopt;
    if (std::holds_alternative<std::string>(*node.scalar))
        return String;
    if (std::holds_alternative<bool>(*node.scalar))
        return Bool;
    if (const std::optional<MetadataType> stated = typeWith(node.storedType))
        return stated;
    if (const auto* whole = std::get_if<std::uint64_t>(&*node.scalar))
        return std::in_range<std::uint32_t>(*whole) ? U32 : U64;
    if (const auto* whole = std::get_if<std::int64_t>(&*node.scalar))
        return std::in_range<std::int32_t>(*whole) ? I32 : I64;
    return std::holds_alternative<float>(*node.scalar) ? F32 : F64;
}

bool isNumber(MetadataType type) {
    return type != Bool && type != String && type != Array;
}

/// One that holds the values of both.
std::optional<MetadataType> commonType(MetadataType a, MetadataType b) {
    if (a == b)
        return a;
    if (!isNumber(a) || !isNumber(b))
        return std::nullopt;
    if (a == F32 || a == F64 || b == F32 || b == F64)
        return F64;
    return a == U64 || b == U64 ? U64 : I64;
}

std::optional<MetadataType> elementTypeOf(const Node& list) {
    if (lengthOf(list) == 0)
        return typeWith(list.storedType).value_or(String);
    // All elements of a long list have one type.
    std::optional<MetadataType> type = typeOf(*cursorOn(list)());
    for (const Child& element : list.children) {
        const std::optional<MetadataType> own = typeOf(*element.node);
        type = type && own ? commonType(*type, *own) : std::nullopt;
    }
    return type;
}

}  // namespace

bool isMetadataValue(const Node& node) {
    if (!node.isList())
        return typeOf(node).has_value();
    for (const Child& element : node.children) {
        if (element.node->isList() && !isMetadataValue(*element.node))
            return false;
    }
    return elementTypeOf(node).has_value();
}

void HeaderWriter::size(std::uint64_t size) {
    if (m_dialect.version > 1)
        number(size);
    else if (std::in_range<std::uint32_t>(size))
        number(static_cast<std::uint32_t>(size));
    else
        fail(ErrorCode::Unsupported, fmt::format("version 1 of GGUF cannot hold a size of {}", size));
}

void HeaderWriter::text(std::string_view text) {
    size(text.size());
    m_bytes += text;
}

void HeaderWriter::typedValue(const Node& node) {
    const MetadataType type = typeOf(node).value_or(String);
    number(type);
    value(node, type);
}

Bytes HeaderWriter::take() {
    return Bytes::copyOf(asBytes(std::exchange(m_bytes, {})));
}

template <typename T>
void HeaderWriter::converted(const Scalar& scalar) {
    const auto write = [&]<typename Given>(const Given& given) {
        if constexpr (std::is_floating_point_v<T> && std::is_arithmetic_v<Given>) {
            number(static_cast<T>(given));
            return true;
        } else if constexpr (std::is_integral_v<Given> && !std::is_same_v<Given, bool>) {
            number(static_cast<T>(given));
            return std::in_range<T>(given);
        } else {
            return false;
        }
    };
    if (!std::visit(write, scalar))
        fail(ErrorCode::InvalidArgument, fmt::format("{} does not fit its type", formatScalar(scalar)),
             "Give the key a wider type.");
}

void HeaderWriter::value(const Node& node, MetadataType type) {
    if (type == Array) {
        const MetadataType elements = elementTypeOf(node).value_or(String);
        number(elements);
        size(lengthOf(node));
        const LongList::Cursor next = cursorOn(node);
        for (std::uint64_t left = lengthOf(node); left > 0; --left)
            value(*next(), elements);
        return;
    }
    if (!node.scalar)
        fail(ErrorCode::Internal, "a value that GGUF cannot hold was not left out");
    const Scalar& scalar = *node.scalar;
    switch (type) {
    case U8: converted<std::uint8_t>(scalar); break;
    case I8: converted<std::int8_t>(scalar); break;
    case U16: converted<std::uint16_t>(scalar); break;
    case I16: converted<std::int16_t>(scalar); break;
    case U32: converted<std::uint32_t>(scalar); break;
    case I32: converted<std::int32_t>(scalar); break;
    case U64: converted<std::uint64_t>(scalar); break;
    case I64: converted<std::int64_t>(scalar); break;
    case F32: converted<float>(scalar); break;
    case F64: converted<double>(scalar); break;
    case Bool: number(std::get<bool>(scalar)); break;
    case String: text(std::get<std::string>(scalar)); break;
    case Array: break;
    }
}

}  // namespace ember::gguf
