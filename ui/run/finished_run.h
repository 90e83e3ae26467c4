#pragma once

#include "core/api/running/finished_run.h"
#include "core/runtime/activations.h"

namespace ember::ui {

/// A run, and those of its activations that the user has looked at.
struct FinishedRun : api::FinishedRun {
    std::shared_ptr<runtime::ActivationCache> activations;
};
using RunPtr = std::shared_ptr<const FinishedRun>;

}  // namespace ember::ui
