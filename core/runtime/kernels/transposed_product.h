#pragma once

#include "core/runtime/engine/program.h"

namespace ember::runtime {

/// A MatMul with a constant of f32 [outputs, inputs], as PyTorch stores it. It spares a transposed copy.
extern const Kernel transposedProduct;

}  // namespace ember::runtime
