#pragma once

#include "core/model/graph.h"
#include "core/model/model.h"

#include <unordered_map>

namespace ember::onnx {

/// Tells the values of a tensor from all others. Its copies share the key, and a cast or an edit does not.
inline const void* sourceKeyOf(const Tensor& tensor) {
    return tensor.hasValues() ? static_cast<const void*>(tensor.source().get()) : tensor.encoding().get();
}

/// How a tensor lay in the file.
struct StoredTensor {
    Tensor tensor;
    Bytes message;
    std::string dataFile;                                               ///< Where its data is external.
    bool isMissing = false;                                             ///< That file does not exist.
    std::vector<Tensor> sparseParts;                                    ///< Its values and indices, where it is sparse.
    std::shared_ptr<const std::vector<std::uint64_t>> sparsePositions;  ///< Row-major, ascending.
};

/// For the key of each changed weight, before any casts, how it was stored in the file.
using Predecessors = std::unordered_map<const void*, const StoredTensor*>;

/// One TrainingInfoProto.
struct Training {
    Bytes message;
    std::map<std::uint32_t, Graph> graphs;  ///< By their field.
};

/// What the writer needs to keep all that the model does not describe.
struct Source : FormatDetails {
    Bytes message;
    std::unordered_map<const void*, StoredTensor> tensors;        ///< By their keys.
    std::unordered_map<std::string, const StoredTensor*> byName;  ///< The weights, by their paths.
    std::unordered_map<TensorId, const StoredTensor*> byId;
    Renames storedNames;  ///< Of the weights in bodies that we had to rename.
    std::vector<Training> training;
    std::map<std::string, std::string> trainedValues;  ///< What `training` needs of the main graph, with its dtype.
    std::vector<std::string> annotatedValues;

    /// Null for a tensor that was not read from the file, or not in this type and shape.
    const StoredTensor* find(const Tensor& tensor) const {
        const auto found = tensors.find(sourceKeyOf(tensor));
        const bool same = found != tensors.end() && found->second.tensor.shape() == tensor.shape() &&
                          found->second.tensor.typeName() == tensor.typeName();
        return same ? &found->second : nullptr;
    }
};

/// An empty one for a model that was not read from ONNX.
const Source& sourceOf(const Model& model);
Predecessors predecessorsIn(const Model& model);

}  // namespace ember::onnx
