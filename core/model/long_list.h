#pragma once

#include "core/model/node.h"

#include <functional>

namespace ember {

/// The details of a list that has no children, as a node for each of its many scalars would take too much memory.
struct LongList final : FormatDetails {
    /// Gives the next element at each call.
    using Cursor = std::function<NodePtr()>;

    std::uint64_t length = 0;
    std::function<Cursor()> start;
};

/// The number of elements of any list.
std::uint64_t lengthOf(const Node& list);
/// Walks through any list, which has to outlive the cursor.
LongList::Cursor cursorOn(const Node& list);

}  // namespace ember
