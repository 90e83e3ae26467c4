#pragma once

#include "core/render/plane.h"

#include <QWidget>

class QComboBox;
class QGridLayout;

namespace ember::ui {

/// Chooses how a tensor is laid flat: tiles, or two axes and a slider for each of the others.
class SliceBar : public QWidget {
    Q_OBJECT
public:
    explicit SliceBar(QWidget* parent = nullptr);

    /// Emits nothing.
    void setPlaneLayout(Shape shape, PlaneLayout layout);
    void showSliceOf(const Shape& index) {
        m_layout.slice = index;
        refresh();
    }
    const PlaneLayout& planeLayout() const { return m_layout; }

signals:
    void planeLayoutChanged();

private:
    void refresh();
    void addSlider(std::size_t axis);
    void chooseAxis(std::size_t& chosen, std::size_t& other, int axis);

    Shape m_shape;
    PlaneLayout m_layout;
    QComboBox* m_mode;
    QWidget* m_axes;
    QComboBox* m_rows;
    QComboBox* m_columns;
    QWidget* m_sliders;
    QGridLayout* m_sliderGrid;
};

}  // namespace ember::ui
