#pragma once

#include "core/formats/burn/record/envelope.h"
#include "core/formats/file_layout.h"

namespace ember::burn {

/// Where one tensor lies in a bincode file.
struct Slot {
    std::uint64_t begin = 0;  ///< Of its id, where that comes just before the tensor.
    std::uint64_t tensorBegin = 0;
    std::uint64_t end = 0;
    NodePtr node;
    std::string path;  ///< In the tree that was made of the file.
};

/// A bincode file as tensors and the gaps between them. Nothing in bincode refers to an offset, so other tensors
/// can be put between the same gaps with no knowledge of the model's type.
struct BincodeSkeleton {
    Bytes file;
    std::uint64_t itemBegin = 0;
    Dialect dialect;
    std::vector<Slot> slots;

    /// The bytes before a slot; with `slots.size()`, those after the last.
    std::string_view gapBefore(std::size_t slot) const;
    /// The item with `nodes` in the slots, one each. Their floats and ints are those of `newDialect`.
    FileLayout filledWith(const std::vector<NodePtr>& nodes, const Dialect& newDialect) const;
    /// Reads a slot of a value list again, now that its kind is known.
    void settleKind(std::size_t slot, Kind kind, Progress& progress);
};

}  // namespace ember::burn
