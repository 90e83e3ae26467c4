#pragma once

#include "core/base/error.h"
#include "core/base/progress.h"

#include <QObject>

#include <functional>
#include <memory>

namespace ember::ui {

/// Runs one piece of work at a time off the UI thread. The newest request wins: it cancels the one before, whose
/// result is never delivered. Destroying the runner does the same and does not wait.
class JobRunner : public QObject {
    Q_OBJECT
public:
    explicit JobRunner(QObject* parent = nullptr) : QObject(parent) {}
    ~JobRunner() override;

    /// `work(Progress&)` returns a value or throws; it must own its input and never capture a widget.
    /// `done(Result<Value>)` runs on the UI thread, and may capture whatever owns the runner.
    template <typename Work, typename Done>
    void start(Work work, Done done) {
        using Outcome = Result<std::invoke_result_t<Work&, Progress&>>;
        auto outcome = std::make_shared<std::optional<Outcome>>();
        launch([outcome, work = std::move(work)](
                   Progress& progress) mutable { outcome->emplace(attempt([&] { return work(progress); })); },
               [outcome, done = std::move(done)]() mutable { done(std::move(**outcome)); }, outcome);
    }

    /// The same, with `done(Value)` and `failed(const Error&)` apart.
    template <typename Work, typename Done, typename Failed>
    void start(Work work, Done done, Failed failed) {
        start(std::move(work), [done = std::move(done), failed = std::move(failed)](auto&& outcome) {
            outcome ? done(std::move(*outcome)) : failed(outcome.error());
        });
    }

    /// Asks the work to stop. `done` is still called, with ErrorCode::Cancelled unless the work had finished.
    void cancel();
    /// Asks the work to stop, and never calls its `done`.
    void abandon();
    bool isRunning() const { return m_current != nullptr; }
    /// That of the running job, or null.
    const Progress* progress() const;

signals:
    void runningChanged(bool running);

private:
    struct Job;
    void launch(std::function<void(Progress&)> work, std::function<void()> deliver, std::shared_ptr<void> outcome);
    void forget();

    std::shared_ptr<Job> m_current;
};

/// Lets go of something large off the UI thread: freeing 100,000 tensors or unmapping a file takes a while.
void discardLater(std::shared_ptr<const void> garbage);

/// Blocks until all work has returned, abandoned work too. The program does so at its exit, so no part of a file stays.
void waitForWorkers();

/// Whether any runner's result is still to be delivered.
bool anyJobIsRunning();

}  // namespace ember::ui
