#pragma once

#include "core/analysis/timeline/timeline.h"
#include "core/model/model.h"

#include <unordered_map>

namespace ember {

struct TensorFigures {
    std::string path;
    Shape shape;
    TimelinePoint point;
};

struct WeightFigures {
    TimelinePoint whole;
    std::vector<TensorFigures> tensors;
};

/// The float tensors of a checkpoint, with their figures.
struct MeasuredWeights {
    WeightFigures figures;
    std::vector<Tensor> tensors;
    std::unordered_map<std::string, std::size_t> places;
};

/// Of the tensors below `modelPath`, or of all where it is empty.
MeasuredWeights measureWeights(const Model& model, const std::string& modelPath, Progress& progress);
/// Fills in the change of each tensor that `before` has too.
void measureChanges(MeasuredWeights& now, const MeasuredWeights& before, Progress& progress);

}  // namespace ember
