#pragma once

#include "core/formats/onnx/source.h"
#include "core/formats/onnx/wire.h"
#include "core/model/graph.h"

namespace ember::onnx {

/// Lays out graphs and their tensors. A tensor that has not changed keeps the encoding that it had, and one that has
/// keeps its description, its place inside or outside, and its sparseness where its zeros allow.
class GraphWriter {
public:
    /// Which tensors go to the data file.
    enum class Outside { Nothing, ThoseThatWere, AllLarge };

    GraphWriter(const Source& source, Predecessors predecessors, std::string dataFile, Outside outside)
        : m_source(source), m_predecessors(std::move(predecessors)), m_dataFile(std::move(dataFile)),
          m_outside(outside) {}

    FileLayout layOutGraph(const Graph& graph);
    FileLayout layOutFunction(const Function& function);
    /// Without a name, the tensor keeps the one that it had.
    FileLayout layOutTensor(const Tensor& tensor, const std::optional<std::string>& name);

    /// The content of the data file, if anything refers to it.
    const std::optional<FileLayout>& data() const { return m_data; }
    /// The missing files that tensors still refer to.
    const std::set<std::string>& missingFiles() const { return m_missingFiles; }

private:
    const StoredTensor* predecessorOf(const Tensor& tensor) const;
    const std::optional<Tensor>& sparseValuesOf(const Tensor& tensor);
    FileLayout layOutDense(const Tensor& tensor, const std::optional<std::string>& name, const StoredTensor* before);
    FileLayout layOutSparse(const Tensor& tensor, const std::optional<std::string>& name);
    FileLayout layOutNode(const GraphNode& node);
    FileLayout layOutAttribute(const Attribute& attribute, bool isOfConstant);
    std::uint32_t addTensors(Revision& attribute, std::span<const Tensor> tensors, bool isList);
    void placeOutside(Revision& message, const FileLayout& raw);

    const Source& m_source;
    Predecessors m_predecessors;
    std::unordered_map<const void*, std::optional<Tensor>> m_sparseValues;  ///< By the key of the whole tensor.
    std::string m_dataFile;
    Outside m_outside;
    std::optional<FileLayout> m_data;
    std::set<std::string> m_missingFiles;
};

FileLayout layOutOpset(const Opset& opset);

}  // namespace ember::onnx
