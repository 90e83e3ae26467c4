#include "ui/common/job.h"

#include "core/base/system.h"

#include <QCoreApplication>
#include <QThreadPool>

namespace ember::ui {
namespace {

/// Far more than there are cores, so that a short job never queues behind long ones.
constexpr int mostThreads = 32;

int undeliveredJobs = 0;

QThreadPool& pool() {
    static QThreadPool* const threads = [] {
        auto* made = new QThreadPool;
        made->setMaxThreadCount(mostThreads);
        qAddPostRoutine([] { pool().waitForDone(); });
        return made;
    }();
    return *threads;
}

}  // namespace

struct JobRunner::Job {
    Progress progress;
    std::shared_ptr<void> outcome;
    // Only the UI thread touches these two.
    JobRunner* runner = nullptr;
    std::function<void()> deliver;
};

JobRunner::~JobRunner() {
    forget();
}

void JobRunner::launch(std::function<void(Progress&)> work, std::function<void()> deliver,
                       std::shared_ptr<void> outcome) {
    const bool wasRunning = isRunning();
    forget();
    m_current = std::make_shared<Job>();
    m_current->outcome = std::move(outcome);
    m_current->runner = this;
    m_current->deliver = std::move(deliver);
    ++undeliveredJobs;

    pool().start([job = m_current, work = std::move(work), application = QCoreApplication::instance()]() mutable {
        runInBackground();
        work(job->progress);
        work = nullptr;
        QMetaObject::invokeMethod(application, [job = std::move(job)] {
            if (JobRunner* runner = std::exchange(job->runner, nullptr)) {
                --undeliveredJobs;
                runner->m_current.reset();
                emit runner->runningChanged(false);
                std::exchange(job->deliver, nullptr)();
            }
            discardLater(std::move(job->outcome));
        });
    });
    if (!wasRunning)
        emit runningChanged(true);
}

void JobRunner::forget() {
    if (!m_current)
        return;
    --undeliveredJobs;
    m_current->progress.cancel();
    m_current->runner = nullptr;
    m_current->deliver = nullptr;
    m_current.reset();
}

void JobRunner::cancel() {
    if (m_current)
        m_current->progress.cancel();
}

void JobRunner::abandon() {
    if (!m_current)
        return;
    forget();
    emit runningChanged(false);
}

const Progress* JobRunner::progress() const {
    return m_current ? &m_current->progress : nullptr;
}

void discardLater(std::shared_ptr<const void> garbage) {
    if (!garbage)
        return;
    // The box keeps this thread from holding a copy that could turn out to be the last.
    auto box = std::make_shared<std::shared_ptr<const void>>(std::move(garbage));
    pool().start([box] {
        runInBackground();
        box->reset();
    });
}

bool anyJobIsRunning() {
    return undeliveredJobs > 0;
}

}  // namespace ember::ui
