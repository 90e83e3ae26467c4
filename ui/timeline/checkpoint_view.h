#pragma once

#include "core/analysis/timeline/timeline.h"
#include "ui/common/job.h"

#include <QWidget>

class QToolButton;

namespace ember::ui {

class ColourLegend;
class ElidedLabel;
class Heatmap;
class Panel;
class Plot;
class SliceBar;

/// One tensor at one checkpoint of a run: its values, or their change since the checkpoint before.
class CheckpointView : public QWidget {
    Q_OBJECT
public:
    explicit CheckpointView(QWidget* parent = nullptr);

    /// Keeps the zoom while the tensor stays the same, and reads nothing where the picture would be the same.
    void showTensor(const Timeline& timeline, std::size_t tensor, std::size_t checkpoint);
    void showMessage(const QString& message);

private:
    struct Request {
        std::string path;  ///< Empty for no request.
        QString title;
        CheckpointFile checkpoint;
        std::optional<CheckpointFile> previous;
        std::vector<std::pair<double, double>> ranges;  ///< Of the tensor's values at each checkpoint.
        bool change = false;

        bool operator==(const Request&) const = default;
    };
    struct Frame;

    static Frame frameFor(const Request& request, Progress& progress);
    void load();
    void clear(const QString& message);
    void present(const Request& request, const Frame& frame);
    void showPlane();

    Request m_wanted;
    std::shared_ptr<const Frame> m_frame;
    std::optional<std::pair<std::string, Shape>> m_laidOut;  ///< The tensor that the slice bar and the zoom are for.
    JobRunner m_job;
    Panel* m_panel;
    QToolButton* m_showChange;
    SliceBar* m_slices;
    Heatmap* m_heatmap;
    Plot* m_line;
    ColourLegend* m_legend;
    ElidedLabel* m_readout;
};

}  // namespace ember::ui
