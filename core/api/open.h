#pragma once

#include "core/formats/format.h"

namespace ember::api {

/// Reads a file of any known format, and turns TorchScript code into a graph. Programs open every model through this.
Snapshot openModel(const std::filesystem::path& path, Progress& progress, OpenOptions options = {});
/// The same, for a lower layer that has to open files.
ModelOpener modelOpener(OpenOptions options = {});

/// The model of a request: one that is open already, perhaps with unsaved edits, or else a file to read.
struct ModelSource {
    std::filesystem::path path;
    Snapshot model;
    OpenOptions options;
    std::filesystem::path linkedFiles;  ///< A folder with the files that a package only links to.

    /// A checkpoint in a Burn project gets the types of its modules from the source.
    Snapshot load(Progress& progress) const;
};

}  // namespace ember::api
