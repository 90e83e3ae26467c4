#pragma once

#include <string>

namespace ember::media {

/// "Hindi" for "hi". A code that is not known comes back as it is.
std::string englishNameOfLanguage(const std::string& code);

}  // namespace ember::media
