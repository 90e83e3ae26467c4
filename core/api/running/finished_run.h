#pragma once

#include "core/api/forward.h"
#include "core/edit/edit.h"
#include "core/runtime/session.h"

namespace ember::api {

/// One run, with all that is needed to look into it afterwards.
struct FinishedRun : Forwarded {
    std::shared_ptr<runtime::Session> session;
    runtime::Inputs inputs;
    std::vector<runtime::NamedTensor> outputs;
    double seconds = 0;

    const std::string& nameOf(std::size_t node) const;
    /// The edit that keeps the run in the model's package, as a "self_test" or an "example".
    Edit keptAs(std::string_view kind, Progress& progress) const;
};

/// `session` is one of `model.model`, and may serve further runs.
FinishedRun runOnce(Forwarded model, std::shared_ptr<runtime::Session> session, runtime::Inputs inputs,
                    Progress& progress);

}  // namespace ember::api
