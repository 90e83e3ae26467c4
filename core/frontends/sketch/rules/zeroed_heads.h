#pragma once

#include "core/frontends/sketch/sketch_graph.h"

namespace ember::sketch {

/// `context`, whose last axis has `heads` of that `width`, with zeros for those that the options ablate in this layer.
inline Wire withoutZeroedHeads(SketchGraph& graph, const Wire& context, std::int64_t heads, std::int64_t width) {
    std::set<std::int64_t> zeroed;
    for (const auto& head : graph.options.ablations.zeroedHeads) {
        if (head.first == graph.layer && head.second >= 0 && head.second < heads) {
            zeroed.insert(head.second);
            graph.headsZeroed.insert(head);
        }
    }
    if (zeroed.empty())
        return context;
    return graph.apply("Mul",
                       {context, graph.constant(DType::F32, {static_cast<std::uint64_t>(heads * width)},
                                                [&](std::int64_t at) { return zeroed.contains(at / width) ? 0 : 1; })});
}

}  // namespace ember::sketch
