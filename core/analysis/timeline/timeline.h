#pragma once

#include "core/analysis/statistics/statistics.h"
#include "core/analysis/timeline/training_run.h"
#include "core/base/error.h"
#include "core/tensor/tensor.h"

namespace ember {

/// A tensor, or all of a model's float tensors together, at one checkpoint. The figures cover the finite values.
struct TimelinePoint {
    double norm = Statistics::none;
    /// ‖now − before‖ / ‖before‖, against the last checkpoint that could be read. NaN where there is no such tensor.
    double change = Statistics::none;
    double min = Statistics::none;
    double max = Statistics::none;
    std::uint64_t nonFinite = 0;
};

struct CheckpointFigures {
    bool isMeasured = false;
    std::optional<Error> error;           ///< Why it could not be read. It then has no figures.
    std::optional<std::size_t> previous;  ///< The checkpoint that `change` is measured against.
    TimelinePoint whole;
    std::vector<std::string> brokenTensors;  ///< Those with NaN or an infinity.
};

struct TensorHistory {
    std::string path;
    Shape shape;                                       ///< When it was first seen.
    std::vector<std::optional<TimelinePoint>> points;  ///< One per checkpoint.
};

struct Timeline {
    TrainingRun run;
    std::vector<CheckpointFigures> figures;  ///< One per checkpoint.
    std::vector<TensorHistory> tensors;      ///< The float tensors, in the order in which they first appear.
    std::optional<std::size_t> firstNonFinite;
    std::uint64_t unmeasuredBytes = 0;  ///< What measuring the rest would read.
};

}  // namespace ember
