#pragma once

#include "core/model/model.h"

namespace ember {

/// A weight under the name that transformers or PyTorch gives it, with whatever its file did to it undone.
struct StoredWeight {
    std::string path;  ///< In the model's own tree: "blk.0.attn_q.weight".
    std::string part;  ///< Which part of that tensor it is, if not all: "[q_proj]".
    std::string name;  ///< "model.layers.0.self_attn.q_proj.weight"
    Tensor tensor;     ///< Has the stored type's name.
    std::string how;   ///< What was undone, as a predicate: "is dequantised". Mostly empty.

    bool isTurned = false;            ///< A matrix that its module holds as the transpose of `tensor`.
    bool isNameless = false;          ///< An exporter made up the path.
    bool isRounded = false;           ///< The conversion computed it in f32, so undoing that is not exact.
    std::vector<std::string> scales;  ///< The paths of the tensors that it was dequantised with.
};

struct StoredWeights {
    enum class Storage { Checkpoint, Gguf, Graph };

    Storage storage = Storage::Checkpoint;
    std::vector<StoredWeight> list;
    std::optional<bool> tiesHead;  ///< Whether the embedding serves as the head, where the model says.
    /// The rows at the start of a RoBERTa's table of positions, which a GGUF lacks.
    std::uint64_t skippedPositions = 2;
    std::string obstacle;  ///< Why a GGUF's names could not be translated, as a lower-case clause.
};

/// Those of a checkpoint or a GGUF. Reads hardly any values.
StoredWeights storedWeightsOf(const Model& model);

/// `view` under the name of the type that `stored` has, which a view forgets.
Tensor withTypeOf(const Tensor& view, const Tensor& stored);
/// Gives a part's name to each weight that shares its stored tensor with another.
void nameParts(std::vector<StoredWeight>& weights);
/// "q_proj" for "layers.0.q_proj.weight" and for "layers.0.experts.q_proj".
std::string_view moduleNameOf(std::string_view name);

}  // namespace ember
