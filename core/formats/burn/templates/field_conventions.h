#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ember::burn {

/// "layer", "norm" of "layer_norm2" or "LayerNorm".
std::vector<std::string> wordsOfField(std::string_view name);

/// Whether by convention a field of this name is one number, one flag, or one module without parameters, and no list.
bool namesOneConstant(std::string_view name);
/// Whether by convention a field of this name is an Option.
bool namesAnOption(std::string_view name);

}  // namespace ember::burn
