#pragma once

#include <string_view>

namespace ember {

/// Whether a key of transformers' configs leaves the forward pass of inference alone, in any architecture.
bool isHarmlessSetting(std::string_view key);

}  // namespace ember
