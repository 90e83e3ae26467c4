#pragma once

#include "core/runtime/engine/workspace.h"
#include "core/runtime/quantised/code_kernels.h"

/// The product of 8-bit codes less their zero points. It is exact, but that sums wrap around beyond 32 bits.
namespace ember::runtime::quantised {

/// A matrix of [depth, columns] in place.
struct WeightCodes {
    const std::uint8_t* codes;
    bool isSigned;
    Index depth;
    Index columns;
    bool isTransposed;          ///< It lies as [columns, depth].
    const std::int32_t* zeros;  ///< For each column.
};

/// Weights in the kernels' own order. Immutable.
struct CodeMatrix {
    CodeMatrix(Workspace& workspace, const WeightCodes& source);

    Index depth;
    Index columns;
    Index blocks;
    Index panelBytes;
    Array panels;
    std::vector<Headroom> headroom;  ///< For each block.
    int largestCode = 255;           ///< The least of theirs.
    /// What the weights of each column lack because they had to fit a signed byte. Empty if none lacks anything.
    std::vector<std::int32_t> remainders;
};

struct CodeRows {
    /// Writes rows `stride` apart. It may write up to `blockDepth` bytes beyond the end of each.
    using Writer = std::function<void(Index first, Index count, std::uint8_t* rows, Index stride)>;

    Index count;
    Coding coding;
    Writer write;
};
/// Those of a row-major matrix.
CodeRows rowsAt(const std::uint8_t* codes, Index count, Index depth, Coding coding);

/// The lists of a Target.
struct Epilogue {
    explicit Epilogue(Index columns)
        : columns(columns), offsets(columns + panelColumns), scales(offsets.size()), shifts(offsets.size()) {}

    Index columns;
    std::vector<std::int32_t> offsets;
    std::vector<float> scales;
    std::vector<float> shifts;
    int zero = 0;

    Target into(DType dtype, std::byte* data) const {
        return {dtype, data, columns, offsets.data(), scales.data(), shifts.data(), zero};
    }
};

/// A part of a product that one thread computes: a band of tiles by some panels.
struct Share {
    Index firstTile;
    Index endTile;
    Index firstPanel;
    Index endPanel;
};
/// Cuts a product up for the caches and the threads. A prepared tile takes `tileBytes`, and a panel `panelBytes`.
void forEachShare(Workspace& workspace, Index tiles, Index tileBytes, Index panels, Index panelBytes,
                  const std::function<void(const Share&)>& work);
/// How many panels a band meets at a time.
Index panelsInGroup(Index panelBytes);

void multiply(Workspace& workspace, const CodeRows& rows, const CodeMatrix& matrix, const Target& target);

}  // namespace ember::runtime::quantised
