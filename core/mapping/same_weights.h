#pragma once

#include "core/mapping/stored_weights.h"

namespace ember {

/// One weight as two models store it. One side is absent only for a part of a tensor whose other parts have partners.
struct WeightPair {
    std::optional<StoredWeight> a;
    std::optional<StoredWeight> b;
    bool transposed = false;  ///< B's matrix is the transpose of A's.
    /// The two are stored in one way, so that a loader would notice their other names.
    bool isRenamed = false;
    bool isByValues = false;  ///< No name tells that the two belong together.
};

struct SameWeights {
    std::vector<WeightPair> pairs;
    bool crossesGguf = false;  ///< The pairs join a GGUF and another kind of file.
    Diagnostics notes;
};

/// The part of an embedding that serves as a tied head. Such a pair leaves the embedding free for its own partner.
inline constexpr std::string_view tiedHeadPart = "[head]";

/// Pairs what differs in name or form only by how it is stored: llama.cpp's and exporters' names, a prefix, gamma and
/// beta, fused matrices, stacked experts and tied heads. It leaves out the tensors that are stored alike under one
/// path, and whatever has more than one possible partner.
SameWeights pairSameWeights(StoredWeights a, StoredWeights b, Progress& progress);

}  // namespace ember
