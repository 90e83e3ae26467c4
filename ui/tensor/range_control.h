#pragma once

#include "core/render/distribution.h"
#include "ui/common/job.h"

#include <QFrame>

class QComboBox;
class QLabel;
class QLineEdit;
class QToolButton;

namespace ember::ui {

class HistogramPlot;

/// What the user chose; whatever is absent follows the values.
struct ColourChoice {
    std::optional<ColourMap> map;
    std::optional<ValueRange> range;
    bool logarithmic = false;
};

/// A tensor's histogram, which doubles as the control of its colour range.
class RangeControl : public QFrame {
    Q_OBJECT
public:
    explicit RangeControl(QWidget* parent = nullptr);

    /// Emits nothing.
    void setTensor(Tensor tensor, Distribution distribution, const ColourChoice& choice);
    void clear();
    const ColourChoice& choice() const { return m_choice; }
    ColourScale scale() const;
    HistogramPlot* plot() const { return m_plot; }

signals:
    void scaleChanged();
    void failed(const ember::Error& error);

private:
    void choose(std::optional<ValueRange> range);
    void chooseTyped(QLineEdit* edit);
    void fit();
    void showRange();
    void showHistogram();
    void plotHistogram(const Histogram& histogram);

    Tensor m_tensor;
    Distribution m_distribution;
    ColourChoice m_choice;
    JobRunner m_job;
    HistogramPlot* m_plot;
    QComboBox* m_map;
    QLineEdit* m_low;
    QLineEdit* m_high;
    QToolButton* m_log;
    QLabel* m_beyond;
};

}  // namespace ember::ui
