#pragma once

#include "core/analysis/diff/layer_grid.h"
#include "core/base/platform/atomic_file.h"

namespace ember {

/// A comparison as one HTML page, with pictures of the largest changes. It has no script and refers to no other file,
/// and it names the two files without their folders, so it can be passed on as it is.
std::string diffReport(const Model& a, const Model& b, const ModelDiff& diff, const LayerGrid& grid,
                       Progress& progress);
/// Writes that page atomically. It refuses to replace either of the two models, whatever `replace` says.
void saveDiffReport(const Model& a, const Model& b, const ModelDiff& diff, const LayerGrid& grid,
                    const std::filesystem::path& target, Replace replace, Progress& progress);

}  // namespace ember
