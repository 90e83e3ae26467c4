#pragma once

#include "core/model/model.h"

namespace ember {

// The modules that PyTorch and Burn build differently. Each function gives null where the node is not such a module.
// Those that split take a module of PyTorch's and those that join one of Burn's; both transpose its matrices.

NodePtr splitAttention(const Node& node);
NodePtr joinAttention(const Node& node);

/// An LSTM, a GRU, an RNN or one of their cells. Several layers become a Vec, as Burn has no stacks.
NodePtr splitRecurrent(const Node& node);
/// One layer, of one direction or two, or a list of layers that feed each other.
NodePtr joinRecurrent(const Node& node);
/// One layer of one direction, under the names of PyTorch's cells.
NodePtr joinRecurrentCell(const Node& node);

/// A transformer's encoder or decoder layer, with its parts under the other layout's names and otherwise untouched.
NodePtr respellTransformerLayer(const Node& node, Layout to, bool normFirst);
/// Whether the norms of such a layer hold the same values, as before training, so that their order does not matter.
bool hasEqualNorms(const Node& layer);

}  // namespace ember
