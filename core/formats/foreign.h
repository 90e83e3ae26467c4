#pragma once

#include "core/base/bytes.h"
#include "core/base/error.h"

namespace ember {

/// Says what a file that no format recognises really is, and what to do about it.
Error explainForeignFile(ByteSpan head);

}  // namespace ember
