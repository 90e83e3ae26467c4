#pragma once

#include "core/api/running/meanings.h"

// The arithmetic behind `meaningsOf`. Each tensor is of floats and not empty.
namespace ember::api {

std::vector<double> valuesOf(const Tensor& tensor, std::uint64_t first, std::uint64_t count);
/// With their softmax. A row runs along the last axis.
std::vector<media::Score> topOfRow(const Tensor& logits, std::uint64_t row, std::size_t count);

/// The logits are [rows, length], and each text has a pair.
Answers answersOf(const Tensor& starts, const Tensor& ends, const EncodedTexts& texts);
/// Of [rows, width], or of hidden states, which are pooled as sentence-transformers' files beside the model say, or
/// else by their mean. Fails where those files have a step that needs weights.
Similarities similaritiesOf(const Tensor& output, const std::vector<media::Tokenized>& rows, const Model& model,
                            Progress& progress);
/// The logits are [rows, frames, tokens].
Transcripts transcriptsOf(const Tensor& logits, media::TokenId blank, const media::Tokenizer& tokenizer,
                          Progress& progress);

}  // namespace ember::api
