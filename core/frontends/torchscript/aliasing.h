#pragma once

#include "core/frontends/torchscript/datum.h"

namespace ember::torchscript {

/// What an operator's result has to do with the memory of its first argument.
enum class Aliasing {
    None,
    Scattered,      ///< Nothing, and it need not be contiguous where all arguments are.
    View,           ///< It views some of the elements, in any order.
    Reshape,        ///< It views all of them, in their order.
    ReshapeOrCopy,  ///< The same for a contiguous argument; another may be copied.
    SameOrCast,     ///< It is the argument, unless the dtype changes or a copy is asked for.
};

/// Makes `result`, or each tensor in it, a view of `base`. `again` computes it from another value of `base`.
void makeViews(ScriptGraph& graph, const Datum& result, const Datum& base, bool keepsOrder,
               const std::function<Datum(const Wire&)>& again);
/// Notes that `result` may be a view of `base`, so that a write to one makes the other unreadable.
void mayBeViews(const Datum& result, const Datum& base);

/// Writes to a tensor, so that all views of its storage see it.
void overwrite(ScriptGraph& graph, const Datum& target, const Wire& value);

/// `x` with `values` in, or added to, the elements that `pick` takes from a tensor of its shape.
Wire scattered(ScriptGraph& graph, const Wire& x, const std::function<Wire(const Wire&)>& pick, const Wire& values,
               bool adds = false);
/// The row-major position of each element of a tensor of these sizes.
Wire positionsIn(ScriptGraph& graph, const Wires& sizes);

}  // namespace ember::torchscript
