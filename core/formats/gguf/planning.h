#pragma once

#include "core/formats/format.h"

namespace ember::gguf {

/// One file, or the parts of a split model with the first of them last.
WritePlan planFiles(const Model& model, const std::filesystem::path& target, const ExportOptions& options);

}  // namespace ember::gguf
