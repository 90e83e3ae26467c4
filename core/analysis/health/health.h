#pragma once

#include "core/analysis/statistics/statistics.h"
#include "core/base/diagnostic.h"

namespace ember {

/// Errors first, then warnings, then notes, each in file order. Begins its own stages of `progress`.
///
/// `check` is "nan", "inf", "negative_variance", "all_zero", "constant", "dead_slices", "outlier", "duplicate",
/// "f16_overflow", "f16_underflow", "no_values", "omission", "guess", "damage", "file", or one of GraphTypes::findings.
/// `path` is empty where a finding concerns the whole file, and every finding about values has a `cell`.
Diagnostics checkHealth(const Model& model, Progress& progress);

}  // namespace ember
