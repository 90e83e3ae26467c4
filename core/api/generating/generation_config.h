#pragma once

#include "core/media/chat/chat_template.h"
#include "core/media/text/tokenizer.h"

#include <map>

namespace ember::api {

/// What is added to the score of the last of these tokens, where the others have just been written.
struct SequenceBias {
    media::TokenIds ids;
    float bias = 0;
};

struct SpeechConfig {
    std::map<std::string, media::TokenId> languages;  ///< By their codes: "en".
    std::string language;
    std::optional<media::TokenId> task;        ///< Where the config names one.
    std::optional<media::TokenId> transcribe;  ///< Absent for a model of one language.
    /// The tokens after the first, from forced_decoder_ids. The model chooses an empty one.
    std::vector<std::optional<media::TokenId>> forced;
    std::optional<media::TokenId> noTimestamps;  ///< The timestamps follow it in the vocabulary.
    std::optional<std::uint64_t> latestFirstTimestamp;
    bool wantsTimestamps = false;
};

/// transformers' GenerationConfig, as far as it bears on the tokens.
struct GenerationConfig {
    std::filesystem::path file;
    media::TokenIds ends;
    std::optional<media::TokenId> beginning;
    std::optional<media::TokenId> decoderStart;
    std::optional<std::uint64_t> maxNewTokens;
    std::uint64_t maxLength = 0;  ///< With the prompt; zero where the config sets none.
    std::uint64_t minLength = 0;
    std::optional<std::uint64_t> minNewTokens;

    std::vector<SequenceBias> biases;  ///< Bad words have minus infinity.
    float repetitionPenalty = 1;
    std::uint64_t noRepeatNgram = 0;
    std::optional<media::TokenId> forcedFirst;
    media::TokenIds forcedLast;
    media::TokenIds suppressed;
    media::TokenIds suppressedAtFirst;

    std::uint64_t topK = 50;
    double topP = 1;
    double minP = 0;
    std::string samplerLacked;  ///< A setting that we lack, and that matters only with a temperature.

    SpeechConfig speech;
    Diagnostics notes;
};

/// From generation_config.json, or else the model's `config`, or a GGUF's metadata. Fails for a setting that would
/// change the reply and that we lack. Each pointer may be null.
GenerationConfig generationConfigOf(const Model& model, const Node* config, const media::Tokenizer* tokenizer,
                                    const media::ChatTemplate* chat);

/// How many tokens the decoder can hold; nothing where its positions have no end.
std::optional<std::uint64_t> contextOf(const Node* config);

}  // namespace ember::api
