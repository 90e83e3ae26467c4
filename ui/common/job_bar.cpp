#include "ui/common/job_bar.h"

#include "ui/common/controls.h"
#include "ui/common/job.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QHBoxLayout>
#include <QProgressBar>
#include <QPushButton>

namespace ember::ui {
namespace {
constexpr int quietMilliseconds = 200;
constexpr int refreshMilliseconds = 80;
constexpr int steps = 1000;
}  // namespace

JobBar::JobBar(JobRunner& runner, QWidget* view)
    : Notice(Kind::Progress, view), m_runner(&runner), m_task(new ElidedLabel({}, TextStyle::Muted)),
      m_bar(new QProgressBar) {
    m_bar->setTextVisible(false);
    m_bar->setMinimumWidth(space(15));
    m_bar->setAccessibleName(tr("Progress"));
    auto* cancel = named(new QPushButton(tr("Cancel")), "cancelJob");
    cancel->setAutoDefault(false);

    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(space(2), 0, 0, 0);
    row->setSpacing(space(3));
    addAll(row, {m_task, {m_bar, 1}, cancel});
    setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
    setAutoFillBackground(true);  // it may lie over an older one

    connect(cancel, &QPushButton::clicked, &runner, &JobRunner::cancel);
    connect(&runner, &JobRunner::runningChanged, this, &JobBar::follow);
    connect(&m_timer, &QTimer::timeout, this, &JobBar::refresh);
    follow(runner.isRunning());
}

void JobBar::follow(bool running) {
    hide();
    if (running)
        m_timer.start(quietMilliseconds);
    else
        m_timer.stop();
}

void JobBar::refresh() {
    const Progress* progress = m_runner ? m_runner->progress() : nullptr;
    if (!progress) {
        follow(false);
        return;
    }
    const QString task = displayText(progress->task());
    m_task->setFullText(progress->isCancelled() ? tr("Cancelling…") : task.isEmpty() ? tr("Working…") : task);
    const std::optional<double> fraction = progress->fraction();
    m_bar->setRange(0, fraction ? steps : 0);
    m_bar->setValue(static_cast<int>(fraction.value_or(0) * steps));
    m_timer.setInterval(refreshMilliseconds);
    show();
}

}  // namespace ember::ui
