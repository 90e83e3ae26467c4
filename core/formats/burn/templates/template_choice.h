#pragma once

#include "core/formats/burn/templates/structure.h"

namespace ember::burn {

/// The template that the options name, or else the Rust source that the model was read by, while that still fits.
Template givenTemplate(const Model& model, const ExportOptions& options, Progress& progress);

/// The Rust source near the model's file or near `target` that fits the model; empty if there is none. `diagnostics`
/// says which was taken. Where several fit differently none is, and that is a harm.
Template nearbySource(const Model& model, const std::filesystem::path& target, BurnRelease release, Needs needs,
                      Diagnostics& diagnostics, Progress& progress);

/// The same, and failing that a record beside either file that has what the model lacks for this release.
Template nearbyTemplate(const Model& model, const std::filesystem::path& target, BurnRelease release, Needs needs,
                        Diagnostics& diagnostics, Progress& progress);

}  // namespace ember::burn
