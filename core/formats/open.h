#pragma once

#include "core/base/error.h"
#include "core/formats/format.h"

namespace ember {

/// Reads the structure of a file of any known format, gzipped or not. The content decides, not the name.
Result<Snapshot> openModel(const std::filesystem::path& path, Progress& progress, const OpenOptions& options = {});
/// The same for bytes that are at hand. `path` names them, and finds the files that they refer to.
Result<Snapshot> readModel(const Bytes& bytes, const std::filesystem::path& path, Progress& progress,
                           const OpenOptions& options = {});

/// The format of a file by its first bytes, or null where it is not a model or cannot be read.
const Format* formatOfFile(const std::filesystem::path& path);

}  // namespace ember
