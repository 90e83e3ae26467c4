#pragma once

#include "core/frontends/sketch/sketch.h"
#include "core/frontends/sketch/syntax.h"

namespace ember::sketch {

/// Carries out the statements, which unrolls loops and settles branches, so that a plain graph is left.
Compiled interpret(const Script& script, const Model& checkpoint, Progress& progress);

}  // namespace ember::sketch
