#pragma once

#include "core/api/quantizing/quantize.h"
#include "core/api/write.h"

// The last steps of a conversion, which depend on where the model is going: llama.cpp, transformers or onnxruntime.
namespace ember::api {

bool isGguf(const FormatInfo& format);
/// As `formatFor`. A Hugging Face folder has its weights in safetensors.
const Format& weightsFormatFor(const Model& model, const Destination& destination);

/// Whether the model needs `forLlamaCpp` to have a GGUF's names and keys.
bool isHubFolder(const Model& model);
/// A Hugging Face folder as a GGUF in the precision of `options`, which is then cleared. Any other model as it is.
Snapshot forLlamaCpp(Snapshot model, ExportOptions& options, const QuantizeRequest& quantize, Diagnostics& losses,
                     Progress& progress);

/// Fails where the format cannot be quantised as asked.
void refuseMisfit(const QuantizeRequest& quantize, const FormatInfo& format, const ExportOptions& options);

/// As `writeModel`, and also to a Hugging Face folder, from such a folder to a GGUF, and quantised.
WriteReport finishAndWrite(Snapshot model, Destination destination, const QuantizeRequest& quantize, Diagnostics losses,
                           Progress& progress);

}  // namespace ember::api
