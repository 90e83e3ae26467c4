#include "ui/compare/token_changes_view.h"

#include "core/api/diffing/details.h"
#include "core/base/text.h"
#include "core/render/diff_wording.h"
#include "ui/common/job_bar.h"
#include "ui/common/panels.h"
#include "ui/common/row_table.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QBoxLayout>

#include <cmath>

namespace ember::ui {
namespace {

constexpr std::size_t mostTokens = 1000;

Rows::Row rowOf(const api::TokenChange& change, double largest) {
    QString token = change.token ? "“" + displayText(*change.token) + "”" : QString();
    if (change.otherToken)
        token += " → “" + displayText(*change.otherToken) + "”";
    const bool isFinite = std::isfinite(change.distance);
    return {.cells = {token, QString::number(change.id), toQString(formatPercent(change.relative)),
                      toQString(formatNumber(change.distance))},
            .mark = isFinite ? Rows::Mark::None : Rows::Mark::Fault,
            .share = isFinite && largest > 0 ? std::optional(change.distance / largest) : std::nullopt};
}

}  // namespace

TokenChangesView::TokenChangesView(QWidget* parent) : QWidget(parent), m_row(tightRow(space(2), this)) {
    m_row->setContentsMargins(0, space(2), 0, 0);
    new JobBar(m_job, this);
}

TokenChangesView::~TokenChangesView() {
    discardLater(std::move(m_comparison));
}

void TokenChangesView::setComparison(ComparisonPtr comparison) {
    m_job.abandon();
    discardLater(std::exchange(m_comparison, std::move(comparison)));
    m_isStale = m_comparison != nullptr;
    clear();
    if (isVisible())
        load();
}

void TokenChangesView::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    load();
}

void TokenChangesView::clear() {
    while (const std::unique_ptr<QLayoutItem> item{m_row->takeAt(0)})
        delete item->widget();
}

void TokenChangesView::load() {
    if (!std::exchange(m_isStale, false))
        return;
    clear();
    m_job.start(
        [comparison = m_comparison](Progress& progress) { return tokenChangesOf(*comparison, mostTokens, progress); },
        [this](std::vector<api::TokenChanges> all) {
            for (api::TokenChanges& changes : all)
                addTable(std::move(changes));
        },
        [this](const Error& error) {
            m_isStale = true;
            QLabel* message = paragraph(displayText(error.message()));
            message->setAlignment(Qt::AlignCenter);
            m_row->addWidget(message);
        });
}

void TokenChangesView::addTable(api::TokenChanges changes) {
    auto* table = new RowTable("changedTokens", tr("The tokens that moved furthest"));
    auto* panel = new Panel(displayText(changes.path), table);
    QString caption = tr("%1 of %2 changed.")
                          .arg(toQString(formatExactCount(changes.changed)), toQString(counted(changes.rows, "row")));
    if (changes.changed > changes.largest.size())
        caption += tr(" These %1 moved furthest.").arg(toQString(formatExactCount(changes.largest.size())));
    panel->addFooter(paragraph(caption, TextStyle::Caption));
    m_row->addWidget(panel, 1);
    double largest = 0;
    for (const api::TokenChange& change : changes.largest)
        largest = std::isfinite(change.distance) ? std::max(largest, change.distance) : largest;
    const std::size_t count = changes.largest.size();
    table->setRows({.headers = {tr("Token"), tr("Id"), tr("Change"), "‖B − A‖"},
                    .count = count,
                    .rowAt = [tokens = std::move(changes.largest), largest](std::size_t row) {
                        return rowOf(tokens[row], largest);
                    }});
}

}  // namespace ember::ui
