#include "core/base/error.h"
#include "core/formats/burn/bincode/bincode.h"
#include "core/formats/burn/record/encoders.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/burn/record/tensor_data.h"
#include "core/formats/burn/schema/conform.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::burn {
namespace {

using Form = Type::Form;

std::uint64_t zigzag(std::int64_t value) {
    return static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63);
}

void appendVarints(ByteSpan chunk, DType dtype, std::string& bytes) {
    for (std::size_t at = 0; at < chunk.size(); at += sizeOf(dtype)) {
        const Scalar number = scalarAt(dtype, &chunk[at]);
        const auto* narrow = std::get_if<std::int64_t>(&number);
        const std::uint64_t bits = narrow != nullptr ? *narrow : std::get<std::uint64_t>(number);
        appendVarint(bytes, isSignedInteger(dtype) ? zigzag(*narrow) : bits);
    }
}

}  // namespace

void appendVarint(std::string& bytes, std::uint64_t value) {
    const std::size_t size = value < 251 ? 1 : value <= UINT16_MAX ? 2 : value <= UINT32_MAX ? 4 : 8;
    if (size > 1)
        bytes += size == 2 ? '\xfb' : size == 4 ? '\xfc' : '\xfd';
    bytes += asText(std::as_bytes(std::span(&value, 1)).first(size));
}

void addVarint(FileLayout& layout, std::uint64_t value) {
    std::string bytes;
    appendVarint(bytes, value);
    layout.addText(bytes);
}

void addString(FileLayout& layout, std::string_view text) {
    addVarint(layout, text.size());
    layout.addText(text);
}

void BincodeEncoder::value(const Node& node, const Type& type) {
    switch (type.form) {
    case Form::Constant: m_output.addLittle<std::uint8_t>(0); break;
    case Form::Unit: break;
    case Form::Scalar: scalar(node, type.name); break;
    case Form::Param: addString(m_output, node.id->text()); [[fallthrough]];
    case Form::Tensor: tensor(*node.tensor); break;
    case Form::Option:
        m_output.addLittle<bool>(node.kind != NodeKind::None);
        if (node.kind != NodeKind::None)
            value(node, *type.element);
        break;
    case Form::Vec:
    case Form::Map: addVarint(m_output, node.children.size()); [[fallthrough]];
    case Form::Array:
        for (const Child& child : node.children) {
            if (type.form == Form::Map)
                addString(m_output, child.name);
            value(*child.node, *type.element);
        }
        break;
    case Form::Tuple:
    case Form::Struct:
        for (std::size_t index = 0; index < type.members.size(); ++index)
            value(*node.children[index].node, *type.members[index].type);
        break;
    case Form::Enum: {
        const auto variant = std::ranges::find(type.members, variantOf(&node), &Type::Member::name);
        addVarint(m_output, variant - type.members.begin());
        if (variant->type != nullptr)
            value(*payloadOf(&node), *variant->type);
    }
    }
}

void BincodeEncoder::scalar(const Node& node, const std::string& type) {
    const std::optional<double> real = realOf(&node);
    const std::optional<std::uint64_t> natural = unsignedOf(&node);
    const auto* negative = std::get_if<std::int64_t>(&*node.scalar);
    const bool isText = type == "String" || type == "ParamId";
    const bool isWide = type.ends_with("64") || type.ends_with("size");
    const int bits = isWide ? 64 : type.ends_with("32") ? 32 : type.ends_with("16") ? 16 : 8;
    const std::uint64_t stored = type.starts_with("i") ? zigzag(natural               ? *natural
                                                                : negative != nullptr ? *negative
                                                                                      : 0)
                                                       : natural.value_or(0);
    const bool fitsInteger =
        (type.starts_with("i") ? negative != nullptr || (natural && *natural <= INT64_MAX) : natural.has_value()) &&
        (isWide || stored >> bits == 0);

    if (isText && textOf(&node) != nullptr)
        addString(m_output, *textOf(&node));
    else if (type == "bool" && std::holds_alternative<bool>(*node.scalar))
        m_output.addLittle(std::get<bool>(*node.scalar));
    else if (type == "f32" && real)
        m_output.addLittle(static_cast<float>(*real));
    else if (type == "f64" && real)
        m_output.addLittle(*real);
    else if (isText || type == "bool" || !fitsInteger)
        fail(templateMismatch({}, fmt::format("the value {} is no {}", formatValue(node), type)));
    else if (bits == 8)
        m_output.addLittle(static_cast<std::uint8_t>(static_cast<int>(*real)));
    else
        addVarint(m_output, stored);
}

void BincodeEncoder::tensor(const Tensor& tensor) {
    NodePtr dtype;
    if (m_dialect.hasValueLists()) {
        addVarint(m_output, tensor.elementCount());
        const Tensor numbers = asListedNumbers(tensor);
        if (numbers.kind() == Kind::Float || sizeOf(numbers.dtype()) == 1)
            m_output.addTensor(numbers);
        else
            addEncodedChunks(m_output, numbers, 3,
                             [type = numbers.dtype()](ByteSpan chunk, bool /*isFirst*/, std::string& bytes) {
                                 appendVarints(chunk, type, bytes);
                             });
    } else {
        const StoredTensor stored = storedTensor(tensor, m_dialect.release);
        addVarint(m_output, stored.bytes.size());
        m_output.append(stored.bytes);
        dtype = stored.dtype;
    }
    addVarint(m_output, tensor.rank());
    for (const std::uint64_t length : tensor.shape())
        addVarint(m_output, length);
    if (dtype)
        value(*conform(dtype, m_dtypeType, "dtype"), m_dtypeType);
}

}  // namespace ember::burn
