#pragma once

#include "core/base/progress.h"
#include "core/formats/onnx/tensor_reader.h"

namespace ember::onnx {

class GraphReader {
public:
    GraphReader(TensorReader& tensors, Progress& progress) : m_tensors(tensors), m_progress(progress) {}

    Graph readGraph(Fields graph);
    Function readFunction(const Fields& function);

private:
    GraphNode readNode(Fields node);
    void readScopes(Fields entry, GraphNode& node);
    Attribute readAttribute(Fields attribute);
    Attribute::Content readContent(const Fields& attribute, std::uint32_t field);

    TensorReader& m_tensors;
    Progress& m_progress;
    std::size_t m_depth = 0;
    std::uint64_t m_nodes = 0;
    std::unordered_map<std::string_view, decltype(GraphNode::scopes)> m_scopes;  ///< By their text in the file.
};

Opset readOpset(const Fields& opset);

}  // namespace ember::onnx
