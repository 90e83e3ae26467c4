#pragma once

#include "core/edit/onnx_quantize.h"

namespace ember::api {

struct OnnxQuantizeRequest {
    std::string type;  ///< "int8" or "int4"
    /// The inputs on which errors are measured: tensors, a picture, sound or a text. Without it they are made up.
    std::filesystem::path calibrationFile;
};

/// The model, which has a graph, with its weights behind DequantizeLinear nodes. Each weight's effect on the outputs is
/// measured, and those that hurt most stay in float; `notes` learns which. Fails for any other type.
Snapshot quantizedOnnx(const Snapshot& model, const OnnxQuantizeRequest& request, Diagnostics& notes,
                       Progress& progress);

/// `EditContext::measureWeights`, on made-up inputs. It keeps none, with a warning, of a model that cannot be run.
Texts weightsThatHurtMost(const Model& model, const Model& quantized, const std::vector<QuantizableWeight>& weights,
                          Diagnostics& notes, Progress& progress);

}  // namespace ember::api
