#pragma once

#include "core/edit/edit_kind.h"
#include "core/edit/quantize_mixes.h"

namespace ember {

/// By a matrix's name, the mean square of the input that each column multiplies. A stack of experts has a run for each.
using Importances = std::map<std::string, std::vector<float>>;

/// Reads llama.cpp's importance matrix in its GGUF form. Fails where it is for another model.
Importances importancesIn(const Model& imatrix, const Model& model, Diagnostics& notes);
/// That form, for plain matrices that have each seen `chunks` texts of `chunkLength` tokens.
Model imatrixOf(const Importances& importances, const std::string& dataset, std::uint64_t chunks,
                std::uint64_t chunkLength);
/// Where there are none for the matrix that gives the logits, adds those that the last norm's gain and bias imply.
void addImpliedImportances(Importances& importances, const Model& model);

/// Makes a matrix's blocks.
using BlockEncoder =
    std::function<Tensor(const std::string& name, const Tensor&, const gguf::BlockType&, Progress& progress)>;
/// Rounds each value to the nearest. `importances` have to outlive it.
BlockEncoder nearestEncoder(const Importances& importances);

/// The model with these types. The notes tell the size and the error, and what was quantised before.
Model withTensorTypes(Model model, const TensorTypes& types, const BlockEncoder& encode, Diagnostics& notes,
                      Progress& progress);
/// Sets general.file_type: to that of `mix` or, with none, of the type that has the most weights.
void setFileType(Model& model, const QuantizeMix* mix);

/// Up to `most` rows, evenly spread.
std::vector<float> sampleOfRows(const Tensor& matrix, std::uint64_t most);

std::vector<EditKind> quantizeEdits();

}  // namespace ember
