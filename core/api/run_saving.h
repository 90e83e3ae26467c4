#pragma once

#include "core/base/platform/atomic_file.h"
#include "core/runtime/session.h"

namespace ember::runtime {

/// Writes outputs or activations in the format that the file's name asks for. Gives a sentence for each way in which
/// the file differs from them.
std::vector<std::string> saveTensors(const std::vector<NamedTensor>& tensors, const std::filesystem::path& file,
                                     Replace replace, Progress& progress);

}  // namespace ember::runtime
