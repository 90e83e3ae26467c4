#pragma once

namespace ember {

/// Makes the changes to the whole process that core never makes by itself: it guards mapped files, and tells OpenMP's
/// threads to sleep instead of spinning. A program calls it first in `main`, while there is one thread.
void prepareProcess();

}  // namespace ember
