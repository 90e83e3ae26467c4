#pragma once

#include "core/base/progress.h"
#include "core/render/colour_scale.h"
#include "core/render/plane.h"

namespace ember {

/// A rectangle of a matrix, cut into blocks that each become one value.
struct Region {
    Cell first;
    Cell size;
    Cell block{1, 1};

    bool operator==(const Region&) const = default;
    /// The last blocks may be smaller than the others.
    std::uint64_t width() const { return (size.column + block.column - 1) / block.column; }
    std::uint64_t height() const { return (size.row + block.row - 1) / block.row; }
};

/// All of a matrix, in at most that many blocks each way.
Region wholeRegion(const Tensor& matrix, std::uint64_t mostHeight, std::uint64_t mostWidth);

struct Raster {
    Region region;
    std::vector<double> values;  ///< One per block, row by row.
};

/// Reads only the region, and keeps the most remarkable value of each block: a NaN, else an infinity, else the one
/// farthest from `centre`. An average would hide exactly what people look for.
Raster rasterise(const Tensor& matrix, const Region& region, double centre, Progress& progress);

/// Positions in `raster.values` that deserve a mark, since one pixel is easily missed: values that are not finite, and
/// those far beyond all the rest. A kind that has more than `most` members is plain to see, and is left out.
std::vector<std::size_t> standouts(const Raster& raster, double centre, std::size_t most);

/// One pixel per block.
std::vector<Rgb> colourise(const Raster& raster, const ColourScale& scale);
std::string encodePng(std::span<const Rgb> pixels, std::uint32_t width, std::uint32_t height);

}  // namespace ember
