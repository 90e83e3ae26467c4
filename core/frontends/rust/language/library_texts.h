#pragma once

#include <string_view>
#include <utility>
#include <vector>

namespace ember::rust::language {

/// The name and the text of each Rust file of library/. The build writes this function.
std::vector<std::pair<std::string_view, std::string_view>> libraryTexts();

}  // namespace ember::rust::language
