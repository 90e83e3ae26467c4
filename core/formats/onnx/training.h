#pragma once

#include "core/formats/format.h"
#include "core/formats/onnx/graph_reader.h"
#include "core/formats/onnx/graph_writer.h"

namespace ember::onnx {

// A model's training_info: graphs beside the main one, which hold an optimizer's state and name the weights.

/// Notes one TrainingInfoProto in `source`, and adds a leaf for each of its initializers.
void readTraining(Fields info, GraphReader& reader, Source& source, Children& leaves);
/// Notes which values of the main graph the training graphs and the annotations of quantisation refer to.
void noteMentionedValues(const Graph& main, Source& source);

/// The training graphs with the model's current tensors. Adds a harm where `main` no longer fits them.
std::vector<Training> bindTraining(const Model& model, const Graph& main, Diagnostics& notes);
FileLayout layOutTraining(const Training& training, GraphWriter& writer);

}  // namespace ember::onnx
