#pragma once

#include "core/model/model.h"

#include <unordered_map>

namespace ember {

// Telling Burn's layout from PyTorch's.

/// The metadata that names the layout of a file whose format would suggest the other one.
inline constexpr std::string_view layoutKey = "layout";

std::string_view nameOf(Layout layout);   ///< "burn", "pytorch"
std::string_view titleOf(Layout layout);  ///< "Burn", "PyTorch"
std::optional<Layout> layoutNamed(std::string_view name);
Layout opposite(Layout layout);

/// Whether any tensor is named as a layer's is. Other trees, such as an optimizer's state, are the same in both
/// layouts.
bool hasLayers(const Node& node);
/// The `weight` of a Linear or an Embedding, or null.
const Tensor* matrixOf(const Node& module);
/// The layout whose Linear has a matrix and a bias of these sizes, if only one has.
std::optional<Layout> layoutOfLinear(const Node& module);

/// For each value that the graph multiplies by, the layout whose Linear is stored so; nothing for a table that it
/// looks rows up in.
std::unordered_map<std::string, std::optional<Layout>> matrixUses(const Graph& graph);

/// The layout of the whole model, by what its file states, who wrote it, and its graph, names and shapes. Nothing
/// where those contradict each other.
std::optional<Layout> evidentLayout(const Model& model);
/// Marks the model as having this layout, whatever the evidence says. No tensor changes.
Model withLayoutStated(Model model, Layout layout);

}  // namespace ember
