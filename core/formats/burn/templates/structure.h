#pragma once

#include "core/formats/burn/templates/template.h"
#include "core/formats/format.h"

namespace ember::burn {

/// A model's tree with the fields that one release wants, and its type where that was asked for.
struct Structured {
    NodePtr tree;
    const Type* type = nullptr;  ///< Owned by the schema.
};

enum class Needs { Names, Type };

/// What is known about a tree apart from its content.
struct Provenance {
    /// The release whose record the tree is. Nothing for a tree from a format that omits the stateless fields.
    std::optional<BurnRelease> record;
    bool savedByBurn = false;
};

/// Gives Burn's own modules in a tree the fields of the schema's release, and adds the signs that Burn would refuse the
/// result to `harms`. Fails with NeedsTemplate where bincode needs more than the tree tells.
Structured adaptModules(const NodePtr& tree, Schema& schema, const Provenance& provenance, Needs needs,
                        Diagnostics& harms);

/// Takes what the model lacks from the template, or else from what is known of Burn's own modules and optimizers.
/// The schema has the template's source. What stays unknown is added to `diagnostics`.
Structured structureFor(const Model& model, const Template& pattern, Schema& schema, Needs needs,
                        Diagnostics& diagnostics);

/// The tree as the stores of Burn 0.19 and later name its tensors, in a burnpack or in safetensors.
NodePtr treeForStore(const Model& model, const ExportOptions& options, Diagnostics& diagnostics, Progress& progress);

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
