#pragma once

#include <cstdint>

// The decoders of the types whose codes are indices into a lattice. Each turns one block into 256 floats.
namespace ember::gguf {

void decodeIQ1S(const std::uint8_t* block, float* values);
void decodeIQ1M(const std::uint8_t* block, float* values);
void decodeIQ2XXS(const std::uint8_t* block, float* values);
void decodeIQ2XS(const std::uint8_t* block, float* values);
void decodeIQ2S(const std::uint8_t* block, float* values);
void decodeIQ3XXS(const std::uint8_t* block, float* values);
void decodeIQ3S(const std::uint8_t* block, float* values);

}  // namespace ember::gguf
