#pragma once

#include "core/analysis/timeline/training_run.h"
#include "ui/plots/plot.h"

#include <QComboBox>

class QBoxLayout;

// What the page of one run and the page of several have in common.

namespace ember::ui {

class Panel;

/// Keeps the choice where its text is still there, and does nothing where the items are the same.
void setItems(QComboBox& box, const QStringList& items);
/// "epoch 4".
QString nameOfStep(const TrainingRun& run, std::size_t checkpoint);
/// "6 checkpoints · logs of 7 epochs · epoch 7 is partial (40% done)".
QString summaryOf(const TrainingRun& run);

/// A row of plots, each with a choice of the metric where there are more than plots.
class MetricPanes : public QObject {
    Q_OBJECT
public:
    using Charts = std::function<Chart(const std::string& name)>;

    MetricPanes(std::size_t count, QBoxLayout& row, QObject* parent);

    /// Each plot keeps its zoom, and its metric if the user has chosen that.
    void show(std::vector<std::string> names, Charts charts);
    std::vector<Plot*> plots() const;

private:
    struct Pane {
        Panel* panel;
        QComboBox* choice;
        Plot* plot;
        bool isChosen = false;
    };

    void draw(const Pane& pane) const;

    std::vector<Pane> m_panes;
    std::vector<std::string> m_names;
    Charts m_charts;
};

/// Zooming in one of them zooms all that count the same along x.
void zoomTogether(const std::vector<Plot*>& plots);

/// Shows which metric decides the best epoch, and lets the user choose another.
class CriterionChoice : public QComboBox {
    Q_OBJECT
public:
    CriterionChoice();

    /// Nothing until the user has chosen.
    const std::optional<Criterion>& chosen() const { return m_chosen; }
    void offer(std::span<const TrainingRun* const> runs, const std::optional<Criterion>& inForce);

signals:
    void criterionChosen();

private:
    std::vector<Criterion> m_offered;
    std::optional<Criterion> m_chosen;
};

}  // namespace ember::ui
