#pragma once

#include <filesystem>

namespace ember {

/// Emberscope's folder in the user's cache, which need not exist yet. Empty for a user without a home.
std::filesystem::path cacheFolder();
/// The same for its settings.
std::filesystem::path settingsFolder();

}  // namespace ember
