#pragma once

#include "core/edit/edit.h"

namespace ember {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// The `add_case` edit that keeps a run as a "self_test" or an "example". It holds the values themselves, so that
/// a recipe or a journal needs no other file.
Edit caseEdit(std::string_view kind, const std::string& name, const NamedTensors& inputs, const NamedTensors& outputs,
              Progress& progress);

}  // namespace ember
