#pragma once

#include "core/api/forward.h"
#include "core/media/text/tokenizer.h"

namespace ember::api {

/// A model that predicts each token of a text from those before it.
struct LanguageModel {
    /// Fails for any other model. Reads no weights.
    LanguageModel(const Snapshot& opened, Progress& progress);

    Forwarded forwarded;
    /// Its graph gives the logits, and then each stage of the residual stream.
    Model staged;
    std::vector<std::int64_t> stages;  ///< As in sketch::Compiled; empty where the stream is not known.
    media::TokenizerPtr tokenizer;     ///< Null where it has none.
    std::uint64_t vocabulary = 0;      ///< How many logits a position has.
    std::uint64_t context = 0;

    const std::string& file() const { return forwarded.checkpoint->origin.file; }
};

/// The tokenizer that serves both. Fails, with the first difference, unless each id means the same to both.
media::TokenizerPtr sharedTokenizer(const LanguageModel& a, const LanguageModel& b, Diagnostics& notes);

/// The likeliest token at each step, whatever penalties the model's generation config has, up to one that ends a reply.
media::TokenIds greedyReply(const LanguageModel& model, media::TokenIds prompt, std::size_t most, Progress& progress);

}  // namespace ember::api
