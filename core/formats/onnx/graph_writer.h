#pragma once

#include "core/formats/onnx/source.h"
#include "core/formats/onnx/wire.h"
#include "core/model/graph.h"

namespace ember::onnx {

/// Lays out graphs and their tensors. A tensor that has not changed keeps the encoding that it had.
class GraphWriter {
public:
    /// Which tensors go to the data file.
    enum class Outside { Nothing, ThoseThatWere, AllLarge };

    GraphWriter(const Source& source, std::string dataFile, Outside outside)
        : m_source(source), m_dataFile(std::move(dataFile)), m_outside(outside) {}

    Blueprint layOutGraph(const Graph& graph);
    Blueprint layOutFunction(const Function& function);
    /// Without a name, the tensor keeps the one that it had. `value` is what the node gives that holds the tensor.
    Blueprint layOutTensor(const Tensor& tensor, const std::optional<std::string>& name, const std::string& value = {});

    /// The content of the data file, if anything refers to it.
    const std::optional<Blueprint>& data() const { return m_data; }
    /// The missing files that tensors still refer to.
    const std::set<std::string>& missingFiles() const { return m_missingFiles; }

private:
    const StoredTensor* predecessorOf(const Tensor& tensor, const std::string& value) const;
    bool isSparse(const Tensor& tensor) const;
    Blueprint layOutSparse(const Tensor& tensor, const std::optional<std::string>& name);
    Blueprint layOutNode(const GraphNode& node);
    Blueprint layOutAttribute(const Attribute& attribute, const std::string& value = {});
    std::uint32_t addTensors(Revision& attribute, std::span<const Tensor> tensors, bool isList,
                             const std::string& value);
    void placeOutside(Revision& message, const Blueprint& raw);

    const Source& m_source;
    std::string m_dataFile;
    Outside m_outside;
    std::optional<Blueprint> m_data;
    std::set<std::string> m_missingFiles;
};

Blueprint layOutOpset(const Opset& opset);
/// The tensor itself, or its dequantised values where ONNX lacks its encoding.
Tensor inOnnxType(const Tensor& tensor);

}  // namespace ember::onnx
