#pragma once

#include "core/edit/edit_kind.h"

namespace ember {

/// Applies an edit so that its `path` also reaches the weights of a graph that are only shown under that path, as
/// "val_76" is under "layers.0.q_proj". They keep their own names, unless the edit is meant to rename them.
void applyWithModulePaths(const EditKind& kind, Draft& draft, const Arguments& given);

/// `graph_name_weights`
EditKind nameWeightsEdit();

}  // namespace ember
