#pragma once

#include "core/base/error.h"
#include "core/base/progress.h"
#include "core/model/model.h"

namespace ember::api {

/// Whether a model can run on this computer.
struct RunVerdict {
    std::optional<Error> refusal;
    std::uint64_t memory = 0;  ///< At least: the weights and, of a graph, its values with each open size at 1.
    bool generates = false;
};

/// Reads no weights. Nothing for a model that has neither a graph nor an architecture.
std::optional<RunVerdict> runVerdictOf(const Model& model, Progress& progress);

}  // namespace ember::api
