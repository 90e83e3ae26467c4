#pragma once

#include "core/runtime/kernels/rows.h"

// Attention over keys and values that lie in pages, in the order in which the kernel reads them.
namespace ember::runtime {

/// How the keys and values of `tokens` consecutive tokens lie in a page: for each head its keys, transposed to
/// [depth, tokens], and then its values, [tokens, paddedWidth]. What no token has filled is finite.
struct PageLayout {
    static constexpr Index tokens = 64;

    Index heads = 0;
    Index depth = 0;  ///< Of a key.
    Index width = 0;  ///< Of a value.
    bool isHalf = false;

    Index elementSize() const { return isHalf ? 2 : 4; }
    Index paddedWidth() const { return (width + 15) / 16 * 16; }
    Index bytesOfHead() const { return (depth + paddedWidth()) * tokens * elementSize(); }
    Index bytes() const { return heads * bytesOfHead(); }
    static Index pagesFor(Index count) { return (count + tokens - 1) / tokens; }

    bool operator==(const PageLayout&) const = default;
};

struct Pages {
    PageLayout layout;
    std::vector<std::byte*> addresses;  ///< Each is aligned to a cache line.
};

/// A vector of f32 for each head of each token.
struct Heads {
    float* data = nullptr;
    Index tokenStride = 0;
    Index headStride = 0;

    float* at(Index token, Index head) const { return data + token * tokenStride + head * headStride; }
};

/// Stores `count` tokens from the position `first` on, and rotates their keys on the way.
void storeTokens(Workspace& workspace, const Pages& pages, Index first, Index count, const Heads& keys,
                 const Heads& values, const Rotation& rotation = {});

/// softmax(cap(queries · keys · scale) + mask + bias) · values, for one sequence.
struct AttentionTask {
    const Pages* pages = nullptr;
    Index keys = 0;
    Index tokens = 0;  ///< Of the queries.
    Index heads = 0;
    Heads queries;
    Heads result;
    Rotation rotation;  ///< Of the queries.
    float scale = 1;
    float softcap = 0;

    Index firstPosition = 0;  ///< Of the queries, counted as the keys are.
    bool isCausal = false;
    Index window = 0;  ///< How many keys a causal query sees; zero for all.
    /// A value for each key. A query gives zeros if all that it sees of them are −∞.
    Heads mask;
    const float* distanceBias = nullptr;  ///< [heads, 2 × reach + 1]
    Index reach = 0;
    const float* sinks = nullptr;  ///< For each head, a score that takes its share of the softmax and has no value.

    float* lastWeights = nullptr;  ///< Unless null, gets the last query's weights, [heads, keys].
};
/// Does not depend on the number of threads.
void attend(Workspace& workspace, const AttentionTask& task);

}  // namespace ember::runtime
