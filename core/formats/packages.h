#pragma once

#include "core/base/platform/atomic_file.h"
#include "core/formats/format.h"
#include "core/model/package.h"

namespace ember {

// Packages as archives and folders; carton/ defines these.

/// The files in and below these subfolders of `folder`, such as "misc". No link may lead out of it.
PackageFiles packageFilesBelow(const std::filesystem::path& folder, std::initializer_list<const char*> subfolders);

/// As `unpackaged`, with an omission for the weights in the package that its model lacks.
Model unpackagedForExport(const Model& model);
WritePlan planPackage(const Model& model, const std::filesystem::path& target, const ExportOptions& options,
                      Progress& progress);
/// Writes every file below `folder` and nowhere else, and gives their paths. A symlink becomes a copy.
std::vector<std::filesystem::path> unpackPackage(const Model& model, const std::filesystem::path& folder,
                                                 Replace replace, Diagnostics& notes, Progress& progress);

/// Carton's library is stricter than its specification. This respells the TOML files that it would not read, and adds
/// a harm for whatever cannot be mended.
void suitCartonsReader(Package& package, Diagnostics& losses, Progress& progress);

}  // namespace ember
