#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

namespace ember {

/// Shared between long work and whoever watches it. The work reports; the watcher polls and may cancel.
class Progress {
public:
    /// Starts a stage of `total` units; zero means that the length is unknown.
    void begin(std::string task, std::uint64_t total = 0);
    /// Adds finished units, from any thread. Like every call for the work, it fails with Cancelled after `cancel`.
    void advance(std::uint64_t units);
    /// Sets the finished units, for work that knows its position instead.
    void reach(std::uint64_t units);
    void checkCancelled() const;

    void cancel() { m_cancelled = true; }
    bool isCancelled() const { return m_cancelled; }
    std::string task() const;
    std::optional<double> fraction() const;

private:
    mutable std::mutex m_mutex;
    std::string m_task;
    std::atomic<std::uint64_t> m_done = 0;
    std::atomic<std::uint64_t> m_total = 0;
    std::atomic<bool> m_cancelled = false;
};

}  // namespace ember
