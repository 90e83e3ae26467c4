#pragma once

#include "core/base/progress.h"
#include "core/tensor/quant/ggml_blocks.h"

namespace ember::gguf {

/// Any of GGML's types, plain ones too, in either case: `Q4_K`, `f16`. Null for an unknown name.
const BlockType* blockTypeNamed(std::string_view name);
/// Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q2_K to Q6_K, IQ4_NL and IQ4_XS.
bool canEncode(const BlockType& type);

/// Encodes whole rows of `width` values, a multiple of the block's length, on the calling thread. `importance` is
/// empty, or has for each column the mean square of the input that it multiplies. `blocks` has room for the result.
/// Fails on a value that is not finite or too large for the type.
void encodeRows(const BlockType& type, std::span<const float> values, std::size_t width,
                std::span<const float> importance, std::span<std::uint8_t> blocks);
/// Replaces each value by what it is after `encodeRows` and decoding.
void roundRows(const BlockType& type, std::span<float> values, std::size_t width, std::span<const float> importance);

/// Encodes along the last axis on all threads, with the same result for any number of them. Gives a
/// `dequantisedTensor`. `importance` is as above, or one such run for each matrix of a stack of experts. Errors give
/// the element's index; the caller adds the tensor's name.
Tensor quantised(const Tensor& tensor, const BlockType& type, std::span<const float> importance, Progress& progress);

}  // namespace ember::gguf
