#pragma once

#include "core/edit/edit.h"
#include "core/tensor/quant/ggml_blocks.h"

// Which type each matrix of a GGUF gets.
namespace ember {

/// One of llama.cpp's file types: a type for most matrices, and better ones for those that matter most.
struct QuantizeMix {
    std::string_view name;
    std::string_view type;
    std::uint64_t fileType;  ///< For general.file_type.
};

std::span<const QuantizeMix> quantizeMixes();
/// In either case. Fails for an unknown one.
const QuantizeMix& quantizeMixNamed(std::string_view name);

using TensorTypes = std::map<std::string, const gguf::BlockType*>;

/// The tensors that llama.cpp can take in blocks, by their layers. Fails where there are none, or for no GGUF.
Children quantizableTensors(const Model& model);
/// `type` where it fits the rows, else one of shorter blocks that is at least as exact, else f16.
const gguf::BlockType& typeThatFits(const gguf::BlockType& type, const Tensor& tensor);
/// As llama.cpp's quantiser chooses, with or without an importance matrix.
TensorTypes typesOfMix(const Model& model, const QuantizeMix& mix, bool hasImportances, Diagnostics& notes);
/// For each matrix, the type of the first regular expression that is found in its name. Fails for one that fits none.
TensorTypes typesByPatterns(const Model& model, const TextPairs& patterns, Diagnostics& notes);

}  // namespace ember
