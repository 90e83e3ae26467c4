#include "ui/timeline/run_watcher.h"

#include "core/analysis/timeline/run_follower.h"
#include "core/api/timeline.h"

#include <algorithm>

namespace ember::ui {

RunWatcher::RunWatcher(std::filesystem::path folder, std::uint64_t mostBytes, QObject* parent)
    : QObject(parent), m_folder(std::move(folder)), m_mostBytes(mostBytes) {
    m_timer.setSingleShot(true);
    connect(&m_timer, &QTimer::timeout, this, [this] { start(m_polls, 0); });
    restart();
}

RunWatcher::~RunWatcher() {
    discardLater(std::move(m_timeline));
    discardLater(std::move(m_follower));
}

void RunWatcher::restart() {
    discardLater(std::exchange(m_follower, api::followRun(m_folder)));
    m_failure.reset();
    start(m_slowJobs, 0);
}

void RunWatcher::measureAll() {
    m_mostBytes = UINT64_MAX;
    start(m_slowJobs, m_mostBytes);
}

void RunWatcher::start(JobRunner& runner, std::uint64_t mostBytes) {
    m_timer.stop();
    m_polls.abandon();
    m_isMeasuring = mostBytes > 0;
    m_stopwatch.start();
    runner.start(
        [follower = m_follower, mostBytes](Progress& progress) { return follower->update(mostBytes, progress); },
        [this](Result<std::shared_ptr<const Timeline>> result) { receive(std::move(result)); });
}

void RunWatcher::receive(Result<std::shared_ptr<const Timeline>> result) {
    // A folder that is slow to look at is looked at less often.
    constexpr qint64 shortestPause = 1000;
    constexpr qint64 longestPause = 10'000;
    const bool wasMeasuring = m_isMeasuring;
    m_timer.start(
        static_cast<int>(std::clamp(wasMeasuring ? 0 : 10 * m_stopwatch.elapsed(), shortestPause, longestPause)));
    if (!result && result.error().code == ErrorCode::Cancelled && m_timeline) {
        m_mostBytes = 0;
        start(m_polls, 0);
        return;
    }
    if (!result) {
        if (result.error().code == ErrorCode::Cancelled)
            m_timer.stop();
        // A log that is being rewritten is empty for a moment.
        if (m_timeline && !std::exchange(m_hasMissedOnce, true))
            return;
        discardLater(std::move(m_timeline));
        const std::optional<Error> before = std::exchange(m_failure, result.error());
        if (!before || before->code != result.error().code)
            emit changed();
        return;
    }
    m_hasMissedOnce = false;
    m_failure.reset();
    const std::uint64_t unmeasured = (*result)->unmeasuredBytes;
    const bool measures = !wasMeasuring && unmeasured > 0 && unmeasured <= m_mostBytes;
    if (measures)
        start(m_slowJobs, m_mostBytes);
    // The first logs are shown at once. Later ones wait for their checkpoint's figures, so that nothing flickers.
    if (*result == m_timeline || (measures && m_timeline))
        return;
    discardLater(std::exchange(m_timeline, std::move(*result)));
    emit changed();
}

}  // namespace ember::ui
