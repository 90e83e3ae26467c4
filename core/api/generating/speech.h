#pragma once

#include "core/api/generating/generation_config.h"

// Whisper's conventions for the tokens around a transcript.
namespace ember::api {

/// The start of a transcript: its first token, the language, the task, and whether it has timestamps. `firstLogits`
/// gives the logits after the first token, and is called where the model has to tell the language.
media::TokenIds speechPrompt(const GenerationConfig& config, media::TokenId first, const std::string& language,
                             bool hasTimestamps, const std::function<std::span<const float>()>& firstLogits);

/// How much of a window's transcript stands.
struct Heard {
    std::size_t tokens = 0;
    std::optional<double> seconds;  ///< Where the next window starts, if that is before the end of this one.
};

/// A phrase that the end of the window has cut is dropped, and left to the next window. `ids` have no end token.
Heard wholePhrases(std::span<const media::TokenId> ids, media::TokenId firstTimestamp);

/// The length of the sound that the encoder takes at a time.
double windowSeconds(const Node* config);

}  // namespace ember::api
