#pragma once

#include "core/base/bytes.h"

namespace ember {

/// Takes a range of a mapped file that will not be read again soon out of the process's resident memory. It stays
/// readable, and in the system's cache. Any other memory is left alone.
void releasePages(ByteSpan range);

}  // namespace ember
