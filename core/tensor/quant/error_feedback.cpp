#include "core/tensor/quant/error_feedback.h"

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/platform/spill.h"
#include "core/tensor/quant/dense_products.h"
#include "core/tensor/quant/ggml_encoders.h"
#include "core/tensor/quant/iq4_levels.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember::gguf {
namespace {

constexpr std::size_t panel = 32;  ///< Rows that are worked on together.
constexpr std::size_t stride = 8;  ///< Columns that take the errors of earlier ones in one product.

/// Some bits of a block.
struct Field {
    std::size_t byte = 0;
    std::size_t shift = 0;
    unsigned width = 0;

    void set(std::uint8_t* block, unsigned value) const {
        const unsigned mask = ((1U << width) - 1) << shift;
        block[byte] = static_cast<std::uint8_t>((block[byte] & ~mask) | ((value << shift) & mask));
    }
};

/// Where an element's code lies.
struct Place {
    Field low;
    Field high;
};

Place placeOf(std::string_view type, std::size_t index) {
    const auto nibble = [&](std::size_t start, std::size_t run) {
        return Field{start + index / (2 * run) * run + index % run, index / run % 2 * 4, 4};
    };
    const auto pair = [&](std::size_t start) {
        return Field{start + index / 128 * 32 + index % 32, index / 32 % 4 * 2, 2};
    };
    if (type == "q8_0")
        return {{2 + index, 0, 8}};
    if (type == "q4_0" || type == "iq4_nl")
        return {nibble(2, 16)};
    if (type == "q4_1")
        return {nibble(4, 16)};
    if (type == "q5_0")
        return {nibble(6, 16), {2 + index / 8, index % 8, 1}};
    if (type == "q5_1")
        return {nibble(8, 16), {4 + index / 8, index % 8, 1}};
    if (type == "q2_k")
        return {pair(16)};
    if (type == "q3_k")
        return {pair(32), {index % 32, index / 32, 1}};
    if (type == "q4_k")
        return {nibble(16, 32)};
    if (type == "q5_k")
        return {nibble(48, 32), {16 + index % 32, index / 32, 1}};
    if (type == "q6_k")
        return {nibble(0, 64), pair(128)};
    if (type == "iq4_xs")
        return {nibble(8, 16)};
    fail(ErrorCode::Unsupported, std::string(type) + " cannot be rounded with calibration");
}

/// Cholesky's method in place: the upper triangle U of A = UᵀU. No eigenvalue of A is below `least`.
void choleskyUpper(float* values, std::size_t size, std::size_t step, float least) {
    for (std::size_t first = 0; first < size; first += panel) {
        accumulate({values + first * step + first, step, values + first, 1, step, values + first, step, panel,
                    size - first, first, -1});
        for (std::size_t row = first; row < first + panel; ++row) {
            float* own = values + row * step;
            for (std::size_t above = first; above < row; ++above) {
                const float* other = values + above * step;
                const float factor = other[row];
                for (std::size_t column = row; column < size; ++column)
                    own[column] -= factor * other[column];
            }
            const float pivot = std::sqrt(std::max(own[row], least));
            own[row] = pivot;
            for (std::size_t column = row + 1; column < size; ++column)
                own[column] /= pivot;
        }
    }
}

}  // namespace

InputMoments::InputMoments(std::size_t width, std::size_t span) : m_width(width) {
    for (std::size_t first = 0; first < width; first += span) {
        Triangle& triangle = m_triangles.emplace_back(Triangle{first, std::min(span, width - first)});
        triangle.values.resize(triangle.size * triangle.step());
    }
}

void InputMoments::add(std::span<const float> vectors) {
    const std::size_t count = vectors.size() / m_width;
    for (Triangle& triangle : m_triangles) {
        const std::size_t step = triangle.step();
        std::vector<float> spaced(count * step);
        for (std::size_t row = 0; row < count; ++row)
            std::copy_n(&vectors[row * m_width + triangle.first], triangle.size, &spaced[row * step]);
        parallelFor(count > 0 ? triangle.size / panel : 0, [&](std::size_t item, unsigned) {
            const std::size_t first = item * panel;
            accumulate({&triangle.values[first * step + first], step, &spaced[first], 1, step, &spaced[first], step,
                        panel, triangle.size - first, count});
        });
    }
    m_count += count;
}

std::vector<float> InputMoments::meanSquares() const {
    std::vector<float> squares;
    for (const Triangle& triangle : m_triangles) {
        for (std::size_t index = 0; index < triangle.size; ++index)
            squares.push_back(triangle.values[index * triangle.step() + index] / static_cast<float>(m_count));
    }
    return squares;
}

/// The codes of a type. Under a block's scales, each stands for base + unit × level.
struct ErrorFeedback::Grid {
    explicit Grid(const BlockType& blockType) : type(blockType), isSigned(type.name == "q8_0") {
        for (std::size_t index = 0; index < type.length; ++index)
            places.push_back(placeOf(type.name, index));
        const unsigned count = isSigned ? 255 : 1U << (places[0].low.width + places[0].high.width);
        for (unsigned code = 0; code < count; ++code)
            levels.push_back(type.name.starts_with("iq4") ? static_cast<float>(iq4Levels[code] - iq4Levels[0])
                                                          : static_cast<float>(code));
        unsigned code = 0;
        for (unsigned half = 0; half <= 2 * static_cast<unsigned>(levels.back()); ++half) {
            if (code + 1 < count && static_cast<float>(half) >= levels[code] + levels[code + 1])
                ++code;
            nearest.push_back(static_cast<std::uint8_t>(code));
        }
        for (auto* bytes : {&mask, &lowest, &highest})
            bytes->resize(type.size);
        for (std::size_t index = 0; index < type.length; ++index) {
            places[index].low.set(mask.data(), ~0U);
            places[index].high.set(mask.data(), ~0U);
            set(lowest.data(), index, 0);
            set(highest.data(), index, count - 1);
        }
    }

    void set(std::uint8_t* block, std::size_t index, unsigned code) const {
        const Place& place = places[index];
        place.low.set(block, isSigned ? code - 127 : code);
        if (place.high.width != 0)
            place.high.set(block, code >> place.low.width);
    }

    /// Decodes a block with `codes` in the place of its own.
    void decodeWith(std::uint8_t* block, const std::vector<std::uint8_t>& codes, float* values) const {
        const std::uint8_t* replaced = mask.data();
        const std::uint8_t* given = codes.data();
        for (std::size_t byte = 0, size = type.size; byte < size; ++byte)
            block[byte] = static_cast<std::uint8_t>((block[byte] & ~replaced[byte]) | given[byte]);
        type.decode(block, values);
    }

    const BlockType& type;
    bool isSigned;
    std::vector<Place> places;
    std::vector<float> levels;          ///< By the code, from zero.
    std::vector<std::uint8_t> nearest;  ///< The code, by twice the level.
    std::vector<std::uint8_t> mask;     ///< A block with the bits of all codes.
    std::vector<std::uint8_t> lowest;
    std::vector<std::uint8_t> highest;
};

struct ErrorFeedback::Room {
    std::vector<float> values;
    std::vector<float> lowest;
    std::vector<float> highest;
    std::vector<float> errors;  ///< [columns, panel]
    Scratch scratch;
};

ErrorFeedback::ErrorFeedback(InputMoments moments) : m_importance(moments.m_width) {
    std::vector<float> squares = moments.meanSquares();
    // A column that the text has left silent may not be so on another. The mean would be that of a few outliers.
    std::vector<float> sorted = squares;
    std::ranges::sort(sorted);
    const float least = std::max({0.02F * sorted[sorted.size() / 2], 1e-9F * sorted.back(), 1e-20F});
    for (float& square : squares)
        square += least;
    m_shares = std::move(moments.m_triangles);
    for (InputMoments::Triangle& triangle : m_shares)
        factorise(triangle, squares, moments.m_count);
}

void ErrorFeedback::factorise(InputMoments::Triangle& triangle, std::span<const float> squares, std::uint64_t count) {
    const std::size_t size = triangle.size;
    const std::size_t step = triangle.step();
    squares = squares.subspan(triangle.first, size);
    std::vector<std::size_t> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t column) { return squares[column]; });
    std::vector<float> roots(size);
    std::ranges::transform(order, roots.begin(), [&](std::size_t column) { return std::sqrt(squares[column]); });

    // The fewer vectors there are for each column, the more of their correlations is chance.
    const float shrinkage = 0.02F + 0.7F * static_cast<float>(size) / static_cast<float>(size + count);
    const float kept = (1 - shrinkage) / static_cast<float>(count);
    std::vector<float> factor(size * step);
    for (std::size_t row = 0; row < size; ++row) {
        factor[row * step + row] = 1;
        for (std::size_t column = row + 1; column < size; ++column) {
            const auto [low, high] = std::minmax(order[row], order[column]);
            factor[row * step + column] = kept * triangle.values[low * step + high] / (roots[row] * roots[column]);
        }
    }
    choleskyUpper(factor.data(), size, step, shrinkage);
    for (std::size_t row = 0; row < size; ++row) {
        const float pivot = factor[row * step + row] * roots[row];
        for (std::size_t column = row + 1; column < size; ++column)
            factor[row * step + column] *= roots[column] / pivot;
        m_order.push_back(triangle.first + order[row]);
        m_importance[m_order.back()] = pivot * pivot;
    }
    triangle.values = std::move(factor);
}

/// Of up to `panel` rows. The encoder chooses the scales, and only the codes are chosen again.
double ErrorFeedback::encode(const Grid& grid, std::span<const float> rows, std::span<std::uint8_t> blocks,
                             Room& room) const {
    const BlockType& type = grid.type;
    const std::size_t width = m_order.size();
    const std::size_t height = rows.size() / width;
    const std::size_t rowSize = width / type.length * type.size;
    encodeRows(type, rows, width, m_importance, blocks);
    room.lowest.resize(rows.size());
    room.highest.resize(rows.size());
    for (std::size_t block = 0; block < rows.size() / type.length; ++block) {
        grid.decodeWith(&blocks[block * type.size], grid.lowest, &room.lowest[block * type.length]);
        grid.decodeWith(&blocks[block * type.size], grid.highest, &room.highest[block * type.length]);
    }
    const float top = grid.levels.back();
    double total = 0;
    for (const InputMoments::Triangle& shares : m_shares) {
        room.errors.assign(shares.size * panel, 0);
        float* errors = room.errors.data();
        for (std::size_t end = shares.size; end > 0; end -= stride) {
            // A column's entry holds what it has to make up for, and then its own error.
            const std::size_t first = end - stride;
            accumulate({errors + first * panel, panel, &shares.values[first * shares.step() + end], shares.step(), 1,
                        errors + end * panel, panel, stride, panel, shares.size - end});
            for (std::size_t turn = end; turn-- > first;) {
                float* own = errors + turn * panel;
                for (std::size_t done = turn + 1; done < end; ++done) {
                    const float share = shares.values[turn * shares.step() + done];
                    for (std::size_t row = 0; row < panel; ++row)
                        own[row] += share * errors[done * panel + row];
                }
                const std::size_t column = m_order[shares.first + turn];
                const std::size_t index = column % type.length;
                std::uint8_t* block = &blocks[column / type.length * type.size];
                float missed = 0;
                for (std::size_t row = 0; row < height; ++row) {
                    const std::size_t at = row * width + column;
                    const float wanted = rows[at] + own[row];
                    const float unit = (room.highest[at] - room.lowest[at]) / top;
                    const float level = unit != 0 ? (wanted - room.lowest[at]) / unit : 0;
                    const unsigned code = grid.nearest[static_cast<unsigned>(2 * std::min(top, std::max(0.F, level)))];
                    const float value = room.lowest[at] + unit * grid.levels[code];
                    grid.set(block + row * rowSize, index, code);
                    own[row] = rows[at] - value;
                    missed += (wanted - value) * (wanted - value);
                }
                total += static_cast<double>(missed) * m_importance[column];
            }
        }
    }
    return total;
}

double ErrorFeedback::errorOf(std::span<const float> rows, const BlockType& type) const {
    const Grid grid(type);
    Room room;
    double total = 0;
    for (std::size_t first = 0; first < rows.size(); first += panel * m_order.size()) {
        const std::span part = rows.subspan(first, std::min(panel * m_order.size(), rows.size() - first));
        std::vector<std::uint8_t> blocks(part.size() / type.length * type.size);
        total += encode(grid, part, blocks, room);
    }
    return total;
}

Tensor ErrorFeedback::quantised(const Tensor& matrix, const BlockType& type, Progress& progress) const {
    const Grid grid(type);
    const std::uint64_t panelLength = panel * m_order.size();
    const std::uint64_t batchLength = panelLength * 32 * threadCount();
    const auto sizeOfBlocks = [&](std::uint64_t elements) { return elements / type.length * type.size; };
    std::vector<Room> rooms(threadCount());
    std::vector<std::uint8_t> blocks;
    Spill spill;
    for (std::uint64_t start = 0; start < matrix.elementCount(); start += batchLength) {
        const std::uint64_t length = std::min(batchLength, matrix.elementCount() - start);
        blocks.resize(sizeOfBlocks(length));
        parallelFor((length + panelLength - 1) / panelLength, [&](std::size_t item, unsigned worker) {
            Room& room = rooms[worker];
            const std::uint64_t first = item * panelLength;
            room.values.resize(std::min(panelLength, length - first));
            matrix.readValues(start + first, std::span(room.values), room.scratch);
            encode(grid, room.values, std::span(blocks).subspan(sizeOfBlocks(first), sizeOfBlocks(room.values.size())),
                   room);
            progress.advance(room.values.size());
        });
        spill.write(std::as_bytes(std::span(blocks)));
    }
    matrix.verifyUnchanged();
    return dequantisedTensor(type, matrix.shape(), spill.finish());
}

}  // namespace ember::gguf
