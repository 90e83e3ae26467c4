#pragma once

#include "core/formats/format.h"

namespace ember {

using TextEntries = std::vector<std::pair<std::string, std::string>>;

/// The metadata for a format that holds only text, with what that leaves out added to `losses`.
TextEntries metadataAsText(const Children& metadata, Diagnostics& losses);

}  // namespace ember
