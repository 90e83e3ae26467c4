#pragma once

#include "core/runtime/fusion/rewriter.h"

namespace ember::runtime {

/// Looks for MobileNet's inverted block around its last step, after the convolutions have got their tails.
void fuseInvertedBlock(Rewriter& plan, const Step& step);

}  // namespace ember::runtime
