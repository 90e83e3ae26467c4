#pragma once

#include "core/runtime/decoding/decoder.h"
#include "core/runtime/engine/program.h"
#include "core/runtime/kernels/paged_attention.h"

namespace ember::runtime {

/// The keys and values of one sequence, for each slot of core/graph/decoding.h. It grows by pages, which never move.
/// Its Decoder knows how many tokens are valid, so a step that fails or runs twice does no harm.
class KeyValueCache {
public:
    explicit KeyValueCache(bool holdsHalves) : m_holdsHalves(holdsHalves) {}

    // What the step that is running does.
    Index position = 0;                              ///< Of its first token.
    bool holdsTokens = false;                        ///< They are in the cache already, and stay as they are.
    std::vector<AttentionRows>* observed = nullptr;  ///< Unless null, gets the last token's weights.

    struct Slot {
        Pages pages;
        Index stored = 0;  ///< The end of the tokens that were stored last.
    };

    /// Stores keys and values of [1, tokens, heads × size] from the position `first` on.
    void store(Workspace& workspace, std::size_t slot, Index heads, Index first, const Array& keys, const Array& values,
               const Rotation& rotation = {});
    /// Null for one that has no tokens.
    const Slot* find(std::size_t slot) const;
    std::uint64_t bytes() const;

private:
    std::byte* newPage(Memory& memory, Index size);

    bool m_holdsHalves;
    std::vector<Slot> m_slots;
    std::vector<std::shared_ptr<std::byte>> m_slabs;
    std::span<std::byte> m_unused;  ///< Of the last slab.
};

/// For a node of CachedAttention.
const Kernel* cachedAttentionKernel(const GraphNode& node);

}  // namespace ember::runtime
