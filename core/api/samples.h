#pragma once

#include "core/graph/value_info.h"
#include "core/runtime/session.h"

namespace ember::api {

/// A run for a test to expect.
struct Sample {
    runtime::Inputs inputs;
    std::vector<runtime::NamedTensor> outputs;
};

/// Runs the model's session on `given`, and makes up the other inputs: two sentences where the model has a tokenizer,
/// or else seeded values, with `sizes` for their symbols.
Sample sampleOf(const Model& model, runtime::Session& session, const runtime::Inputs& given, const SymbolSizes& sizes,
                Progress& progress);

}  // namespace ember::api
