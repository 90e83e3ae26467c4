#pragma once

#include "core/base/bytes.h"
#include "core/tensor/dtype.h"

namespace ember {

/// What a conversion did beyond rounding.
struct CastDamage {
    bool overflow = false;   ///< A value lay outside the target's range.
    bool underflow = false;  ///< A value that was not zero became zero.

    CastDamage& operator|=(CastDamage other) {
        overflow |= other.overflow;
        underflow |= other.underflow;
        return *this;
    }
};

/// Converts whole elements, rounding to nearest even. Floats overflow to infinity; integers saturate, and NaN
/// becomes zero. Neither side needs to be aligned.
CastDamage convertElements(DType from, ByteSpan source, DType to, std::byte* target);

/// The shortest text that reads back as exactly the element at `element`: "false", "-1", "0.001".
std::string formatElement(DType dtype, const std::byte* element);

}  // namespace ember
