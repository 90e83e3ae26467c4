#pragma once

#include <cstdint>
#include <set>
#include <utility>

namespace ember::sketch {

/// Changes to a transformer that leave its weights alone. Layers and heads count from 0. In a model with an encoder and
/// a decoder, they are the decoder's.
struct Ablations {
    std::set<std::int64_t> droppedLayers;
    std::set<std::pair<std::int64_t, std::int64_t>> zeroedHeads;  ///< The layer, and the head of its self-attention.

    bool isEmpty() const { return droppedLayers.empty() && zeroedHeads.empty(); }
    bool operator==(const Ablations&) const = default;
};

struct Options {
    bool decodes = false;  ///< Gives the graph of core/graph/decoding.h.
    Ablations ablations;
    bool allowsMissingLayers = false;  ///< The user has deleted them, so the file is not damaged.
};

}  // namespace ember::sketch
