#pragma once

#include "core/model/modules.h"

namespace ember {

/// A nil field that Burn ignores. We add it to a convolution that has the fields of both the plain and the transposed
/// one.
inline constexpr std::string_view eitherConvolutionMark = "transposed_or_not";

/// Recognises Burn's own modules. Where the node's `typeName` is among the types that fit, that one is chosen.
std::optional<ModuleType> recogniseBurnModule(const Node& node);

}  // namespace ember
