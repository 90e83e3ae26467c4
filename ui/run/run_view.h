#pragma once

#include "core/api/running/finished_run.h"
#include "core/runtime/activations.h"
#include "ui/common/banner.h"
#include "ui/common/job.h"

#include <QWidget>

class QVBoxLayout;

namespace ember::ui {

/// A run, and those of its activations that the user has looked at.
struct FinishedRun : api::FinishedRun {
    std::shared_ptr<runtime::ActivationCache> activations;
};
using RunPtr = std::shared_ptr<const FinishedRun>;

/// One tab of the Run page: a banner, the progress of its work, and its content. It works only while it is in sight.
class RunView : public QWidget {
    Q_OBJECT
public:
    RunView();
    ~RunView() override;

    void setRun(RunPtr run);

signals:
    /// The user wants to see what this node gave.
    void nodeChosen(std::size_t node);

protected:
    /// There is a new run to show.
    virtual void present() = 0;
    void showEvent(QShowEvent* event) override;

    /// Calls `done` with the outcome of `work`, or shows its error.
    template <typename Work, typename Done>
    void start(JobRunner& runner, Work work, Done done) {
        runner.start(
            std::move(work),
            [this, done = std::move(done)](auto&& value) {
                m_banner->hide();
                done(std::forward<decltype(value)>(value));
            },
            [this](const Error& error) { m_banner->showError(error); });
    }

    const RunPtr& run() const { return m_run; }
    JobRunner& job() { return m_job; }
    Banner& banner() const { return *m_banner; }
    QVBoxLayout& column() const { return *m_column; }

private:
    RunPtr m_run;
    bool m_isStale = false;
    JobRunner m_job;
    Banner* m_banner;
    QVBoxLayout* m_column;
};

}  // namespace ember::ui
