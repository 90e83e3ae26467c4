#pragma once

#include "core/formats/format.h"

namespace ember {

/// What torch.export.save writes.
std::unique_ptr<const Format> pt2Format();

}  // namespace ember
