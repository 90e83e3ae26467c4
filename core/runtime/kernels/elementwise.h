#pragma once

#include "core/runtime/kernels/simd.h"

// Vector kernels on runs of f32.
namespace ember::runtime::simd {

/// The functions of one element beside those of a layer's tail.
enum class Math { Abs, Neg, Reciprocal, Floor, Ceil, Round, Sin, Cos, Erf, Exp };
using Function = std::variant<Eltwise, Math>;

/// Nothing for an operator without a vector kernel, and for Clip.
std::optional<Function> functionOf(const GraphNode& node);
/// The target may be the source. NaN stays NaN.
void apply(const Function& function, const float* source, Index count, float* target);
/// Short stretches are summed in f32, and those sums in f64.
double sum(const float* values, Index count);
/// The target is [columns, rows].
void transpose(const float* source, Index sourceStride, Index rows, Index columns, float* target, Index targetStride);

}  // namespace ember::runtime::simd
