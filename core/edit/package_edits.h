#pragma once

#include "core/edit/edit.h"
#include "core/model/package.h"
#include <map>

namespace ember {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// Adds a run to the package as a "self_test" or an "example". One without a name is numbered. `media` has the
/// references, such as "@misc/cat.png", that stand in place of some inputs' tensors.
void recordCase(Package& package, std::string_view kind, std::string name, const NamedTensors& inputs,
                const NamedTensors& outputs, Progress& progress, const std::map<std::string, std::string>& media = {});

/// The `add_case` edit that keeps a run as a "self_test" or an "example". It holds the values themselves, so that
/// a recipe or a journal needs no other file.
Edit caseEdit(std::string_view kind, const std::string& name, const NamedTensors& inputs, const NamedTensors& outputs,
              Progress& progress);

}  // namespace ember
