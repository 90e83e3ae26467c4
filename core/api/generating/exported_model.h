#pragma once

#include "core/api/forward.h"

// Writing text with a language model that comes as an ONNX graph.
namespace ember::api {

/// Cheap. Such a model cannot be ablated, and a look at it has a single stage, which is its output.
bool isExportedLanguageModel(const Forwarded& model);
/// The file beside it that is named as it is: "encoder_model_q4.onnx" for "decoder_model_merged_q4.onnx". Null for a
/// model that needs none.
Snapshot exportedEncoderOf(const Model& model, Progress& progress);
/// What its genai_config.json says, under transformers' names; or else its config.json. May be null.
NodePtr exportedConfigOf(const Model& model);
/// A sentence on what a look at it lacks.
std::string describeUnseen(bool seesAttention);

}  // namespace ember::api
