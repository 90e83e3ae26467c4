#include "ui/compare/spectrum_view.h"

#include "core/api/diffing/details.h"
#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/job_bar.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/plots/plot.h"

#include <QBoxLayout>

#include <numeric>

namespace ember::ui {

SpectrumView::SpectrumView(Qt::Orientation orientation, QWidget* parent)
    : QWidget(parent), m_plot(named(new Plot, "spectrum", tr("Singular values"))),
      m_figures(named(paragraph(), "spectrumFigures")) {
    auto* content = new QWidget;
    const bool isWide = orientation == Qt::Horizontal;
    QBoxLayout* box = isWide ? static_cast<QBoxLayout*>(tightRow(space(3), content)) : tightColumn(space(2), content);
    m_figures->setAlignment(Qt::AlignTop);
    addAll(box, {{m_plot, 3}, {m_figures, isWide ? 2 : 0}});
    m_panel = new Panel(tr("Spectrum"), content);
    tightColumn(0, this)->addWidget(m_panel);
    new JobBar(m_job, this);
    showRow({});
}

void SpectrumView::showRow(DiffRow row) {
    m_job.abandon();
    m_row = std::move(row);
    m_isStale = (m_row.a && hasSpectrum(*m_row.a)) || (m_row.b && hasSpectrum(*m_row.b));
    const bool isEmpty = !m_row.a && !m_row.b;
    m_panel->setTitle(isEmpty ? tr("Spectrum") : tr("Spectrum of %1").arg(displayText(m_row.path())));
    showMessage(isEmpty ? tr("Select a matrix.") : m_isStale ? QString() : tr("Only a matrix has a spectrum."));
    if (isVisible())
        load();
}

void SpectrumView::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    load();
}

void SpectrumView::showMessage(const QString& message) {
    m_plot->setChart({.emptyText = message});
    m_figures->clear();
}

void SpectrumView::load() {
    if (!std::exchange(m_isStale, false))
        return;
    m_job.start([row = m_row](Progress& progress) { return api::spectraOf(row, progress); },
                [this](const api::RowSpectra& spectra) { present(spectra); },
                [this](const Error& error) {
                    m_isStale = error.code == ErrorCode::Cancelled;
                    showMessage(tr("Not computed."));
                    m_figures->setText(m_isStale ? QString() : displayText(error.message()));
                });
}

void SpectrumView::present(const api::RowSpectra& spectra) {
    Chart chart{.xLabel = tr("singular value, largest first"),
                .wholeX = true,
                .logY = true,
                .zoomable = true,
                .emptyText = tr("All values are zero.")};
    QStringList lines;
    bool isExact = true;
    const auto add = [&](const QString& name, const std::optional<Spectrum>& spectrum, std::size_t ink, bool dashed) {
        if (!spectrum)
            return;
        if (spectrum->norm == 0) {
            lines << tr("%1: all zero").arg(name);
            return;
        }
        isExact &= spectrum->isExact;
        std::vector<double> places(spectrum->values.size());
        std::iota(places.begin(), places.end(), 1);
        chart.series.push_back({.style = places.size() <= 32 ? Series::Style::Dots : Series::Style::Line,
                                .name = name,
                                .ink = seriesInk(ink),
                                .x = std::move(places),
                                .y = spectrum->values,
                                .dashed = dashed});
        lines << tr("%1: effective rank %2, stable rank %3; %4 values hold 90%")
                     .arg(name, toQString(describeEffectiveRank(*spectrum)),
                          toQString(formatNumber(spectrum->stableRank)), toQString(describeRank90(*spectrum)));
    };
    add("A", spectra.a, 1, false);
    add("B", spectra.b, 0, true);
    add("B − A", spectra.change, 3, false);
    if (!isExact)
        lines << tr("These are estimates from the first singular values, as the matrix is large.");
    m_plot->setChart(std::move(chart));
    m_figures->setText(lines.join('\n'));
}

}  // namespace ember::ui
