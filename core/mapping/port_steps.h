#pragma once

#include "core/mapping/port.h"
#include "core/model/model.h"
#include "core/model/node.h"
#include <functional>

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

/// A tree whose weight norms, spectral norms and pruning masks have become the plain tensors that they compute.
struct PlainWeights {
    NodePtr tree;
    std::vector<std::string> folded;   ///< The paths of those tensors.
    std::vector<std::string> unknown;  ///< Those that are computed in a way that the file does not tell.
};

/// Lazily. The modules for whose paths `folds` is false stay as they are.
PlainWeights foldReparametrisations(const NodePtr& root, const std::function<bool(const std::string& path)>& folds);

// What a port to Burn leaves in the metadata, so that a port back gives the file that the PyTorch model loads: the
// indices of each Sequential, and the Linears that it stores the other way round.

void recordForRoundTrip(Model& ported, const NodePtr& source, std::span<const PortChoice> choices);
/// Takes the record out of the metadata. A part of it that no longer fits the tree is passed over.
void completeRoundTrip(Model& ported);

}  // namespace ember
