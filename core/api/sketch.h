#pragma once

#include "core/api/open.h"
#include "core/base/platform/atomic_file.h"
#include "core/frontends/forward_pass.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

struct SketchRequest {
    ModelSource checkpoint;
    std::filesystem::path sketch;     ///< The one to check. Without it, one is drafted.
    std::filesystem::path draftFile;  ///< Saves the draft.
    Replace replace = Replace::No;
};

/// A mistake in the sketch is no failure: it is the result's refusal.
struct SketchReport {
    ForwardPass pass;
    Runnable result;
};

SketchReport sketchModel(const SketchRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const SketchReport& report, OptionNames names);

}  // namespace ember::api
