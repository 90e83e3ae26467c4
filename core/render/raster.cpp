#include "core/render/raster.h"

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/base/parallel.h"

#include <png.h>

#include <algorithm>
#include <cmath>

namespace ember {
namespace {

/// Columns that one thread takes at a time.
constexpr std::uint64_t stripeWidth = 8192;

/// Written without branches, so that the compiler can vectorise its callers.
template <typename Real>
Real moreRemarkable(Real kept, Real value, Real centre) {
    const Real farther = std::abs(value - centre) > std::abs(kept - centre) ? value : kept;
    return std::isnan(value) ? value : farther;
}

template <typename Real>
class BlockReducer {
public:
    BlockReducer(const Tensor& matrix, const Region& region, double centre)
        : m_matrix(matrix), m_region(region), m_centre(static_cast<Real>(centre)) {}

    /// Fills `target` with consecutive blocks of one row of blocks.
    void reduce(std::uint64_t blockRow, std::uint64_t firstBlock, std::span<double> target, Progress& progress) {
        const std::uint64_t blockWidth = m_region.block.column;
        const std::uint64_t top = blockRow * m_region.block.row;
        const std::uint64_t height = std::min(m_region.block.row, m_region.size.row - top);
        const std::uint64_t left = firstBlock * blockWidth;
        const std::uint64_t width = std::min(target.size() * blockWidth, m_region.size.column - left);
        for (std::uint64_t done = 0; done < width; done += stripeWidth) {
            const std::uint64_t length = std::min(stripeWidth, width - done);
            foldRows({m_region.first.row + top, m_region.first.column + left + done}, height, length, progress);
            for (std::uint64_t column = 0; column < length;) {
                const std::uint64_t block = (done + column) / blockWidth;
                const std::uint64_t end = std::min(length, (block + 1) * blockWidth - done);
                Real kept = (done + column) % blockWidth == 0 ? m_kept[column] : static_cast<Real>(target[block]);
                for (; column < end; ++column)
                    kept = moreRemarkable(kept, m_kept[column], m_centre);
                target[block] = kept;
            }
        }
    }

private:
    void foldRows(Cell first, std::uint64_t height, std::uint64_t width, Progress& progress) {
        const std::uint64_t columns = m_matrix.shape()[1];
        const std::uint64_t rowsPerRead = width == columns ? std::max<std::uint64_t>(1, 2 * stripeWidth / width) : 1;
        for (std::uint64_t row = 0; row < height; row += rowsPerRead) {
            m_values.resize(std::min(rowsPerRead, height - row) * width);
            m_matrix.readValues((first.row + row) * columns + first.column, std::span(m_values), m_scratch);
            if (row == 0)
                m_kept.assign(m_values.begin(), m_values.begin() + width);
            const Real centre = m_centre;
            Real* kept = m_kept.data();
            for (const Real* line = m_values.data(); line < m_values.data() + m_values.size(); line += width) {
                for (std::uint64_t column = 0; column < width; ++column)
                    kept[column] = moreRemarkable(kept[column], line[column], centre);
            }
            progress.checkCancelled();
        }
        progress.advance(height * width);
    }

    const Tensor& m_matrix;
    Region m_region;
    Real m_centre;
    Scratch m_scratch;
    std::vector<Real> m_values;
    std::vector<Real> m_kept;
};

template <typename Real>
void fill(Raster& raster, const Tensor& matrix, double centre, Progress& progress) {
    const Region& region = raster.region;
    const std::uint64_t width = region.width();
    const std::uint64_t blocksPerItem = std::max<std::uint64_t>(1, stripeWidth / region.block.column);
    const std::uint64_t itemsPerRow = (width + blocksPerItem - 1) / blocksPerItem;
    std::vector<std::optional<BlockReducer<Real>>> reducers(threadCount());
    parallelFor(region.height() * itemsPerRow, [&](std::size_t item, unsigned worker) {
        if (!reducers[worker])
            reducers[worker].emplace(matrix, region, centre);
        const std::uint64_t row = item / itemsPerRow;
        const std::uint64_t first = item % itemsPerRow * blocksPerItem;
        const auto target =
            std::span(raster.values).subspan(row * width + first, std::min(blocksPerItem, width - first));
        reducers[worker]->reduce(row, first, target, progress);
    });
}

}  // namespace

Region wholeRegion(const Tensor& matrix, std::uint64_t mostHeight, std::uint64_t mostWidth) {
    const Cell size{matrix.shape()[0], matrix.shape()[1]};
    return {{}, size, {(size.row + mostHeight - 1) / mostHeight, (size.column + mostWidth - 1) / mostWidth}};
}

Raster rasterise(const Tensor& matrix, const Region& region, double centre, Progress& progress) {
    if (matrix.rank() != 2 || region.block.row == 0 || region.block.column == 0 ||
        region.first.row + region.size.row > matrix.shape()[0] ||
        region.first.column + region.size.column > matrix.shape()[1])
        fail(ErrorCode::Internal, "the region to draw lies outside the tensor");
    Raster raster{region, std::vector<double>(region.width() * region.height())};
    if (holdsExactly(DType::F32, matrix.dtype()))
        fill<float>(raster, matrix, centre, progress);
    else
        fill<double>(raster, matrix, centre, progress);
    const PartialRead partial;  // a region of one plane; the statistics beside it read the rest
    matrix.verifyUnchanged();
    return raster;
}

std::vector<std::size_t> standouts(const Raster& raster, double centre, std::size_t most) {
    constexpr double farFactor = 12;
    double total = 0;
    std::size_t count = 0;
    for (const double value : raster.values) {
        if (std::isfinite(value)) {
            total += std::abs(value - centre);
            ++count;
        }
    }
    std::vector<std::size_t> broken;
    std::vector<std::size_t> far;
    for (std::size_t position = 0; position < raster.values.size(); ++position) {
        const double value = raster.values[position];
        const bool finite = std::isfinite(value);
        std::vector<std::size_t>& kind = finite ? far : broken;
        if (kind.size() <= most && (!finite || std::abs(value - centre) > farFactor * total / count))
            kind.push_back(position);
    }
    if (broken.size() > most)
        broken.clear();
    if (far.size() <= most)
        broken.insert(broken.end(), far.begin(), far.end());
    return broken;
}

std::vector<Rgb> colourise(const Raster& raster, const ColourScale& scale) {
    std::vector<Rgb> pixels(raster.values.size());
    std::ranges::transform(raster.values, pixels.begin(), [&](double value) { return scale.colourOf(value); });
    return pixels;
}

std::string encodePng(std::span<const Rgb> pixels, std::uint32_t width, std::uint32_t height) {
    png_image image{.version = PNG_IMAGE_VERSION, .width = width, .height = height, .format = PNG_FORMAT_BGRA};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    std::string bytes(size, '\0');
    if (pixels.size() != std::size_t{width} * height ||
        png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.data(), 0, nullptr) == 0)
        fail(ErrorCode::Internal, std::string("a picture could not be encoded: ") + image.message);
    bytes.resize(size);
    return bytes;
}

}  // namespace ember
