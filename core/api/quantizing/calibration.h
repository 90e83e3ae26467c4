#pragma once

#include "core/edit/quantize.h"
#include "core/media/text/tokenizer.h"
#include "core/tensor/quant/error_feedback.h"

namespace ember::api {

/// What running a model on some text has told about its matrices' inputs.
struct Calibration {
    Snapshot runnable;         ///< The model with its graph.
    std::string source;        ///< Of the text, as it reads after "on".
    std::uint64_t chunks = 0;  ///< Without the one that is held out.
    std::uint64_t chunkLength = 0;
    media::TokenIds heldOut;
    Importances importances;
    /// Matrices with one input share theirs. Those that no plain product reads have none.
    std::map<std::string, std::shared_ptr<const gguf::ErrorFeedback>> feedback;

    /// It lives no longer than the calibration.
    BlockEncoder encoder() const;
};

/// With no file, the model writes the text. Fails for a model that does not predict a next token.
Calibration calibrate(const Model& gguf, const std::filesystem::path& textFile, Diagnostics& notes, Progress& progress);

/// `ids` as one sequence, with the inputs that they imply.
std::map<std::string, Tensor> inputsForTokens(std::span<const media::TokenId> ids, const Model& runnable);

}  // namespace ember::api
