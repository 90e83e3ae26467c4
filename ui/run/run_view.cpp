#include "ui/run/run_view.h"

#include "ui/common/banner.h"
#include "ui/common/job_bar.h"
#include "ui/common/widgets.h"

#include <QBoxLayout>

namespace ember::ui {

RunView::RunView() : m_banner(new Banner), m_column(makeColumn(this, 2, 2)) {
    m_column->addWidget(m_banner);
    m_column->addWidget(new JobBar(m_job));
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

void RunView::showOutcome(const Error* error) {
    if (error)
        m_banner->showError(*error);
    else
        m_banner->hide();
}

}  // namespace ember::ui
