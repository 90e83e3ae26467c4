#pragma once

#include "core/runtime/kernels/toolkit.h"

namespace ember::runtime {

/// The axes that a Reduce node works on, in rising order.
std::vector<std::size_t> reducedAxes(Call& call);
/// The input of a Softmax, a LogSoftmax or a Hardmax as [outer, length, inner]. The node works along the middle.
Dims softmaxDims(Call& call);
/// The order that brings `axes` to the end.
std::vector<std::size_t> orderWithLast(const std::vector<std::size_t>& axes, std::size_t rank);
/// A matrix with a column for each index along the axes.
Array rowsAlong(Workspace& workspace, const Array& source, const std::vector<std::size_t>& axes);
/// A number for each row of a matrix, as an f64 column.
Array reducedRows(Workspace& workspace, const Array& rows, const std::function<double(std::span<double>)>& reduce);

}  // namespace ember::runtime
