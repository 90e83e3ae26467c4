#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ember::sketch {

/// "Did you mean 'conv1'?" for the nearest of `names`; empty where none is near.
std::string didYouMean(std::string_view typed, std::span<const std::string> names);

}  // namespace ember::sketch
