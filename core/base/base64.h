#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ember {

/// Nothing where the text has anything but base64's digits and the padding at their end.
std::optional<std::string> fromBase64(std::string_view text);

}  // namespace ember
