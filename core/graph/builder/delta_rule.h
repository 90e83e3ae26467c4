#pragma once

#include "core/graph/builder/graph_builder.h"

/// The recurrence of the gated delta rule as a Scan. At each position, with q, k and v as rows:
///     state = decay · state;   state += kᵀ × beta · (v − k × state);   output = q × state
namespace ember::delta_rule {

/// The inputs of the Scan, all of f32.
enum Input : std::size_t {
    State,    ///< [batch, heads, key width, value width]
    Queries,  ///< [batch, positions, heads, 1, key width]
    Keys,     ///< Like the queries.
    Values,   ///< [batch, positions, heads, 1, value width]
    Decays,   ///< [batch, positions, heads, 1, 1]
    Betas,    ///< Like the decays.
    InputCount,
};

/// Gives the last state, and the outputs in the shape of the values.
Wires scan(GraphBuilder& graph, const Wires& inputs);
/// Whether a node is such a Scan, whatever its values are called.
bool isScan(const GraphNode& node);

}  // namespace ember::delta_rule
