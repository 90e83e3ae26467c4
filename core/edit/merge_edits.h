#pragma once

#include "core/edit/edit_kind.h"

namespace ember {

std::vector<EditKind> mergeEdits();

/// Numbers that are apart by commas or spaces. Refuses anything else.
std::vector<double> parseWeights(std::string text);

}  // namespace ember
