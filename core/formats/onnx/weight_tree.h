#pragma once

#include "core/formats/onnx/source.h"

namespace ember::onnx {

/// The leaves for all weights of a graph that has just been read, with their roles: its initializers, those of its
/// bodies, and the Constant nodes that are neither settings nor buffers. A weight in a body whose name is also another
/// value's gets a name of its own in `graph`. `source` learns of all this.
Children listWeights(Graph& graph, std::string_view producer, Source& source);
/// Gives those weights their stored names again.
Graph withStoredNames(const Graph& graph, const Source& source);

}  // namespace ember::onnx
