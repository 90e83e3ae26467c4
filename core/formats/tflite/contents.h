#pragma once

#include "core/formats/tflite/flat_table.h"

#include <unordered_map>
#include <unordered_set>

// A TFLite file's subgraphs, with every index checked.
namespace ember::tflite {

/// Hands out names that no value, node or weight of the model has yet.
class Names {
public:
    std::string claimLike(const std::string& wanted);

private:
    std::unordered_set<std::string> m_taken;
    std::unordered_map<std::string, std::size_t> m_attempts;
};

struct FileTensor {
    std::string name;  ///< The first of those that the converter has joined with semicolons.
    ElementType element = ElementType::Unknown;
    Integers shape;  ///< An open axis is -1.
    bool hasRank = false;
    // Of a quantised tensor: value = scale × (code − zero point).
    Bytes scales;
    Bytes zeroPoints;
    std::optional<Tensor> constant;    ///< Dequantised.
    TensorId weight = TensorId::None;  ///< Set for a constant that is in the tree.

    bool isQuantised() const { return !scales.empty(); }
    std::int64_t rank() const { return std::ssize(shape); }
};

struct FileOperator {
    std::string name;  ///< "CONV_2D", or a custom operator's own.
    bool isCustom = false;
    Integers inputs;  ///< One that is left out is -1.
    Integers outputs;
    FlatTable options;
};

struct Subgraph {
    std::string name;
    std::vector<FileTensor> tensors;
    std::vector<FileOperator> operators;
    Integers inputs;
    Integers outputs;
};

/// Fails with Corrupt unless the index is below `count`.
std::size_t checkedIndex(std::int64_t index, std::size_t count, std::string_view what);

std::vector<Bytes> readBuffers(const FlatTable& model, const Bytes& file);
std::vector<Subgraph> readSubgraphs(const FlatTable& model, const std::vector<Bytes>& buffers, Progress& progress);

}  // namespace ember::tflite
