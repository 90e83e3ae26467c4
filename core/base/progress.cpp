#include "core/base/progress.h"

#include "core/base/error.h"

#include <algorithm>

namespace ember {

void Progress::begin(std::string task, std::uint64_t total) {
    checkCancelled();
    const std::lock_guard lock(m_mutex);
    m_task = std::move(task);
    m_done = 0;
    m_total = total;
}

void Progress::advance(std::uint64_t units) {
    m_done.fetch_add(units, std::memory_order_relaxed);
    checkCancelled();
}

void Progress::reach(std::uint64_t units) {
    m_done.store(units, std::memory_order_relaxed);
    checkCancelled();
}

void Progress::checkCancelled() const {
    if (m_cancelled)
        fail(ErrorCode::Cancelled, "the work was cancelled");
}

std::string Progress::task() const {
    const std::lock_guard lock(m_mutex);
    return m_task;
}

std::optional<double> Progress::fraction() const {
    const std::uint64_t total = m_total;
    if (total == 0)
        return std::nullopt;
    return std::min(1.0, static_cast<double>(m_done) / static_cast<double>(total));
}

}  // namespace ember
