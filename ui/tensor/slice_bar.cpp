#include "ui/tensor/slice_bar.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QComboBox>
#include <QGridLayout>
#include <QSlider>
#include <QSpinBox>

namespace ember::ui {

SliceBar::SliceBar(QWidget* parent)
    : QWidget(parent),
      m_mode(makeChoice("layoutMode", tr("Tiles or one slice"), {tr("All, as tiles"), tr("One slice")})),
      m_axes(new QWidget), m_rows(named(new QComboBox, "rowAxis")), m_columns(named(new QComboBox, "columnAxis")),
      m_sliders(new QWidget), m_sliderGrid(new QGridLayout(m_sliders)) {
    m_mode->setToolTip(tr("Tiles show the last axes as small pictures, such as the kernels of a convolution"));
    QHBoxLayout* axes = tightRow(space(2), m_axes);
    for (const auto& [name, box] : {std::pair(tr("Rows"), m_rows), std::pair(tr("Columns"), m_columns)}) {
        box->setSizeAdjustPolicy(QComboBox::AdjustToContents);
        box->setAccessibleName(name);
        addAll(axes, {plainLabel(name, TextStyle::Muted), box});
    }
    QBoxLayout* choices = addAll(tightRow(space(3)), {m_mode, m_axes, Stretch{}});
    m_sliderGrid->setContentsMargins({});
    m_sliderGrid->setHorizontalSpacing(space(4));
    addAll(tightColumn(space(2), this), {choices, m_sliders});

    connect(m_mode, &QComboBox::activated, this, [this](int mode) {
        m_layout.tiles = mode == 0;
        refresh();
        emit planeLayoutChanged();
    });
    connect(m_rows, &QComboBox::activated, this,
            [this](int axis) { chooseAxis(m_layout.rowAxis, m_layout.columnAxis, axis); });
    connect(m_columns, &QComboBox::activated, this,
            [this](int axis) { chooseAxis(m_layout.columnAxis, m_layout.rowAxis, axis); });
}

void SliceBar::setPlaneLayout(Shape shape, PlaneLayout layout) {
    m_shape = std::move(shape);
    m_layout = std::move(layout);
    m_rows->clear();
    m_columns->clear();
    for (std::size_t axis = 0; axis < m_shape.size(); ++axis) {
        const QString name = tr("axis %1 (%2)").arg(axis).arg(toQString(formatExactCount(m_shape[axis])));
        m_rows->addItem(name);
        m_columns->addItem(name);
    }
    refresh();
}

void SliceBar::chooseAxis(std::size_t& chosen, std::size_t& other, int axis) {
    const std::size_t before = std::exchange(chosen, axis);
    if (other == chosen)
        other = before;
    refresh();
    emit planeLayoutChanged();
}

void SliceBar::refresh() {
    m_mode->setVisible(m_shape.size() > 2);
    m_mode->setCurrentIndex(m_layout.tiles ? 0 : 1);
    m_axes->setVisible(!m_layout.tiles);
    m_rows->setCurrentIndex(static_cast<int>(m_layout.rowAxis));
    m_columns->setCurrentIndex(static_cast<int>(m_layout.columnAxis));
    qDeleteAll(m_sliders->findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
    for (std::size_t axis = 0; axis < m_shape.size() && !m_layout.tiles; ++axis) {
        if (axis != m_layout.rowAxis && axis != m_layout.columnAxis && m_shape[axis] > 1)
            addSlider(axis);
    }
    m_sliders->setVisible(m_sliderGrid->count() > 0);
}

void SliceBar::addSlider(std::size_t axis) {
    constexpr int perLine = 2;
    const int last = static_cast<int>(std::min<std::uint64_t>(m_shape[axis] - 1, INT_MAX));
    auto* slider = new QSlider(Qt::Horizontal);
    auto* number = new QSpinBox;
    slider->setObjectName(QString("slice%1").arg(axis));
    slider->setRange(0, last);
    number->setRange(0, last);
    slider->setValue(static_cast<int>(std::min<std::uint64_t>(m_layout.slice[axis], last)));
    number->setValue(slider->value());
    connect(number, &QSpinBox::valueChanged, slider, &QSlider::setValue);
    connect(slider, &QSlider::valueChanged, this, [this, axis, number](int index) {
        number->setValue(index);
        m_layout.slice[axis] = index;
        emit planeLayoutChanged();
    });

    auto* group = new QWidget;
    addAll(tightRow(space(2), group), {plainLabel(tr("Axis %1").arg(axis), TextStyle::Muted), {slider, 1}, number});
    const int place = m_sliderGrid->count();
    m_sliderGrid->addWidget(group, place / perLine, place % perLine);
}

}  // namespace ember::ui
