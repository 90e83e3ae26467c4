#include "core/formats/gguf/values.h"

#include "core/base/limits.h"
#include "core/model/long_list.h"

#include <fmt/core.h>

namespace ember::gguf {
namespace {

NodePtr numberNode(DType storedType, Scalar value) {
    return makeNode({.kind = NodeKind::Scalar, .scalar = std::move(value), .storedType = storedType});
}

}  // namespace

std::string ValueReader::text() {
    const std::uint64_t length = size();
    limits::headerBytes.check(length);
    const ByteSpan letters = m_reader.take(length, "a string of the header");
    limits::headerBytes.check(m_reader.position());
    return std::string(asText(letters));
}

void ValueReader::expectEntries(std::uint64_t count) {
    limits::treeNodes.check(count);
    limits::treeNodes.check(m_entries += count);
}

NodePtr ValueReader::value(ValueType type, std::size_t depth) {
    switch (type) {
    case ValueType::U8: return numberNode(DType::U8, std::uint64_t{number<std::uint8_t>()});
    case ValueType::I8: return numberNode(DType::I8, std::int64_t{number<std::int8_t>()});
    case ValueType::U16: return numberNode(DType::U16, std::uint64_t{number<std::uint16_t>()});
    case ValueType::I16: return numberNode(DType::I16, std::int64_t{number<std::int16_t>()});
    case ValueType::U32: return numberNode(DType::U32, std::uint64_t{number<std::uint32_t>()});
    case ValueType::I32: return numberNode(DType::I32, std::int64_t{number<std::int32_t>()});
    case ValueType::U64: return numberNode(DType::U64, number<std::uint64_t>());
    case ValueType::I64: return numberNode(DType::I64, number<std::int64_t>());
    case ValueType::F32: return numberNode(DType::F32, number<float>());
    case ValueType::F64: return numberNode(DType::F64, number<double>());
    case ValueType::Bool: return scalarNode(number<std::uint8_t>() != 0);
    case ValueType::String: return scalarNode(text());
    case ValueType::Array: return array(depth);
    }
    failCorrupt(m_reader.position(), fmt::format("{} is not a type of metadata", static_cast<std::uint32_t>(type)));
}

NodePtr ValueReader::array(std::size_t depth) {
    constexpr std::uint64_t mostChildren = 1024;
    limits::nesting.check(depth);
    const auto type = number<ValueType>();
    const std::uint64_t count = size();
    expectEntries(count);
    if (count > mostChildren && type != ValueType::Array)
        return longList(type, count);
    std::vector<NodePtr> elements;
    while (elements.size() < count)
        elements.push_back(value(type, depth + 1));
    return listNode(NodeKind::Vec, std::move(elements));
}

NodePtr ValueReader::longList(ValueType type, std::uint64_t length) {
    const std::uint64_t begin = position();
    const std::optional<DType> storedType = value(type)->storedType;
    for (std::uint64_t left = length - 1; left > 0; --left)
        value(type);
    // A copy, so that the list does not change with the file.
    const Bytes stored = Bytes::copyOf(m_reader.bytes().span().subspan(begin, position() - begin));
    auto list = std::make_shared<LongList>();
    list->length = length;
    list->start = [type, first = ValueReader(ByteReader(stored), m_version, m_bigEndian)] {
        return [type, reader = first]() mutable { return reader.value(type); };
    };
    return makeNode({.kind = NodeKind::Vec, .storedType = storedType, .details = std::move(list)});
}

}  // namespace ember::gguf
