#pragma once

#include "core/tensor/tensor.h"

namespace ember::gguf {

/// One of GGML's tensor types: `length` elements are stored in each block of `size` bytes.
struct BlockType {
    std::uint32_t id;
    std::string_view name;
    std::uint32_t length;
    std::uint32_t size;
    /// Turns one block into its floats; null for a plain dtype and for a scheme that we do not decode.
    void (*decode)(const std::uint8_t* block, float* values) = nullptr;
};

/// Null for a type that is newer than we are.
const BlockType* blockTypeWithId(std::uint32_t id);
/// Dequantises as it is read. `type` has a decoder, and `blocks` fits the shape.
Tensor dequantisedTensor(const BlockType& type, Shape shape, const Bytes& blocks);
/// Of a tensor that `dequantisedTensor` made, in any shape. Null and empty for all others.
const BlockType* blockTypeOf(const Tensor& tensor);
Bytes blocksOf(const Tensor& tensor);

}  // namespace ember::gguf
