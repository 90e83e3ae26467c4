#pragma once

#include "core/tensor/tensor.h"

// Which tensors GGML holds, and which of them llama.cpp needs in f32.
namespace ember::gguf {

/// GGML's id of a plain dtype; nothing for one that it lacks.
std::optional<std::uint32_t> typeIdOf(DType dtype);
/// GGML's id of a tensor's blocks, if it has any and its rows are whole ones.
std::optional<std::uint32_t> blockIdOf(const Tensor& tensor);
/// Vectors, norms, routers and the like, which llama.cpp's converter never rounds.
bool needsF32(std::string_view name, const Tensor& tensor);

}  // namespace ember::gguf
