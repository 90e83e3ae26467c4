#pragma once

#include "core/frontends/forward_pass.h"
#include "core/mapping/hub/hub_view.h"

// What the conversions to a GGUF and to a Hugging Face folder share.
namespace ember::api {

/// A GGUF's keys for the real numbers of generation_config.json.
inline constexpr std::pair<std::string_view, std::string_view> samplingKeys[] = {
    {"general.sampling.top_p", "top_p"},
    {"general.sampling.min_p", "min_p"},
    {"general.sampling.temp", "temperature"},
    {"general.sampling.penalty_repeat", "repetition_penalty"}};

/// A graph that the file itself holds stays.
Model withoutForwardPass(Model model);
/// Only the model inside a training checkpoint, or inside the wrapper of DataParallel or torch.compile.
Model withoutWrapper(Model model, Diagnostics& losses);
/// Fails for a model that is neither a folder nor a GGUF.
HubView requireHubView(const Model& model);
/// The model under our own sketch of its architecture. Fails where we have none.
Runnable underArchitecture(const Model& model, Progress& progress);

/// Makes each tensor a plain one of that type. Reads those that may overflow it, which stay as they are if they would.
void castWeights(Children& tensors, const std::function<DType(const Child&)>& typeFor, Diagnostics& diagnostics,
                 Progress& progress);
/// The type of most values among the matrices of floats.
DType mainFloatType(const Children& tensors);

}  // namespace ember::api
