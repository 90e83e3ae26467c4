#pragma once

#include "core/formats/burn/templates/template.h"

namespace ember::burn {

// Harms that any of Burn's formats can meet. Each function adds none where there is no such doubt.

/// Burn 0.17 moved the reset gate of a Gru. True where the model has one, and the two releases lie on either side.
bool movesResetGate(const Model& model, Release target);
/// Only Rust source that asks for the old place settles it.
void doubtResetGate(const Model& model, const Template& pattern, Release target, Diagnostics& losses);

/// For a tree that is about to be written with dtypes or as another release's.
void doubtGuessedKinds(const NodePtr& tree, Diagnostics& losses);
std::vector<std::string> pathsWithGuessedKind(const NodePtr& tree);

/// For a nameless model that is about to be written with names, where the templates at hand gave different ones.
void doubtRivalNames(const Model& model, Diagnostics& losses);

}  // namespace ember::burn
