#pragma once

#include "core/render/plane.h"
#include "ui/common/job.h"
#include "ui/compare/pair_statistics.h"

#include <QWidget>

class QHBoxLayout;
class QLabel;
class QToolButton;
class QTreeWidget;

namespace ember::ui {

class ColourLegend;
class ElidedLabel;
class Heatmap;
class Panel;
class Plot;
class SliceBar;
class SpectrumView;

/// One row of a comparison: A, B and B − A with linked zoom, their histograms, their density and the largest changes.
class PairDetail : public QWidget {
    Q_OBJECT
public:
    explicit PairDetail(QWidget* parent = nullptr);

    void showRow(DiffRow row, Tolerance tolerance);
    void showField(const FieldChange& field);
    void showMessage(const QString& title, const QString& message);
    /// Beside the title.
    void addControl(QWidget* control);

signals:
    void failed(const ember::Error& error);

private:
    struct Pane {
        Panel* panel;
        Heatmap* heatmap;
        ColourLegend* legend;
    };

    QWidget* makePictures();
    QWidget* makeSummaries();
    void load();
    void present(PairStatistics statistics);
    void showPlanes();
    void showLines();
    void showSummaries();
    void showSpectrum();
    void showReadout(std::size_t side, std::optional<std::uint64_t> position);
    void reveal(std::uint64_t position);

    DiffRow m_row;
    Tolerance m_tolerance;
    PairStatistics m_statistics;
    Shape m_shape;  ///< That which the slice bar and the viewport are for.
    JobRunner m_job;

    QHBoxLayout* m_header;
    ElidedLabel* m_title;
    QLabel* m_caption;
    QLabel* m_message;
    QWidget* m_content;
    QToolButton* m_fit;
    QToolButton* m_showSpectrum;
    SliceBar* m_slices;
    std::array<Pane, 3> m_panes{};
    Plot* m_lines;
    Plot* m_deltaLine;
    Panel* m_linesPanel = nullptr;
    Panel* m_deltaLinePanel = nullptr;
    ElidedLabel* m_readout;
    Plot* m_histograms;
    Plot* m_density;
    QTreeWidget* m_changes;
    Panel* m_densityPanel = nullptr;
    Panel* m_changesPanel = nullptr;
    SpectrumView* m_spectrum = nullptr;  ///< Made when first asked for.
    QWidget* m_summaries = nullptr;
};

}  // namespace ember::ui
