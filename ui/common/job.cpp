#include "ui/common/job.h"

#include "core/base/platform/system.h"

#include <QCoreApplication>
#include <QThreadPool>

#include <atomic>
#include <tuple>
#include <utility>

namespace ember::ui {
namespace {

/// Far more than there are cores, so that a short job never queues behind long ones.
constexpr int mostThreads = 32;

int undeliveredJobs = 0;

// Qt orders a task's start, its end and its event already, but with locks that ThreadSanitizer cannot see. The atomics
// below repeat those three orders, so that `./dev races` reports only real races.
std::atomic<unsigned> finishedTasks = 0;

QThreadPool& pool() {
    static QThreadPool* const threads = [] {
        auto* made = new QThreadPool;
        made->setMaxThreadCount(mostThreads);
        qAddPostRoutine(waitForWorkers);
        return made;
    }();
    return *threads;
}

class Task : public QRunnable {
public:
    explicit Task(std::function<void()> work) : m_work(std::move(work)) {
        m_isMade.store(true, std::memory_order_release);
    }

    void run() override {
        std::ignore = m_isMade.load(std::memory_order_acquire);
        runInBackground();
        std::exchange(m_work, nullptr)();
        finishedTasks.fetch_add(1, std::memory_order_release);
    }

private:
    std::function<void()> m_work;
    std::atomic<bool> m_isMade;
};

/// Made on the UI thread, and posted back to it by a task that has finished.
class Delivery : public QEvent {
public:
    explicit Delivery(std::function<void()> deliver) : QEvent(User), m_deliver(std::move(deliver)) {}

    /// Qt owns the event from here on.
    void post(QObject* receiver) {
        m_isPosted.store(true, std::memory_order_release);
        QCoreApplication::postEvent(receiver, this);
    }

    void arrive() {
        std::ignore = m_isPosted.load(std::memory_order_acquire);
        m_deliver();
    }

private:
    std::function<void()> m_deliver;
    std::atomic<bool> m_isPosted;
};

class Receiver : public QObject {
protected:
    void customEvent(QEvent* event) override { static_cast<Delivery*>(event)->arrive(); }
};

QObject* receiver() {
    static auto* const only = new Receiver;
    return only;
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

    auto* delivery = new Delivery([job = m_current] {
        if (JobRunner* runner = std::exchange(job->runner, nullptr)) {
            --undeliveredJobs;
            runner->m_current.reset();
            emit runner->runningChanged(false);
            std::exchange(job->deliver, nullptr)();
        }
        discardLater(std::move(job->outcome));
    });
    // The delivery keeps the job alive until it is posted.
    pool().start(
        new Task([&progress = m_current->progress, work = std::move(work), delivery, to = receiver()]() mutable {
            std::exchange(work, nullptr)(progress);
            delivery->post(to);
        }));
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
    pool().start(new Task([garbage = std::move(garbage)]() mutable { garbage.reset(); }));
}

void waitForWorkers() {
    pool().waitForDone();
    std::ignore = finishedTasks.load(std::memory_order_acquire);
}

bool anyJobIsRunning() {
    return undeliveredJobs > 0;
}

}  // namespace ember::ui
