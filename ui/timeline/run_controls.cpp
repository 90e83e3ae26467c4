#include "ui/timeline/run_controls.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/tensor/tensor_text.h"

#include <QBoxLayout>

#include <algorithm>
#include <set>

namespace ember::ui {

void setItems(QComboBox& box, const QStringList& items) {
    bool areSame = box.count() == items.size();
    for (int index = 0; areSame && index < box.count(); ++index)
        areSame = box.itemText(index) == items[index];
    if (areSame)
        return;
    const QSignalBlocker silent(box);
    const QString kept = box.currentText();
    box.clear();
    box.addItems(items);
    box.setCurrentText(kept);
}

QString nameOfStep(const TrainingRun& run, std::size_t checkpoint) {
    return QString("%1 %2").arg(toQString(run.unit)).arg(run.checkpoints[checkpoint].step);
}

QString summaryOf(const TrainingRun& run) {
    using State = CheckpointFile::State;
    const auto count = [&](State state) { return std::ranges::count(run.checkpoints, state, &CheckpointFile::state); };
    QStringList parts{count(State::Present) == 0 ? QObject::tr("no checkpoints")
                                                 : toQString(counted(count(State::Present), "checkpoint"))};
    if (count(State::Deleted) > 0)
        parts.front() += QObject::tr(", %1 deleted").arg(count(State::Deleted));
    if (count(State::Writing) > 0)
        parts.front() += QObject::tr(", %1 being written").arg(count(State::Writing));
    std::size_t epochs = 0;
    std::uint64_t last = 0;
    for (const MetricLog& metric : run.metrics) {
        epochs = std::max(epochs, metric.values.size());
        last = std::max(last, metric.values.back().step);
    }
    if (run.metrics.empty())
        parts << QObject::tr("no logs");
    else if (run.logUnit == "epoch")
        parts << QObject::tr("logs of %1").arg(toQString(counted(epochs, "epoch")));
    else if (run.plannedSteps > last)
        parts << QObject::tr("step %1 of %2")
                     .arg(toQString(formatExactCount(last)), toQString(formatExactCount(run.plannedSteps.value_or(0))));
    else
        parts << QObject::tr("logs up to step %1").arg(toQString(formatExactCount(last)));
    if (run.partial)
        parts << toQString(progressText(run));
    return parts.join(dot);
}

MetricPanes::MetricPanes(std::size_t count, QBoxLayout& row, QObject* parent) : QObject(parent), m_panes(count) {
    for (Pane& pane : m_panes) {
        pane.plot = named(new Plot, "metricPlot");
        pane.choice = makeChoice("metricChoice", tr("Metric"));
        pane.choice->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
        pane.panel = new Panel({}, pane.plot);
        pane.panel->addControl(pane.choice);
        connect(pane.choice, &QComboBox::activated, this, [this, &pane] {
            pane.isChosen = true;
            draw(pane);
        });
        row.addWidget(pane.panel, 1);
    }
}

void MetricPanes::show(std::vector<std::string> names, Charts charts) {
    m_names = std::move(names);
    m_charts = std::move(charts);
    QStringList items;
    std::ranges::transform(m_names, std::back_inserter(items), displayText);
    const bool hasChoice = m_names.size() > m_panes.size();
    for (std::size_t place = 0; place < m_panes.size(); ++place) {
        const Pane& pane = m_panes[place];
        setItems(*pane.choice, items);
        if (!pane.isChosen || !hasChoice)
            pane.choice->setCurrentIndex(place < m_names.size() ? static_cast<int>(place) : -1);
        pane.choice->setVisible(hasChoice);
        pane.panel->setVisible(place < m_names.size());
        pane.panel->setTitle(hasChoice ? QString() : pane.choice->currentText());
        draw(pane);
    }
}

void MetricPanes::draw(const Pane& pane) const {
    const int choice = pane.choice->currentIndex();
    pane.plot->updateChart(choice >= 0 ? m_charts(m_names[choice]) : Chart());
}

std::vector<Plot*> MetricPanes::plots() const {
    std::vector<Plot*> plots;
    std::ranges::transform(m_panes, std::back_inserter(plots), &Pane::plot);
    return plots;
}

void zoomTogether(const std::vector<Plot*>& plots) {
    for (Plot* plot : plots) {
        QObject::connect(plot, &Plot::visibleXChanged, plot, [plot, plots] {
            for (Plot* other : plots) {
                if (other != plot && other->chart().xLabel == plot->chart().xLabel)
                    other->setVisibleX(plot->visibleX());
            }
        });
    }
}

CriterionChoice::CriterionChoice() {
    named(this, "bestBy", tr("What makes the best"));
    setSizeAdjustPolicy(AdjustToContents);
    setMaximumWidth(space(60));
    setPlaceholderText(tr("choose a metric"));
    connect(this, &QComboBox::activated, this, [this](int index) {
        m_chosen = m_offered[index];
        emit criterionChosen();
    });
}

void CriterionChoice::offer(std::span<const TrainingRun* const> runs, const std::optional<Criterion>& inForce) {
    m_offered.clear();
    QStringList items;
    std::set<std::string> seen;
    const auto add = [&](const Criterion& criterion) {
        if (seen.insert(toLowerAscii(criterion.text())).second) {
            m_offered.push_back(criterion);
            items << displayText(criterion.text());
        }
    };
    for (const TrainingRun* run : runs) {
        for (const MetricLog& metric : run->metrics) {
            for (const bool highest : {false, true}) {
                if (isBetterHigh(metric.name).value_or(highest) == highest && !isTiming(metric.name))
                    add({metric.title(), highest, "your choice"});
            }
        }
    }
    if (inForce)
        add(*inForce);
    setItems(*this, items);
    setCurrentIndex(inForce ? findText(displayText(inForce->text()), Qt::MatchFixedString) : -1);
    setToolTip(inForce ? plainToolTip(tr("The best is the one with the %1: %2.")
                                          .arg(displayText(inForce->text()), toQString(inForce->source)))
                       : QString());
}

}  // namespace ember::ui
