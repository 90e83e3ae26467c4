#pragma once

#include "core/mapping/port.h"
#include "core/model/model_template.h"

namespace ember {

/// `options` with what weights cannot tell filled in, where it is stated: in the checkpoint's own values, in a
/// config.json beside it, or in the template, which is Rust source or a Burn file and may be empty.
PortOptions withKnownSettings(PortOptions options, const Model& model, const std::filesystem::path& templateFile,
                              const TemplateReader& readTemplate, Progress& progress);

}  // namespace ember
