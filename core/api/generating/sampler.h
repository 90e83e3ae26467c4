#pragma once

#include "core/api/generate.h"
#include "core/api/generating/generation_config.h"
#include "core/runtime/decoding/logits.h"

namespace ember::api {

/// The model's own probabilities for the next token. It lives no longer than the logits.
class Distribution {
public:
    /// Finds the `count` likeliest. `tokenizer` may be null.
    Distribution(std::span<const float> logits, std::size_t count, const media::Tokenizer* tokenizer);

    /// False where the logits hold NaN or infinity.
    bool isValid() const;
    std::span<const float> logits() const { return m_logits; }
    media::TokenId likeliest() const { return m_top.front().id; }
    Candidate candidate(media::TokenId id) const;
    std::vector<Candidate> candidates() const;

private:
    std::span<const float> m_logits;
    const media::Tokenizer* m_tokenizer;
    std::vector<runtime::ScoredToken> m_top;
    double m_total = 0;
};

/// Where a reply lies in the decoder's sequence.
struct Stretch {
    std::size_t start = 0;
    std::size_t end = 0;
    bool hasTimestamps = false;  ///< Whisper's, which come in pairs around each phrase.
};

/// Chooses tokens as transformers' logits processors do, in their order.
class Sampler {
public:
    /// `config` has to outlive it.
    Sampler(const GenerationConfig& config, const Sampling& sampling);

    /// The token that follows `ids`. Its luck depends only on the seed and on `turn`.
    media::TokenId choose(const Distribution& next, std::span<const media::TokenId> ids, const Stretch& stretch,
                          std::uint64_t turn);

private:
    std::span<float> scores();
    void ban(std::span<const media::TokenId> ids);
    void force(std::span<const media::TokenId> ids);
    void penalise(std::span<const media::TokenId> ids);
    void keepTimestampsInOrder(std::span<const media::TokenId> written);
    media::TokenId draw(std::span<const float> scores, std::uint64_t turn) const;

    const GenerationConfig& m_config;
    Sampling m_sampling;
    std::span<const float> m_logits;
    std::vector<float> m_scores;  ///< A copy of the logits; empty until a rule changes one.
};

}  // namespace ember::api
