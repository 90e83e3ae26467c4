#include "core/runtime/stored/panel_kernels.h"

#include "core/runtime/kernels/simd.h"

#include <algorithm>
#include <cctype>
#include <utility>

// As in simd.h, and without AVX-512: two of its vectors are wider than a panel, so those processors take AVX2.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSE4 | (HWY_AVX2 - 1))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/stored/panel_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// These need Highway first.
#include "core/runtime/stored/lanes-inl.h"

#include <hwy/cache_control.h>

// Unrolling for the old processors of x86 would double the time that this file takes to compile.
#undef EMBER_UNROLL
#if HWY_ARCH_X86 && HWY_TARGET != HWY_AVX2
#define EMBER_UNROLL
#else
#define EMBER_UNROLL _Pragma("GCC unroll 16")
#endif

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::stored::HWY_NAMESPACE {
namespace {

using simd::HWY_NAMESPACE::addProduct;

/// The kernels work on two vectors of outputs. With AVX2 that is a whole panel.
constexpr Index stripWidth = 2 * lanes;
static_assert(panelWidth % stripWidth == 0);
/// How far the processor is asked to read ahead, in bytes.
constexpr Index readAhead = 512;

// The input.

/// Codes are multiplied without a sign, and sums of pairs wrap around. Starting those at −centre × the sum of their
/// inputs leaves the products with the centred codes, and these fit: 16 × 127 × 16 and 32 × 127 × 8 are below 2¹⁵.
constexpr int centreOf(Form form) {
    return form == Form::Bytes32 ? 16 : 32;
}

template <Form F>
struct Group {
    std::int8_t codes[groupLengthOf(F)];
    std::int16_t start[2];
    float scale;
    float sum;  ///< Of the rounded values, for the weights' minimums.
};

template <>
struct Group<Form::Words> {
    std::int16_t codes[32];  ///< Of each four, the even ones come first, as they do out of a word of weights.
    float scale;
};

template <>
struct Group<Form::Floats> {
    float values[8];
};

constexpr int stepsOf(Form form) {
    return static_cast<int>(form == Form::Words ? 16 : groupLengthOf(form) / 4);
}

HWY_INLINE Lanes broadcastWord(const void* words, int index = 0) {
    return hn::BitCast(ints, hn::Set(floats, load<float>(static_cast<const std::byte*>(words) + 4 * index)));
}

template <Form F>
HWY_INLINE void roundGroup(const float* values, Group<F>& group) {
    using Code = std::remove_extent_t<decltype(group.codes)>;
    constexpr float top = std::numeric_limits<Code>::max();
    constexpr Index length = groupLengthOf(F);
    // Without their signs, floats are in the order of their bits, and NaN comes last. So it reaches the scale.
    Lanes largest = hn::Zero(ints);
    EMBER_UNROLL
    for (Index index = 0; index < length; index += lanes)
        largest = hn::Max(largest, hn::BitCast(ints, hn::Abs(hn::LoadU(floats, values + index))));
    const float magnitude = hn::GetLane(hn::BitCast(floats, hn::MaxOfLanes(ints, largest)));
    const Vector factor = hn::Set(floats, top / std::max(magnitude, 1e-33F));
    group.scale = magnitude * (1 / top);

    // Adding this leaves the nearest integer in the low bits.
    const Vector rounder = hn::Set(floats, 0x1.8p23F);
    constexpr Index width = std::max<Index>(lanes, 4);
    HWY_ALIGN std::int32_t totals[width] = {};
    const hn::Rebind<Code, Ints> codes;
    EMBER_UNROLL
    for (Index index = 0; index < length; index += lanes) {
        const Vector shifted = hn::MulAdd(hn::LoadU(floats, values + index), factor, rounder);
        const Lanes rounded = hn::Sub(hn::BitCast(ints, shifted), hn::BitCast(ints, rounder));
        hn::StoreU(hn::DemoteTo(codes, rounded), codes, group.codes + index);
        hn::Store(hn::Add(hn::Load(ints, totals + index % width), rounded), ints, totals + index % width);
    }
    if constexpr (F == Form::Words) {
        EMBER_UNROLL
        for (Index index = 0; index < length; index += 4)
            std::swap(group.codes[index + 1], group.codes[index + 2]);
    } else {
        std::int64_t halves[2] = {};
        EMBER_UNROLL
        for (Index index = 0; index < width; ++index)
            halves[index / 2 % 2] += totals[index];
        group.start[0] = static_cast<std::int16_t>(-centreOf(F) * halves[0]);
        group.start[1] = static_cast<std::int16_t>(-centreOf(F) * halves[1]);
        group.sum = group.scale * static_cast<float>(halves[0] + halves[1]);
    }
}

template <Form F>
void prepare(const float* row, Index length, std::byte* groups, Index stride) {
    constexpr Index step = groupLengthOf(F);
    auto* group = reinterpret_cast<Group<F>*>(groups);
    for (; length >= step; length -= step, row += step, group += stride) {
        if constexpr (F == Form::Floats)
            std::memcpy(group->values, row, sizeof group->values);
        else
            roundGroup(row, *group);
    }
    if constexpr (F == Form::Floats) {
        if (length > 0)
            std::fill(std::copy_n(row, length, group->values), std::end(group->values), 0.0F);
    }
}

// The weights. Each kind gives one group of them for the outputs from `lane` on.

/// As they are packed. `Half` picks one of a block's two groups of 16.
template <std::size_t Type, int Half>
struct PackedGroup {
    static constexpr Layout layout = layouts[Type];
    static constexpr Form form = layout.form;
    static constexpr bool hasMinimum = layout.hasMinimum;
    static constexpr int centre = layout.centre();

    const std::byte* span;
    Index block;

    /// A step of the plane that starts at `firstLine`, moved up by `to` bits.
    HWY_INLINE Lanes plane(int bits, int firstLine, int step, int to, Index lane) const {
        const int from = step / bits * bits;
        const Lanes word = loadLanes(span + layout.blockAt(block) + (firstLine + step % bits) * lineSize + 4 * lane);
        return hn::And(from >= to ? hn::ShiftRightSame(word, from - to) : hn::ShiftLeftSame(word, to - from),
                       hn::Set(ints, 0x01010101 * (((1 << bits) - 1) << to)));
    }

    /// Those of four inputs, in bytes.
    HWY_INLINE Lanes quad(int index, Index lane) const {
        constexpr int low = layout.lowBits();
        const int step = Half * 4 + index;
        if constexpr (layout.hasLevels)
            return levelsOf(plane(low, 0, step, 0, lane));
        else if constexpr (low == 8)
            return loadLanes(span + layout.blockAt(block) + step * lineSize + 4 * lane);
        else if constexpr (layout.highBits() == 0)
            return plane(low, 0, step, 0, lane);
        else
            return hn::Or(plane(low, 0, step, 0, lane), plane(layout.highBits(), low, step, low, lane));
    }

    HWY_INLINE Lanes codes(int step, Index lane) const {
        if constexpr (form != Form::Words)
            return quad(step, lane);
        const Lanes four = quad(step / 2, lane);
        return step % 2 == 0 ? evenBytes(four) : shiftPairsRight<8>(four);
    }

    HWY_INLINE const std::byte* factors(Index lane) const {
        return span + layout.factorsAt(block * (blockLength / groupLengthOf(form)) + Half) + lane;
    }

    HWY_INLINE Vector ofSpan(Index place, Index lane) const {
        return layout.isOnnx ? hn::BitCast(floats, loadLanes(span + place + 4 * lane))
                             : loadF16(span + place + 2 * lane);
    }

    HWY_INLINE Vector scale(Index lane) const {
        const Vector common = ofSpan(0, lane);
        if constexpr (!layout.hasFactors())
            return common;
        const Lanes own = loadWidened<std::int8_t>(factors(lane));
        return hn::Mul(common,
                       hn::ConvertTo(floats, layout.hasNibbleFactors() ? hn::And(own, hn::Set(ints, 15)) : own));
    }

    HWY_INLINE Vector minimum(Index lane) const {
        const Vector common = ofSpan(layout.minimumsAt(), lane);
        if constexpr (!layout.hasFactors())
            return common;
        const Lanes own = layout.hasNibbleFactors() ? hn::ShiftRight<4>(loadWidened<std::uint8_t>(factors(lane)))
                                                    : loadWidened<std::uint8_t>(factors(lane) + panelWidth);
        return hn::Mul(common, hn::ConvertTo(floats, own));
    }

    /// The weight that the centre stands for.
    HWY_INLINE Vector offset(Index lane) const {
        return hn::MulAdd(scale(lane), hn::Set(floats, centre), minimum(lane));
    }
};

/// A line for each step, one of scales, and perhaps one of offsets. All the types of a form then look alike.
template <Form F, bool HasMinimum>
struct UnpackedGroup {
    static constexpr Form form = F;
    static constexpr bool hasMinimum = HasMinimum;
    static constexpr int centre = centreOf(F);
    static constexpr Index scalesAt = stepsOf(F) * lineSize;
    static constexpr Index offsetsAt = scalesAt + lineSize;
    static constexpr Index size = offsetsAt + (HasMinimum ? lineSize : 0);

    const std::byte* lines;

    HWY_INLINE Lanes codes(int step, Index lane) const { return loadLanes(lines + step * lineSize + 4 * lane); }
    HWY_INLINE Vector scale(Index lane) const { return hn::BitCast(floats, loadLanes(lines + scalesAt + 4 * lane)); }
    HWY_INLINE Vector offset(Index lane) const { return hn::BitCast(floats, loadLanes(lines + offsetsAt + 4 * lane)); }
};

template <std::size_t Type>
HWY_INLINE Vector loadFloats(const std::byte* weights, Index index) {
    if constexpr (Type == typeNamed("f32"))
        return hn::LoadU(floats, reinterpret_cast<const float*>(weights) + index);
    else if constexpr (Type == typeNamed("f16"))
        return loadF16(weights + 2 * index);
    else
        return hn::BitCast(floats, hn::ShiftLeft<16>(loadWidened<std::uint16_t>(weights + 2 * index)));
}

template <Index Size>
HWY_INLINE void readAheadOf(const std::byte* at) {
    EMBER_UNROLL
    for (Index done = 0; done < Size; done += lineSize)
        hwy::Prefetch(at + readAhead + done);
}

// Products with codes.

template <Index Rows, typename Weights>
HWY_INLINE void addStep(Weights weights, int step, Index lane, const Group<Weights::form>* rows,
                        Lanes (&sums)[Rows][2]) {
    const Lanes codes[2] = {weights.codes(step, lane), weights.codes(step, lane + lanes)};
    EMBER_UNROLL
    for (Index row = 0; row < Rows; ++row) {
        const Lanes x = broadcastWord(rows[row].codes, step);
        EMBER_UNROLL
        for (int part = 0; part < 2; ++part) {
            Lanes& sum = sums[row][part];
            if constexpr (Weights::form == Form::Words)
                sum = pinned(hn::Add(sum, pairProducts(codes[part], x)));
            else
                sum = pinned(addByteProducts(codes[part], x, sum));
        }
    }
}

/// One row and a tile both take this path, and so give the same bits. `totals` has a panel's width for each row.
template <Index Rows, typename Weights>
HWY_INLINE void addGroup(Weights weights, Index lane, const Group<Weights::form>* rows, float* HWY_RESTRICT totals) {
    Lanes sums[Rows][2] = {};
    if constexpr (Weights::form != Form::Words) {
        constexpr int halvings = std::countr_zero<unsigned>(centreOf(Weights::form) / Weights::centre);
        EMBER_UNROLL
        for (Index row = 0; row < Rows; ++row)
            sums[row][0] = sums[row][1] = shiftPairsRight<halvings>(broadcastWord(rows[row].start));
    }
    constexpr int steps = stepsOf(Weights::form);
    EMBER_UNROLL
    for (int step = 0; step < steps; ++step)
        addStep(weights, step, lane, rows, sums);
    EMBER_UNROLL
    for (Index row = 0; row < Rows; ++row) {
        EMBER_UNROLL
        for (int part = 0; part < 2; ++part) {
            const Index at = lane + part * lanes;
            float* place = totals + row * panelWidth + part * lanes;
            const Lanes sum =
                Weights::form == Form::Words ? sums[row][part] : pairProducts(sums[row][part], hn::Set(ints, 0x10001));
            const Vector scale = hn::Mul(weights.scale(at), hn::Set(floats, rows[row].scale));
            Vector total = hn::MulAdd(hn::ConvertTo(floats, sum), scale, hn::Load(floats, place));
            if constexpr (Weights::hasMinimum)
                total = hn::MulAdd(weights.offset(at), hn::Set(floats, rows[row].sum), total);
            hn::Store(total, floats, place);
        }
    }
}

template <std::size_t Type>
void multiplyRowOfCodes(const std::byte* panel, Index stride, Index panels, Index spans, const std::byte* row,
                        float* sums) {
    constexpr Layout layout = layouts[Type];
    constexpr Index blocks = layout.spanLength / blockLength;
    constexpr Index share = layout.spanSize() / blocks;
    std::fill_n(sums, mostStreams * panelWidth, 0.0F);
    for (Index lane = 0; lane < panelWidth; lane += stripWidth) {
        const auto* group = reinterpret_cast<const Group<layout.form>*>(row);
        for (const std::byte* first = panel; first != panel + spans * layout.spanSize(); first += layout.spanSize()) {
            for (Index block = 0; block < blocks; ++block, group += layout.groupsInSpan() / blocks) {
                const std::byte* span = first;
                for (float* totals = sums + lane; totals < sums + panels * panelWidth;
                     totals += panelWidth, span += stride) {
                    readAheadOf<share>(span + block * share + (layout.hasFactors() ? share : 0));
                    addGroup<1>(PackedGroup<Type, 0>{span, block}, lane, group, totals);
                    if constexpr (layout.form == Form::Bytes16)
                        addGroup<1>(PackedGroup<Type, 1>{span, block}, lane, group + 1, totals);
                }
            }
        }
    }
}

/// Gives the place of the next.
template <typename Packed>
HWY_INLINE std::byte* unpackGroup(Packed packed, std::byte* lines) {
    using Unpacked = UnpackedGroup<Packed::form, Packed::hasMinimum>;
    constexpr int steps = stepsOf(Packed::form);
    constexpr int recentred = Packed::form == Form::Words ? 0 : Unpacked::centre - Packed::centre;
    for (Index lane = 0; lane < panelWidth; lane += lanes) {
        EMBER_UNROLL
        for (int step = 0; step < steps; ++step)
            hn::Store(hn::Add(packed.codes(step, lane), hn::Set(ints, 0x01010101 * recentred)), ints,
                      reinterpret_cast<std::int32_t*>(lines + step * lineSize) + lane);
        hn::Store(packed.scale(lane), floats, reinterpret_cast<float*>(lines + Unpacked::scalesAt) + lane);
        if constexpr (Packed::hasMinimum)
            hn::Store(packed.offset(lane), floats, reinterpret_cast<float*>(lines + Unpacked::offsetsAt) + lane);
    }
    return lines + Unpacked::size;
}

/// The same into a line of floats for each input.
template <typename Packed>
HWY_INLINE std::byte* decodeGroup(Packed packed, std::byte* lines) {
    constexpr Index length = groupLengthOf(Packed::form);
    // A centre is a power of two, so that its product with a finite scale can stand in for a minimum without rounding.
    constexpr bool hasOffset = Packed::layout.isOnnx && !Packed::hasMinimum;
    const Lanes centre = hn::Set(ints, Packed::hasMinimum || hasOffset ? 0 : Packed::centre);
    for (Index lane = 0; lane < panelWidth; lane += lanes) {
        const Vector scale = packed.scale(lane);
        const Vector minimum = Packed::hasMinimum ? packed.minimum(lane)
                               : hasOffset        ? hn::Mul(scale, hn::Set(floats, -Packed::centre))
                                                  : hn::Zero(floats);
        EMBER_UNROLL
        for (int index = 0; index < length / 4; ++index) {
            Lanes four = packed.quad(index, lane);
            EMBER_UNROLL
            for (int byte = 3; byte >= 0; --byte, four = hn::ShiftLeft<8>(four))
                hn::Store(hn::MulAdd(hn::ConvertTo(floats, hn::Sub(hn::ShiftRight<24>(four), centre)), scale, minimum),
                          floats, reinterpret_cast<float*>(lines + (4 * index + byte) * lineSize) + lane);
        }
    }
    return lines + length * lineSize;
}

template <std::size_t Type, Precision P>
void unpackCodes(const std::byte* span, Index spans, std::byte* unpacked) {
    constexpr Layout layout = layouts[Type];
    for (; spans > 0; --spans, span += layout.spanSize()) {
        for (Index block = 0; block < layout.spanLength / blockLength; ++block) {
            const PackedGroup<Type, 0> first{span, block};
            unpacked = P == Precision::Exact ? decodeGroup(first, unpacked) : unpackGroup(first, unpacked);
            if constexpr (layout.form == Form::Bytes16) {
                const PackedGroup<Type, 1> second{span, block};
                unpacked = P == Precision::Exact ? decodeGroup(second, unpacked) : unpackGroup(second, unpacked);
            }
        }
    }
}

template <typename Unpacked>
void multiplyTileOfCodes(const std::byte* unpacked, Index groups, const std::byte* tile, Index /*rows*/, float* sums) {
    for (Index lane = 0; lane < panelWidth; lane += stripWidth) {
        const auto* rows = reinterpret_cast<const Group<Unpacked::form>*>(tile);
        for (Index group = 0; group < groups; ++group, rows += tileRows)
            addGroup<tileRows>(Unpacked{unpacked + group * Unpacked::size}, lane, rows, sums + lane);
    }
}

// Products with floats.

constexpr Index floatGroupLength = groupLengthOf(Form::Floats);

template <std::size_t Type>
void multiplyRowOfFloats(const std::byte* panel, Index stride, Index panels, Index spans, const std::byte* row,
                         float* sums) {
    constexpr Index spanSize = layouts[Type].spanSize();
    std::fill_n(sums, mostStreams * panelWidth, 0.0F);
    const auto* group = reinterpret_cast<const Group<Form::Floats>*>(row);
    for (const std::byte* first = panel; first != panel + spans * spanSize; first += spanSize, ++group) {
        const std::byte* span = first;
        for (float* totals = sums; totals < sums + panels * panelWidth; totals += panelWidth, span += stride) {
            readAheadOf<spanSize>(span);
            EMBER_UNROLL
            for (Index lane = 0; lane < panelWidth; lane += lanes) {
                Vector sum = hn::Zero(floats);
                EMBER_UNROLL
                for (Index input = 0; input < floatGroupLength; ++input)
                    sum = hn::MulAdd(loadFloats<Type>(span, input * panelWidth + lane),
                                     hn::Set(floats, group->values[input]), sum);
                hn::Store(hn::Add(hn::Load(floats, totals + lane), sum), floats, totals + lane);
            }
        }
    }
}

/// Decodes each weight where it is needed. The span is one block.
template <std::size_t Type>
void multiplyRowExactly(const std::byte* panel, Index stride, Index panels, Index spans, const std::byte* row,
                        float* sums) {
    constexpr Layout layout = layouts[Type];
    std::fill_n(sums, mostStreams * panelWidth, 0.0F);
    const auto* values = reinterpret_cast<const float*>(row);
    for (Index index = 0; index < spans; ++index, values += blockLength) {
        for (Index place = 0; place < panels * panelWidth; place += lanes) {
            const PackedGroup<Type, 0> packed{panel + place / panelWidth * stride + index * layout.spanSize(), 0};
            const Index lane = place % panelWidth;
            if (lane == 0)
                readAheadOf<layout.spanSize()>(packed.span);
            const Vector scale = packed.scale(lane);
            const Vector minimum =
                layout.hasMinimum ? packed.minimum(lane) : hn::Mul(scale, hn::Set(floats, -layout.centre()));
            Vector parts[4] = {};
            EMBER_UNROLL
            for (int step = 0; step < blockLength / 4; ++step) {
                const Lanes four = packed.quad(step, lane);
                EMBER_UNROLL
                for (int byte = 0; byte < 4; ++byte) {
                    const Lanes code = hn::ShiftRight<24>(hn::ShiftLeftSame(four, 24 - 8 * byte));
                    parts[byte] = hn::MulAdd(hn::MulAdd(hn::ConvertTo(floats, code), scale, minimum),
                                             hn::Set(floats, values[4 * step + byte]), parts[byte]);
                }
            }
            const Vector sum = hn::Add(hn::Add(parts[0], parts[1]), hn::Add(parts[2], parts[3]));
            hn::Store(hn::Add(hn::Load(floats, sums + place), sum), floats, sums + place);
        }
    }
}

template <std::size_t Type>
void unpackFloats(const std::byte* packed, Index spans, std::byte* unpacked) {
    for (Index index = 0; index < spans * floatGroupLength * panelWidth; index += lanes)
        hn::Store(loadFloats<Type>(packed, index), floats, reinterpret_cast<float*>(unpacked) + index);
}

template <Index Rows>
void multiplyRowsOfFloats(const std::byte* unpacked, Index groups, const std::byte* tile, float* sums) {
    for (Index lane = 0; lane < panelWidth; lane += stripWidth) {
        Vector totals[Rows][2] = {};
        const auto* rows = reinterpret_cast<const Group<Form::Floats>*>(tile);
        const float* weights = reinterpret_cast<const float*>(unpacked) + lane;
        for (Index group = 0; group < groups; ++group, rows += tileRows) {
            EMBER_UNROLL
            for (Index input = 0; input < floatGroupLength; ++input, weights += panelWidth) {
                const Vector left = hn::Load(floats, weights);
                const Vector right = hn::Load(floats, weights + lanes);
                EMBER_UNROLL
                for (Index row = 0; row < Rows; ++row) {
                    const Vector x = hn::Set(floats, rows[row].values[input]);
                    addProduct(totals[row][0], left, x);
                    addProduct(totals[row][1], right, x);
                }
            }
        }
        EMBER_UNROLL
        for (Index index = 0; index < 2 * Rows; ++index) {
            float* place = sums + index / 2 * panelWidth + lane + index % 2 * lanes;
            hn::Store(hn::Add(hn::Load(floats, place), totals[index / 2][index % 2]), floats, place);
        }
    }
}

void multiplyTileOfFloats(const std::byte* unpacked, Index groups, const std::byte* tile, Index rows, float* sums) {
    (rows > 2 ? multiplyRowsOfFloats<tileRows> : multiplyRowsOfFloats<2>)(unpacked, groups, tile, sums);
}

// The output.

/// Both gates are x times a logistic function.
HWY_INLINE Vector gated(Vector x, Gate gate) {
    Vector argument = x;
    if (gate == Gate::GeluTanh)
        argument = hn::Mul(x, hn::MulAdd(hn::Mul(x, x), hn::Set(floats, 0.0713548163F), hn::Set(floats, 1.59576912F)));
    const Vector one = hn::Set(floats, 1.0F);
    const Vector decay = simd::HWY_NAMESPACE::exponential(hn::Neg(hn::Abs(argument)));
    return hn::Div(hn::Mul(x, hn::IfThenElse(hn::Lt(x, hn::Zero(floats)), decay, one)), hn::Add(one, decay));
}

void finish(const float* sums, Index rows, Index columns, const Destination& destination) {
    const Destination to = destination;
    for (Index row = 0; row < rows; ++row) {
        for (Index column = 0; column < columns; column += lanes) {
            const Index at = row * to.stride + column;
            Vector value = hn::Load(floats, sums + row * panelWidth + column);
            if (to.gates != nullptr)
                value = hn::Mul(value, gated(hn::Load(floats, to.gates + row * panelWidth + column), to.gate));
            if (column + lanes <= columns) {
                value = to.bias != nullptr ? hn::Add(value, hn::LoadU(floats, to.bias + column)) : value;
                value = to.addend != nullptr ? hn::Add(value, hn::LoadU(floats, to.addend + at)) : value;
                hn::StoreU(value, floats, to.output + at);
                continue;
            }
            float last[lanes];
            hn::StoreU(value, floats, last);
            for (Index lane = 0; lane < columns - column; ++lane)
                to.output[at + lane] = last[lane] + (to.bias != nullptr ? to.bias[column + lane] : 0) +
                                       (to.addend != nullptr ? to.addend[at + lane] : 0);
        }
    }
}

// The table.

template <std::size_t Type>
TypeKernels kernelsOfType() {
    constexpr Layout layout = layouts[Type];
    TileKernels exact{Form::Floats, floatGroupLength * lineSize, nullptr, multiplyTileOfFloats};
    if constexpr (layout.form == Form::Floats) {
        exact.unpack = unpackFloats<Type>;
        return {multiplyRowOfFloats<Type>, exact, exact};
    } else {
        exact.unpack = unpackCodes<Type, Precision::Exact>;
        TypeKernels kernels{nullptr, exact, exact};
        if constexpr (layout.isOnnx)
            kernels.multiplyExactRow = multiplyRowExactly<Type>;
        // Groups of words have no sum for a minimum.
        if constexpr (layout.form != Form::Words || !layout.hasMinimum) {
            using Unpacked = UnpackedGroup<layout.form, layout.hasMinimum>;
            kernels.multiplyRow = multiplyRowOfCodes<Type>;
            kernels.rounded = {layout.form, Unpacked::size, unpackCodes<Type, Precision::Rounded>,
                               multiplyTileOfCodes<Unpacked>};
        }
        return kernels;
    }
}

template <std::size_t... Forms, std::size_t... Types>
Kernels makeKernels(std::index_sequence<Forms...>, std::index_sequence<Types...>) {
    Kernels table{
        {FormKernels{sizeof(Group<Form{Forms}>), prepare<Form{Forms}>}...}, {kernelsOfType<Types>()...}, finish};
    for (std::size_t type = 0; type < layouts.size(); ++type) {
        std::string& name = table.types[type].name;
        name.append(layouts[type].name).append(" ").append(hwy::TargetName(HWY_TARGET));
        for (char& letter : name)
            letter = static_cast<char>(std::tolower(letter));
    }
    return table;
}

}  // namespace

const Kernels* kernelsOfTarget() {
    static const Kernels table =
        makeKernels(std::make_index_sequence<formCount>(), std::make_index_sequence<layouts.size()>());
    return &table;
}

}  // namespace ember::runtime::stored::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime::stored {

HWY_EXPORT(kernelsOfTarget);

const Kernels& kernels() {
    return *HWY_DYNAMIC_DISPATCH(kernelsOfTarget)();
}

}  // namespace ember::runtime::stored
#endif
