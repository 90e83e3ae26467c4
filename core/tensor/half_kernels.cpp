#include "core/tensor/half_kernels.h"

#include "core/tensor/small_float.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/half_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ember::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Without F16C, Highway 1.0 emulates f16 by truncating and without infinities, so those targets take the scalar path.
constexpr bool hasHardwareF16 = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

using Floats = hn::ScalableTag<float>;
using Words = hn::RebindToUnsigned<Floats>;
using Halves = hn::Rebind<std::uint16_t, Floats>;
using F16s = hn::Rebind<hwy::float16_t, Floats>;

HWY_INLINE hn::Vec<Floats> loadHalves(bool isF16, const std::byte* source) {
    if (isF16)
        return hn::PromoteTo(Floats(), hn::LoadU(F16s(), reinterpret_cast<const hwy::float16_t*>(source)));
    const auto bits = hn::PromoteTo(Words(), hn::LoadU(Halves(), reinterpret_cast<const std::uint16_t*>(source)));
    return hn::BitCast(Floats(), hn::ShiftLeft<16>(bits));
}

HWY_INLINE hn::Vec<Halves> roundToBF16(hn::Vec<Floats> values) {
    const auto bits = hn::BitCast(Words(), values);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(Words(), 1));
    const auto rounded = hn::Add(bits, hn::Add(odd, hn::Set(Words(), 0x7fff)));
    const auto quietNan = hn::Or(bits, hn::Set(Words(), 0x400000));
    const auto chosen = hn::IfThenElse(hn::RebindMask(Words(), hn::IsNaN(values)), quietNan, rounded);
    return hn::DemoteTo(Halves(), hn::BitCast(hn::RebindToSigned<Floats>(), hn::ShiftRight<16>(chosen)));
}

void widenKernel(DType half, const std::byte* source, std::size_t count, std::byte* floats) {
    const bool isF16 = half == DType::F16;
    const std::size_t lanes = hn::Lanes(Floats());
    std::size_t index = 0;
    for (; index + lanes <= count && (hasHardwareF16 || !isF16); index += lanes)
        hn::StoreU(loadHalves(isF16, source + index * 2), Floats(), reinterpret_cast<float*>(floats + index * 4));
    for (; index < count; ++index)
        store(floats + index * 4, static_cast<float>(decodeSmallFloat(half, load<std::uint16_t>(source + index * 2))));
}

CastDamage narrowKernel(const std::byte* floats, std::size_t count, DType half, std::byte* target) {
    const bool isF16 = half == DType::F16;
    const std::size_t lanes = hn::Lanes(Floats());
    const auto zero = hn::Zero(Floats());
    auto overflow = hn::FirstN(Floats(), 0);
    auto underflow = overflow;
    std::size_t index = 0;
    for (; index + lanes <= count && (hasHardwareF16 || !isF16); index += lanes) {
        const auto before = hn::LoadU(Floats(), reinterpret_cast<const float*>(floats + index * 4));
        std::byte* place = target + index * 2;
        if (isF16)
            hn::StoreU(hn::DemoteTo(F16s(), before), F16s(), reinterpret_cast<hwy::float16_t*>(place));
        else
            hn::StoreU(roundToBF16(before), Halves(), reinterpret_cast<std::uint16_t*>(place));
        const auto after = loadHalves(isF16, place);
        overflow = hn::Or(overflow, hn::AndNot(hn::IsInf(before), hn::IsInf(after)));
        underflow = hn::Or(underflow, hn::AndNot(hn::Eq(before, zero), hn::Eq(after, zero)));
    }
    CastDamage damage{!hn::AllFalse(Floats(), overflow), !hn::AllFalse(Floats(), underflow)};
    for (; index < count; ++index) {
        const auto before = load<float>(floats + index * 4);
        const std::uint16_t bits = encodeSmallFloat(half, before);
        const double after = decodeSmallFloat(half, bits);
        store(target + index * 2, bits);
        damage |= {std::isinf(after) && !std::isinf(before), after == 0 && before != 0};
    }
    return damage;
}

}  // namespace ember::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember {

HWY_EXPORT(widenKernel);
HWY_EXPORT(narrowKernel);

void widenHalves(DType half, ByteSpan source, std::byte* floats) {
    HWY_DYNAMIC_DISPATCH(widenKernel)(half, source.data(), source.size() / 2, floats);
}

CastDamage narrowFloats(ByteSpan floats, DType half, std::byte* target) {
    return HWY_DYNAMIC_DISPATCH(narrowKernel)(floats.data(), floats.size() / 4, half, target);
}

}  // namespace ember
#endif
