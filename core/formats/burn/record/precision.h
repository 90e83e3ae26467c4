#pragma once

#include "core/formats/burn/record/envelope.h"

namespace ember::burn {

/// The narrowest of Burn's precisions that holds every float of the tree; nothing if it has none.
std::optional<Precision> precisionOfFloats(const NodePtr& tree);

/// Whether no value overflows `dtype`. It reads them all, unless that is wide enough for any.
bool valuesFit(const Tensor& tensor, DType dtype, Progress& progress);

/// The tree with its int tensors in `dtype`. One whose values do not fit stays as it is, and is listed in `tooWide`.
NodePtr withInts(const NodePtr& tree, DType dtype, std::vector<std::string>& tooWide, Progress& progress);

/// The tree with the one float type and the one int type that a file of value lists has.
NodePtr withUniformTypes(const NodePtr& tree, const Dialect& dialect, Progress& progress);

}  // namespace ember::burn
