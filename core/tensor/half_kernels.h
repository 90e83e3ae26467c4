#pragma once

#include "core/tensor/convert.h"

namespace ember {

// The SIMD paths of convertElements. `half` is F16 or BF16.
void widenHalves(DType half, ByteSpan source, std::byte* floats);
CastDamage narrowFloats(ByteSpan floats, DType half, std::byte* target);

}  // namespace ember
