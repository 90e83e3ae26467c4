#pragma once

#include "core/rust/cargo.h"
#include "core/rust/module.h"

namespace ember::rust {

/// What loading finds beside the crates.
struct Loaded {
    std::filesystem::path folder;
    std::optional<BurnRelease> release;
    std::vector<std::filesystem::path> manifests;
};

/// Adds the crates that `path` stands for, the nearest first. `given` has the user's settings in `on` and `off`.
Loaded loadCrates(Sources& sources, const std::filesystem::path& path, const Flags& given);

}  // namespace ember::rust
