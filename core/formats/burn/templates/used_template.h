#pragma once

#include "core/model/model.h"

#include <filesystem>

namespace ember::burn {

/// The template that a record was read with, be it given or found nearby; else empty.
std::filesystem::path usedTemplateOf(const Model& model);

}  // namespace ember::burn
