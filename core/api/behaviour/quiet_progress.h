#pragma once

#include "core/base/progress.h"

#include <condition_variable>
#include <thread>

namespace ember::api {

/// For sessions, whose own steps would hide how far the whole work is. It passes on only a cancellation.
class QuietProgress {
public:
    explicit QuietProgress(const Progress& outer)
        : m_watcher([this, &outer](const std::stop_token& stop) {
              std::mutex mutex;
              std::unique_lock lock(mutex);
              std::condition_variable_any sleeper;
              while (!stop.stop_requested() && !outer.isCancelled())
                  sleeper.wait_for(lock, stop, std::chrono::milliseconds(20), [] { return false; });
              if (outer.isCancelled())
                  m_inner.cancel();
          }) {}

    Progress& operator*() { return m_inner; }

private:
    Progress m_inner;
    std::jthread m_watcher;
};

}  // namespace ember::api
