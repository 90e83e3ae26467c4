#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/burn/bincode/bincode.h"
#include "core/formats/burn/record/record_tree.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/burn/record/tensor_data.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ember::burn {
namespace {

using Form = Type::Form;

/// No field is called so, and errors in a dtype are blamed on its tensor.
constexpr std::string_view dtypePath = "(dtype)";

/// Elements that are varints. Where every `stride`-th one starts is noted, so that any range can be decoded alone.
class VarintList final : public ElementSource {
public:
    /// Walks over `count` elements, and checks that each fits the dtype.
    VarintList(ByteReader& reader, std::uint64_t count, DType dtype, Progress& progress)
        : m_bytes(reader.bytes()), m_dtype(dtype) {
        for (std::uint64_t index = 0; index < count; ++index) {
            if (index % stride == 0) {
                m_starts.push_back(reader.position());
                progress.reach(reader.position());
            }
            m_highest = std::max(m_highest, readVarint(reader, "a tensor's data"));
            if (sizeOf(dtype) < 8 && m_highest >> (8 * sizeOf(dtype)) != 0)
                failCorrupt(reader.position(), fmt::format("a value does not fit {}", nameOf(dtype)));
        }
    }

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::size_t size = sizeOf(m_dtype);
        const bool isSigned = isSignedInteger(m_dtype);
        const std::span<std::byte> room = scratch.take(count * size);
        ByteReader reader(m_bytes, m_starts[first / stride]);
        for (std::uint64_t skipped = 0; skipped < first % stride; ++skipped)
            readVarint(reader);
        for (std::uint64_t index = 0; index < count; ++index) {
            const std::uint64_t stored = readVarint(reader);
            const std::uint64_t bits = isSigned ? unzigzag(stored) : stored;
            std::memcpy(&room[index * size], &bits, size);
        }
        return room;
    }
    void verifyUnchanged() const override { m_bytes.verifyUnchanged(); }
    std::uint64_t highest() const { return m_highest; }

private:
    static constexpr std::uint64_t stride = 4096;

    Bytes m_bytes;
    DType m_dtype;
    std::vector<std::uint64_t> m_starts;
    std::uint64_t m_highest = 0;
};

Scalar readScalar(ByteReader& reader, const std::string& type) {
    if (type == "String" || type == "ParamId")
        return readString(reader);
    if (type == "f32")
        return reader.little<float>();
    if (type == "f64")
        return reader.little<double>();
    if (type == "i8")
        return std::int64_t{reader.little<std::int8_t>()};
    if (type == "u8")
        return std::uint64_t{reader.little<std::uint8_t>()};
    if (type.starts_with("i"))
        return unzigzag(readVarint(reader));
    return readVarint(reader);
}

}  // namespace

std::uint64_t readVarint(ByteReader& reader, std::string_view what) {
    switch (const auto first = reader.little<std::uint8_t>(what)) {
    case 251: return reader.little<std::uint16_t>(what);
    case 252: return reader.little<std::uint32_t>(what);
    case 253: return reader.little<std::uint64_t>(what);
    case 254:
    case 255: failCorrupt(reader.position() - 1, fmt::format("byte {:#x} cannot start {}", first, what));
    default: return first;
    }
}

std::int64_t unzigzag(std::uint64_t value) {
    return static_cast<std::int64_t>(value >> 1) ^ -static_cast<std::int64_t>(value & 1);
}

std::string readString(ByteReader& reader, std::string_view what) {
    const ByteSpan text = reader.take(readVarint(reader, what), what);
    limits::headerBytes.check(text.size());
    return std::string(asText(text));
}

std::optional<Envelope> readEnvelope(ByteReader& reader) {
    const std::string_view start = reader.bytes().text().substr(reader.position());
    constexpr std::array<std::string_view, 3> starts{"\003f32", "\003f64", "half::"};
    if (std::ranges::none_of(starts, [&](std::string_view each) { return start.substr(0, 8).find(each) <= 1; }) &&
        start.substr(0, 128).find("burn_core::record") == std::string_view::npos)
        return std::nullopt;
    const auto next = [&reader] { return readString(reader, "the metadata"); };
    return Envelope{next(), next(), next(), next(), next()};
}

BincodeDecoder::BincodeDecoder(ByteReader& reader, Schema& schema, const Dialect& dialect, Progress& progress)
    : m_reader(reader), m_dtypeType(schema.burnType("DType")), m_dialect(dialect), m_progress(progress) {}

NodePtr BincodeDecoder::value(const Type& type, const std::string& path) {
    if (!path.starts_with(dtypePath))
        m_lastPath = path;
    limits::nesting.check(++m_depth);
    limits::treeNodes.check(++m_nodes);
    m_progress.reach(m_reader.position());
    NodePtr node = byForm(type, path);
    --m_depth;
    return node;
}

NodePtr BincodeDecoder::byForm(const Type& type, const std::string& path) {
    switch (type.form) {
    case Form::Constant:
        if (flag())
            failCorrupt(m_reader.position() - 1, "a field that is not saved has a value");
        return noneNode();
    case Form::Unit: return makeNode({.kind = NodeKind::Unit});
    case Form::Scalar: return type.name == "bool" ? scalarNode(flag()) : scalarNode(readScalar(m_reader, type.name));
    case Form::Tensor:
    case Form::Param: return typedTensor(type);
    case Form::Option: {
        if (!flag())
            return noneNode();
        NodePtr present = value(*type.element, path);
        return present->kind == NodeKind::None ? makeNode({.kind = NodeKind::Unit}) : present;
    }
    case Form::Vec:
    case Form::Array:
    case Form::Map: return sequence(type, path);
    case Form::Tuple:
    case Form::Struct: {
        Children children;
        for (const Type::Member& member : type.members)
            children.push_back({member.name, value(*member.type, childPath(path, member.name))});
        return groupNode(type.form == Form::Struct ? NodeKind::Struct : NodeKind::Tuple, std::move(children),
                         type.name);
    }
    case Form::Enum: break;
    }
    const std::uint64_t index = readVarint(m_reader, "an enum");
    if (index >= type.members.size())
        failCorrupt(m_reader.position() - 1, fmt::format("{} has no variant number {}", type.name, index));
    const Type::Member& variant = type.members[index];
    if (variant.type == nullptr)
        return variantNode(variant.name);
    return groupNode(NodeKind::Enum, {{variant.name, value(*variant.type, childPath(path, variant.name))}}, type.name);
}

NodePtr BincodeDecoder::sequence(const Type& type, const std::string& path) {
    if (type.form == Form::Array && !type.length)
        fail(ErrorCode::NeedsTemplate, fmt::format("the source does not give the length of the array '{}'", path),
             "Write the length as a number, or use a named file of the model as the template.", Option::Template);
    const std::uint64_t count = type.form == Form::Array ? *type.length : readVarint(m_reader, "a length");
    Children children;
    for (std::uint64_t index = 0; index < count; ++index) {
        std::string name = type.form == Form::Map ? readString(m_reader, "a key") : std::to_string(index);
        NodePtr element = value(*type.element, childPath(path, name));
        children.push_back({std::move(name), std::move(element)});
    }
    const NodeKind kind = type.form == Form::Map   ? NodeKind::Map
                          : type.form == Form::Vec ? NodeKind::Vec
                                                   : NodeKind::Array;
    return groupNode(kind, std::move(children));
}

NodePtr BincodeDecoder::typedTensor(const Type& type) {
    const std::uint64_t start = m_reader.position();
    std::optional<ParamId> id;
    if (type.form == Form::Param) {
        id = ParamId(readString(m_reader, "a param id"));
        if (id->text().empty() || printable(id->text()) != id->text())
            failCorrupt(start, "there is no param id");
    }
    const Tensor found = *tensor(type.kind)->tensor;
    if (type.length.value_or(found.rank()) != found.rank() ||
        (found.kind() == Kind::Float) != (type.kind == Kind::Float))
        failCorrupt(start,
                    fmt::format("there is a {} tensor of shape {}, not a {} one of rank {}", nameOf(found.kind()),
                                formatShape(found.shape()), nameOf(type.kind), type.length.value_or(found.rank())));
    return id ? paramNode(found, std::move(id)) : tensorNode(found);
}

NodePtr BincodeDecoder::tensor(std::optional<Kind> kind) {
    const std::uint64_t start = m_reader.position();
    if (!m_dialect.hasValueLists()) {
        const Bytes bytes = m_reader.share(readVarint(m_reader, "a tensor"), "a tensor's data");
        const Shape lengths = shape();
        const NodePtr dtype = value(m_dtypeType, std::string(dtypePath));
        Result<Tensor> result = attempt([&] { return tensorFrom(bytes, lengths, dtype); });
        if (!result)
            failCorrupt(start, result.error().cause);
        return tensorNode(std::move(*result));
    }
    if (kind == Kind::Int)  // Burn 0.7 to 0.11 saved them as floats
        return tensorNode(cast(valueList(m_dialect.intType),
                               kindOf(m_dialect.intType) == Kind::Int ? m_dialect.intType : DType::I32));
    if (kind)
        return tensorNode(valueList(kind == Kind::Float ? m_dialect.floatType : DType::Bool));

    const Result<Tensor> floats = attempt([this] { return valueList(m_dialect.floatType); });
    const bool floatsAreVarints = sizeOf(m_dialect.floatType) == 2;
    if (floats && !floatsAreVarints)
        return tensorNode(*floats);
    // Halves, ints and bools are all varints, so only the size of the numbers tells them apart.
    m_reader.seek(start);
    const Result<Tensor> ints =
        attempt([this] { return valueList(kindOf(m_dialect.intType) == Kind::Int ? m_dialect.intType : DType::I32); });
    if (!ints)
        fail(floats ? ints.error() : floats.error());
    const auto* list = dynamic_cast<const VarintList*>(ints->source().get());
    const std::uint64_t highest = list != nullptr ? list->highest() : UINT8_MAX;
    if (floats && !looksLikeCounts(static_cast<double>(highest)))
        return makeNode({.kind = NodeKind::Tensor, .tensor = *floats, .dtypeGuessed = true});
    return makeNode({.kind = NodeKind::Tensor,
                     .tensor = highest == 1 ? cast(*ints, DType::Bool) : *ints,
                     .dtypeGuessed = highest <= 1 || floats.has_value()});
}

Tensor BincodeDecoder::valueList(DType dtype) {
    const std::uint64_t start = m_reader.position();
    const std::uint64_t count = readVarint(m_reader, "a tensor");
    if (count > m_reader.remaining())
        failTruncated("a tensor's data", m_reader.position(), count, m_reader.bytes().size());
    const bool isRaw = sizeOf(dtype) == 1 || dtype == DType::F32 || dtype == DType::F64;
    const Tensor flat = isRaw
                            ? Tensor(dtype, {count}, m_reader.share(count * sizeOf(dtype), "a tensor's data"))
                            : Tensor(dtype, {count}, std::make_shared<VarintList>(m_reader, count, dtype, m_progress));
    Shape lengths = shape();
    if (elementCount(lengths) != count)
        failCorrupt(start, fmt::format("a tensor has {} values for shape {}", count, formatShape(lengths)));
    return reshaped(flat, std::move(lengths));
}

Shape BincodeDecoder::shape() {
    const std::uint64_t rank = readVarint(m_reader, "a tensor's shape");
    if (rank > limits::rank.most)
        failCorrupt(m_reader.position() - 1, fmt::format("a tensor has {} axes", rank));
    Shape lengths(rank);
    for (std::uint64_t& length : lengths)
        length = readVarint(m_reader, "a tensor's shape");
    return lengths;
}

bool BincodeDecoder::flag() {
    const auto byte = m_reader.little<std::uint8_t>();
    if (byte > 1)
        failCorrupt(m_reader.position() - 1, fmt::format("there is byte {:#04x} where 0 or 1 should be", byte));
    return byte == 1;
}

}  // namespace ember::burn
