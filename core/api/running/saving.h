#pragma once

#include "core/base/platform/atomic_file.h"
#include "core/runtime/session.h"

namespace ember::api {

/// Writes outputs or activations in the format that the file's name asks for. Gives a note for each way in which
/// the file differs from them.
Diagnostics saveTensors(const std::vector<runtime::NamedTensor>& tensors, const std::filesystem::path& file,
                        Replace replace, Progress& progress);

}  // namespace ember::api
