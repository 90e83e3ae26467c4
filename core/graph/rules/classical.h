#pragma once

#include "core/graph/rules/families.h"

namespace ember::rules {

/// The domain ai.onnx.ml.
void registerClassical(Registry& all);
/// The operators of com.microsoft that scikit-learn's pipelines need.
void registerPipelineHelpers(Registry& all);

}  // namespace ember::rules
