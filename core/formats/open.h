#pragma once

#include "core/base/error.h"
#include "core/formats/format.h"

namespace ember {

/// Reads the structure of a file of any known format, gzipped or not. The content decides, not the name.
Snapshot readModel(const std::filesystem::path& path, Progress& progress, const OpenOptions& options = {});
/// The same for bytes that are at hand. `path` names them, and finds the files that they refer to.
Snapshot readModel(const Bytes& bytes, const std::filesystem::path& path, Progress& progress,
                   const OpenOptions& options = {});
/// The same with the request's own assets. Its bytes may still be gzipped.
Snapshot readModel(const ReadRequest& request, Progress& progress);

/// The format of a file by its first bytes, or null where it is not a model or cannot be read.
const Format* formatOfFile(const std::filesystem::path& path);

}  // namespace ember
