#pragma once

#include "core/edit/edit_kind.h"

namespace ember {

std::vector<EditKind> mergeEdits();

/// False for a parameter of `merge` that only other methods have.
bool mergeMethodTakes(std::string_view method, std::string_view parameter);

/// Numbers that are apart by commas or spaces. Refuses anything else.
std::vector<double> parseWeights(std::string text);

}  // namespace ember
