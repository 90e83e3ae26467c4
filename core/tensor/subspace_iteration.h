#pragma once

#include <eigen3/Eigen/QR>

#include <random>
#include <span>

namespace ember {

/// Orthonormal columns, `width` of them with `size` entries each, that tend to the directions in which a Gram matrix is
/// largest. `timesGram` multiplies that matrix by such columns, and is called `rounds` times. The start is seeded, and
/// the same with every standard library.
template <typename Matrix, typename TimesGram>
Matrix leadingSubspace(Eigen::Index size, Eigen::Index width, int rounds, TimesGram timesGram) {
    using Real = typename Matrix::Scalar;
    std::mt19937 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    Matrix columns(size, width);
    for (Real& value : std::span(columns.data(), columns.size()))
        value = static_cast<Real>(random()) * Real(0x1p-31) - 1;
    for (int round = 0;; ++round) {
        // Small changes would underflow when they are squared.
        if (const Real largest = columns.cwiseAbs().maxCoeff(); largest > 0)
            columns /= largest;
        Matrix basis = Matrix::Identity(size, width);
        Eigen::HouseholderQR<Matrix>(columns).householderQ().applyThisOnTheLeft(basis);
        if (round == rounds)
            return basis;
        columns = timesGram(basis);
    }
}

}  // namespace ember
