#include "ui/run/profile_view.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/row_table.h"
#include "ui/common/text.h"
#include "ui/common/wording.h"

#include <QBoxLayout>

namespace ember::ui {

std::vector<runtime::StepProfile> profileOf(const FinishedRun& run, Progress& progress) {
    constexpr double secondsToSpend = 1;
    constexpr double mostRuns = 15;
    return run.session->profile(
        run.inputs, static_cast<std::size_t>(std::clamp(secondsToSpend / run.seconds, 1.0, mostRuns)), progress);
}

ProfileView::ProfileView()
    : m_total(new ElidedLabel({}, TextStyle::Muted)), m_table(new RowTable("profile", tr("Steps of the run"))) {
    addAll(&column(), {m_total, {m_table, 1}});
    connect(m_table, &QTreeView::activated, this, [this](const QModelIndex& index) {
        if (const runtime::StepProfile& step = m_steps->at(index.row()); !step.nodes.empty())
            emit nodeChosen(step.nodes.front());
    });
}

void ProfileView::present() {
    m_table->setRows({});
    m_total->setFullText({});
    start(
        job(),
        [run = run()](Progress& progress) {
            auto steps = std::make_shared<std::vector<runtime::StepProfile>>(profileOf(*run, progress));
            std::ranges::stable_sort(*steps, std::greater(), &runtime::StepProfile::seconds);
            return steps;
        },
        [this](std::shared_ptr<const std::vector<runtime::StepProfile>> steps) {
            m_steps = std::move(steps);
            double total = 0;
            for (const runtime::StepProfile& step : *m_steps)
                total += step.seconds;
            m_total->setFullText(
                tr("%1 take %2 once warm. Nodes with “+” are fused. Double-click a row to see its node.")
                    .arg(toQString(counted(m_steps->size(), "step")), toQString(formatSeconds(total))));
            const auto rowAt = [all = m_steps, run = run(), total](std::size_t index) {
                const runtime::StepProfile& step = (*all)[index];
                const double share = total > 0 ? step.seconds / total : 0;
                return Rows::Row{
                    .cells = {step.nodes.empty() ? QString() : displayText(run->nameOf(step.nodes.front())),
                              displayText(step.operation), displayText(step.implementation),
                              toQString(formatSeconds(step.seconds)) + "  ·  " + formatShare(share)},
                    .share = share};
            };
            m_table->setRows({{tr("Node"), tr("Operation"), tr("Implementation"), tr("Time")}, m_steps->size(), rowAt});
        });
}

}  // namespace ember::ui
