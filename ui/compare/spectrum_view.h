#pragma once

#include "core/analysis/diff/diff.h"
#include "ui/common/job.h"

#include <QWidget>

class QLabel;

namespace ember::api {
struct RowSpectra;
}

namespace ember::ui {

class Panel;
class Plot;

/// The singular values and ranks of a tensor on both sides and of its change. They are computed only while in sight.
class SpectrumView : public QWidget {
public:
    /// `orientation` says how the plot and the figures are arranged.
    explicit SpectrumView(Qt::Orientation orientation, QWidget* parent = nullptr);

    /// A row with no tensor clears the view.
    void showRow(DiffRow row);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void load();
    void present(const api::RowSpectra& spectra);
    void showMessage(const QString& message);

    DiffRow m_row;
    bool m_isStale = false;
    JobRunner m_job;
    Plot* m_plot;
    QLabel* m_figures;
    Panel* m_panel;
};

}  // namespace ember::ui
