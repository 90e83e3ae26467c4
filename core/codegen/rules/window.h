#pragma once

#include "core/codegen/emitter.h"
#include "core/graph/geometry.h"

namespace ember::codegen {

// What convolutions and pools share.

using Part = std::int64_t WindowAxis::*;

bool isAlways(const Window& window, Part part, std::int64_t value);
bool isSymmetric(const Window& window);
/// Burn's 1-D modules take a number where the others take an array.
Expr perAxis(const Window& window, Part part, const std::string& name);
void setUnlessAlways(Module& module, const std::string& option, const Window& window, Part part, std::int64_t usual);
void setPadding(const Emitter& step, Module& module, const Window& window);
/// Pads the tensor itself, and leaves the window without padding.
Term takePadding(const Emitter& step, const Term& x, Window& window, double value);
/// The same, but only where `auto_pad` depends on a size that is open.
Term takeOpenPadding(Emitter& step, const Term& x, Window& window, double value);
bool hasOpenPadding(const Emitter& step, const Window& window);
std::size_t spatialRank(const Emitter& step, std::size_t most = 3);

}  // namespace ember::codegen
