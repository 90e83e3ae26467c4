#include "ui/run/run_view.h"

#include "ui/common/controls.h"
#include "ui/common/job_bar.h"
#include "ui/common/widgets.h"

#include <QBoxLayout>

namespace ember::ui {

RunView::RunView() : m_banner(new Banner), m_column(makeColumn(this, 2, 2)) {
    addAll(m_column, {m_banner, new JobBar(m_job)});
}

RunView::~RunView() {
    discardLater(std::move(m_run));
}

void RunView::setRun(RunPtr run) {
    discardLater(std::exchange(m_run, std::move(run)));
    m_job.abandon();
    m_isStale = !isVisible();
    if (!m_isStale)
        present();
}

void RunView::showEvent(QShowEvent* /*event*/) {
    if (std::exchange(m_isStale, false))
        present();
}

}  // namespace ember::ui
