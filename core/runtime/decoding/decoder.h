#pragma once

#include "core/runtime/session.h"

namespace ember::runtime {

struct DecoderOptions {
    SessionOptions session;
    /// When a sequence grows past this length, all of it is computed again, as LongRoPE needs. Zero for never.
    std::uint64_t restartsAfter = 0;
    /// How many tokens of a prompt go through the graph at a time.
    std::size_t chunkLength = 192;
};

/// What one token's query attends to in one layer.
struct AttentionRows {
    std::size_t layer = 0;
    bool isCross = false;  ///< Over the encoder's positions.
    std::size_t heads = 0;
    std::size_t keys = 0;
    std::vector<float> weights;  ///< [heads, keys]; zero outside a window.
};

/// What happens at one position.
struct Observation {
    std::vector<AttentionRows> attention;
    Tensor residuals;  ///< [stages, width]; without elements where the graph has none.
    Tensor lens;       ///< [stages, vocabulary]
};

/// One sequence through a graph as core/graph/decoding.h describes it. The keys and values of its tokens stay in a
/// cache that grows in place. One thread at a time may use it, and after a failure or a cancellation it is still sound.
class Decoder {
public:
    explicit Decoder(const Model& model, const DecoderOptions& options = {});
    ~Decoder();

    /// The inputs of the encoder; none for a model that only decodes.
    std::vector<Value> encoderInputs() const;
    /// Runs the encoder, and forgets the sequence.
    void encode(const Inputs& inputs, Progress& progress);

    /// The logits of the token that follows `ids`, which may not be empty. Whatever start they share with the ids of
    /// the last call is not computed again. The result is valid until the next call.
    std::span<const float> logitsAfter(std::span<const std::int64_t> ids, Progress& progress);
    /// Looks at the last of `ids`. Where they are a start of the sequence, the cache keeps the rest.
    Observation observe(std::span<const std::int64_t> ids, Progress& progress);

    /// Loads and packs the weights, which the first step would otherwise do.
    void prepare(Progress& progress);
    std::uint64_t cacheBytes() const;

private:
    struct State;
    std::unique_ptr<State> m_state;
};

/// What the cache of such a graph takes for that many tokens, without an encoder's part.
std::uint64_t cacheBytesFor(const Model& model, std::uint64_t tokens);

}  // namespace ember::runtime
