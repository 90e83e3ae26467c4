#pragma once

#include "core/runtime/dense/product.h"

#include <cmath>

// What the kernels of this folder share.
namespace ember::runtime::dense {

inline Index dividedUp(Index count, Index size) {
    return (count + size - 1) / size;
}

inline Rows rowsFrom(Rows rows, Index first) {
    if (rows.starts != nullptr)
        rows.starts += first;
    else
        rows.data += first * rows.stride;
    return rows;
}

/// What an activation that only clips does, in registers. The default changes nothing.
struct Bounds {
    float low = -INFINITY;
    float high = INFINITY;
};
/// Nothing for any other activation.
std::optional<Bounds> boundsOf(const std::optional<Eltwise>& function);

/// Calls `work` for each item. A thread takes neighbours in order, so that it finds in its cache what it has fetched
/// ahead or has left there in the step before, and then helps the others. `worker` is below `threadCount`.
void shareOut(Workspace& workspace, Index count, const std::function<void(Index item, Index worker)>& work);

}  // namespace ember::runtime::dense
