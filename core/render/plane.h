#pragma once

#include "core/tensor/tensor.h"

namespace ember {

/// How a tensor of any rank is laid flat. Vectors and scalars are always one row.
struct PlaneLayout {
    /// Shows every element: the last axes form tiles, as the kernels of a convolution do, and the others a grid.
    bool tiles = false;
    std::size_t rowAxis = 0;
    std::size_t columnAxis = 0;
    Shape slice;  ///< An index along every axis, of which those of the two shown axes are ignored.

    bool operator==(const PlaneLayout&) const = default;
};

/// Tiles for what looks like a convolution's kernels, and otherwise the last two axes that are longer than one.
PlaneLayout defaultLayout(const Shape& shape);

struct Cell {
    std::uint64_t row = 0;
    std::uint64_t column = 0;

    bool operator==(const Cell&) const = default;
};

/// A lazy two-dimensional view of a tensor.
class Plane {
public:
    /// Fails with InvalidArgument where the layout does not fit the shape, or the tensor has no elements.
    Plane(Tensor tensor, PlaneLayout layout);

    const Tensor& tensor() const { return m_tensor; }
    const PlaneLayout& layout() const { return m_layout; }
    /// The cells as a tensor of rank two.
    const Tensor& matrix() const { return m_matrix; }
    std::uint64_t rows() const { return m_matrix.shape()[0]; }
    std::uint64_t columns() const { return m_matrix.shape()[1]; }
    /// The rows and columns of one tile; one by one without tiles.
    Cell tileSize() const { return {m_down.inner, m_across.inner}; }

    /// The row-major position in the tensor of the element in a cell.
    std::uint64_t positionOf(Cell cell) const;
    Shape indexOf(Cell cell) const { return indexAt(m_tensor.shape(), positionOf(cell)); }
    /// Nothing where the element lies in another slice.
    std::optional<Cell> cellOf(const Shape& index) const;

private:
    /// One direction of the plane: `outer` tiles of `inner` cells each.
    struct Direction {
        std::uint64_t outer = 1;
        std::uint64_t outerStride = 1;
        std::uint64_t inner = 1;
        std::uint64_t innerStride = 1;

        std::uint64_t distanceTo(std::uint64_t cell) const;
        std::uint64_t cellAt(std::uint64_t distance) const;
    };

    void layOutTiles();
    void layOutSlice();

    Tensor m_tensor;
    PlaneLayout m_layout;
    Direction m_down;
    Direction m_across;
    std::uint64_t m_offset = 0;
    Tensor m_matrix;
};

/// The axis that tiles are laid out along: the first, or in a batch of one the feature maps.
std::size_t filterAxisOf(const Shape& shape);
/// Whether just one axis is longer than one, so that a line shows the values best.
bool isLine(const Shape& shape);
/// The inverse of indexAt.
std::uint64_t positionOf(const Shape& index, const Shape& shape);
/// Whether `index` names an element of a tensor of that shape.
bool liesWithin(const Shape& index, const Shape& shape);
/// Reads "3, 17", "[3, 17]" or "3 17". Fails with InvalidArgument unless it names an element.
Shape parseCellIndex(std::string_view text, const Shape& shape);

}  // namespace ember
