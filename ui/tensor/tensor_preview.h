#pragma once

#include "core/tensor/tensor.h"
#include "ui/common/job.h"

#include <QFrame>

namespace ember::ui {

class Heatmap;
class HistogramPlot;
class Plot;

/// A small picture of a tensor above its histogram, for the inspector.
class TensorPreview : public QFrame {
    Q_OBJECT
public:
    explicit TensorPreview(QWidget* parent = nullptr);

    void setTensor(Tensor tensor);

signals:
    /// The picture was clicked: the user wants the full view.
    void activated();

protected:
    void showEvent(QShowEvent* /*event*/) override { load(); }
    void mousePressEvent(QMouseEvent* event) override;

private:
    void load();
    void showMessage(const QString& message);

    std::optional<Tensor> m_pending;  ///< Not read until the preview is in sight.
    JobRunner m_job;
    Heatmap* m_heatmap;
    Plot* m_line;
    HistogramPlot* m_histogram;
};

}  // namespace ember::ui
