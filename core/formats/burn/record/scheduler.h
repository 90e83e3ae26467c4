#pragma once

#include "core/formats/burn/templates/structure.h"

namespace ember::burn {

/// The values of ExportOptions::scheduler: "noam", "linear" and so on.
std::vector<std::string> schedulerNames();
/// The types that a scheduler's bincode can have in a release, for `Schema::burnType`.
std::vector<std::string> schedulerTypes(Release release);

/// Whether the tree has one of the forms of a learning-rate scheduler: a tuple with its settings up to Burn 0.14, a
/// bare number or a list of those up to 0.21, and named scalars in a burnpack.
bool isScheduler(const Model& model);

// Both take a model for which `isScheduler` holds. `name` says which scheduler a bare integer belongs to, and they fail
// with InvalidArgument where that matters and it is empty.

/// The scheduler's record for the schema's release.
Structured schedulerRecord(const Model& model, const std::string& name, Schema& schema, Needs needs,
                           Diagnostics& losses);
/// The scheduler's scalars under the names that Burn 0.22 gives them.
NodePtr schedulerScalars(const Model& model, const std::string& name, Diagnostics& losses);

}  // namespace ember::burn
