#pragma once

#include "core/analysis/health/health.h"
#include "core/formats/carton/package.h"

namespace ember {

// The `check` of these findings is one of "hash", "package_file", "manifest", "reference", "spec" and "graph_spec".
// Their path is a file of the package.

/// As carton::newPackage, with the outputs' types inferred where the graph does not declare them.
carton::Package packageAround(const Model& model, std::string toml, Diagnostics& notes, Progress& progress);

/// All that can be told without reading the files through: references, tests against specs, specs against the graph.
std::vector<Finding> checkManifest(const Model& model, const carton::Package& package, Progress& progress);
/// That, and every file against its hash. Errors come first.
std::vector<Finding> checkPackage(const Model& model, const carton::Package& package, Progress& progress);

}  // namespace ember
