#pragma once

#include "core/runtime/stored/layout.h"
#include "core/runtime/stored/stored_matrix.h"

#include <string>

// The SIMD routines behind `multiply`. Sums are 16 floats for each row and panel, aligned to a line.
namespace ember::runtime::stored {

/// The rows of the input that meet a panel together.
constexpr Index tileRows = 6;
/// A core reads memory about half again as fast when it follows several distant places at once.
constexpr Index mostStreams = 3;

struct FormKernels {
    Index groupSize;  ///< In bytes.
    /// Turns a row of the input into groups, which it puts `stride` groups apart.
    void (*prepare)(const float* row, Index length, std::byte* groups, Index stride);
};

/// For many rows, it pays to take the weights out of their packing first.
struct TileKernels {
    Form form;
    Index unpackedGroupSize;
    void (*unpack)(const std::byte* packed, Index spans, std::byte* unpacked);
    /// `tile` has each group for all of its rows in turn. The products of at least the first `rows` are added to
    /// `sums`.
    void (*multiply)(const std::byte* unpacked, Index groups, const std::byte* tile, Index rows, float* sums);
};

struct TypeKernels {
    /// Up to `mostStreams` panels as they are packed, `stride` bytes apart, by one row in the layout's form.
    void (*multiplyRow)(const std::byte* panel, Index stride, Index panels, Index spans, const std::byte* row,
                        float* sums);
    TileKernels rounded;
    TileKernels exact;
    /// As `multiplyRow`, by a row of floats. Null where only `exact` does that.
    decltype(multiplyRow) multiplyExactRow = nullptr;
    std::string name;
};

/// Where sums go, and what joins them on the way. All point at the first sum's place, and may be null but `output`.
struct Destination {
    float* output;
    const float* bias;
    const float* addend;
    Index stride;        ///< From row to row of `output` and `addend`.
    const float* gates;  ///< Laid out like the sums.
    Gate gate;
};

struct Kernels {
    std::array<FormKernels, formCount> forms;
    std::array<TypeKernels, layouts.size()> types;

    void (*finish)(const float* sums, Index rows, Index columns, const Destination& destination);
};

/// Those for this processor.
const Kernels& kernels();

}  // namespace ember::runtime::stored
