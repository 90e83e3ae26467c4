#pragma once

#include "core/model/node.h"

namespace ember {

/// The role that the file states for the tensor at `path`, or else the one that its name and dtype conventionally have.
TensorRole roleOf(std::string_view path, const Node& node);

}  // namespace ember
