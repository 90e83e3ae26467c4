#pragma once

#include "core/formats/burn/templates/structure.h"

namespace ember::burn {

/// The values of ExportOptions::scheduler: "noam", "linear" and so on.
std::vector<std::string> schedulerNames();
/// The types that a scheduler's bincode can have in a release, for `Schema::burnType`.
std::vector<std::string> schedulerTypes(BurnRelease release);

// Both take a model for which `isScheduler` holds. `name` says which scheduler a bare integer belongs to, and they fail
// with InvalidArgument where that matters and it is empty.

/// The scheduler's record for the schema's release.
Structured schedulerRecord(const Model& model, const std::string& name, Schema& schema, Needs needs,
                           Diagnostics& diagnostics);
/// The scheduler's scalars under the names that Burn 0.22 gives them.
NodePtr schedulerScalars(const Model& model, const std::string& name, Diagnostics& diagnostics);

}  // namespace ember::burn
