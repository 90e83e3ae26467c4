#pragma once

#include "core/api/codegen/crate.h"
#include "core/formats/format.h"

namespace ember::api {

struct CrateTest {
    std::string code;
    std::vector<PlannedFile> data;  ///< Their paths are relative to the crate.
};

/// Runs the model in our runtime, and writes a Rust test that expects the same outputs.
CrateTest planTest(const Model& model, const codegen::Source& source, const CrateOptions& options, Progress& progress);

}  // namespace ember::api
