#include "core/edit/low_rank.h"

#include "core/base/progress.h"
#include "core/tensor/float_kernels.h"
#include "core/tensor/subspace_iteration.h"

#include <eigen3/Eigen/Eigenvalues>

#include <algorithm>
#include <cmath>

namespace ember {
namespace {

// Eigen's matrices lie by columns, so a block of the tensor's rows is seen transposed.
using Matrix = Eigen::MatrixXf;
using Eigen::Index;

/// A fine-tune's singular values fall slowly, so the subspace needs a margin and several rounds to settle.
constexpr Index leastMargin = 16;
constexpr int rounds = 4;

/// The product `a` times `b`. All products go through here, where they use the processor's widest vectors.
void addProduct(Matrix& sums, const float* a, const Matrix& b) {
    constexpr Index termsAtOnce = 16;
    const Index length = sums.rows();
    for (Index first = 0; first < b.rows(); first += termsAtOnce) {
        const auto terms = static_cast<std::size_t>(std::min(termsAtOnce, b.rows() - first));
        for (Index column = 0; column < b.cols(); ++column)
            addRows({&sums(0, column), static_cast<std::size_t>(length)}, {&b(first, column), terms},
                    a + first * length, length);
    }
}

Matrix productOf(const Matrix& a, const Matrix& b) {
    Matrix product = Matrix::Zero(a.rows(), b.cols());
    addProduct(product, a.data(), b);
    return product;
}

Tensor tensorOfColumns(const Matrix& matrix) {
    return {DType::F32,
            {static_cast<std::uint64_t>(matrix.cols()), static_cast<std::uint64_t>(matrix.rows())},
            Bytes::copyOf(std::as_bytes(std::span(matrix.data(), matrix.size())))};
}

}  // namespace

LowRank lowRankOf(const Tensor& matrix, std::uint64_t rank, Progress& progress) {
    constexpr Index rowsAtOnce = 64;
    const auto rows = static_cast<Index>(matrix.shape()[0]);
    const auto columns = static_cast<Index>(matrix.shape()[1]);
    const auto wanted = static_cast<Index>(rank);
    const Index width = std::min({wanted + std::max(leastMargin, wanted / 2), rows, columns});
    const int passes = width == columns ? 1 : width == rows ? 2 : rounds + 1;

    LowRank result;
    Matrix images(width, rows);  // of the rows, in the latest basis of their space
    Scratch scratch;
    int done = 0;
    const auto hasFactors = [&] { return result.squaredNorm != 0 && std::isfinite(result.squaredNorm); };
    const auto pass = [&](const Matrix& basis) {
        const Matrix across = basis.transpose();
        Matrix next = Matrix::Zero(columns, width);
        for (Index first = 0; first < rows && (done == 0 || hasFactors()); first += rowsAtOnce) {
            Matrix block(columns, std::min(rowsAtOnce, rows - first));
            const std::span<float> values(block.data(), block.size());
            matrix.readValues(first * columns, values, scratch);
            result.squaredNorm += done == 0 ? dotProductsOf(values, values.data()).aa : 0;
            const Matrix image = productOf(across, block);
            images.middleCols(first, block.cols()) = image;
            if (done + 1 < passes)
                addProduct(next, block.data(), image.transpose());
            progress.advance(values.size() / passes);
        }
        ++done;
        return next;
    };
    const auto basis = leadingSubspace<Matrix>(columns, width, passes - 1, pass);
    pass(basis);
    matrix.verifyUnchanged();
    if (!hasFactors())
        return result;

    const Matrix unit = images / static_cast<float>(std::sqrt(result.squaredNorm));
    const Eigen::SelfAdjointEigenSolver<Matrix> solver(productOf(unit, unit.transpose()));
    Matrix directions = Matrix::Zero(width, wanted);
    for (Index each = 0; each < std::min(wanted, width); ++each)
        directions.col(each) = solver.eigenvectors().col(width - 1 - each);
    Matrix up = productOf(directions.transpose(), images);
    Matrix down = productOf(basis, directions);
    // The factors share each singular value evenly, which suits further training and half precision.
    for (Index each = 0; each < wanted; ++each) {
        const float value = up.row(each).norm();
        result.keptSquaredNorm += static_cast<double>(value) * value;
        up.row(each) /= value > 0 ? std::sqrt(value) : 1;
        down.col(each) *= std::sqrt(value);
    }
    result.up = tensorOfColumns(up);
    result.down = tensorOfColumns(down);
    return result;
}

}  // namespace ember
