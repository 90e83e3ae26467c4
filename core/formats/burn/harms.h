#pragma once

#include "core/formats/burn/templates/template.h"

namespace ember::burn {

// Harms that any of Burn's formats can meet. Each function adds its own only where it applies.

/// Burn 0.17 moved the reset gate of a Gru. True where the model has one, and the two releases lie on either side.
bool movesResetGate(const Model& model, BurnRelease target);
/// Only Rust source that asks for the old place settles it.
void reportResetGate(const Model& model, const Template& pattern, BurnRelease target, Diagnostics& diagnostics);

/// For a tree that is about to be written with dtypes or as another release's.
void reportGuessedKinds(const NodePtr& tree, Diagnostics& diagnostics);
std::vector<std::string> pathsWithGuessedKind(const NodePtr& tree);

/// Says that the templates near a nameless file give it different names.
Diagnostic rivalNames(const Model& model, Severity severity);
/// For a model that is about to be written with names.
void reportRivalNames(const Model& model, Diagnostics& diagnostics);

}  // namespace ember::burn
