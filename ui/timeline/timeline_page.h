#pragma once

#include "core/analysis/timeline/timeline.h"
#include "ui/common/job.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QPushButton;
class QSlider;
class QTableView;

namespace ember::ui {

class Banner;
class CheckpointView;
class ElidedLabel;
class LayerModel;
class Panel;
class Plot;

/// A training run: its logs beside each layer's norm and change, and a slider through its checkpoints.
class TimelinePage : public QWidget {
    Q_OBJECT
public:
    explicit TimelinePage(std::filesystem::path folder, QWidget* parent = nullptr);
    ~TimelinePage() override;

    /// Reads the folder again, for a run that is still going.
    void reload();

signals:
    void foundNoRun(const ember::Error& reason);
    void openRequested(const std::filesystem::path& file);
    /// The earlier of the two is `a`.
    void compareRequested(const std::filesystem::path& a, const std::filesystem::path& b);

private:
    struct MetricPane {
        Panel* panel;
        QComboBox* choice;
        Plot* plot;
    };

    QWidget* makePlots();
    QWidget* makeScrubber();
    QWidget* makeLayerTable();
    void offerMeasuring(TrainingRun run, std::uint64_t bytes);
    void measure(TrainingRun run);
    void present(std::shared_ptr<const Timeline> timeline);
    void showFailure(const Error& error);
    void showFindings();
    void showMetric(const MetricPane& pane);
    void showLayer();
    void showCheckpoint();
    void scrubTo(double step);
    void selectLayer(std::size_t tensor);
    std::optional<std::size_t> selectedLayer() const;
    std::vector<Plot*> plots() const;

    std::filesystem::path m_folder;
    std::shared_ptr<const Timeline> m_timeline;  ///< Has no figures while the checkpoints are being measured.
    JobRunner m_job;

    Banner* m_banner;
    ElidedLabel* m_summary;
    QWidget* m_content;
    std::array<MetricPane, 2> m_metrics{};
    Plot* m_norms;
    Plot* m_changes;
    QWidget* m_scrubber = nullptr;
    QSlider* m_slider;
    QLabel* m_place;
    QComboBox* m_other;
    bool m_otherIsChosen = false;  ///< Until the user picks one, it is the checkpoint before the current one.
    QPushButton* m_open = nullptr;
    QPushButton* m_compare = nullptr;
    LayerModel* m_layers;
    QTableView* m_table;
    CheckpointView* m_view;
};

}  // namespace ember::ui
