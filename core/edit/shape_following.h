#pragma once

#include "core/edit/graph_draft.h"

namespace ember {

/// Gives an input of the graph other axes. An exporter writes the sizes that it saw into Reshape nodes, so those
/// follow, and so do inputs that must have the same size. Refuses where a size is written into the graph in a way that
/// cannot be followed for certain.
void changeInputShape(GraphDraft& edit, Draft& draft, std::size_t input, std::vector<Dimension> axes);

}  // namespace ember
