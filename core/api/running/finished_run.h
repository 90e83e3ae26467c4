#pragma once

#include "core/analysis/statistics/statistics.h"
#include "core/api/forward.h"
#include "core/api/running/text_inputs.h"
#include "core/base/platform/atomic_file.h"
#include "core/edit/edit.h"
#include "core/runtime/session.h"

namespace ember::api {

/// One run, with all that is needed to look into it afterwards.
struct FinishedRun : Forwarded {
    std::shared_ptr<runtime::Session> session;
    runtime::Inputs inputs;
    std::vector<runtime::NamedTensor> outputs;
    double seconds = 0;
    EncodedTexts texts;  ///< Those that the inputs were made of, if any.

    const std::string& nameOf(std::size_t node) const;
    /// The edit that keeps the run in the model's package, as a "self_test" or an "example".
    Edit keptAs(std::string_view kind, Progress& progress) const;
};

/// `session` is one of `model.model`, and may serve further runs.
FinishedRun runOnce(Forwarded model, std::shared_ptr<runtime::Session> session, runtime::Inputs inputs,
                    Progress& progress);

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

/// Writes outputs or activations in the format that the file's name asks for. Gives a note for each way in which
/// the file differs from them.
Diagnostics saveTensors(const std::vector<runtime::NamedTensor>& tensors, const std::filesystem::path& file,
                        Replace replace, Progress& progress);

}  // namespace ember::api
