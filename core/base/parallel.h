#pragma once

#include <cstddef>
#include <functional>

// All parallel work runs on OpenMP's threads, as oneDNN's does, so that two pools never compete for the cores. OpenMP
// gives each calling thread helpers of its own, which inherit its priority and end with it.
namespace ember {

/// How many threads one piece of work may use; zero restores the default of one per available core.
void setThreadCount(unsigned count);
unsigned threadCount();

/// Calls `work(item, worker)` for each item below `count`, on up to threadCount() threads, and rethrows the first
/// failure. `worker` is below threadCount() and picks per-thread state. A nested call stays on its caller's thread.
void parallelFor(std::size_t count, const std::function<void(std::size_t item, unsigned worker)>& work);
/// Calls `work` once on the calling thread, and once on each of its helpers. It must not throw.
void onEveryThread(const std::function<void()>& work);
/// Makes the libraries that this thread calls use threadCount() threads too. Fails where OpenMP cannot be loaded.
void shareThreadsWithLibraries();

}  // namespace ember
