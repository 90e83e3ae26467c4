#pragma once

#include <cstdint>
#include <functional>

namespace ember::runtime::onednn {

// Our own kernels run on oneDNN's threads, so that two pools never compete for the cores.

/// Makes the primitives that this thread creates and runs use threadCount() threads.
void adoptThreadCount();
/// Calls `work` for each item below `count` and rethrows the first failure. A nested call stays on its thread.
void shareOut(std::int64_t count, const std::function<void(std::int64_t item)>& work);
/// Whether any thread has computed with NaN, or made one, since the last call.
bool takeInvalidFlags();

}  // namespace ember::runtime::onednn
