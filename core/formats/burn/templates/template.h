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
    std::optional<BurnRelease> lockedRelease;  ///< That of the project of a source that was found nearby.
    bool checksSizes = true;

    /// `path` is a model, a Rust file, a folder of them or a Cargo.toml. "model.rs#Name" picks a type. Empty for an
    /// empty path.
    static Template load(const std::filesystem::path& path, Progress& progress);
    bool empty() const { return !source && !model; }
    /// As `load` takes it, with the type if it is settled.
    std::string name() const;
    bool hasNames() const { return source || (model && !model->namesGuessed); }
};

// What lies around a model's file, and may serve as its template. Nothing here is known to fit.

/// A template for each Rust file that declares a saved type: beside one of `files`, in a src folder nearby, or in the
/// Cargo project or workspace around it. The files need not exist.
std::vector<Template> sourcesNear(std::span<const std::filesystem::path> files, Progress& progress);

enum class Names { Stored, Absent };

/// Burn's files beside `file`, judged by their first bytes alone; those of a like name come first. They are few and
/// small enough to open unasked.
std::vector<std::filesystem::path> burnFilesBeside(const std::filesystem::path& file, Names names);

/// Whether a parameter of one model has the id of one of the other's, which makes them the same model.
bool shareAnId(const Model& one, const Model& other);

}  // namespace ember::burn
