#pragma once

#include "core/formats/export.h"

namespace ember {

/// Writes one tensor, under `name` where the format has names, and returns what was lost. The target's extension
/// picks CSV, .npy or any other format that can be written. In CSV the last axis gives the columns and all others the
/// rows; a vector is one column.
Diagnostics exportTensor(const std::string& name, const Tensor& tensor, const std::filesystem::path& target,
                         Replace replace, Progress& progress, const ExportOptions& options = {});

bool isCsvName(const std::filesystem::path& target);

}  // namespace ember
