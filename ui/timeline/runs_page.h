#pragma once

#include "ui/timeline/timeline_charts.h"

#include <QWidget>

#include <array>

class QComboBox;
class QLabel;
class QPushButton;
class QTreeWidget;

namespace ember::ui {

class Banner;
class CriterionChoice;
class ElidedLabel;
class MetricPanes;
class RowTable;
class RunWatcher;

/// Several training runs: their curves in one plot per metric, what their configs differ in, and a way to their
/// weights.
class RunsPage : public QWidget {
    Q_OBJECT
public:
    explicit RunsPage(QWidget* parent);

    /// Those that it has already are passed over.
    void add(const std::vector<std::filesystem::path>& folders);
    std::vector<std::filesystem::path> folders() const;
    void reload();

signals:
    void runsChanged();
    void runRequested(const std::filesystem::path& folder);
    void compareRequested(const std::filesystem::path& a, const std::filesystem::path& b);

protected:
    void changeEvent(QEvent* event) override;

private:
    /// One of the two checkpoints whose weights are to be compared.
    struct Side {
        QComboBox* run;
        QComboBox* checkpoint;
        std::optional<std::uint64_t> pickedStep;
        std::vector<CheckpointFile> offered;
    };

    QWidget* makeRunList();
    QWidget* makeWeightsRow();
    void removeCurrent();
    void follow();
    void showRuns();
    void showCurves();
    void showSettings();
    void showSides();

    std::vector<RunWatcher*> m_watchers;
    std::vector<ComparedRun> m_runs;  ///< One per watcher; without a timeline until its folder holds a run.
    std::array<Side, 2> m_sides{};

    Banner* m_banner;
    QLabel* m_heading;
    ElidedLabel* m_summary;
    CriterionChoice* m_criterion;
    MetricPanes* m_metrics = nullptr;
    QTreeWidget* m_list;
    RowTable* m_settings;
    QLabel* m_noDifferences;
    QPushButton* m_remove = nullptr;
    QPushButton* m_compare = nullptr;
};

}  // namespace ember::ui
