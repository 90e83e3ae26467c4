#pragma once

#include "core/model/graph.h"

namespace ember {

/// Where a weight lay in its module, before an exporter gave it a name such as "val_76" or "onnx::MatMul_123".
struct ModuleName {
    std::string path;       ///< "layers.0.q_proj.weight"; no other value has it.
    bool isTurned = false;  ///< It is stored as the transpose of a Linear's weight.
};
using ModuleNames = std::map<std::string, ModuleName, std::less<>>;

/// By their names in the graph, for those weights of the main graph whose bias or whose reader's scope tells. The
/// codes, scales and zero points of a quantised one keep their suffixes.
ModuleNames moduleNamesOf(const Graph& graph);
/// That path, or else the name itself.
const std::string& pathInModule(const ModuleNames& names, const std::string& name);

}  // namespace ember
