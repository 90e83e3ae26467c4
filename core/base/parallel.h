#pragma once

#include <cstddef>
#include <functional>

namespace ember {

/// How many threads one piece of work may use; zero restores the default of one per available core.
void setThreadCount(unsigned count);
unsigned threadCount();

/// Calls `work(item, worker)` for each item below `count`, on up to threadCount() threads, and rethrows the first
/// failure. `worker` is below threadCount() and picks per-thread state. A nested call stays on its caller's thread.
void parallelFor(std::size_t count, const std::function<void(std::size_t item, unsigned worker)>& work);

}  // namespace ember
