#include "core/base/platform/user_folders.h"

#include <cstdlib>

namespace ember {
namespace {

/// By the XDG base directories.
std::filesystem::path ownFolder(const char* chosenBy, const char* inHome) {
    for (const auto& [variable, below] : {std::pair(chosenBy, ""), {"HOME", inHome}}) {
        if (const char* folder = std::getenv(variable); folder != nullptr && *folder == '/')
            return std::filesystem::path(folder) / below / "emberscope";
    }
    return {};
}

}  // namespace

std::filesystem::path cacheFolder() {
    return ownFolder("XDG_CACHE_HOME", ".cache");
}

std::filesystem::path settingsFolder() {
    return ownFolder("XDG_CONFIG_HOME", ".config");
}

}  // namespace ember
