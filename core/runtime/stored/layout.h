#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// A packed matrix is a row of panels, each of 16 outputs. A panel is read once from front to back, and its outputs lie
// side by side in the lanes of a vector, so that no kernel sums across lanes.
namespace ember::runtime::stored {

using Index = std::int64_t;

constexpr Index panelWidth = 16;
/// One 32-bit word for each output of a panel.
constexpr Index lineSize = 4 * panelWidth;
constexpr Index blockLength = 32;

constexpr Index ceilingOf(Index dividend, Index divisor) {
    return (dividend + divisor - 1) / divisor;
}

/// What a row of the input is turned into. Each group of its values has a scale of its own.
enum class Form {
    Floats,   ///< Groups of 8, unchanged.
    Words,    ///< Groups of 32 in 16 bits, as sums of two products of full bytes would saturate 16 bits.
    Bytes32,  ///< Groups of 32 in 8 bits, for codes of up to 5 bits.
    Bytes16,  ///< Groups of 16 in 8 bits, for codes of up to 6 bits.
};
constexpr std::size_t formCount = 4;

constexpr Index groupLengthOf(Form form) {
    return form == Form::Floats ? 8 : form == Form::Bytes16 ? 16 : 32;
}

/// How one stored type lies in a panel, which is a row of spans.
///
/// A span of floats has the 16 weights of each of its inputs in turn. A span of codes has 16 scales in f16, perhaps 16
/// minimums, the factors that each group has for both where the span is longer than a block, and then its blocks.
/// A block is 8 steps, each with the codes of 4 inputs in the bytes of a word. Their bits are split into a low and a
/// high plane. A plane of N bits takes N lines, and has step S in line S % N, shifted by S / N × N.
struct Layout {
    std::string_view name;
    Form form;
    int bits;
    Index spanLength;
    bool hasMinimum = false;  ///< A weight is scale × code + minimum. Else it is scale × (code − centre).
    bool hasLevels = false;   ///< The codes are places in IQ4's table.
    bool isOnnx = false;      ///< Of a MatMulNBits, whose scales and minimums are f32.

    constexpr int lowBits() const { return bits == 8 ? 8 : bits >= 4 ? 4 : 2; }
    constexpr int highBits() const { return bits - lowBits(); }
    /// Codes of 8 bits are signed instead.
    constexpr int centre() const { return form == Form::Words ? 0 : 1 << (bits - 1); }

    constexpr Index groupsInSpan() const { return spanLength / groupLengthOf(form); }
    constexpr bool hasFactors() const { return spanLength > blockLength; }
    /// The factors of scale and minimum share a byte.
    constexpr bool hasNibbleFactors() const { return bits == 2; }
    constexpr Index factorsSize() const { return hasMinimum && !hasNibbleFactors() ? 2 * panelWidth : panelWidth; }

    // Places within a span, in bytes.
    constexpr Index minimumsAt() const { return (isOnnx ? 4 : 2) * panelWidth; }
    constexpr Index factorsAt(Index group) const { return (hasMinimum ? 2 : 1) * minimumsAt() + group * factorsSize(); }
    constexpr Index blockAt(Index block) const {
        return factorsAt(hasFactors() ? groupsInSpan() : 0) + block * bits * lineSize;
    }
    constexpr Index spanSize() const {
        return form == Form::Floats ? spanLength * panelWidth * bits / 8 : blockAt(spanLength / blockLength);
    }
};

// clang-format off
inline constexpr std::array<Layout, 18> layouts{{
    {"f32",    Form::Floats,  32, 8},
    {"f16",    Form::Floats,  16, 8},
    {"bf16",   Form::Floats,  16, 8},
    {"q4_0",   Form::Bytes32, 4,  32},
    {"q4_1",   Form::Bytes32, 4,  32,  true},
    {"q5_0",   Form::Bytes32, 5,  32},
    {"q5_1",   Form::Bytes32, 5,  32,  true},
    {"q8_0",   Form::Words,   8,  32},
    {"q2_k",   Form::Bytes16, 2,  256, true},
    {"q3_k",   Form::Bytes16, 3,  256},
    {"q4_k",   Form::Bytes32, 4,  256, true},
    {"q5_k",   Form::Bytes32, 5,  256, true},
    {"q6_k",   Form::Bytes16, 6,  256},
    {"iq4_nl", Form::Words,   4,  32,  false, true},
    {"iq4_xs", Form::Words,   4,  256, false, true},
    {"4-bit",  Form::Bytes32, 4,  32,  false, false, true},
    {"4-bit with zero points", Form::Bytes32, 4, 32, true, false, true},
    {"8-bit",  Form::Words,   8,  32,  true,  false, true},
}};
// clang-format on

/// A place in `layouts`; its size where the name is not there.
constexpr std::size_t typeNamed(std::string_view name) {
    std::size_t type = 0;
    while (type < layouts.size() && layouts[type].name != name)
        ++type;
    return type;
}

}  // namespace ember::runtime::stored
