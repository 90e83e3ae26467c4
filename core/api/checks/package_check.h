#pragma once

#include "core/model/package.h"

namespace ember::api {

// The `check` of these findings is one of "hash", "package_file", "manifest", "reference", "spec" and "graph_spec".
// Their path is a file of the package.

/// As carton::newPackage, with the outputs' types inferred where the graph does not declare them.
Package packageAround(const Model& model, std::string toml, Diagnostics& notes, Progress& progress);

/// All that can be told without reading the files through: references, tests against specs, specs against the graph.
Diagnostics checkManifest(const Model& model, const Package& package, Progress& progress);
/// That, and every file against its hash. Errors come first.
Diagnostics checkPackage(const Model& model, const Package& package, Progress& progress);

}  // namespace ember::api
