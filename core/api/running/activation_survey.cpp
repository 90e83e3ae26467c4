#include "core/api/running/activation_survey.h"

#include <algorithm>

namespace ember::api {

std::vector<ActivationSummary> surveyActivations(runtime::Session& session, const runtime::Inputs& inputs,
                                                 Progress& progress) {
    std::vector<ActivationSummary> survey;
    session.trace(
        inputs,
        [&](const runtime::Activation& activation) {
            Progress unwatched;
            const Tensor& tensor = activation.tensor;
            survey.push_back(
                {activation.node, activation.name, tensor.dtype(), tensor.shape(), statisticsOf(tensor, unwatched)});
            return true;
        },
        progress);
    return survey;
}

const ActivationSummary* firstNan(const std::vector<ActivationSummary>& survey) {
    const auto found =
        std::ranges::find_if(survey, [](const ActivationSummary& each) { return each.statistics.nan > 0; });
    return found != survey.end() ? &*found : nullptr;
}

}  // namespace ember::api
