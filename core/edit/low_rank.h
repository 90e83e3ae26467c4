#pragma once

#include "core/tensor/tensor.h"

namespace ember {

/// A matrix as `up` times `down`, in f32.
struct LowRank {
    Tensor up;               ///< [rows, rank]
    Tensor down;             ///< [rank, columns]
    double squaredNorm = 0;  ///< Of the matrix. Where it is zero or not finite, there are no factors.
    double keptSquaredNorm = 0;
};

/// Nearly the best approximation of that rank, by a randomised SVD with a fixed seed. The matrix is read several times
/// in blocks of rows, and never held whole. `progress` advances by its elements in all.
LowRank lowRankOf(const Tensor& matrix, std::uint64_t rank, Progress& progress);

}  // namespace ember
