#include "core/tensor/quant/lattice_blocks.h"

#include "core/base/bytes.h"
#include "core/tensor/quant/ggml_lattices.h"
#include "core/tensor/small_float.h"

#include <array>
#include <bit>

namespace ember::gguf {
namespace {

using Block = const std::uint8_t*;

template <std::size_t Count, std::size_t Length>
constexpr auto unpacked(const PackedLattice& packed) {
    constexpr unsigned width = 16 / Length;
    std::array<std::array<std::int8_t, Length>, Count> points{};
    const char* digit = packed.points.data();
    for (auto& point : points) {
        unsigned bits = 0;
        for (const char* end = digit + 4; digit != end; ++digit)
            bits = bits << 4 | (*digit <= '9' ? *digit - '0' : *digit - 'a' + 10);
        for (std::int8_t& coordinate : point) {
            coordinate = packed.levels[bits % (1 << width)];
            bits >>= width;
        }
    }
    return points;
}

constexpr auto iq1 = unpacked<2048, 8>(iq1SPoints);
constexpr auto iq2Xxs = unpacked<256, 8>(iq2XxsPoints);
constexpr auto iq2Xs = unpacked<512, 8>(iq2XsPoints);
constexpr auto iq2S = unpacked<1024, 8>(iq2SPoints);
constexpr auto iq3Xxs = unpacked<256, 4>(iq3XxsPoints);
constexpr auto iq3S = unpacked<512, 4>(iq3SPoints);

template <typename T>
unsigned word(Block words, std::size_t index = 0) {
    return load<T>(reinterpret_cast<const std::byte*>(words) + index * sizeof(T));
}

float half(unsigned bits) {
    return static_cast<float>(decodeSmallFloat(DType::F16, bits));
}

/// Field `index` of a run of fields of `Bits` bits, from the lowest bit up.
template <unsigned Bits>
unsigned bitsAt(Block bytes, std::size_t index) {
    return bytes[index * Bits / 8] >> index * Bits % 8 & ((1 << Bits) - 1);
}

/// Groups are scaled by odd numbers.
float odd(unsigned code) {
    return static_cast<float>(2 * code + 1);
}

/// Seven signs are stored, and the eighth makes the number of negative ones even.
unsigned withParity(unsigned signs) {
    signs &= 127;
    return signs | (std::popcount(signs) & 1) << 7;
}

template <std::size_t Length>
void putSigned(const std::array<std::int8_t, Length>& point, float step, unsigned signs, float* values) {
    for (std::size_t at = 0; at < Length; ++at)
        values[at] = step * point[at] * (1 - static_cast<int>(signs >> at & 1) * 2);
}

/// The 1-bit types move a whole point up or down by an eighth.
void putShifted(unsigned index, float step, bool isDown, float* values) {
    for (std::size_t at = 0; at < 8; ++at)
        values[at] = step * (iq1[index][at] + (isDown ? -0.125F : 0.125F));
}

}  // namespace

void decodeIQ1S(Block block, float* values) {
    const float scale = half(word<std::uint16_t>(block));
    for (std::size_t point = 0; point < 32; ++point) {
        const unsigned group = word<std::uint16_t>(block + 34, point / 4);
        putShifted(block[2 + point] | (group >> point % 4 * 3 & 7) << 8, scale * odd(group >> 12 & 7), group >> 15 != 0,
                   values + point * 8);
    }
}

void decodeIQ1M(Block block, float* values) {
    unsigned scaleBits = 0;  // spread over the top nibbles of the four words of group scales
    for (std::size_t part = 0; part < 4; ++part)
        scaleBits |= word<std::uint16_t>(block + 48, part) >> 12 << part * 4;
    const float scale = half(scaleBits);
    for (std::size_t point = 0; point < 32; ++point) {
        const unsigned high = bitsAt<4>(block + 32, point);
        const unsigned group = word<std::uint16_t>(block + 48, point / 8) >> point / 2 % 4 * 3 & 7;
        putShifted(block[point] | (high & 7) << 8, scale * odd(group), high >= 8, values + point * 8);
    }
}

void decodeIQ2XXS(Block block, float* values) {
    const float scale = half(word<std::uint16_t>(block)) / 8;
    for (std::size_t point = 0; point < 32; ++point) {
        const Block group = block + 2 + point / 4 * 8;
        const unsigned rest = word<std::uint32_t>(group, 1);
        putSigned(iq2Xxs[group[point % 4]], scale * odd(rest >> 28), withParity(rest >> point % 4 * 7),
                  values + point * 8);
    }
}

void decodeIQ2XS(Block block, float* values) {
    const float scale = half(word<std::uint16_t>(block)) / 8;
    for (std::size_t point = 0; point < 32; ++point) {
        const unsigned code = word<std::uint16_t>(block + 2, point);
        putSigned(iq2Xs[code & 511], scale * odd(bitsAt<4>(block + 66, point / 2)), withParity(code >> 9),
                  values + point * 8);
    }
}

void decodeIQ2S(Block block, float* values) {
    const float scale = half(word<std::uint16_t>(block)) / 8;
    for (std::size_t point = 0; point < 32; ++point)
        putSigned(iq2S[block[2 + point] | bitsAt<2>(block + 66, point) << 8],
                  scale * odd(bitsAt<4>(block + 74, point / 2)), block[34 + point], values + point * 8);
}

void decodeIQ3XXS(Block block, float* values) {
    const float scale = half(word<std::uint16_t>(block)) / 4;
    for (std::size_t point = 0; point < 64; ++point) {
        const unsigned rest = word<std::uint32_t>(block + 66, point / 8);
        putSigned(iq3Xxs[block[2 + point]], scale * odd(rest >> 28),
                  withParity(rest >> point / 2 % 4 * 7) >> point % 2 * 4, values + point * 4);
    }
}

void decodeIQ3S(Block block, float* values) {
    const float scale = half(word<std::uint16_t>(block));
    for (std::size_t point = 0; point < 64; ++point)
        putSigned(iq3S[block[2 + point] | bitsAt<1>(block + 66, point) << 8],
                  scale * odd(bitsAt<4>(block + 106, point / 8)), bitsAt<4>(block + 74, point), values + point * 4);
}

}  // namespace ember::gguf
