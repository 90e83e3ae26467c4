#pragma once

#include <string_view>
#include <utility>
#include <vector>

namespace ember {

/// The name and the text of each .sketch file in this folder. The build writes its definition.
std::vector<std::pair<std::string_view, std::string_view>> architectureTexts();

}  // namespace ember
