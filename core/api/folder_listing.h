#pragma once

#include "core/formats/folder_listing.h"

#include <nlohmann/json_fwd.hpp>

#include <optional>

namespace ember::api {

/// For a folder that is neither one model nor a Rust project, and has models in it or below it; else nothing.
std::optional<FolderListing> listingOf(const std::filesystem::path& path, Progress& progress);
nlohmann::ordered_json toJson(const FolderListing& listing);

}  // namespace ember::api
