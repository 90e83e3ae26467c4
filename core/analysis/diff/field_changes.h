#pragma once

#include "core/analysis/diff/diff.h"

namespace ember {

/// Adds to `diff` what differs in metadata, scalars and stateless fields, and notes on what it could not compare.
void addFieldChanges(const Model& a, const Model& b, ModelDiff& diff);

}  // namespace ember
