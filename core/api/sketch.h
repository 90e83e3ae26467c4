#pragma once

#include "core/api/forward.h"
#include "core/base/platform/atomic_file.h"
#include "core/frontends/forward_pass.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

struct SketchRequest {
    ModelSource checkpoint;
    std::filesystem::path sketch;     ///< The one to check. Without it, one is drafted.
    std::filesystem::path draftFile;  ///< Saves the draft.
    Replace replace = Replace::No;
    ForwardRequest forward;  ///< A draft follows the Rust source, where there is one.
};

/// A mistake in the sketch is no failure: it is the result's refusal.
struct SketchReport {
    ForwardPass pass;
    Runnable result;
};

/// What the source says, as far as it can be followed; with no source that fits, a guess from the modules.
std::string draftSketch(const Model& checkpoint, const std::optional<ForwardPass>& source, Progress& progress);

SketchReport sketchModel(const SketchRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const SketchReport& report, OptionNames names);

}  // namespace ember::api
