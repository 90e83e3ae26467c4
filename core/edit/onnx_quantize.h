#pragma once

#include "core/edit/edit_kind.h"
#include "core/model/graph.h"

namespace ember {

/// A float weight of the main graph that a product, a convolution or an embedding reads.
struct QuantizableWeight {
    std::string name;
    Tensor tensor;
    std::size_t channelAxis = 0;  ///< Of the layer's outputs, or of an embedding's rows.
    std::size_t blockAxis = 0;    ///< The one that a product sums over.
};

/// In the graph's order. The graph has its current weights.
std::vector<QuantizableWeight> quantizableWeights(const Graph& graph);

/// `graph_quantize`: each such weight's value comes from a DequantizeLinear instead, and keeps its name.
EditKind onnxQuantizeEdit();

}  // namespace ember
