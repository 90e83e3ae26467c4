#pragma once

#include <string>
#include <string_view>

namespace ember {

/// Any bytes as text that is safe in an element or a quoted attribute of HTML and SVG.
std::string escapeMarkup(std::string_view text);
/// A "data:" address that holds the picture.
std::string pngAddress(std::string_view png);

}  // namespace ember
