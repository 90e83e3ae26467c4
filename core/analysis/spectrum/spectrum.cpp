#include "core/analysis/spectrum/spectrum.h"

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/tensor/subspace_iteration.h"

#include <eigen3/Eigen/Eigenvalues>

#include <algorithm>
#include <cmath>

namespace ember {
namespace {

using Matrix = Eigen::MatrixXd;
using Eigen::Index;

constexpr Index longestExactSide = 1536;
constexpr double mostExactProducts = 4e10;
constexpr Index leadingValues = 64;
constexpr Index spareDirections = 8;
constexpr int passes = 4;

/// A tensor as a matrix that is no taller than wide, read a few columns at a time.
class WideMatrix {
public:
    explicit WideMatrix(const Tensor& tensor)
        : m_tensor(tensor), m_storedRows(static_cast<Index>(tensor.shape().front())),
          m_storedColumns(static_cast<Index>(tensor.elementCount()) / m_storedRows) {}

    Index rows() const { return std::min(m_storedRows, m_storedColumns); }
    Index columns() const { return std::max(m_storedRows, m_storedColumns); }

    /// M × Mᵀ × `factor`, or without one just the lower half of M × Mᵀ. Also gives the sum of M's squares.
    std::pair<Matrix, double> gram(const Matrix* factor, Progress& progress) const {
        // A fixed number of sums, so that the result does not depend on the threads.
        constexpr Index lanes = 4;
        constexpr Index width = 256;
        std::array<Matrix, lanes> sums;
        std::array<double, lanes> squares{};
        parallelFor(lanes, [&](std::size_t lane, unsigned) {
            Matrix& sum = sums[lane] = Matrix::Zero(rows(), factor != nullptr ? factor->cols() : rows());
            Scratch scratch;
            for (Index first = static_cast<Index>(lane) * width; first < columns(); first += lanes * width) {
                const Matrix block = read(first, std::min(width, columns() - first), scratch);
                squares[lane] += block.squaredNorm();
                if (factor != nullptr)
                    sum.noalias() += block * Matrix(block.transpose() * *factor);
                else
                    sum.selfadjointView<Eigen::Lower>().rankUpdate(block);
                progress.advance(block.size());
            }
        });
        m_tensor.verifyUnchanged();
        for (Index lane = 1; lane < lanes; ++lane) {
            sums[0] += sums[lane];
            squares[0] += squares[lane];
        }
        if (!std::isfinite(squares[0]))
            fail(ErrorCode::InvalidArgument, "a tensor with NaN or infinite values has no spectrum");
        return {std::move(sums[0]), squares[0]};
    }

private:
    Matrix read(Index first, Index count, Scratch& scratch) const {
        if (m_storedRows >= m_storedColumns) {
            Matrix block(rows(), count);
            m_tensor.readValues(first * rows(), std::span(block.data(), block.size()), scratch);
            return block;
        }
        Matrix turned(count, rows());
        for (Index row = 0; row < rows(); ++row)
            m_tensor.readValues(row * columns() + first, std::span(turned.col(row).data(), count), scratch);
        return turned.transpose();
    }

    const Tensor& m_tensor;
    Index m_storedRows;
    Index m_storedColumns;
};

/// M × Mᵀ within the directions in which it is largest.
std::pair<Matrix, double> leadingGram(const WideMatrix& matrix, Progress& progress) {
    const auto basis = leadingSubspace<Matrix>(matrix.rows(), leadingValues + spareDirections, passes - 1,
                                               [&](const Matrix& each) { return matrix.gram(&each, progress).first; });
    const auto [image, squares] = matrix.gram(&basis, progress);
    return {Matrix(basis.transpose() * image), squares};
}

/// `values` may be more than the spectrum keeps.
void addRanks(Spectrum& spectrum, const std::vector<double>& values, double squares) {
    double sum = 0;
    double weightedLogs = 0;
    const auto add = [&](double value, double times) {
        sum += times * value;
        weightedLogs += value > 0 ? times * value * std::log(value) : 0;
    };
    double held = 0;
    for (std::size_t at = 0; at < values.size(); ++at) {
        add(values[at], 1);
        held += values[at] * values[at];
        if (!spectrum.rank90 && held >= 0.9 * squares)
            spectrum.rank90 = at + 1;
    }
    if (const auto rest = static_cast<double>(spectrum.count - values.size());
        rest > 0 && squares - held > 1e-12 * squares)
        add(std::sqrt((squares - held) / rest), rest);
    spectrum.effectiveRank = std::exp(std::log(sum) - weightedLogs / sum);
    spectrum.stableRank = squares / (values.front() * values.front());
}

}  // namespace

bool hasSpectrum(const Tensor& tensor) {
    return tensor.hasValues() && tensor.rank() >= 2 && tensor.elementCount() > 0;
}

Spectrum spectrumOf(const Tensor& tensor, Progress& progress) {
    if (!hasSpectrum(tensor))
        fail(ErrorCode::InvalidArgument, "only a tensor with values and two axes or more has a spectrum");
    const WideMatrix matrix(tensor);
    const double products = static_cast<double>(tensor.elementCount()) * static_cast<double>(matrix.rows());
    const bool isExact =
        matrix.rows() <= 4 * leadingValues || (matrix.rows() <= longestExactSide && products <= mostExactProducts);
    progress.begin("Finding the singular values", tensor.elementCount() * (isExact ? 1 : passes));
    const auto [gram, squares] = isExact ? matrix.gram(nullptr, progress) : leadingGram(matrix, progress);

    Spectrum spectrum{
        .count = static_cast<std::uint64_t>(matrix.rows()), .isExact = isExact, .norm = std::sqrt(squares)};
    spectrum.values.resize(gram.rows());
    if (squares > 0) {
        const Eigen::VectorXd rising =
            Eigen::SelfAdjointEigenSolver<Matrix>(gram, Eigen::EigenvaluesOnly).eigenvalues();
        const Index last = rising.size() - 1;
        for (Index at = 0; at <= last && rising[last - at] > 1e-14 * rising[last]; ++at)
            spectrum.values[at] = std::sqrt(rising[last - at]);
        addRanks(spectrum, spectrum.values, squares);
    } else {
        spectrum.rank90 = 0;
    }
    if (!isExact)
        spectrum.values.resize(leadingValues);
    return spectrum;
}

std::string describeEffectiveRank(const Spectrum& spectrum) {
    return (spectrum.isExact ? "" : "≤ ") + formatNumber(spectrum.effectiveRank) + " of " +
           formatExactCount(spectrum.count);
}

std::string describeRank90(const Spectrum& spectrum) {
    return spectrum.rank90 ? formatExactCount(*spectrum.rank90) : "> " + formatExactCount(spectrum.values.size());
}

}  // namespace ember
