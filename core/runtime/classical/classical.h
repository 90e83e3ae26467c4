#pragma once

#include "core/runtime/engine/strings.h"
#include "core/runtime/kernels/toolkit.h"

// ai.onnx.ml, and what else the pipelines of scikit-learn need. Where the standard is silent, these follow onnxruntime.
namespace ember::runtime {

Kernels treeKernels();
Kernels linearModelKernels();
Kernels featureKernels();
Kernels textKernels();

/// The input 0 as a matrix with a row for each sample. Unless it is f64, its values are rounded to f32.
Array samplesOf(Call& call);
/// A vector of the strings in one attribute, or else of the integers in another.
Array labelsOf(Call& call, std::string_view strings, std::string_view integers);
/// The attribute "NAME_as_tensor", or else the floats or the tensor in NAME.
std::vector<double> numbersOf(Call& call, const std::string& name);

/// In the order of TreeEnsemble's numbers.
enum class PostTransform { None, Softmax, Logistic, SoftmaxZero, Probit };
PostTransform postTransformOf(const Attributes& attributes);
void transformScores(PostTransform transform, std::span<double> scores);
double logistic(double x);
Index placeOfLargest(std::span<const double> scores);

/// A row of an f64 matrix.
inline std::span<double> rowOf(const Array& matrix, Index row) {
    return {matrix.doubles() + row * matrix.dims[1], static_cast<std::size_t>(matrix.dims[1])};
}

}  // namespace ember::runtime
