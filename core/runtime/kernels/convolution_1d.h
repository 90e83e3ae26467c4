#pragma once

#include "core/runtime/engine/call.h"

namespace ember::runtime {

/// Runs a Conv or a ConvTranspose of f32 along one axis, with constant weights and the step's tail. Nothing that it
/// prepares depends on the length. Returns false, having given nothing, for what it leaves to the other paths.
bool tryConvolution1d(Call& call, bool transposed);

}  // namespace ember::runtime
