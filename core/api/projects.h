#pragma once

#include "core/base/progress.h"

#include <filesystem>
#include <vector>

namespace ember::api {

/// The checkpoints of a Burn project, which `project` names by its folder, its Cargo.toml or one of its Rust files.
/// The epochs of a run count only where it has no finished model, and `target` is never searched. Fails without any.
std::vector<std::filesystem::path> checkpointsOf(const std::filesystem::path& project, Progress& progress);

/// Any other path as it is, and for a project its only checkpoint. Fails where it has several.
std::filesystem::path modelNamedBy(const std::filesystem::path& path, Progress& progress);

}  // namespace ember::api
