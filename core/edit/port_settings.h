#pragma once

#include "core/edit/edit.h"
#include "core/mapping/port.h"

namespace ember {

/// `options` with what weights cannot tell filled in, where it is stated: by the constructors of the model's Rust
/// source, in the checkpoint's own values, in a config.json beside it, or in the template, which is Rust source or a
/// Burn file and may be empty.
PortOptions withKnownSettings(PortOptions options, const Model& model, const std::filesystem::path& templateFile,
                              const EditContext& context, Progress& progress);

}  // namespace ember
