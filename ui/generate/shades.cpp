#include "ui/generate/shades.h"

#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QPainter>

#include <cmath>

namespace ember::ui {
namespace {

constexpr int barSteps = 20;

double withinOne(double value) {
    return value > 0 ? std::min(value, 1.0) : 0;
}

double strongest() {
    return colours().dark ? 0.48 : 0.62;
}

}  // namespace

QColor probabilityShade(double probability) {
    constexpr double faintest = 0.07;
    return blend(colours().surface, colours().accent, std::lerp(strongest(), faintest, withinOne(probability)));
}

QColor attentionShade(double share) {
    // Most weights are small, and the root keeps them in sight.
    return blend(colours().surface, colours().info, strongest() * std::sqrt(withinOne(share)));
}

QColor headShade(double weight) {
    return blend(colours().raised, colours().info, std::sqrt(withinOne(weight)));
}

ShadeLegend::ShadeLegend() {
    setFont(fontFor(TextStyle::Caption));
    setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Fixed);
    showProbabilities();
}

void ShadeLegend::showProbabilities() {
    setScale(probabilityShade, tr("Probability 0"), "100%");
}

void ShadeLegend::setScale(QColor (*shade)(double), const QString& low, const QString& high) {
    m_shade = shade;
    m_low = low;
    m_high = high;
    setAccessibleName(tr("Colours from %1 to %2").arg(low, high));
    updateGeometry();
    update();
}

QSize ShadeLegend::sizeHint() const {
    return {fontMetrics().horizontalAdvance(m_low + m_high) + space(barSteps + 4), fontMetrics().height()};
}

void ShadeLegend::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setPen(colours().muted);
    painter.drawText(rect(), Qt::AlignLeft | Qt::AlignVCenter, m_low);
    painter.drawText(rect(), Qt::AlignRight | Qt::AlignVCenter, m_high);
    const QRect bar = rect().adjusted(fontMetrics().horizontalAdvance(m_low) + space(1), 2,
                                      -fontMetrics().horizontalAdvance(m_high) - space(1) - 1, -3);
    for (int x = 0; x < bar.width(); ++x)
        painter.fillRect(bar.left() + x, bar.top(), 1, bar.height(), m_shade((x + 0.5) / bar.width()));
    painter.setPen(colours().border);
    painter.drawRect(bar);
}

}  // namespace ember::ui
