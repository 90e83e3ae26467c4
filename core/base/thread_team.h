#pragma once

#include <functional>

namespace ember {

/// Calls `work` while this thread's helpers stand by, for work with hundreds of short `parallelFor`s. Each of those
/// then starts without a system call, and waits only for the helpers that took part. Meanwhile `onEveryThread` and
/// the libraries have just the calling thread.
void withStandingTeam(const std::function<void()>& work);

}  // namespace ember
