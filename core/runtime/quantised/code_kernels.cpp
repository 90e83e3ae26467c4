#include "core/runtime/quantised/code_kernels.h"

#include "core/runtime/kernels/simd.h"

#include <algorithm>
#include <cctype>
#include <cstring>

// Two vectors of AVX-512 are wider than a panel, so those processors take AVX2.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSE4 | (HWY_AVX2 - 1))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/quantised/code_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This needs Highway first.
#include "core/runtime/stored/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::quantised::HWY_NAMESPACE {
namespace {

using namespace stored::HWY_NAMESPACE;

constexpr int steps = blockDepth / 4;
constexpr Index widenedRowBytes = 2 * blockDepth;

HWY_INLINE Lanes broadcast(const std::byte* word) {
    return hn::BitCast(ints, hn::Set(floats, load<float>(word)));
}

HWY_INLINE void addTo(std::int32_t* sums, Lanes more) {
    hn::Store(hn::Add(hn::Load(ints, sums), more), ints, sums);
}

/// Makes the block the end of the last run, or the start of a new one.
HWY_INLINE void append(Tile& tile, Index block, Run::Width width, bool mayJoin) {
    if (mayJoin && tile.runCount > 0 && tile.runs[tile.runCount - 1].width == width)
        ++tile.runs[tile.runCount - 1].end;
    else
        tile.runs[tile.runCount++] = {block, block + 1, width};
}

/// A widened row has the centred codes from the even places of a block, and then those from the odd ones.
template <int Rows>
HWY_INLINE void addWidened(const std::byte* rows, const std::byte* weights, Index blocks, std::int32_t* sums) {
    Lanes totals[Rows][2] = {};
    for (; blocks > 0; --blocks, rows += Tile::mostBlockBytes) {
        for (Index step = 0; step < steps; ++step, weights += lineBytes) {
#pragma GCC unroll 2
            for (Index odd = 0; odd < 2; ++odd) {
                Lanes pairs[2];
#pragma GCC unroll 2
                for (Index part = 0; part < 2; ++part) {
                    const Lanes four = pinned(loadLanes(weights + 4 * lanes * part));
                    pairs[part] = odd == 1 ? shiftPairsRight<8>(four) : evenBytes(four);
                }
#pragma GCC unroll 6
                for (Index row = 0; row < Rows; ++row) {
                    const Lanes x = broadcast(rows + row * widenedRowBytes + odd * blockDepth + 4 * step);
                    totals[row][0] = pinned(hn::Add(totals[row][0], pairProducts(pairs[0], x)));
                    totals[row][1] = pinned(hn::Add(totals[row][1], pairProducts(pairs[1], x)));
                }
#if HWY_TARGET == HWY_AVX2
                asm volatile("" ::: "memory");  // Loading the weights again spares the registers that the sums need.
#endif
            }
        }
    }
#pragma GCC unroll 12
    for (int index = 0; index < 2 * Rows; ++index)
        addTo(sums + index / 2 * mostColumns + index % 2 * lanes, totals[index / 2][index % 2]);
}

#if HWY_TARGET == HWY_AVX2

HWY_INLINE __m256i joinedWords(__m256i a, __m256i b) {
    return _mm256_adds_epu16(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
}

HWY_INLINE __m256i joinedLongs(__m256i a, __m256i b) {
    return _mm256_adds_epu16(_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b));
}

/// A lane for each row, with the larger norm of the codes that share a 16-bit sum. The squares saturate.
HWY_INLINE Vector normsOf(const __m256i (&squares)[tileRows]) {
    const __m256i first = joinedLongs(joinedWords(squares[0], squares[1]), joinedWords(squares[2], squares[3]));
    const __m256i last = joinedLongs(joinedWords(squares[4], squares[5]), _mm256_setzero_si256());
    const __m256i halves =
        _mm256_adds_epu16(_mm256_permute2x128_si256(first, last, 0x20), _mm256_permute2x128_si256(first, last, 0x31));
    const Lanes saturated = hn::Set(ints, 0xffff);
    const Lanes larger = hn::Max(hn::And(Lanes{halves}, saturated), Lanes{_mm256_srli_epi32(halves, 16)});
    const Lanes most = hn::Set(ints, blockDepth / 2 * 255 * 255);
    return hn::Sqrt(hn::ConvertTo(floats, hn::IfThenElse(hn::Eq(larger, saturated), most, larger)));
}

void prepare(const std::uint8_t* rows, Index stride, Coding coding, std::span<const Headroom> blocks, Tile& tile) {
    const int base = coding.unsignedZero() - tile.centre;
    const __m256i flip = _mm256_set1_epi8(static_cast<char>(coding.flip()));
    const __m256i bases = _mm256_set1_epi8(static_cast<char>(base));
    const __m256i zero = _mm256_set1_epi16(static_cast<short>(coding.unsignedZero()));
    // What is left to 2¹⁵ covers the rounding of the bounds, which are summed over few blocks.
    const Vector limit = hn::Set(floats, 32700.0F);
    constexpr Index longestRun = 256;
    Vector total = hn::Zero(floats);
    auto* next = reinterpret_cast<__m256i*>(tile.blocks);
    for (Index block = 0; block < std::ssize(blocks); ++block, rows += blockDepth) {
        __m256i even[tileRows];
        __m256i odd[tileRows];
        __m256i squares[tileRows];
        __m256i most = _mm256_setzero_si256();
#pragma GCC unroll 6
        for (Index row = 0; row < tileRows; ++row) {
            const __m256i codes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(rows + row * stride)) ^ flip;
            even[row] = _mm256_sub_epi16(codes & _mm256_set1_epi16(0xff), zero);
            odd[row] = _mm256_sub_epi16(_mm256_srli_epi16(codes, 8), zero);
            squares[row] =
                _mm256_adds_epu16(_mm256_mullo_epi16(even[row], even[row]), _mm256_mullo_epi16(odd[row], odd[row]));
            // A code below the base wraps around to one that is too large.
            next[row] = _mm256_sub_epi8(codes, bases);
            most = _mm256_max_epu8(most, next[row]);
        }
        const int largest = std::min(blocks[block].largestCode, 255 - base);
        const __m256i excess = _mm256_subs_epu8(most, _mm256_set1_epi8(static_cast<char>(largest)));
        const Vector bound = hn::Mul(normsOf(squares), hn::Set(floats, blocks[block].norm));
        if (_mm256_testz_si256(excess, excess) != 0 && hn::AllTrue(floats, hn::Le(bound, limit))) {
            total = hn::Add(total, bound);
            const bool fits = hn::AllTrue(floats, hn::Le(total, limit)) && block % longestRun != 0;
            total = fits ? total : bound;
            append(tile, block, Run::Width::Narrow, fits);
            next += tileRows;
            continue;
        }
#pragma GCC unroll 6
        for (Index row = 0; row < tileRows; ++row) {
            *next++ = even[row];
            *next++ = odd[row];
        }
        append(tile, block, Run::Width::Widened, true);
        total = hn::Zero(floats);
    }
}

/// The sums wrap around on the way. They start at −centre × the sum of the weights, and so end as centred products.
template <int Rows>
HWY_INLINE void addNarrow(const std::byte* rows, const std::byte* weights, Index blocks, const std::byte* ahead,
                          const Lanes (&start)[2], std::int32_t* sums) {
    Lanes totals[Rows][2];
#pragma GCC unroll 12
    for (int index = 0; index < 2 * Rows; ++index)
        totals[index / 2][index % 2] = start[index % 2];
    do {
        __builtin_prefetch(ahead, 0, 2);
#pragma GCC unroll 8
        for (Index step = 0; step < steps; ++step) {
            const Lanes left = pinned(loadLanes(weights + step * lineBytes));
            const Lanes right = pinned(loadLanes(weights + step * lineBytes + 4 * lanes));
#pragma GCC unroll 6
            for (Index row = 0; row < Rows; ++row) {
                const Lanes x = broadcast(rows + row * blockDepth + 4 * step);
                totals[row][0] = pinned(addByteProducts(x, left, totals[row][0]));
                totals[row][1] = pinned(addByteProducts(x, right, totals[row][1]));
            }
        }
        rows += tileRows * blockDepth;
        weights += blockBytes;
        ahead += blockBytes;
    } while (--blocks > 0);
    const Lanes ones = pinned(hn::Set(ints, 0x10001));
#pragma GCC unroll 12
    for (int index = 0; index < 2 * Rows; ++index)
        addTo(sums + index / 2 * mostColumns + index % 2 * lanes, pairProducts(totals[index / 2][index % 2], ones));
}

template <int Rows>
void multiplyRows(const Tile& tile, const std::byte* panel, Index blocks, const std::byte* ahead, std::int32_t* sums) {
    const std::byte* rows = tile.blocks;
    const auto* before = reinterpret_cast<const __m256i*>(panel + blocks * blockBytes);
    for (const Run& run : std::span(tile.runs, tile.runCount)) {
        const Index length = run.end - run.first;
        const std::byte* weights = panel + run.first * blockBytes;
        if (run.width == Run::Width::Widened) {
            addWidened<Rows>(rows, weights, length, sums);
            rows += length * Tile::mostBlockBytes;
            continue;
        }
        Lanes start[2] = {};
        if (tile.centre != 0) {
            const __m256i centre = _mm256_set1_epi16(static_cast<short>(tile.centre));
            start[0].raw = _mm256_mullo_epi16(centre, _mm256_sub_epi16(before[2 * run.first], before[2 * run.end]));
            start[1].raw =
                _mm256_mullo_epi16(centre, _mm256_sub_epi16(before[2 * run.first + 1], before[2 * run.end + 1]));
        }
        addNarrow<Rows>(rows, weights, length, ahead + run.first * blockBytes, start, sums);
        rows += length * tileRows * blockDepth;
    }
}

#else

void prepare(const std::uint8_t* rows, Index stride, Coding coding, std::span<const Headroom> blocks, Tile& tile) {
    auto* next = reinterpret_cast<std::int16_t*>(tile.blocks);
    for (Index block = 0; block < std::ssize(blocks); ++block, rows += blockDepth) {
        for (Index row = 0; row < tileRows; ++row, next += blockDepth) {
            for (Index place = 0; place < blockDepth; ++place)
                next[place % 2 * blockDepth / 2 + place / 2] =
                    static_cast<std::int16_t>((rows[row * stride + place] ^ coding.flip()) - coding.unsignedZero());
        }
        append(tile, block, Run::Width::Widened, true);
    }
}

template <int Rows>
void multiplyRows(const Tile& tile, const std::byte* panel, Index blocks, const std::byte* /*ahead*/,
                  std::int32_t* sums) {
    for (Index column = 0; column < panelColumns; column += 2 * lanes)
        addWidened<Rows>(tile.blocks, panel + 4 * column, blocks, sums + column);
}

#endif

void multiply(const Tile& tile, const std::byte* panel, Index blocks, const std::byte* ahead, std::int32_t* sums) {
#pragma GCC unroll 6
    for (Index row = 0; row < tileRows; ++row) {
        for (Index column = 0; column < panelColumns; column += lanes)
            hn::Store(hn::Zero(ints), ints, sums + row * mostColumns + column);
    }
    const auto kernel = tile.rows > 4   ? multiplyRows<tileRows>
                        : tile.rows > 2 ? multiplyRows<4>
                        : tile.rows > 1 ? multiplyRows<2>
                                        : multiplyRows<1>;
    kernel(tile, panel, blocks, ahead, sums);
}

/// As unsigned ones.
HWY_INLINE Lanes loadCodes(const std::uint8_t* codes, Coding coding) {
    return hn::Xor(loadWidened<std::uint8_t>(reinterpret_cast<const std::byte*>(codes)), hn::Set(ints, coding.flip()));
}

/// Rounds to the nearest code, or to the even one of two.
HWY_INLINE void storeCodes(Vector ratio, Coding coding, std::uint8_t* codes) {
    const Vector low = hn::Set(floats, static_cast<float>(-coding.unsignedZero()));
    const Vector held = hn::Min(hn::IfThenElse(hn::Gt(ratio, low), ratio, low), hn::Add(low, hn::Set(floats, 255.0F)));
    // Adding this leaves the nearest integer in the low bits.
    const Lanes whole = hn::BitCast(ints, hn::Add(held, hn::Set(floats, 0x1.8p23F)));
    const hn::Rebind<std::uint8_t, Ints> narrow;
    const Lanes code = hn::And(hn::Add(whole, hn::Set(ints, coding.zero)), hn::Set(ints, 0xff));
    hn::StoreU(hn::DemoteTo(narrow, code), narrow, codes);
}

/// Calls `work` for each vector's worth of elements, and for the last few on copies that are filled up with zeros.
template <typename From, typename To, typename Work>
HWY_INLINE void forEachVector(const From* first, const From* second, Index count, To* target, Work work) {
    Index done = 0;
    for (; done + lanes <= count; done += lanes)
        work(first + done, second + done, target + done);
    if (done == count)
        return;
    From copies[2][lanes] = {};
    To results[lanes];
    std::copy(first + done, first + count, copies[0]);
    std::copy(second + done, second + count, copies[1]);
    work(copies[0], copies[1], results);
    std::copy_n(results, count - done, target + done);
}

void sumTaps(const std::uint8_t* window, TapOffsets taps, Coding coding, const std::int32_t* weights, Index stride,
             Index channels, std::int32_t* sums) {
    for (Index channel = 0; channel < channels; channel += lanes) {
        Lanes total = hn::Zero(ints);
        const std::int32_t* weight = weights + channel;
        for (const Index tap : taps) {
            total = hn::Add(total, pairProducts(loadCodes(window + tap + channel, coding), hn::LoadU(ints, weight)));
            weight += stride;
        }
        hn::Store(total, ints, sums + channel);
    }
}

void largestTap(const std::uint8_t* window, TapOffsets taps, Coding coding, Index channels, std::uint8_t* codes) {
    constexpr hn::CappedTag<std::uint8_t, blockDepth> tag;
    constexpr Index width = hn::MaxLanes(tag);
    const auto flip = hn::Set(tag, static_cast<std::uint8_t>(coding.flip()));
    for (Index channel = 0; channel < channels; channel += width) {
        auto largest = hn::Zero(tag);
        for (const Index tap : taps)
            largest = hn::Max(largest, hn::Xor(hn::LoadU(tag, window + tap + channel), flip));
        std::uint8_t last[width];
        const bool isWhole = channel + width <= channels;
        hn::StoreU(hn::Xor(largest, flip), tag, isWhole ? codes + channel : last);
        if (!isWhole)
            std::copy_n(last, channels - channel, codes + channel);
    }
}

/// `write(sums, column, place)` gives a vector's worth of results.
template <typename T, typename Write>
HWY_INLINE void finishAs(const std::int32_t* sums, Index rows, Index columns, const Target& to, Write write) {
    for (Index row = 0; row < rows; ++row, sums += mostColumns) {
        T* results = reinterpret_cast<T*>(to.data) + row * to.stride;
        Index column = 0;
        for (; column + lanes <= columns; column += lanes)
            write(hn::Add(hn::Load(ints, sums + column), hn::LoadU(ints, to.offsets + column)), column,
                  results + column);
        if (column < columns) {
            T last[lanes];
            write(hn::Add(hn::Load(ints, sums + column), hn::LoadU(ints, to.offsets + column)), column, last);
            std::copy_n(last, columns - column, results + column);
        }
    }
}

void finish(const std::int32_t* sums, Index rows, Index columns, const Target& target) {
    const Target to = target;
    if (to.dtype == DType::I32) {
        finishAs<std::int32_t>(sums, rows, columns, to,
                               [](Lanes sum, Index, std::int32_t* place) HWY_ATTR { hn::StoreU(sum, ints, place); });
    } else if (to.dtype == DType::F32) {
        finishAs<float>(sums, rows, columns, to, [&](Lanes sum, Index column, float* place) HWY_ATTR {
            const Vector scaled = hn::Mul(hn::ConvertTo(floats, sum), hn::LoadU(floats, to.scales + column));
            // The product is rounded before the sum, as it is where the graph spells them out.
            const Vector product = hn::BitCast(floats, pinned(hn::BitCast(ints, scaled)));
            hn::StoreU(hn::Add(product, hn::LoadU(floats, to.shifts + column)), floats, place);
        });
    } else {
        const Coding coding{to.dtype == DType::I8, to.zero};
        finishAs<std::uint8_t>(sums, rows, columns, to, [&](Lanes sum, Index column, std::uint8_t* place) HWY_ATTR {
            storeCodes(hn::MulAdd(hn::ConvertTo(floats, sum), hn::LoadU(floats, to.scales + column),
                                  hn::LoadU(floats, to.shifts + column)),
                       coding, place);
        });
    }
}

void widenRange(const float* values, Index count, float& low, float& high) {
    constexpr Index chains = 4;
    Vector lows[chains] = {};
    Vector highs[chains] = {};
    Index done = 0;
    for (; done + chains * lanes <= count; done += chains * lanes) {
#pragma GCC unroll 4
        for (Index chain = 0; chain < chains; ++chain) {
            const Vector given = hn::LoadU(floats, values + done + chain * lanes);
            const Vector x = hn::IfThenElseZero(hn::Eq(given, given), given);
            lows[chain] = hn::Min(lows[chain], x);
            highs[chain] = hn::Max(highs[chain], x);
        }
    }
    low = std::min(low,
                   hn::GetLane(hn::MinOfLanes(floats, hn::Min(hn::Min(lows[0], lows[1]), hn::Min(lows[2], lows[3])))));
    high = std::max(
        high, hn::GetLane(hn::MaxOfLanes(floats, hn::Max(hn::Max(highs[0], highs[1]), hn::Max(highs[2], highs[3])))));
    for (; done < count; ++done) {
        low = std::min(low, values[done]);
        high = std::max(high, values[done]);
    }
}

void quantise(const float* values, Index count, float scale, Coding coding, std::uint8_t* codes) {
    forEachVector(values, values, count, codes, [=](const float* from, const float*, std::uint8_t* to) HWY_ATTR {
        storeCodes(hn::Div(hn::LoadU(floats, from), hn::Set(floats, scale)), coding, to);
    });
}

void dequantise(const std::uint8_t* codes, Index count, float scale, Coding coding, float* values) {
    forEachVector(codes, codes, count, values, [=](const std::uint8_t* from, const std::uint8_t*, float* to) HWY_ATTR {
        const Lanes centred = hn::Sub(loadCodes(from, coding), hn::Set(ints, coding.unsignedZero()));
        hn::StoreU(hn::Mul(hn::ConvertTo(floats, centred), hn::Set(floats, scale)), floats, to);
    });
}

/// In onnxruntime's order of operations, so that ties fall the same way.
void add(const Term& a, const Term& b, Index count, Coding coding, std::uint8_t* codes) {
    const float shift = static_cast<float>(coding.zero) -
                        (a.factor * static_cast<float>(a.coding.zero) + b.factor * static_cast<float>(b.coding.zero));
    const auto plus = [](const Term& term, const std::uint8_t* from, Vector sum) HWY_ATTR {
        const Lanes code = hn::Sub(loadCodes(from, term.coding), hn::Set(ints, term.coding.flip()));
        return hn::MulAdd(hn::ConvertTo(floats, code), hn::Set(floats, term.factor), sum);
    };
    forEachVector(a.codes, b.codes, count, codes,
                  [=](const std::uint8_t* first, const std::uint8_t* second, std::uint8_t* to) HWY_ATTR {
                      storeCodes(plus(a, first, plus(b, second, hn::Set(floats, shift))), {coding.isSigned}, to);
                  });
}

}  // namespace

const CodeKernels* kernelsOfTarget() {
    static const CodeKernels table = [] {
        std::string name = std::string("exact int8 ") + hwy::TargetName(HWY_TARGET);
        std::ranges::transform(name, name.begin(), [](char letter) { return static_cast<char>(std::tolower(letter)); });
        return CodeKernels{prepare, multiply, sumTaps, largestTap, finish, widenRange, quantise, dequantise, add, name};
    }();
    return &table;
}

}  // namespace ember::runtime::quantised::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime::quantised {

HWY_EXPORT(kernelsOfTarget);

const CodeKernels& codeKernels() {
    return *HWY_DYNAMIC_DISPATCH(kernelsOfTarget)();
}

}  // namespace ember::runtime::quantised
#endif
