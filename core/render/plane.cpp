#include "core/render/plane.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember {
namespace {

constexpr std::uint64_t largestKernel = 32;

/// How many filters to put side by side so that the grid is about as wide as a screen and has no ragged end.
std::uint64_t filtersPerRow(std::uint64_t filters, double filterAspect) {
    constexpr double screenAspect = 1.4;
    constexpr std::uint64_t most = 4096;
    const auto misfit = [&](std::uint64_t count) {
        return std::abs(std::log(filterAspect * count * count / filters / screenAspect));
    };
    // One filter a row is the easiest to read, so it stays unless the grid would be a thin strip.
    if (filterAspect / filters >= 0.4)
        return 1;
    std::uint64_t best = 1;
    for (std::uint64_t count = 2; count <= std::min(filters, most); ++count) {
        if (filters % count == 0 && misfit(count) < misfit(best))
            best = count;
    }
    return best;
}

}  // namespace

PlaneLayout defaultLayout(const Shape& shape) {
    const std::size_t rank = shape.size();
    PlaneLayout layout{.slice = Shape(rank, 0)};
    if (rank < 2)
        return layout;
    std::vector<std::size_t> axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::stable_partition(axes, [&](std::size_t axis) { return shape[axis] <= 1; });
    layout.rowAxis = std::min(axes[rank - 2], axes[rank - 1]);
    layout.columnAxis = std::max(axes[rank - 2], axes[rank - 1]);
    if (isLine(shape)) {
        layout.rowAxis = axes[rank - 2];
        layout.columnAxis = axes[rank - 1];
    }
    const bool needsSlices = elementCount(shape) > shape[layout.rowAxis] * shape[layout.columnAxis];
    layout.tiles = needsSlices && shape.back() <= largestKernel && (rank == 3 || shape[rank - 2] <= largestKernel);
    return layout;
}

std::uint64_t Plane::Direction::distanceTo(std::uint64_t cell) const {
    return cell / inner * outerStride + cell % inner * innerStride;
}

std::uint64_t Plane::Direction::cellAt(std::uint64_t distance) const {
    return distance / outerStride % outer * inner + distance / innerStride % inner;
}

Plane::Plane(Tensor tensor, PlaneLayout layout) : m_tensor(std::move(tensor)), m_layout(std::move(layout)) {
    if (m_tensor.elementCount() == 0)
        fail(ErrorCode::InvalidArgument, "the tensor has no elements to draw");
    if (m_tensor.rank() < 2)
        m_across.outer = m_tensor.elementCount();
    else if (m_layout.tiles && m_tensor.rank() > 2)
        layOutTiles();
    else
        layOutSlice();

    Shape shape;
    Shape strides;
    for (const Direction& direction : {m_down, m_across}) {
        shape.push_back(direction.outer);
        strides.push_back(direction.outerStride);
        if (direction.inner > 1) {
            shape.push_back(direction.inner);
            strides.push_back(direction.innerStride);
        }
    }
    m_matrix = reshaped(strided(m_tensor, std::move(shape), std::move(strides), m_offset),
                        {m_down.outer * m_down.inner, m_across.outer * m_across.inner});
}

void Plane::layOutTiles() {
    const Shape& shape = m_tensor.shape();
    const std::uint64_t width = shape.back();
    const std::uint64_t height = shape.size() == 3 ? 1 : shape[shape.size() - 2];
    const std::uint64_t filters = shape[filterAxisOf(shape)];
    const std::uint64_t tilesPerFilter = m_tensor.elementCount() / (filters * height * width);
    const std::uint64_t sideBySide = filtersPerRow(filters, static_cast<double>(tilesPerFilter * width) / height);
    m_across = {sideBySide * tilesPerFilter, height * width, width, 1};
    m_down = {filters / sideBySide, m_across.outer * height * width, height, width};
}

void Plane::layOutSlice() {
    const Shape& shape = m_tensor.shape();
    const auto& [tiles, rowAxis, columnAxis, slice] = m_layout;
    if (rowAxis >= shape.size() || columnAxis >= shape.size() || rowAxis == columnAxis || !liesWithin(slice, shape))
        fail(ErrorCode::InvalidArgument, fmt::format("axes {} and {} at {} are no slice of shape {}", rowAxis,
                                                     columnAxis, formatIndex(slice), formatShape(shape)));
    const Shape strides = rowMajorStrides(shape);
    m_down = {shape[rowAxis], strides[rowAxis]};
    m_across = {shape[columnAxis], strides[columnAxis]};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (axis != rowAxis && axis != columnAxis)
            m_offset += slice[axis] * strides[axis];
    }
}

std::uint64_t Plane::positionOf(Cell cell) const {
    return m_offset + m_down.distanceTo(cell.row) + m_across.distanceTo(cell.column);
}

std::optional<Cell> Plane::cellOf(const Shape& index) const {
    if (!liesWithin(index, m_tensor.shape()))
        return std::nullopt;
    const std::uint64_t position = ember::positionOf(index, m_tensor.shape());
    const Cell cell{m_down.cellAt(position), m_across.cellAt(position)};
    return positionOf(cell) == position ? std::optional(cell) : std::nullopt;
}

std::size_t filterAxisOf(const Shape& shape) {
    return shape.size() > 3 && shape[0] == 1 ? 1 : 0;
}

bool isLine(const Shape& shape) {
    return std::ranges::count_if(shape, [](std::uint64_t length) { return length > 1; }) == 1;
}

std::uint64_t positionOf(const Shape& index, const Shape& shape) {
    const Shape strides = rowMajorStrides(shape);
    return std::inner_product(index.begin(), index.end(), strides.begin(), std::uint64_t{0});
}

bool liesWithin(const Shape& index, const Shape& shape) {
    return std::ranges::equal(index, shape, std::less());
}

Shape parseCellIndex(std::string_view text, const Shape& shape) {
    std::string plain(text);
    std::ranges::replace_if(plain, [](char letter) { return std::string_view("[](),").find(letter) < 5; }, ' ');
    Shape index;
    for (const std::string_view part : split(plain, ' ')) {
        if (!part.empty())
            index.push_back(parseIndex(part).value_or(UINT64_MAX));
    }
    if (!liesWithin(index, shape)) {
        Shape last = shape;
        std::ranges::for_each(last, [](std::uint64_t& length) { length -= length > 0 ? 1 : 0; });
        fail(ErrorCode::InvalidArgument, fmt::format("'{}' is no index of shape {}", text, formatShape(shape)),
             fmt::format("Give one number per axis, up to {}.", formatIndex(last)));
    }
    return index;
}

}  // namespace ember
