#include "core/runtime/engine/strings.h"
#include "core/runtime/kernels/recent.h"
#include "core/runtime/kernels/toolkit.h"

#include <algorithm>
#include <cmath>

namespace ember::runtime {
namespace {

int bitsOf(const Array& type) {
    return type.isPacked() ? static_cast<int>(ember::bitsOf(type.packed)) : 8 * static_cast<int>(type.elementSize());
}

/// The largest finite value of a type of at most a byte, and otherwise infinity.
double largestFloatOf(const Array& type) {
    switch (type.dtype) {
    case DType::F8E4M3: return 448;
    case DType::F8E4M3FNUZ: return 240;
    case DType::F8E5M2:
    case DType::F8E5M2FNUZ: return 57344;
    default: return INFINITY;
    }
}

Array toPowersOfTwo(Call& call) {
    const std::string mode = call.attributes().choice("round_mode", {"up", "down", "nearest"});
    const bool saturates = call.attributes().flag("saturate", true);
    const double threshold = mode == "up" ? std::nextafter(0.5, 1) : mode == "down" ? 1 : 0.75;
    return call.mapped(call.input(0), DType::F8E8M0, [&](double x) {
        int exponent = 0;
        const double fraction = std::frexp(std::abs(x), &exponent);
        if (std::isnormal(x))
            x = std::ldexp(fraction >= threshold ? 1 : 0.5, exponent);
        const double held = std::clamp(std::abs(x), 0x1p-127, 0x1p127);
        return saturates || held == x ? held : NAN;
    });
}

void cast(Call& call) {
    const Array& type = call.expected();
    if (isOfStrings(type) || isOfStrings(call.stored(0)))
        return castStrings(call);
    if (type.elementType() == call.stored(0).elementType())
        return call.give(call.stored(0));
    if (type.dtype == DType::F8E8M0)
        return call.give(toPowersOfTwo(call));
    if (type.isFloat() && bitsOf(type) <= 8)
        return call.give(rounded(call, call.input(0), type, call.attributes().flag("saturate", true)));
    if (!type.isPacked())
        return call.give(call.converted(call.input(0), type.dtype));
    const Array whole = call.copied(call.as(0, DType::I64));
    const int spare = 64 - bitsOf(type);
    for (Index& x : std::span(whole.integers(), whole.count()))
        x = isSignedInteger(type.dtype) ? (x << spare) >> spare : x & ((1 << bitsOf(type)) - 1);
    call.give(whole);
}

void roundToBF16(Call& call) {
    const Array& source = call.input(0);
    call.give(source.dtype == DType::F32 ? call.converted(call.converted(source, DType::BF16), DType::F32) : source);
}

}  // namespace

const Kernel bf16Rounding{"rounding", roundToBF16, Trait::SizesItself};

Array rounded(Workspace& workspace, const Array& source, const Array& type, bool saturates) {
    const double span = std::ldexp(1.0, bitsOf(type));
    const double low = type.isFloat() ? -largestFloatOf(type) : isSignedInteger(type.dtype) ? -span / 2 : 0;
    const double high = type.isFloat() ? largestFloatOf(type) : std::floor(std::nextafter(low + span, 0));
    const bool isFloat = type.isFloat();
    return workspace.mapped(source, type.dtype, [&](double x) {
        if (!isFloat)
            return std::isnan(x) ? low : std::rint(std::clamp(x, low, high));
        return type.isPacked() ? nearestTinyFloat(type.packed, x) : saturates ? std::clamp(x, low, high) : x;
    });
}

Kernels castKernels() {
    return {{"Cast", cast}, {"CastLike", cast}};
}

}  // namespace ember::runtime
