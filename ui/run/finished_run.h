#pragma once

#include "core/frontends/forward_pass.h"
#include "core/graph/topology.h"
#include "core/runtime/activations.h"
#include "core/runtime/session.h"

namespace ember::ui {

/// One run, with all that is needed to look into it afterwards.
struct FinishedRun {
    Snapshot model;
    std::shared_ptr<runtime::Session> session;
    Snapshot checkpoint;  ///< What `model` was made from, where it has a forward pass.
    std::shared_ptr<const ForwardPass> forwardPass;
    runtime::Inputs inputs;
    std::vector<runtime::NamedTensor> outputs;
    std::shared_ptr<runtime::ActivationCache> activations;
    double seconds = 0;

    const std::string& nameOf(std::size_t node) const { return labelOf(session->graph().nodes.at(node)); }
};
using RunPtr = std::shared_ptr<const FinishedRun>;

}  // namespace ember::ui
