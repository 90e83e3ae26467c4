#pragma once

#include <string_view>
#include <vector>

namespace ember::rust::language {

/// The Rust files of library/. The build writes this function.
std::vector<std::string_view> libraryTexts();

}  // namespace ember::rust::language
