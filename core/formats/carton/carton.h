#pragma once

#include "core/base/platform/atomic_file.h"
#include "core/formats/format.h"
#include "core/model/package.h"

namespace ember {
std::unique_ptr<const Format> cartonFormat();
}

namespace ember::carton {

// reading.cpp
/// From a zip archive, or from a carton.toml and the files around it.
Model readPackage(const ReadRequest& request, Progress& progress);
/// The files in and below these subfolders of `folder`, such as "misc". No link may lead out of it.
PackageFiles filesBelow(const std::filesystem::path& folder, std::initializer_list<const char*> subfolders);

// writing.cpp
/// As `unpackaged`, with an omission for the weights in the package that its model lacks.
Model unpackagedForExport(const Model& model);
WritePlan planPackage(const Model& model, const std::filesystem::path& target, const ExportOptions& options,
                      Progress& progress);
/// Writes every file below `folder` and nowhere else, and gives their paths. A symlink becomes a copy.
std::vector<std::filesystem::path> unpack(const Model& model, const std::filesystem::path& folder, Replace replace,
                                          Diagnostics& notes, Progress& progress);

}  // namespace ember::carton
