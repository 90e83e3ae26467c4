#pragma once

#include "core/base/error.h"
#include "core/model/model.h"

namespace ember {

/// The warning of a file whose TorchScript or exported program gave no graph. Null for any other.
inline const Diagnostic* whyNotLowered(const Model& model) {
    for (const Diagnostic& warning : model.warnings) {
        if (!model.graph && warning.message.find(" cannot be lowered: ") != std::string::npos)
            return &warning;
    }
    return nullptr;
}

/// For work that needs a graph: such a file has a forward pass, so the error is what stood in its way.
inline void refuseIfNotLowered(const Model& model) {
    if (const Diagnostic* why = whyNotLowered(model))
        fail({.code = ErrorCode::Unsupported,
              .file = model.origin.file,
              .cause = "this model's forward pass gives no graph",
              .remedy = why->message + " Change that and save it again, or export it to ONNX from PyTorch."});
}

}  // namespace ember
