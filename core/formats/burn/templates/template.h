#pragma once

#include "core/base/progress.h"
#include "core/formats/burn/schema/schema.h"
#include "core/model/model.h"
#include <filesystem>

namespace ember::burn {

/// What a user gives us for the names and the structure that a file lacks: another file of the model, or Rust source.
struct Template {
    std::filesystem::path file;
    Snapshot model;
    std::shared_ptr<const RustSource> source;
    std::vector<std::string> rootTypes;        ///< The types of the source that may be the model, the likeliest first.
    std::optional<BurnRelease> lockedRelease;  ///< What the Cargo.lock of a source that was found nearby says.
    bool checksSizes = true;

    /// `path` is a model, a Rust file or a folder of them. "model.rs#Name" picks a type. Empty for an empty path.
    static Template load(const std::filesystem::path& path, Progress& progress);
    bool empty() const { return !source && !model; }
    /// As `load` takes it, with the type if it is settled.
    std::string name() const;
    bool hasNames() const { return source || (model && !model->namesGuessed); }
};

/// The saved types, with those that no other contains first.
std::vector<std::string> rootTypesOf(const RustSource& source);
/// The first few thousand files down to `depth`, sorted, without hidden folders and Cargo's target.
std::vector<std::filesystem::path> filesIn(const std::filesystem::path& folder, int depth);

}  // namespace ember::burn
