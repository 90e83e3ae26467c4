#pragma once

#include "core/runtime/dense/layers.h"

namespace ember::runtime {

/// For a Conv step, of whose source it needs only the type. Null where another kernel has to run it.
std::unique_ptr<dense::Convolution> directConvolution(Call& call);

}  // namespace ember::runtime
