#include "core/tensor/quant/ggml_encoders.h"

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/platform/spill.h"
#include "core/tensor/quant/block_fitting.h"
#include "core/tensor/quant/iq4_levels.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace ember::gguf {
namespace {

// Each packer mirrors its decoder in ggml_blocks.cpp, and starts from a block of zeros.
using Block = std::uint8_t* __restrict;

/// `value` is exact in f16.
void putHalf(Block at, float value) {
    const float size = std::abs(value);
    const std::uint32_t bits = size < 0x1p-14F ? static_cast<std::uint32_t>(size * 0x1p24F)
                                               : (std::bit_cast<std::uint32_t>(size) >> 13) - ((127 - 15) << 10);
    at[0] = bits & 255;
    at[1] = bits >> 8 | (value < 0 ? 128 : 0);
}

/// Puts `Bits` bits of each code, from bit `shift` up, into runs of `Run` bytes that are filled a layer at a time.
template <int Bits, int Run>
void putLayers(Block bytes, const std::int8_t* codes, int count, int bias, int shift = 0) {
    for (; count > 0; count -= Run * 8 / Bits, bytes += Run) {
        for (int layer = 0; layer < 8; layer += Bits, codes += Run) {
            for (int at = 0; at < Run; ++at)
                bytes[at] |= (static_cast<std::uint8_t>(codes[at] + bias) >> shift & ((1 << Bits) - 1)) << layer;
        }
    }
}

template <int Bits, bool HasMinimum>
void packNibbles(const FittedBlock& fit, Block block) {
    constexpr int bias = HasMinimum ? 0 : 1 << (Bits - 1);
    putHalf(block, fit.scale);
    if (HasMinimum)
        putHalf(block + 2, fit.minimum);
    block += HasMinimum ? 4 : 2;
    if (Bits == 5)
        putLayers<1, 1>(block, fit.codes, 32, bias, 4);
    putLayers<4, 16>(block + (Bits == 5 ? 4 : 0), fit.codes, 32, bias);
}

void packQ8(const FittedBlock& fit, Block block) {
    putHalf(block, fit.scale);
    std::memcpy(block + 2, fit.codes, 32);
}

void packQ2K(const FittedBlock& fit, Block block) {
    for (int group = 0; group < 16; ++group)
        block[group] = fit.scales[group] | fit.minimums[group] << 4;
    putLayers<2, 32>(block + 16, fit.codes, 256, 0);
    putHalf(block + 80, fit.scale);
    putHalf(block + 82, fit.minimum);
}

void packQ3K(const FittedBlock& fit, Block block) {
    putLayers<1, 32>(block, fit.codes, 256, 4, 2);
    putLayers<2, 32>(block + 32, fit.codes, 256, 4);
    putLayers<4, 8>(block + 96, fit.scales, 16, 32);
    putLayers<2, 4>(block + 104, fit.scales, 16, 32, 4);
    putHalf(block + 108, fit.scale);
}

template <int Bits>
void packNibblesK(const FittedBlock& fit, Block block) {
    putHalf(block, fit.scale);
    putHalf(block + 2, fit.minimum);
    for (int group = 0; group < 4; ++group) {
        block[4 + group] = fit.scales[group] | fit.scales[group + 4] >> 4 << 6;
        block[8 + group] = fit.minimums[group] | fit.minimums[group + 4] >> 4 << 6;
        block[12 + group] = (fit.scales[group + 4] & 15) | (fit.minimums[group + 4] & 15) << 4;
    }
    if (Bits == 5)
        putLayers<1, 32>(block + 16, fit.codes, 256, 0, 4);
    putLayers<4, 32>(block + (Bits == 5 ? 48 : 16), fit.codes, 256, 0);
}

void packQ6K(const FittedBlock& fit, Block block) {
    putLayers<4, 64>(block, fit.codes, 256, 32);
    putLayers<2, 32>(block + 128, fit.codes, 256, 32, 4);
    std::memcpy(block + 192, fit.scales, 16);
    putHalf(block + 208, fit.scale);
}

void putLevels(Block nibbles, const std::int8_t* levels, int count) {
    static constexpr auto nibbleOf = [] {
        std::array<std::int8_t, 256> table{};
        for (std::int8_t nibble = 0; nibble < 16; ++nibble)
            table[iq4Levels[nibble] + 128] = nibble;
        return table;
    }();
    std::int8_t codes[256];
    for (int at = 0; at < count; ++at)
        codes[at] = nibbleOf[levels[at] + 128];
    putLayers<4, 16>(nibbles, codes, count, 0);
}

void packIQ4NL(const FittedBlock& fit, Block block) {
    putHalf(block, fit.scale);
    putLevels(block + 2, fit.codes, 32);
}

void packIQ4XS(const FittedBlock& fit, Block block) {
    putHalf(block, fit.scale);
    putLayers<2, 1>(block + 2, fit.scales, 8, 32, 4);
    putLayers<4, 1>(block + 4, fit.scales, 8, 32);
    putLevels(block + 8, fit.codes, 256);
}

struct Encoder {
    std::string_view name;
    void (*pack)(const FittedBlock& fit, Block block);
    BlockScheme scheme;
};

// Q8_0 leaves out -128, which llama.cpp's kernels cannot negate.
constexpr Encoder encoders[] = {
    {"q8_0", packQ8, {Levels::Symmetric, 32, -127, 127, {0, -1, 6}}},
    {"q4_0", packNibbles<4, false>, {Levels::Symmetric, 32, -8, 7, {-1.5F, 0.25F, 12}}},
    {"q5_0", packNibbles<5, false>, {Levels::Symmetric, 32, -16, 15, {-2.1F, 0.3F, 11}}},
    {"q4_1", packNibbles<4, true>, {Levels::Affine, 32, 0, 15, {-0.7F, 0.35F, 5}}},
    {"q5_1", packNibbles<5, true>, {Levels::Affine, 32, 0, 31, {-0.7F, 0.35F, 4}}},
    {"q2_k", packQ2K, {Levels::Affine, 16, 0, 3, {-0.3F, 0.3F, 4}, 16, 0, 15}},
    {"q3_k", packQ3K, {Levels::Symmetric, 16, -4, 3, {-1.5F, 0.25F, 12}, 16, -32, 31}},
    {"q4_k", packNibblesK<4>, {Levels::Affine, 32, 0, 15, {-0.7F, 0.35F, 5}, 8, 0, 63}},
    {"q5_k", packNibblesK<5>, {Levels::Affine, 32, 0, 31, {-0.7F, 0.35F, 4}, 8, 0, 63}},
    {"q6_k", packQ6K, {Levels::Symmetric, 16, -32, 31, {-1.5F, 0, 1}, 16, -128, 127, 6}},
    {"iq4_nl", packIQ4NL, {Levels::Iq4, 32, -127, 113, {-18, 6, 7}}},
    {"iq4_xs", packIQ4XS, {Levels::Iq4, 32, -127, 113, {-18, 6, 7}, 8, -32, 31}},
};

const Encoder* encoderOf(const BlockType& type) {
    const auto* found = std::ranges::find(encoders, type.name, &Encoder::name);
    return found != std::end(encoders) ? found : nullptr;
}

/// Encodes any run of the blocks of one tensor.
class TensorEncoder {
public:
    TensorEncoder(const BlockType& type, Shape shape, std::span<const float> importance)
        : m_type(type), m_encoder(encoderOf(type)), m_shape(std::move(shape)),
          m_importance(importance.begin(), importance.end()) {
        if (m_encoder == nullptr)
            fail(ErrorCode::Unsupported, fmt::format("quantising to {} is not implemented", type.name));
        if (m_shape.empty() || m_shape.back() % type.length != 0)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("the rows of shape {} are not whole {} blocks of {}", formatShape(m_shape), type.name,
                             type.length),
                 "Choose a type with shorter blocks.");
        const std::uint64_t count = elementCount(m_shape);
        if (importance.empty() || count == 0)
            return;
        const std::uint64_t width = m_shape.back();
        const std::uint64_t matrix = m_shape.size() > 2 ? m_shape[m_shape.size() - 2] * width : count;
        if (importance.size() != width && importance.size() != count / matrix * width)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("{} importance weights do not fit the shape {}", importance.size(), formatShape(m_shape)));
        m_elementsPerRun = importance.size() == width ? count : matrix;
        for (std::size_t first = 0; first < m_importance.size(); first += type.length)
            normalise(std::span(m_importance).subspan(first, type.length));
    }

    /// `values` start at the tensor's element `first`.
    void encode(std::uint64_t first, std::span<const float> values, std::uint8_t* blocks) const {
        FittedBlock fitted[blocksPerFit];
        const float* importance[blocksPerFit];
        for (std::size_t done = 0; done < values.size(); done += blocksPerFit * m_type.length) {
            const std::size_t count = std::min(blocksPerFit, (values.size() - done) / m_type.length);
            for (std::size_t block = 0; block < count && !m_importance.empty(); ++block) {
                const std::uint64_t at = first + done + block * m_type.length;
                importance[block] = &m_importance[at / m_elementsPerRun * m_shape.back() + at % m_shape.back()];
            }
            if (!fitBlocks(m_encoder->scheme, &values[done], m_importance.empty() ? nullptr : importance, count,
                           fitted))
                refuse(first + done, values.subspan(done));
            std::memset(blocks, 0, count * m_type.size);
            for (std::size_t block = 0; block < count; ++block, blocks += m_type.size)
                m_encoder->pack(fitted[block], blocks);
        }
    }

private:
    /// A column that the calibration never used keeps a little weight, as other text may use it.
    static void normalise(std::span<float> weights) {
        if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight) && weight >= 0; }))
            fail(ErrorCode::InvalidArgument, "an importance weight is negative or not finite",
                 "Check the model for overflows on the calibration text.");
        const float largest = std::ranges::max(weights);
        for (float& weight : weights)
            weight = largest > 0 ? std::max(weight / largest, 1e-6F) : 1;
    }

    [[noreturn]] void refuse(std::uint64_t first, std::span<const float> values) const {
        const float largest = m_encoder->scheme.largestValue();
        const auto found = std::ranges::find_if(values, [&](float value) { return !(std::abs(value) <= largest); });
        fail(ErrorCode::InvalidArgument,
             fmt::format("the value at {} is {}, {}", formatIndex(indexAt(m_shape, first + (found - values.begin()))),
                         *found,
                         std::isfinite(*found) ? fmt::format("too large for the f16 scales of {}", m_type.name)
                                               : fmt::format("which {} cannot hold", m_type.name)),
             "Repair that value, or keep this tensor in f32.");
    }

    const BlockType& m_type;
    const Encoder* m_encoder;
    Shape m_shape;
    std::vector<float> m_importance;
    std::uint64_t m_elementsPerRun = 1;  ///< How many share one run of importance weights.
};

}  // namespace

bool canEncode(const BlockType& type) {
    return encoderOf(type) != nullptr;
}

void encodeRows(const BlockType& type, std::span<const float> values, std::size_t width,
                std::span<const float> importance, std::span<std::uint8_t> blocks) {
    const std::size_t rows = width == 0 ? 0 : values.size() / width;
    if (rows * width != values.size() || blocks.size() < values.size() / type.length * type.size)
        fail(ErrorCode::Internal, "the rows to encode do not fit their width or their room");
    TensorEncoder(type, {rows, width}, importance).encode(0, values, blocks.data());
}

void roundRows(const BlockType& type, std::span<float> values, std::size_t width, std::span<const float> importance) {
    const std::size_t count = values.size() / type.length;
    std::vector<std::uint8_t> blocks(count * type.size);
    encodeRows(type, values, width, importance, blocks);
    for (std::size_t block = 0; block < count; ++block)
        type.decode(&blocks[block * type.size], &values[block * type.length]);
}

Tensor quantised(const Tensor& tensor, const BlockType& type, std::span<const float> importance, Progress& progress) {
    constexpr std::uint64_t pieceLength = 1 << 14;
    constexpr std::uint64_t roundLength = 1 << 23;
    struct Worker {
        Scratch scratch;
        std::vector<float> values;
    };
    const TensorEncoder encoder(type, tensor.shape(), importance);
    std::vector<Worker> workers(threadCount());
    std::vector<std::uint8_t> blocks;
    Spill spill;
    for (std::uint64_t first = 0; first < tensor.elementCount(); first += roundLength) {
        const std::uint64_t length = std::min(roundLength, tensor.elementCount() - first);
        blocks.resize(length / type.length * type.size);
        // Kept by piece, so that the first bad value is the one reported, whichever thread meets it.
        std::vector<Result<>> outcomes((length + pieceLength - 1) / pieceLength);
        parallelFor(outcomes.size(), [&](std::size_t piece, unsigned worker) {
            progress.checkCancelled();
            auto& [scratch, values] = workers[worker];
            const std::uint64_t start = piece * pieceLength;
            values.resize(std::min(pieceLength, length - start));
            tensor.readValues(first + start, std::span(values), scratch);
            std::uint8_t* target = &blocks[start / type.length * type.size];
            outcomes[piece] = attempt([&] { encoder.encode(first + start, workers[worker].values, target); });
        });
        if (const auto failed = std::ranges::find(outcomes, false, &Result<>::has_value); failed != outcomes.end()) {
            tensor.verifyUnchanged();
            fail(failed->error());
        }
        spill.write(std::as_bytes(std::span(blocks)));
    }
    tensor.verifyUnchanged();
    return dequantisedTensor(type, tensor.shape(), spill.finish());
}

}  // namespace ember::gguf
