#pragma once

#include "core/analysis/timeline/timeline.h"
#include "ui/common/job.h"

#include <QElapsedTimer>
#include <QTimer>

namespace ember {
class RunFollower;
}

namespace ember::ui {

/// Looks at a run's folder about once a second, also while its tab is hidden, so that each checkpoint is measured
/// before it is deleted.
class RunWatcher : public QObject {
    Q_OBJECT
public:
    /// Checkpoints are measured while that reads at most `mostBytes` at a time.
    RunWatcher(std::filesystem::path folder, std::uint64_t mostBytes, QObject* parent);
    ~RunWatcher() override;

    const std::filesystem::path& folder() const { return m_folder; }
    /// Null before the first reading, and while the folder holds no run.
    const std::shared_ptr<const Timeline>& timeline() const { return m_timeline; }
    const std::optional<Error>& failure() const { return m_failure; }
    /// The work that may take long enough for a progress bar.
    JobRunner& slowJobs() { return m_slowJobs; }
    /// Whether checkpoints wait for `measureAll`.
    bool awaitsConsent() const { return m_timeline && m_timeline->unmeasuredBytes > m_mostBytes; }
    void measureAll();
    /// Reads all logs again.
    void restart();

signals:
    /// There is another timeline, or a failure.
    void changed();

private:
    void start(JobRunner& runner, std::uint64_t mostBytes);
    void receive(Result<std::shared_ptr<const Timeline>> result);

    std::filesystem::path m_folder;
    std::uint64_t m_mostBytes;
    std::shared_ptr<RunFollower> m_follower;
    std::shared_ptr<const Timeline> m_timeline;
    std::optional<Error> m_failure;
    bool m_hasMissedOnce = false;
    bool m_isMeasuring = false;
    JobRunner m_polls;
    JobRunner m_slowJobs;
    QTimer m_timer;
    QElapsedTimer m_stopwatch;
};

}  // namespace ember::ui
