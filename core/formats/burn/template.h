#pragma once

#include "core/formats/burn/schema.h"

namespace ember::burn {

/// What a user gives us for the names and the structure that a file lacks: another file of the model, or Rust source.
struct Template {
    Snapshot model;
    std::shared_ptr<const RustSource> source;
    std::vector<std::string> rootTypes;  ///< The types of the source that may be the model, the likeliest first.

    /// `path` is a model, a Rust file or a folder of them. "model.rs#Name" picks a type. Empty for an empty path.
    static Template load(const std::filesystem::path& path, Progress& progress);
    bool hasNames() const { return source || (model && !model->namesGuessed); }
};

/// Files beside a nameless one that fit it as a template, the best first.
std::vector<std::filesystem::path> suggestTemplates(const std::filesystem::path& file, Progress& progress);
/// Files beside `file` that may be a template, judged by their first bytes alone; those of a like name come first.
std::vector<std::filesystem::path> possibleTemplates(const std::filesystem::path& file);

}  // namespace ember::burn
