#pragma once

#include "core/edit/edit_kind.h"

namespace ember {

// One function per file of edits.
std::vector<EditKind> structureEdits();
std::vector<EditKind> fieldEdits();
std::vector<EditKind> shapeEdits();
std::vector<EditKind> valueEdits();
std::vector<EditKind> blendEdits();
std::vector<EditKind> portEdits();
std::vector<EditKind> graphEdits();
std::vector<EditKind> packageEdits();

}  // namespace ember
