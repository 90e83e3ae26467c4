#pragma once

namespace ember {

/// Gives the system back what has been freed in the middle of the heap. It takes about a millisecond.
void releaseFreeHeap();

}  // namespace ember
