// Single rows into and out of a packed matrix. The codes move four at a time, in the bytes of a word.
#include "core/runtime/stored/packed_matrix.h"

#include "core/tensor/quant/iq4_levels.h"
#include "core/tensor/small_float.h"

#include <bit>
#include <utility>

namespace ember::runtime::stored {
namespace {

using Word = std::uint32_t;
using Stored = const std::byte*;
constexpr int steps = 8;
/// The processor's own reading ahead stops at each page of the file.
constexpr Index readAhead = 2048;

constexpr Word maskOf(int bits) {
    return 0x01010101U * ((1U << bits) - 1);
}

/// A field of `bits` bits from each of four bytes.
Word fieldsAt(Stored at, int shift, int bits) {
    return load<Word>(at) >> shift & maskOf(bits);
}

int byteAt(Stored at) {
    return std::to_integer<int>(*at);
}

/// Q5_0 and Q5_1 count their fifth bits by input. This moves eight of them to where their two steps have them.
constexpr auto spreadBits = [] {
    std::array<Word, 256> table{};
    for (Word bits = 0; bits < table.size(); ++bits) {
        for (int input = 0; input < 8; ++input)
            table[bits] |= (bits >> input & 1) << (input % 4 * 8 + input / 4);
    }
    return table;
}();

/// Writes one output's part of a span.
template <std::size_t Type>
struct SpanWriter {
    static constexpr Layout layout = layouts[Type];
    std::byte* span;
    Index lane;

    void scale(Stored half) const { store(span + 2 * lane, load<std::uint16_t>(half)); }
    void minimum(Stored half, bool negates) const {
        store<std::uint16_t>(span + layout.minimumsAt() + 2 * lane, load<std::uint16_t>(half) ^ (negates ? 0x8000 : 0));
    }
    void factor(Index group, int value) const { span[layout.factorsAt(group) + lane] = static_cast<std::byte>(value); }
    void factorOfMinimum(Index group, int value) const {
        span[layout.factorsAt(group) + panelWidth + lane] = static_cast<std::byte>(value);
    }
    void line(Index block, int index, Word word) const {
        store(span + layout.blockAt(block) + index * lineSize + 4 * lane, word);
    }
    /// The low plane, where the file has it in our order.
    void lowPlane(Index block, Stored words) const {
        constexpr int lines = layout.lowBits();
#pragma GCC unroll 8
        for (int index = 0; index < lines; ++index)
            line(block, index, load<Word>(words + 4 * index));
    }
    /// A plane whose steps are the fields at `shift` in 32 bytes. It takes two steps at a time.
    template <int Bits>
    [[gnu::always_inline]] void plane(Index block, int firstLine, Stored bytes, int shift) const {
        constexpr std::uint64_t mask = maskOf(Bits) * 0x100000001U;
        constexpr int pairs = (Bits + 1) / 2;
        std::uint64_t words[pairs] = {};
#pragma GCC unroll 4
        for (int step = 0; step < steps; step += 2)
            words[step % Bits / 2] |= (load<std::uint64_t>(bytes + 4 * step) >> shift & mask) << step / Bits * Bits;
        if constexpr (Bits == 1)
            words[0] |= words[0] >> 32 << 1;
#pragma GCC unroll 4
        for (int index = 0; index < Bits; ++index)
            line(block, firstLine + index, static_cast<Word>(words[index / 2] >> index % 2 * 32));
    }
};

// Each of these takes one of GGML's blocks, as ggml_blocks.cpp describes them, and gives the next.

template <std::size_t Type>
Stored writeShortBlock(SpanWriter<Type> writer, Stored from) {
    constexpr Layout layout = layouts[Type];
    writer.scale(from);
    from += 2;
    if constexpr (layout.hasMinimum) {
        writer.minimum(from, false);
        from += 2;
    }
    if constexpr (layout.highBits() == 1) {
        writer.line(0, 4,
                    spreadBits[byteAt(from)] | spreadBits[byteAt(from + 1)] << 2 | spreadBits[byteAt(from + 2)] << 4 |
                        spreadBits[byteAt(from + 3)] << 6);
        from += 4;
    }
    writer.lowPlane(0, from);
    return from + 4 * layout.lowBits();
}

Stored writeLongBlock(SpanWriter<typeNamed("q2_k")> writer, Stored from) {
    writer.scale(from + 80);
    writer.minimum(from + 82, true);
#pragma GCC unroll 16
    for (int group = 0; group < 16; ++group)
        writer.factor(group, byteAt(from + group));
#pragma GCC unroll 16
    for (int block = 0; block < 8; ++block)
        writer.plane<2>(block, 0, from + 16 + block / 4 * 32, block % 4 * 2);
    return from + 84;
}

Stored writeLongBlock(SpanWriter<typeNamed("q3_k")> writer, Stored from) {
    writer.scale(from + 108);
#pragma GCC unroll 16
    for (int group = 0; group < 16; ++group) {
        const int low = byteAt(from + 96 + group % 8) >> group / 8 * 4 & 15;
        const int high = byteAt(from + 104 + group % 4) >> group / 4 * 2 & 3;
        writer.factor(group, (low | high << 4) - 32);
    }
#pragma GCC unroll 16
    for (int block = 0; block < 8; ++block) {
        writer.plane<2>(block, 0, from + 32 + block / 4 * 32, block % 4 * 2);
        writer.plane<1>(block, 2, from, block);
    }
    return from + 110;
}

/// Q4_K and Q5_K.
template <std::size_t Type>
Stored writeLongBlock(SpanWriter<Type> writer, Stored from) {
    constexpr bool hasFifthBits = layouts[Type].bits == 5;
    writer.scale(from);
    writer.minimum(from + 2, true);
#pragma GCC unroll 16
    for (int group = 0; group < 4; ++group) {
        const int scales = byteAt(from + 4 + group);
        const int minimums = byteAt(from + 8 + group);
        const int later = byteAt(from + 12 + group);
        writer.factor(group, scales & 63);
        writer.factorOfMinimum(group, minimums & 63);
        writer.factor(group + 4, (later & 15) | scales >> 6 << 4);
        writer.factorOfMinimum(group + 4, later >> 4 | minimums >> 6 << 4);
    }
    const Stored nibbles = from + (hasFifthBits ? 48 : 16);
#pragma GCC unroll 16
    for (int block = 0; block < 8; ++block) {
        writer.template plane<4>(block, 0, nibbles + block / 2 * 32, block % 2 * 4);
        if constexpr (hasFifthBits)
            writer.template plane<1>(block, 4, from + 16, block);
    }
    return nibbles + 128;
}

Stored writeLongBlock(SpanWriter<typeNamed("q6_k")> writer, Stored from) {
    writer.scale(from + 208);
#pragma GCC unroll 16
    for (int group = 0; group < 16; ++group)
        writer.factor(group, byteAt(from + 192 + group));
#pragma GCC unroll 16
    for (int block = 0; block < 8; ++block) {
        writer.plane<4>(block, 0, from + block / 4 * 64 + block % 2 * 32, block / 2 % 2 * 4);
        writer.plane<2>(block, 4, from + 128 + block / 4 * 32, block % 4 * 2);
    }
    return from + 210;
}

Stored writeLongBlock(SpanWriter<typeNamed("iq4_xs")> writer, Stored from) {
    writer.scale(from);
#pragma GCC unroll 16
    for (int block = 0; block < 8; ++block) {
        const int low = byteAt(from + 4 + block / 2) >> block % 2 * 4 & 15;
        const int high = load<std::uint16_t>(from + 2) >> block * 2 & 3;
        writer.factor(block, (low | high << 4) - 32);
        writer.lowPlane(block, from + 8 + block * 16);
    }
    return from + 136;
}

template <std::size_t Type>
void writeLane(std::byte* panel, Index lane, Index inputs, Stored from) {
    constexpr Layout layout = layouts[Type];
    if constexpr (layout.form == Form::Floats) {
        constexpr Index size = layout.bits / 8;
#pragma GCC unroll 4
        for (Index input = 0; input < inputs; ++input)
            std::memcpy(panel + (input * panelWidth + lane) * size, from + input * size, size);
    } else {
        for (Index done = 0; done < inputs; done += layout.spanLength, panel += layout.spanSize()) {
            constexpr Index size = layout.spanSize() / panelWidth;
            for (Index line = 0; line < size; line += lineSize)
                __builtin_prefetch(from + readAhead + line);
            if constexpr (layout.hasFactors())
                from = writeLongBlock(SpanWriter<Type>{panel, lane}, from);
            else
                from = writeShortBlock(SpanWriter<Type>{panel, lane}, from);
        }
    }
}

constexpr auto laneWriters = []<std::size_t... Types>(std::index_sequence<Types...>) {
    return std::array{&writeLane<Types>...};
}(std::make_index_sequence<typeNamed("4-bit")>());

float halfAt(Stored at) {
    return static_cast<float>(decodeSmallFloat(DType::F16, load<std::uint16_t>(at)));
}

Word stepOfPlane(Stored lines, int bits, Index step) {
    return bits == 0 ? 0 : fieldsAt(lines + step % bits * lineSize, static_cast<int>(step / bits * bits), bits);
}

void readSpan(const Layout& layout, Stored span, Index lane, float* values) {
    const Index length = groupLengthOf(layout.form);
    const float spanScale = halfAt(span + 2 * lane);
    const float spanMinimum = layout.hasMinimum ? halfAt(span + layout.minimumsAt() + 2 * lane) : 0;
    for (Index group = 0; group < layout.groupsInSpan(); ++group) {
        float scale = spanScale;
        float minimum = spanMinimum;
        if (layout.hasFactors()) {
            const Stored factors = span + layout.factorsAt(group) + lane;
            scale *= layout.hasNibbleFactors() ? byteAt(factors) & 15 : load<std::int8_t>(factors);
            if (layout.hasMinimum)
                minimum *= layout.hasNibbleFactors() ? byteAt(factors) >> 4 : byteAt(factors + panelWidth);
        }
        for (Index input = group * length; input < (group + 1) * length; input += 4) {
            const Stored lines = span + layout.blockAt(input / blockLength) + 4 * lane;
            const Index step = input % blockLength / 4;
            const Word high = stepOfPlane(lines + layout.lowBits() * lineSize, layout.highBits(), step);
            const Word codes = stepOfPlane(lines, layout.lowBits(), step) | high << layout.lowBits();
            for (int byte = 0; byte < 4; ++byte) {
                const auto code = static_cast<std::int8_t>(codes >> 8 * byte);
                values[input + byte] = layout.hasMinimum  ? scale * code + minimum
                                       : layout.hasLevels ? scale * gguf::iq4Levels[code]
                                                          : scale * (code - layout.centre());
            }
        }
    }
}

}  // namespace

void writeRow(const PackedMatrix& matrix, Index row, const std::byte* stored) {
    laneWriters[matrix.type](matrix.panel(row / panelWidth), row % panelWidth, matrix.inputs, stored);
}

void writeBlock(const PackedMatrix& matrix, Index row, Index block, const CodeBlock& given, int bits) {
    const Layout& layout = matrix.layout();
    std::byte* const lane = matrix.panel(row / panelWidth) + block * layout.spanSize() + row % panelWidth * 4;
    // Codes of 8 bits become signed, and those of 2 bits get the centre of 4.
    const int shift = bits == 8 ? -128 : layout.centre() - (1 << (bits - 1));
    store(lane, given.scale);
    if (layout.hasMinimum)
        store(lane + layout.minimumsAt(), -(given.zero + static_cast<float>(shift)) * given.scale);
    const auto stepAt = [&](Index step) {
        const Word codes = load<Word>(reinterpret_cast<Stored>(given.codes.data()) + 4 * step);
        return bits == 8 ? codes ^ 0x80808080U : codes + 0x01010101U * shift;
    };
    for (Index line = 0; line < layout.bits; ++line)
        store(lane + layout.blockAt(0) + line * lineSize,
              bits == 8 ? stepAt(line) : stepAt(line) | stepAt(line + 4) << 4);
}

void readRow(const PackedMatrix& matrix, std::int64_t row, float* values) {
    const Layout& layout = matrix.layout();
    const Stored panel = matrix.panel(row / panelWidth);
    const Index lane = row % panelWidth;
    if (layout.form != Form::Floats) {
        for (Index span = 0; span < matrix.spanCount; ++span)
            readSpan(layout, panel + span * layout.spanSize(), lane, values + span * layout.spanLength);
        return;
    }
    for (Index input = 0; input < matrix.inputs; ++input) {
        const Stored at = panel + (input * panelWidth + lane) * layout.bits / 8;
        values[input] = matrix.type == typeNamed("f32")   ? load<float>(at)
                        : matrix.type == typeNamed("f16") ? halfAt(at)
                                                          : std::bit_cast<float>(Word{load<std::uint16_t>(at)} << 16);
    }
}

}  // namespace ember::runtime::stored
