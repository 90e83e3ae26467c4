#pragma once

#include "core/analysis/timeline/timeline.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QPushButton;
class QSlider;
class QTableView;

namespace ember::ui {

class Banner;
class CheckpointView;
class CriterionChoice;
class ElidedLabel;
class LayerModel;
class MetricPanes;
class Plot;
class RunWatcher;

/// A training run: its logs beside each layer's norm and change, and a slider through its checkpoints.
class TimelinePage : public QWidget {
    Q_OBJECT
public:
    TimelinePage(RunWatcher& watcher, QWidget* parent);
    ~TimelinePage() override;

signals:
    void openRequested(const std::filesystem::path& file);
    /// The earlier of the two is `a`.
    void compareRequested(const std::filesystem::path& a, const std::filesystem::path& b);

private:
    QWidget* makePlots();
    QWidget* makeScrubber();
    QWidget* makeLayerTable();
    void follow();
    void showCheckpoints();
    void showFindings();
    void showMetrics();
    void showLayer();
    void showCheckpoint();
    void scrubTo(double step);
    void selectLayer(std::size_t tensor);
    std::optional<std::size_t> selectedLayer() const;
    std::vector<Plot*> plots() const;

    RunWatcher& m_watcher;
    std::shared_ptr<const Timeline> m_timeline;
    std::optional<Best> m_best;
    /// What the user has picked. Without a pick, the page shows the newest checkpoint, and the one before as the other.
    std::optional<std::uint64_t> m_pickedStep;
    std::optional<std::uint64_t> m_otherStep;
    QString m_findings;  ///< A banner that the user has closed comes back only with news.
    bool m_hasShownNonFinite = false;

    Banner* m_banner;
    ElidedLabel* m_summary;
    QWidget* m_bestRow;
    QPushButton* m_showBest = nullptr;
    CriterionChoice* m_criterion;
    QWidget* m_content;
    MetricPanes* m_metrics = nullptr;
    Plot* m_norms;
    Plot* m_changes;
    std::vector<QWidget*> m_checkpointParts;
    QSlider* m_slider;
    QLabel* m_place;
    QComboBox* m_other;
    QPushButton* m_open = nullptr;
    QPushButton* m_compare = nullptr;
    LayerModel* m_layers;
    QTableView* m_table;
    CheckpointView* m_view;
};

}  // namespace ember::ui
