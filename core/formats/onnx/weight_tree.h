#pragma once

#include "core/formats/onnx/source.h"

namespace ember::onnx {

/// The leaves for all weights of a graph that has just been read, with their roles: its initializers, those of its
/// bodies, and the Constant nodes that are neither settings nor buffers. In `graph`, each weight gets its leaf's id,
/// and one in a body whose name is also another value's gets a new name. `source` records how each was stored.
Children listWeights(Graph& graph, std::string_view producer, Source& source);
/// Gives those weights their stored names again.
Graph withStoredNames(const Graph& graph, const Source& source);

}  // namespace ember::onnx
