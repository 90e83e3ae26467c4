#pragma once

#include "core/tensor/tensor.h"

#include <functional>
#include <optional>

namespace ember::distributed {

/// A box of a tensor that one rank has saved.
struct Chunk {
    Shape offsets;
    Shape sizes;
    Bytes stored;
    std::string place;  ///< For errors.
};

/// Gives a chunk's tensor, when its first element is asked for.
using ChunkReader = std::function<Tensor(const Chunk&)>;

/// The chunks as one lazy tensor; nothing where they leave a part of it out. Fails where they overlap or reach outside.
std::optional<Tensor> joinChunks(DType dtype, const Shape& shape, std::vector<Chunk> chunks, ChunkReader reader);

}  // namespace ember::distributed
