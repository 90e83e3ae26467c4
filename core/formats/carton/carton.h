#pragma once

#include "core/base/platform/atomic_file.h"
#include "core/formats/carton/package.h"

namespace ember {
std::unique_ptr<const Format> cartonFormat();
}

namespace ember::carton {

// reading.cpp
/// From a zip archive, or from a carton.toml and the files around it.
Model readPackage(const ReadRequest& request, Progress& progress);
/// The model with those of its linked files that are in or below `folder`, under any name. They are known by their
/// hashes; nothing is fetched.
Model withLinkedFiles(const Model& model, const std::filesystem::path& folder, Progress& progress);
/// The files in and below these subfolders of `folder`, such as "misc". No link may lead out of it.
Files filesBelow(const std::filesystem::path& folder, std::initializer_list<const char*> subfolders);

// writing.cpp
/// A new package around the model. `toml` may lack the version, the runner and the specs, which are then taken from
/// the graph; `notes` says where they cannot be.
Package newPackage(const Model& model, std::string toml, Diagnostics& notes);
/// Adds `[[self_test]]` or `[[example]]` to the end of the manifest.
void addCase(Package& package, std::string_view table, const Case& added);
WritePlan planPackage(const Model& model, const std::filesystem::path& target, const ExportOptions& options,
                      Progress& progress);
/// Writes every file below `folder` and nowhere else, and gives their paths. A symlink becomes a copy.
std::vector<std::filesystem::path> unpack(const Model& model, const std::filesystem::path& folder, Replace replace,
                                          Diagnostics& notes, Progress& progress);

}  // namespace ember::carton
