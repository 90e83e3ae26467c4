#pragma once

#include "core/model/model.h"

#include <map>

namespace ember::api {

/// A graph as it was before its weights were quantised, as far as telling what each weight is takes. It cannot run.
struct DequantisedGraph {
    struct Codes {
        std::string path;                 ///< In the model as it is stored.
        std::vector<std::string> scales;  ///< The paths of its scales and zero points.
        Tensor values;                    ///< Lazy, the way round that the codes are, and under their type's name.
        bool isTurned = false;            ///< The graph has the transpose of `values`.
    };

    Model model;
    std::map<std::string, Codes> codes;  ///< By the names that the weights have in `model`.
};

/// Knows DequantizeLinear, the integer and QLinear products and convolutions, and ONNX Runtime's own, such as
/// MatMulNBits. Codes whose scales are not constant or do not fit stay as they are.
DequantisedGraph dequantisedGraphOf(const Model& model, Progress& progress);

}  // namespace ember::api
