#pragma once

#include "core/analysis/statistics/statistics.h"
#include "core/runtime/session.h"

namespace ember::api {

struct ActivationSummary {
    std::size_t node = 0;
    std::string name;
    DType dtype = DType::F32;
    Shape shape;
    Statistics statistics;
};

/// The range of every value that a node gives, in the order of the run. It keeps none of them.
std::vector<ActivationSummary> surveyActivations(runtime::Session& session, const runtime::Inputs& inputs,
                                                 Progress& progress);
/// The first value with a NaN in it, or null.
const ActivationSummary* firstNan(const std::vector<ActivationSummary>& survey);

}  // namespace ember::api
