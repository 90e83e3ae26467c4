#include "core/formats/common/stored_tensors.h"

#include "core/base/error.h"
#include "core/model/modules.h"
#include "core/model/tree.h"
#include "core/tensor/convert.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_set>

namespace ember {
namespace {

template <std::size_t Size>
void reverseEach(ByteSpan source, std::byte* target) {
    for (std::size_t start = 0; start < source.size(); start += Size)
        std::reverse_copy(&source[start], &source[start] + Size, target + start);
}

class SwappedSource final : public ElementSource {
public:
    explicit SwappedSource(Tensor stored) : m_stored(std::move(stored)) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::size_t size = sizeOf(m_stored.dtype());
        const std::span<std::byte> room = scratch.take(count * size);
        const auto reverse = size == 2 ? reverseEach<2> : size == 4 ? reverseEach<4> : reverseEach<8>;
        reverse(m_stored.read(first, count, scratch.inner()), room.data());
        return room;
    }
    void verifyUnchanged() const override { m_stored.verifyUnchanged(); }
    Bytes storage() const override { return m_stored.source()->storage(); }

private:
    Tensor m_stored;
};

struct PackedType {
    std::string_view name;
    unsigned bits;
    DType dtype;
    std::array<double, 16> values;
};

const PackedType& traitsOf(Packed type) {
    static constexpr PackedType types[] = {
        {"i4", 4, DType::I8, {0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1}},
        {"u4", 4, DType::U8, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}},
        {"f4e2m1", 4, DType::F32, {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6}},
        {"i2", 2, DType::I8, {0, 1, -2, -1}},
        {"u2", 2, DType::U8, {0, 1, 2, 3}},
    };
    return types[static_cast<std::size_t>(type)];
}

class PackedSource final : public ElementSource {
public:
    PackedSource(const PackedType& type, Bytes bytes)
        : m_bits(type.bits), m_size(sizeOf(type.dtype)), m_bytes(std::move(bytes)) {
        convertElements(DType::F64, std::as_bytes(std::span(type.values)), type.dtype, m_table.data());
    }

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::span<std::byte> room = scratch.take(count * m_size);
        for (std::uint64_t index = 0; index < count; ++index) {
            const std::uint64_t bit = (first + index) * m_bits;
            const unsigned code = std::to_integer<unsigned>(m_bytes.data()[bit / 8] >> bit % 8) & ((1U << m_bits) - 1);
            std::copy_n(&m_table[code * m_size], m_size, &room[index * m_size]);
        }
        return room;
    }
    void verifyUnchanged() const override { m_bytes.verifyUnchanged(); }

private:
    unsigned m_bits;
    std::size_t m_size;
    Bytes m_bytes;
    std::array<std::byte, 16 * sizeof(float)> m_table{};
};

std::shared_ptr<Encoding> makeEncoding(std::string name, std::string description, Bytes stored) {
    auto encoding = std::make_shared<Encoding>();
    encoding->name = std::move(name);
    encoding->description = std::move(description);
    encoding->stored = std::move(stored);
    return encoding;
}

}  // namespace

Tensor bigEndianTensor(DType dtype, Shape shape, const Bytes& bytes) {
    Tensor stored(dtype, shape, bytes);
    if (sizeOf(dtype) == 1)
        return stored;
    return {dtype, std::move(shape), std::make_shared<SwappedSource>(std::move(stored))};
}

Tensor undecodedTensor(std::string typeName, std::string description, Shape shape, Bytes stored) {
    return {DType::F32, std::move(shape), nullptr,
            makeEncoding(std::move(typeName), std::move(description), std::move(stored))};
}

std::uint64_t packedSize(Packed type, std::uint64_t elements) {
    return (elements * traitsOf(type).bits + 7) / 8;
}

Tensor packedTensor(Packed type, Shape shape, const Bytes& bytes) {
    const PackedType& traits = traitsOf(type);
    if (const std::uint64_t needed = packedSize(type, elementCount(shape)); needed != bytes.size())
        fail(ErrorCode::Corrupt,
             fmt::format("a tensor of type {} and shape {} needs {} bytes but has {}", traits.name, formatShape(shape),
                         needed, bytes.size()),
             "The file is damaged; copy it again or save it anew.");
    return {traits.dtype, std::move(shape), std::make_shared<PackedSource>(traits, bytes),
            makeEncoding(std::string(traits.name), fmt::format("packed, {} bits an element", traits.bits), bytes)};
}

void guessModelLayout(Model& model) {
    model.layout = guessLayout(*model.tree).value_or(Layout::PyTorch);
    model.layoutGuessed = true;
}

Children namedTensors(const Model& model) {
    Children tensors = tensorsOf(model.tree);
    if (model.tree->tensor)
        tensors.front().name = "tensor";
    std::unordered_set<std::string_view> names;
    for (const Child& entry : tensors) {
        if (!names.insert(entry.name).second)
            fail(ErrorCode::InvalidArgument, fmt::format("two tensors have the path '{}'", entry.name),
                 "Rename one of them.");
    }
    return tensors;
}

}  // namespace ember
