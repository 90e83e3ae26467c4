#pragma once

#include "core/runtime/engine/workspace.h"
#include "core/runtime/onednn/primitive.h"

// Products of f32 whose right side has been packed: cut into panels of columns, which are read straight through.
namespace ember::runtime::dense {

/// The columns of a panel on this processor: two vectors. It divides 32.
Index panelWidth();
/// The rows that are multiplied at a time.
inline constexpr Index tileRows = 6;

/// In floats. The last panel is filled up with zeros.
Index packedSize(Index depth, Index columns);
/// `right` is [depth, columns] with any strides, and `panels` is aligned to a cache line.
void pack(onednn::MatrixView right, Index depth, Index columns, float* panels);
/// The same on all threads, into a lasting array for `Call::keepPacked`.
Array packed(Workspace& workspace, onednn::MatrixView right, Index depth, Index columns);

/// The left side, in place. Rows may overlap, so the windows of a convolution with its channels last are rows too.
struct Rows {
    const float* data = nullptr;
    Index stride = 0;
    const Index* starts = nullptr;  ///< The offset of each row, in place of the stride.
    /// Where it is not empty, a row is made of equally long runs, at these offsets from its start.
    std::span<const Index> runs;
};

/// What is added to the sums, and then applied to them. NaN stays NaN.
struct Tail {
    const float* bias = nullptr;    ///< For each column.
    const float* addend = nullptr;  ///< Laid out as the target, which it may be.
    std::optional<Eltwise> activation;
};

/// target = left · right, which are [rows, depth] and [depth, columns]. No size is zero.
struct Multiplication {
    Index rows = 0;
    Index depth = 0;
    Index columns = 0;
    Rows left;
    const float* panels = nullptr;
    float* target = nullptr;
    Index targetStride = 0;
    Tail tail;

    /// The same for some rows and columns of the target. `column` is a multiple of `panelWidth`.
    Multiplication part(Index row, Index rowCount, Index column, Index columnCount) const;
};

/// On this thread. Meanwhile it fetches what lies behind the panels, where a caller best keeps the next ones.
void multiply(const Multiplication& product);
/// On all threads.
void multiply(Workspace& workspace, const Multiplication& product);

/// In place, with vectors. NaN stays NaN.
void activate(const Eltwise& function, float* values, Index count);

}  // namespace ember::runtime::dense
