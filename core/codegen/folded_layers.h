#pragma once

#include "core/codegen/program.h"

namespace ember::codegen {

/// An exporter that folds a BatchNorm into the layer before it may leave the result in the BatchNorm's scope. This
/// moves each such layer back to the module that its weights name.
void restoreFoldedLayers(Steps& steps);

}  // namespace ember::codegen
