#pragma once

#include "core/edit/edit_kind.h"

namespace ember {

// One function per file of edits.

}  // namespace ember
