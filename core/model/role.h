#pragma once

#include "core/model/node.h"

namespace ember {

/// The role that the file states for the tensor at `path`, or else the one that its name and dtype conventionally have.
TensorRole roleOf(std::string_view path, const Node& node);
/// A statistic that may be divided by, so that none of its values may become zero.
bool isVariance(std::string_view path, const Node& node);

std::string_view nameOf(TensorRole role);  ///< "weight", "statistic", "buffer", "scale", "setting"

}  // namespace ember
