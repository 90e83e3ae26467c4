#pragma once

#include <filesystem>
#include <string_view>

namespace ember {

/// Whether the name ends so, in any case. `extension` is in lower case, with its dots: ".index.json".
bool hasExtension(const std::filesystem::path& name, std::string_view extension);

}  // namespace ember
