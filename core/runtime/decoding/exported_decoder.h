#pragma once

#include "core/runtime/decoding/decoder.h"

namespace ember::runtime {

/// One sequence through a graph as exported_graph.h describes it. It does what a Decoder does, and is one where
/// GroupQueryAttention keeps the cache. Any other graph is given its presents back as its pasts, and planned anew for
/// each length.
class ExportedDecoder {
public:
    struct Options {
        Snapshot encoder;            ///< For a graph that takes "encoder_hidden_states".
        std::uint64_t headSize = 0;  ///< For a cache that leaves it open.
    };

    /// Loads and packs the weights.
    ExportedDecoder(const Model& model, const Options& options, Progress& progress);
    ~ExportedDecoder();

    std::vector<Value> encoderInputs() const;
    void encode(const Inputs& inputs, Progress& progress);
    std::span<const float> logitsAfter(std::span<const std::int64_t> ids, Progress& progress);
    /// Its lens has one row, the logits. It has attention only where the cache is kept in place.
    Observation observe(std::span<const std::int64_t> ids, Progress& progress);

    /// False for a graph that gives a cache and takes none, so that each token costs as much as all before it.
    bool reusesCache() const;

private:
    class Feedback;

    std::string m_file;
    std::optional<Session> m_encoder;
    std::optional<Decoder> m_inPlace;
    std::unique_ptr<Feedback> m_feedback;
};

}  // namespace ember::runtime
