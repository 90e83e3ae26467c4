#pragma once

#include "core/codegen/crate.h"

namespace ember::codegen {

/// Runs the model in our runtime, and plans a Rust test that expects the same outputs, with its data files.
/// The paths are relative to the crate.
std::vector<PlannedFile> planTest(const Model& model, const Source& source, const CrateOptions& options,
                                  Progress& progress);

}  // namespace ember::codegen
