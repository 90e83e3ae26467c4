#include "core/tensor/convert.h"

#include "core/base/text.h"
#include "core/tensor/half_kernels.h"
#include "core/tensor/small_float.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

namespace ember {
namespace {

constexpr std::size_t blockLength = 1024;

bool isHalf(DType dtype) {
    return dtype == DType::F16 || dtype == DType::BF16;
}

/// Calls `use` with a value of the C++ type that stores an integer dtype.
template <typename Use>
auto withIntegerType(DType dtype, Use use) {
    switch (dtype) {
    case DType::I64: return use(std::int64_t{});
    case DType::I32: return use(std::int32_t{});
    case DType::I16: return use(std::int16_t{});
    case DType::I8: return use(std::int8_t{});
    case DType::U64: return use(std::uint64_t{});
    case DType::U32: return use(std::uint32_t{});
    case DType::U16: return use(std::uint16_t{});
    default: return use(std::uint8_t{});
    }
}

template <typename Integer, typename Value>
Integer saturated(Value value, CastDamage& damage) {
    using Range = std::numeric_limits<Integer>;
    if constexpr (std::is_floating_point_v<Value>) {
        const double rounded = std::nearbyint(value);
        if (rounded >= static_cast<double>(Range::min()) && rounded < std::ldexp(1.0, Range::digits)) {
            damage.underflow |= rounded == 0 && value != 0;
            return static_cast<Integer>(rounded);
        }
    } else if (std::in_range<Integer>(value)) {
        return static_cast<Integer>(value);
    }
    damage.overflow = true;
    return value > 0 ? Range::max() : value == value ? Range::min() : 0;  // NOLINT(misc-redundant-expression): NaN
}

/// A double that rounds to a small float as `value` itself would: bits that do not fit leave a trace in the last one.
template <typename Value>
double withStickyBit(Value value) {
    if constexpr (std::is_integral_v<Value>) {
        constexpr Value dropped = 0xfff;
        if (std::abs(static_cast<double>(value)) >= 0x1p53 && (value & dropped) != 0)
            return static_cast<double>((value & ~dropped) | (dropped + 1) / 2);
    }
    return static_cast<double>(value);
}

template <typename Value>
CastDamage storeAll(std::span<const Value> values, DType to, std::byte* target) {
    CastDamage damage;
    const auto storeEach = [&](auto convert) {
        for (const Value value : values) {
            const auto converted = convert(value);
            store(target, converted);
            target += sizeof converted;
        }
    };
    const auto note = [&damage](double before, double after) {
        damage.overflow |= !std::isfinite(after) && !std::isnan(before) && after != before;
        damage.underflow |= after == 0 && before != 0;
    };
    const auto toSmallFloat = [&](Value value) {
        const std::uint16_t bits = encodeSmallFloat(to, withStickyBit(value));
        note(static_cast<double>(value), decodeSmallFloat(to, bits));
        return bits;
    };

    if (to == DType::F64) {
        storeEach([](Value value) { return static_cast<double>(value); });
    } else if (to == DType::F32) {
        storeEach([&](Value value) {
            note(static_cast<double>(value), static_cast<float>(value));
            return static_cast<float>(value);
        });
    } else if (isHalf(to)) {
        storeEach(toSmallFloat);
    } else if (kindOf(to) == Kind::Float) {
        storeEach([&](Value value) { return static_cast<std::uint8_t>(toSmallFloat(value)); });
    } else if (to == DType::Bool) {
        storeEach([](Value value) { return value != 0; });
    } else {
        withIntegerType(to, [&]<typename Integer>(Integer) {
            storeEach([&](Value value) { return saturated<Integer>(value, damage); });
        });
    }
    return damage;
}

template <typename Stored, typename Wide, typename Widen = std::identity>
CastDamage convertVia(ByteSpan source, DType to, std::byte* target, Widen widen = {}) {
    std::array<Wide, blockLength> wide;
    const std::size_t count = source.size() / sizeof(Stored);
    for (std::size_t index = 0; index < count; ++index)
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): an i8 is a number
        wide[index] = static_cast<Wide>(widen(load<Stored>(source.data() + index * sizeof(Stored))));
    return storeAll(std::span<const Wide>(wide.data(), count), to, target);
}

const std::array<double, 256>& valuesOfEightBitFloat(DType dtype) {
    static const auto tables = [] {
        std::vector<std::array<double, 256>> all(allDTypes().size());
        for (const DType each : allDTypes()) {
            for (std::uint16_t bits = 0; bits < 256 && sizeOf(each) == 1 && kindOf(each) == Kind::Float; ++bits)
                all[static_cast<std::size_t>(each)][bits] = decodeSmallFloat(each, bits);
        }
        return all;
    }();
    return tables[static_cast<std::size_t>(dtype)];
}

CastDamage convertBlock(DType from, ByteSpan source, DType to, std::byte* target) {
    if (isHalf(from)) {
        std::array<std::byte, blockLength * sizeof(float)> floats;
        widenHalves(from, source, floats.data());
        return convertElements(DType::F32, ByteSpan(floats).first(source.size() * 2), to, target);
    }
    if (from == DType::F64)
        return convertVia<double, double>(source, to, target);
    if (from == DType::F32)
        return convertVia<float, double>(source, to, target);
    if (from == DType::Bool)
        return convertVia<std::uint8_t, std::int64_t>(source, to, target, [](std::uint8_t byte) { return byte != 0; });
    if (kindOf(from) == Kind::Float) {
        const auto& values = valuesOfEightBitFloat(from);
        return convertVia<std::uint8_t, double>(source, to, target, [&](std::uint8_t bits) { return values[bits]; });
    }
    return withIntegerType(from, [&]<typename Integer>(Integer) {
        using Wide = std::conditional_t<std::is_same_v<Integer, std::uint64_t>, std::uint64_t, std::int64_t>;
        return convertVia<Integer, Wide>(source, to, target);
    });
}

std::string formatSmallFloat(DType dtype, std::uint16_t bits) {
    const double value = decodeSmallFloat(dtype, bits);
    // Whole numbers stay whole: 65504 would otherwise read "65500".
    for (int digits = 1; digits < 8 && std::isfinite(value) && (value != std::trunc(value) || std::abs(value) > 1e6);
         ++digits) {
        const std::string text = fmt::format("{:.{}g}", value, digits);
        double shorter = 0;
        std::from_chars(text.data(), text.data() + text.size(), shorter);
        if (encodeSmallFloat(dtype, shorter) == bits)
            return formatExact(shorter);
    }
    return formatExact(value);
}

}  // namespace

CastDamage convertElements(DType from, ByteSpan source, DType to, std::byte* target) {
    if (from == to) {
        std::ranges::copy(source, target);
        return {};
    }
    if (isHalf(from) && to == DType::F32) {
        widenHalves(from, source, target);
        return {};
    }
    if (from == DType::F32 && isHalf(to))
        return narrowFloats(source, to, target);

    CastDamage damage;
    while (!source.empty()) {
        const ByteSpan block = source.first(std::min(source.size(), blockLength * sizeOf(from)));
        damage |= convertBlock(from, block, to, target);
        source = source.subspan(block.size());
        target += block.size() / sizeOf(from) * sizeOf(to);
    }
    return damage;
}

std::string formatElement(DType dtype, const std::byte* element) {
    if (dtype == DType::F64)
        return formatExact(load<double>(element));
    if (dtype == DType::F32)
        return formatExact(load<float>(element));
    if (dtype == DType::Bool)
        return *element != std::byte{0} ? "true" : "false";
    if (kindOf(dtype) == Kind::Float)
        return formatSmallFloat(dtype, isHalf(dtype) ? load<std::uint16_t>(element) : load<std::uint8_t>(element));
    return withIntegerType(dtype, [&]<typename Integer>(Integer) { return std::to_string(load<Integer>(element)); });
}

}  // namespace ember
