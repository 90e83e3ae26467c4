#include "core/runtime/quantised/winograd.h"

#include "core/runtime/kernels/simd.h"
#include "core/runtime/quantised/integer_product.h"
#include "core/runtime/quantised/windows.h"
#include "core/runtime/stored/layout.h"

// As in code_kernels.cpp.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSE4 | (HWY_AVX2 - 1))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/quantised/winograd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This needs Highway first.
#include "core/runtime/stored/lanes-inl.h"

// A patch is the 4 × 4 codes that give 2 × 2 results, and a tile has `tileRows` patches. Transformed, a tile is
// [points, runs of channels, patches, channels of the run].
HWY_BEFORE_NAMESPACE();
namespace ember::runtime::quantised::HWY_NAMESPACE {
namespace {

using namespace stored::HWY_NAMESPACE;

constexpr Index points = 16;
constexpr Index runLength = 16;

/// `patch` is the place of its first value in the tile.
void transformPatch(const std::uint8_t* window, const Index* taps, Index channels, Coding coding, std::int16_t* patch) {
    constexpr hn::CappedTag<std::int16_t, runLength> tag;
    constexpr hn::Rebind<std::uint8_t, decltype(tag)> codes;
    const auto flip = hn::Set(codes, static_cast<std::uint8_t>(coding.flip()));
    const auto zeros = hn::Set(tag, static_cast<std::int16_t>(4 * coding.unsignedZero()));
    for (Index channel = 0; channel < channels; channel += hn::MaxLanes(tag)) {
        hn::Vec<decltype(tag)> across[4][4];
#pragma GCC unroll 4
        for (Index row = 0; row < 4; ++row) {
            const auto at = [&](Index column) HWY_ATTR {
                return hn::PromoteTo(tag, hn::Xor(hn::LoadU(codes, window + taps[4 * row + column] + channel), flip));
            };
            across[row][0] = hn::Sub(at(0), at(2));
            across[row][1] = hn::Add(at(1), at(2));
            across[row][2] = hn::Sub(at(2), at(1));
            across[row][3] = hn::Sub(at(1), at(3));
        }
        std::int16_t* first = patch + channel / runLength * runLength * tileRows + channel % runLength;
        const Index stride = channels * tileRows;
#pragma GCC unroll 4
        for (Index column = 0; column < 4; ++column) {
            // The zero point cancels in all points but one.
            const auto sum = hn::Add(across[1][column], across[2][column]);
            hn::Store(hn::Sub(across[0][column], across[2][column]), tag, first + column * stride);
            hn::Store(column == 1 ? hn::Sub(sum, zeros) : sum, tag, first + (4 + column) * stride);
            hn::Store(hn::Sub(across[2][column], across[1][column]), tag, first + (8 + column) * stride);
            hn::Store(hn::Sub(across[1][column], across[3][column]), tag, first + (12 + column) * stride);
        }
    }
}

template <int Patches>
HWY_INLINE void sumPoint(const std::int16_t* values, const std::int16_t* weights, Index channels, Index ahead,
                         Lanes (&sums)[tileRows][2]) {
    Lanes totals[Patches][2] = {};
    for (Index done = 0; done < channels; done += runLength, values += runLength * tileRows) {
        __builtin_prefetch(weights + ahead, 0, 2);
#pragma GCC unroll 8
        for (Index pair = 0; pair < runLength; pair += 2, weights += 2 * panelColumns) {
            const Lanes left = pinned(loadLanes(reinterpret_cast<const std::byte*>(weights)));
            const Lanes right = pinned(loadLanes(reinterpret_cast<const std::byte*>(weights + 2 * lanes)));
#pragma GCC unroll 6
            for (Index patch = 0; patch < Patches; ++patch) {
                const auto* two = reinterpret_cast<const std::byte*>(values + patch * runLength + pair);
                const Lanes x = hn::BitCast(ints, hn::Set(floats, load<float>(two)));
                totals[patch][0] = pinned(hn::Add(totals[patch][0], pairProducts(left, x)));
                totals[patch][1] = pinned(hn::Add(totals[patch][1], pairProducts(right, x)));
            }
        }
    }
#pragma GCC unroll 12
    for (int index = 0; index < 2 * Patches; ++index)
        sums[index / 2][index % 2] = totals[index / 2][index % 2];
}

/// Gives four rows of sums for each patch. Meanwhile it fetches weights that lie `ahead` of those that it reads.
void multiplyTile(const std::int16_t* tile, Index patches, const std::int16_t* panel, Index channels, Index ahead,
                  std::int32_t* sums) {
    for (Index strip = 0; strip < panelColumns; strip += 2 * lanes) {
        Lanes all[points][tileRows][2];
        for (Index point = 0; point < points; ++point) {
            const std::int16_t* values = tile + point * channels * tileRows;
            const std::int16_t* weights = panel + point * channels * panelColumns + 2 * strip;
            if (patches > 1)
                sumPoint<tileRows>(values, weights, channels, ahead, all[point]);
            else
                sumPoint<1>(values, weights, channels, ahead, all[point]);
        }
        for (Index index = 0; index < 2 * patches; ++index) {
            Lanes down[2][4];
#pragma GCC unroll 4
            for (Index column = 0; column < 4; ++column) {
                const auto at = [&](Index row) HWY_ATTR { return all[4 * row + column][index / 2][index % 2]; };
                down[0][column] = hn::Add(hn::Add(at(0), at(1)), at(2));
                down[1][column] = hn::Sub(hn::Sub(at(1), at(2)), at(3));
            }
            std::int32_t* first = sums + index / 2 * 4 * mostColumns + strip + index % 2 * lanes;
#pragma GCC unroll 2
            for (const auto& row : down) {
                hn::Store(hn::ShiftRight<2>(hn::Add(hn::Add(row[0], row[1]), row[2])), ints, first);
                hn::Store(hn::ShiftRight<2>(hn::Sub(hn::Sub(row[1], row[2]), row[3])), ints, first + mostColumns);
                first += 2 * mostColumns;
            }
        }
    }
}

}  // namespace
}  // namespace ember::runtime::quantised::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime::quantised {
namespace {

using HWY_NAMESPACE::points;
using HWY_NAMESPACE::runLength;
using stored::ceilingOf;

HWY_EXPORT(transformPatch);
HWY_EXPORT(multiplyTile);

/// Twice the usual transform of three taps.
std::array<int, 4> transformedTaps(int first, int second, int third) {
    return {2 * first, first + second + third, first - second + third, 2 * third};
}

}  // namespace

bool WinogradFilters::suit(const Window& window, Index channels) {
    // Four times any sum must fit 32 bits. In smaller images, reading the larger weights takes more time than is saved.
    constexpr Index mostChannels = 512;
    constexpr Index shortestSide = 10;
    return window.size() == 2 && channels > 0 && channels % runLength == 0 && channels <= mostChannels &&
           std::ranges::all_of(window, [](const WindowAxis& axis) {
               return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 &&
                      *axis.output.number() >= shortestSide;
           });
}

WinogradFilters::WinogradFilters(Workspace& workspace, const Array& codes, const std::int32_t* zeros)
    : m_outputs(codes.dims[0]),
      m_panels(workspace.make(DType::I16,
                              {ceilingOf(m_outputs, panelColumns), points, codes.dims[1] / 2, panelColumns, 2},
                              Memory::Use::Lasting)) {
    const Index channels = codes.dims[1];
    const int flip = Coding{codes.dtype == DType::I8}.flip();
    workspace.parallel(m_panels.dims[0], 64 * channels * panelColumns, [&](Index begin, Index end) {
        for (Index output = begin * panelColumns; output < end * panelColumns; ++output) {
            std::int16_t* lane = m_panels.elements<std::int16_t>() +
                                 output / panelColumns * points * channels * panelColumns + output % panelColumns * 2;
            for (Index channel = 0; channel < channels; ++channel) {
                std::array<std::array<int, 4>, 3> rows{};
                for (Index row = 0; row < 3 && output < m_outputs; ++row) {
                    const std::uint8_t* taps =
                        codes.elements<std::uint8_t>() + (output * channels + channel) * 9 + 3 * row;
                    const int zero = zeros[output] + flip;
                    rows[row] =
                        transformedTaps((taps[0] ^ flip) - zero, (taps[1] ^ flip) - zero, (taps[2] ^ flip) - zero);
                }
                std::int16_t* first = lane + channel / 2 * 2 * panelColumns + channel % 2;
                for (Index column = 0; column < 4; ++column) {
                    const std::array down = transformedTaps(rows[0][column], rows[1][column], rows[2][column]);
                    for (Index row = 0; row < 4; ++row)
                        first[(4 * row + column) * channels * panelColumns] = static_cast<std::int16_t>(down[row]);
                }
            }
        }
    });
}

void WinogradFilters::convolve(Workspace& workspace, const Array& images, Coding coding, const Window& window,
                               const Target& target) const {
    const Index height = *window[0].output.number();
    const Index width = *window[1].output.number();
    Window ofPatches = window;
    for (WindowAxis& axis : ofPatches)
        axis = {.kernel = 4, .stride = 2, .padBegin = axis.padBegin, .output = ceilingOf(*axis.output.number(), 2)};
    const Windows patches(workspace, images, ofPatches, coding.zero);
    const Index count = volumeOf(patches.dims);
    const Index channels = patches.channels;
    const Index tileLength = points * channels * tileRows;
    const Index panelLength = points * channels * panelColumns;
    const Index group = panelsInGroup(2 * panelLength);
    const CodeKernels& kernels = codeKernels();

    const auto finish = [&](const std::int32_t* sums, Index patch, Index column, Index columns) {
        const Index line = patch / patches.dims[2];
        const Index top = line % patches.dims[1] * 2;
        const Index left = patch % patches.dims[2] * 2;
        for (Index row = top; row < std::min(top + 2, height); ++row, sums += 2 * mostColumns)
            kernels.finish(sums, std::min<Index>(2, width - left), columns,
                           target.at((line / patches.dims[1] * height + row) * width + left, column));
    };
    const auto convolveShare = [&](const Share& share) {
        const Index first = share.firstTile * tileRows;
        const Index length = std::min(share.endTile * tileRows, count) - first;
        const Array room = workspace.make(DType::I16, {share.endTile - share.firstTile, tileLength});
        auto* const tiles = room.elements<std::int16_t>();
        // The last tile may have fewer patches.
        std::fill_n(tiles + room.count() - tileLength, length % tileRows != 0 ? tileLength : 0, 0);
        patches.forEach(first, length, [&](Index index, const std::uint8_t* codes) {
            HWY_DYNAMIC_DISPATCH(transformPatch)(codes, patches.taps.data(), channels, coding,
                                                 tiles + index / tileRows * tileLength + index % tileRows * runLength);
        });
        alignas(lineBytes) std::int32_t sums[4 * tileRows * mostColumns];
        for (Index panel = share.firstPanel; panel < share.endPanel; panel += group) {
            const Index panels = std::min(group, share.endPanel - panel);
            const Index column = panel * panelColumns;
            for (Index tile = 0; tile < room.dims[0]; ++tile) {
                const Index inTile = std::min(tileRows, length - tile * tileRows);
                // Each tile fetches a part of the next group.
                const Index ahead = panels * panelLength + tile % (runLength / 2) * 2 * panelColumns;
                for (Index each = 0; each < panels; ++each)
                    HWY_DYNAMIC_DISPATCH(multiplyTile)(tiles + tile * tileLength, inTile,
                                                       m_panels.elements<std::int16_t>() + (panel + each) * panelLength,
                                                       channels, ahead, sums + each * panelColumns);
                for (Index patch = 0; patch < inTile; ++patch)
                    finish(sums + patch * 4 * mostColumns, first + tile * tileRows + patch, column,
                           std::min(panels * panelColumns, m_outputs - column));
            }
        }
    };
    forEachShare(workspace, ceilingOf(count, tileRows), 2 * tileLength, m_panels.dims[0], 2 * panelLength,
                 convolveShare);
}

}  // namespace ember::runtime::quantised
#endif
