#pragma once

#include "core/base/progress.h"
#include "core/tensor/quant/ggml_blocks.h"

// Rounding in the manner of GPTQ: each column's error is made up for by the columns that are rounded after it, as far
// as their inputs are correlated. The blocks are ordinary ones.
namespace ember::gguf {

/// The second moments of the vectors that a matrix multiplies.
class InputMoments {
public:
    /// Columns are related only within runs of `span`. Both are multiples of 32.
    InputMoments(std::size_t width, std::size_t span);

    /// Takes whole vectors, on all threads.
    void add(std::span<const float> vectors);
    std::uint64_t count() const { return m_count; }
    std::vector<float> meanSquares() const;

private:
    friend class ErrorFeedback;

    /// The upper triangle for some columns.
    struct Triangle {
        std::size_t first = 0;
        std::size_t size = 0;
        std::vector<float> values;

        /// Longer than a row, so that a column does not fall into few sets of the cache.
        std::size_t step() const { return size + 16; }
    };

    std::size_t m_width;
    std::uint64_t m_count = 0;
    std::vector<Triangle> m_triangles;
};

class ErrorFeedback {
public:
    /// Factorises on the calling thread. The moments are finite, and of at least one vector.
    explicit ErrorFeedback(InputMoments moments);

    /// As `gguf::quantised`, for a matrix of the moments' width. It only advances `progress`, by the elements.
    Tensor quantised(const Tensor& matrix, const BlockType& type, Progress& progress) const;
    /// The expected squared error of these rows' products, summed.
    double errorOf(std::span<const float> rows, const BlockType& type) const;

private:
    struct Grid;
    struct Room;

    void factorise(InputMoments::Triangle& triangle, std::span<const float> squares, std::uint64_t count);
    double encode(const Grid& grid, std::span<const float> rows, std::span<std::uint8_t> blocks, Room& room) const;

    /// In the order of `m_order`: how much of each later column's error a column takes over.
    std::vector<InputMoments::Triangle> m_shares;
    std::vector<std::size_t> m_order;  ///< Within each run by rising mean square. Rounding starts from the end.
    std::vector<float> m_importance;   ///< By the column: the cost of the error that no other can make up for.
};

}  // namespace ember::gguf
