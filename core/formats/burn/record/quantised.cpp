#include "core/formats/burn/record/quantised.h"

#include "core/base/text.h"
#include "core/formats/burn/record/quant_scheme.h"
#include "core/formats/burn/record/spelling.h"
#include "core/tensor/views.h"

#include <algorithm>

namespace ember::burn {
namespace {

struct BurnEncoding final : Encoding {
    NodePtr dtype;  ///< As the file spells it.
    std::optional<QuantScheme> scheme;
    Tensor scales;
    float globalScale = 1;
    int offset = 0;
};

std::uint64_t dividedUp(std::uint64_t amount, std::uint64_t step) {
    return amount / step + (amount % step != 0 ? 1 : 0);
}

/// Codes of two or four bits, the first in the lowest bits. Each line of `lineLength` starts on a new word.
class PackedCodes final : public ElementSource {
public:
    PackedCodes(Bytes bytes, const QuantScheme& scheme, std::uint64_t lineLength)
        : m_bytes(std::move(bytes)), m_bits(scheme.bits()), m_lineLength(lineLength),
          m_lineBits(dividedUp(lineLength * m_bits, 32) * 32) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::span<std::byte> codes = scratch.take(count);
        for (std::uint64_t position = first; position < first + count; ++position) {
            const std::uint64_t bit = position / m_lineLength * m_lineBits + position % m_lineLength * m_bits;
            const auto atTop = static_cast<std::int8_t>(m_bytes.data()[bit / 8] << (8 - m_bits - bit % 8));
            codes[position - first] = static_cast<std::byte>(atTop >> (8 - m_bits));
        }
        return codes;
    }
    void verifyUnchanged() const override { m_bytes.verifyUnchanged(); }

private:
    Bytes m_bytes;
    int m_bits;
    std::uint64_t m_lineLength;
    std::uint64_t m_lineBits;
};

/// The size of a block along each axis.
Shape blockAlong(const Shape& shape, const Shape& block) {
    Shape sizes(shape.size(), block.empty() ? std::uint64_t{1} << 62 : 1);
    std::copy_n(block.rbegin(), std::min(block.size(), sizes.size()), sizes.rbegin());
    return sizes;
}

Shape blocksAlong(const Shape& shape, const Shape& block) {
    Shape counts = blockAlong(shape, block);
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        counts[axis] = block.empty() ? 1 : dividedUp(shape[axis], counts[axis]);
    return counts;
}

class Dequantised final : public ElementSource {
public:
    explicit Dequantised(std::shared_ptr<const BurnEncoding> encoding)
        : m_encoding(std::move(encoding)), m_shape(m_encoding->codes->shape()) {
        if (m_shape.empty())
            m_shape = {1};
        m_block = blockAlong(m_shape, m_encoding->scheme->block);
        m_scaleStrides = rowMajorStrides(blocksAlong(m_shape, m_encoding->scheme->block));
    }

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::span<std::byte> room = scratch.take(count * sizeof(float));
        const std::span values(reinterpret_cast<float*>(room.data()), count);
        m_encoding->codes->readValues(first, values, scratch.inner());
        for (std::uint64_t done = 0; done < count;) {
            std::uint64_t rest = first + done;
            const std::uint64_t column = rest % m_shape.back();
            std::uint64_t scaleIndex = 0;
            for (std::size_t axis = m_shape.size(); axis-- > 0; rest /= m_shape[axis])
                scaleIndex += rest % m_shape[axis] / m_block[axis] * m_scaleStrides[axis];
            float scale = 0;
            m_encoding->scales.readValues(scaleIndex, std::span(&scale, 1), scratch.inner());
            scale *= m_encoding->globalScale;

            const std::uint64_t length =
                std::min({count - done, m_shape.back() - column, m_block.back() - column % m_block.back()});
            for (float& value : values.subspan(done, length))
                value = (value - static_cast<float>(m_encoding->offset)) * scale;
            done += length;
        }
        return room;
    }
    void verifyUnchanged() const override { m_encoding->stored.verifyUnchanged(); }

private:
    std::shared_ptr<const BurnEncoding> m_encoding;
    Shape m_shape;
    Shape m_block;
    Shape m_scaleStrides;
};

/// Burn's CPU backends store a byte per code whatever the scheme says, and GPU backends store their packed buffers.
/// The number of bytes tells which.
std::optional<Tensor> codesIn(const Bytes& bytes, const QuantScheme& scheme, const Shape& shape) {
    const std::uint64_t count = elementCount(shape);
    const auto explains = [&](std::uint64_t size) { return bytes.size() >= size && bytes.size() - size < 4; };
    const bool packingIsPlain = scheme.packedAxis == 0;
    if (scheme.value == "E2M1" || !packingIsPlain)
        return std::nullopt;
    if (explains(count)) {
        const DType dtype = scheme.hasIntegerCodes() ? DType::I8
                            : scheme.value == "E4M3" ? DType::F8E4M3
                                                     : DType::F8E5M2;
        return Tensor(dtype, shape, bytes.slice(0, count));
    }
    if (!scheme.hasIntegerCodes() || count == 0 || shape.empty())
        return std::nullopt;
    for (const std::uint64_t line : {count, shape.back()}) {
        if (explains(count / line * dividedUp(line * scheme.bits(), 32) * 4))
            return Tensor(DType::I8, shape, std::make_shared<PackedCodes>(bytes, scheme, line));
    }
    return std::nullopt;
}

/// Splits the bytes into codes and scales, which are read from the end. False if their number does not fit.
bool takeApart(BurnEncoding& encoding, const Shape& shape, DType scaleType) {
    const QuantScheme& scheme = *encoding.scheme;
    const Bytes& bytes = encoding.stored;
    const std::uint64_t scaleCount = elementCount(blocksAlong(shape, scheme.block));
    const std::uint64_t offsetSize = scheme.isAffine ? sizeof(std::int32_t) : 0;
    const std::uint64_t scalesSize = scaleCount * sizeOf(scaleType);
    const std::uint64_t tail = scheme.inlineScale ? 0 : offsetSize + scalesSize + (scheme.hasGlobalScale ? 4 : 0);
    const std::optional<Tensor> codes =
        tail <= bytes.size() ? codesIn(bytes.slice(0, bytes.size() - tail), scheme, shape) : std::nullopt;
    if (!codes)
        return false;

    encoding.codes = std::make_shared<Tensor>(*codes);
    if (scheme.inlineScale) {
        encoding.scales = tensorOf(DType::F32, {1}, {scheme.inlineScale->first});
        encoding.offset = scheme.inlineScale->second;
        return true;
    }
    ByteReader reader(bytes, bytes.size() - tail);
    if (scheme.isAffine)
        encoding.offset = reader.little<std::int32_t>();
    encoding.scales = Tensor(scaleType, {scaleCount}, reader.share(scalesSize));
    if (scheme.hasGlobalScale)
        encoding.globalScale = reader.little<float>();
    return true;
}

}  // namespace

Tensor quantisedTensor(const NodePtr& scheme, const Shape& shape, const Bytes& bytes) {
    auto encoding = std::make_shared<BurnEncoding>();
    encoding->dtype = variantNode("QFloat", scheme);
    encoding->stored = bytes;
    encoding->scheme = QuantScheme::parse(*scheme);
    if (!encoding->scheme)
        return opaqueTensor(encoding->dtype, shape, bytes);

    encoding->name = encoding->scheme->isAffine ? "q8affine" : toLowerAscii(encoding->scheme->value);
    encoding->description = encoding->scheme->description();
    // Up to Burn 0.21 the CPU backends write f32 scales whatever the scheme says.
    if (takeApart(*encoding, shape, encoding->scheme->scaleType) || takeApart(*encoding, shape, DType::F32))
        return {DType::F32, shape, std::make_shared<Dequantised>(encoding), encoding};
    encoding->description += "; its " + counted(bytes.size(), "byte") + " are in no layout that we know";
    return {DType::F32, shape, nullptr, encoding};
}

Tensor opaqueTensor(const NodePtr& dtype, const Shape& shape, const Bytes& bytes) {
    auto encoding = std::make_shared<BurnEncoding>();
    encoding->name = toLowerAscii(variantOf(dtype.get()));
    encoding->description = "a dtype that we do not know";
    encoding->stored = bytes;
    encoding->dtype = dtype;
    return {DType::F32, shape, nullptr, encoding};
}

std::optional<StoredTensor> storedEncoding(const Tensor& tensor, BurnRelease release) {
    const auto* encoding = dynamic_cast<const BurnEncoding*>(tensor.encoding().get());
    if (encoding == nullptr || release < firstWithByteTensors)
        return std::nullopt;
    StoredTensor stored;
    const std::optional<QuantScheme>& scheme = encoding->scheme;
    // An inline scale is spelt anew even for its own release, since JSON and MessagePack write its marker differently.
    if (!scheme || (scheme->spelling == quantSpellingOf(release) && !scheme->inlineScale)) {
        stored.dtype = encoding->dtype;
        stored.bytes.addShared(encoding->stored);
        return stored;
    }
    if (!tensor.hasValues() || tensor.elementCount() == 0)
        return std::nullopt;

    float firstScale = 0;
    Scratch scratch;
    encoding->scales.readValues(0, std::span(&firstScale, 1), scratch);
    const NodePtr spelled = scheme->spelledFor(release, firstScale, encoding->offset);
    if (!spelled)
        return std::nullopt;
    stored.dtype = variantNode("QFloat", spelled);
    stored.bytes.addTensor(*encoding->codes);
    if (quantSpellingOf(release) == firstWithByteTensors)
        return stored;
    if (release < BurnRelease{20})
        stored.bytes.alignTo(4);
    if (scheme->isAffine)
        stored.bytes.addLittle<std::int32_t>(encoding->offset);
    stored.bytes.addTensor(cast(encoding->scales, DType::F32));
    return stored;
}

std::optional<BurnRelease> releaseOfEncoding(const Tensor& tensor) {
    const auto* encoding = dynamic_cast<const BurnEncoding*>(tensor.encoding().get());
    return encoding != nullptr && encoding->scheme ? std::optional(encoding->scheme->spelling) : std::nullopt;
}

}  // namespace ember::burn
