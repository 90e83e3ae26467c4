#pragma once

#include <functional>

namespace ember {

/// Calls `work`, in which `verifyUnchanged` of many tensors in a row from one file asks the system about it only once.
/// The checks vouch for what was read before the call. `work` opens no file.
void sharingFileChecks(const std::function<void()>& work);

}  // namespace ember
