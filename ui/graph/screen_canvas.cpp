#include "ui/graph/screen_canvas.h"

#include "ui/common/text.h"

#include <QApplication>
#include <QPainterPath>

#include <cmath>
#include <utility>

namespace ember::ui {

using diagram::noColour;

void ShapedTexts::setZoom(double zoom) {
    if (std::exchange(m_zoom, zoom) == zoom)
        return;
    for (std::size_t index = 0; index < fontCount; ++index) {
        const auto kind = static_cast<diagram::Font>(index);
        QFont font = QApplication::font();
        font.setFamilies({"Roboto", font.family()});
        font.setPixelSize(std::max(1, static_cast<int>(diagram::sizeOf(kind) * zoom + 0.49)));
        // Sizes are whole pixels, and the layout has made room for the exact one.
        font.setLetterSpacing(QFont::PercentageSpacing, 100 * diagram::sizeOf(kind) * zoom / font.pixelSize());
        font.setWeight(diagram::isBold(kind) ? QFont::Medium : QFont::Normal);
        font.setHintingPreference(QFont::PreferVerticalHinting);
        m_fonts[index] = font;
        m_ascents[index] = QFontMetricsF(font).ascent();
        m_texts[index].clear();
    }
}

const QStaticText& ShapedTexts::shaped(const std::string& text, diagram::Font font) {
    constexpr std::size_t mostKept = 4096;
    auto& texts = m_texts[static_cast<std::size_t>(font)];
    if (texts.size() > mostKept)
        texts.clear();
    const auto [entry, isNew] = texts.try_emplace(text);
    if (isNew) {
        entry->second.setTextFormat(Qt::PlainText);
        entry->second.setText(toQString(text));
        entry->second.prepare({}, this->font(font));
    }
    return entry->second;
}

ScreenCanvas::ScreenCanvas(QPainter& painter, QSize size, diagram::Point corner, double zoom, ShapedTexts& texts)
    : m_painter(painter), m_reach(QRectF({}, size).adjusted(-64, -64, 64, 64)), m_corner(corner), m_zoom(zoom),
      m_texts(texts) {
    m_texts.setZoom(zoom);
    m_painter.setRenderHint(QPainter::Antialiasing);
}

QPointF ScreenCanvas::mapped(diagram::Point point) const {
    // Whole pixels of offset, so that nothing shimmers while panning.
    return {point.x * m_zoom - std::round(m_corner.x * m_zoom), point.y * m_zoom - std::round(m_corner.y * m_zoom)};
}

QPen ScreenCanvas::penOf(const diagram::Pen& pen) const {
    if (pen.colour == noColour)
        return Qt::NoPen;
    QPen made(QColor(pen.colour), std::max(1.0, pen.width * m_zoom), Qt::SolidLine, Qt::FlatCap);
    if (pen.dashed)
        made.setDashPattern({3, 3});
    return made;
}

void ScreenCanvas::box(const diagram::Rect& rect, double upperRadius, double lowerRadius, Rgb fill,
                       const diagram::Pen& pen) {
    const QRectF whole(mapped(rect.corner()), mapped({rect.right(), rect.bottom()}));
    const QRectF area = QRectF(whole.intersected(m_reach).toRect()).translated(0.5, 0.5);
    if (area.isEmpty())
        return;
    if (upperRadius == 0 && pen.colour == noColour) {
        m_painter.fillRect(area.toRect(), QColor(fill));
        return;
    }
    m_painter.setPen(penOf(pen));
    m_painter.setBrush(fill == noColour ? QBrush() : QBrush(QColor(fill)));
    m_painter.drawRoundedRect(area, upperRadius * m_zoom, upperRadius * m_zoom);
    if (lowerRadius == 0 && upperRadius > 0)
        m_painter.fillRect(area.adjusted(0, area.height() / 2, 0, 0), QColor(fill));
}

void ScreenCanvas::line(const diagram::Route& route, const diagram::Pen& pen) {
    const QPointF from = mapped(route.from);
    const QPointF bend = mapped({route.from.x, route.bend});
    const QPointF to = mapped(route.to);
    const bool isUpright = std::abs(from.x() - to.x()) < 0.05;
    const double x = std::round(from.x()) + 0.5;
    const double top = std::max(from.y(), m_reach.top());
    const double bottom = std::min(isUpright ? to.y() : bend.y(), m_reach.bottom());
    m_painter.setPen(penOf(pen));
    if (top < bottom && m_reach.left() < x && x < m_reach.right())
        m_painter.drawLine(QPointF(x, top), QPointF(x, bottom));
    if (isUpright || to.y() < m_reach.top() || bend.y() > m_reach.bottom())
        return;
    const double middle = (bend.y() + to.y()) / 2;
    const double end = std::round(to.x()) + 0.5;
    QPainterPath curve({x, bend.y()});
    curve.cubicTo(x, middle, end, middle, end, to.y());
    m_painter.strokePath(curve, m_painter.pen());
}

void ScreenCanvas::triangle(diagram::Point a, diagram::Point b, diagram::Point c, Rgb fill) {
    const QPointF tip = mapped(c);
    const QPointF shift(std::round(tip.x()) + 0.5 - tip.x(), 0);
    const std::array corners{mapped(a) + shift, mapped(b) + shift, tip + shift};
    m_painter.setPen(Qt::NoPen);
    m_painter.setBrush(QColor(fill));
    m_painter.drawConvexPolygon(corners.data(), corners.size());
}

void ScreenCanvas::text(diagram::Point start, const std::string& text, diagram::Font font, Rgb colour) {
    const QStaticText& shaped = m_texts.shaped(text, font);
    const QPointF place(mapped(start).x(), std::round(mapped(start).y()) - m_texts.ascent(font));
    const double room = diagram::widthOf(text, font) * m_zoom;
    m_painter.setFont(m_texts.font(font));
    m_painter.setPen(QColor(colour));
    if (shaped.size().width() <= room * 1.06 + 2) {
        m_painter.drawStaticText(place, shaped);
        return;
    }
    m_painter.setTransform(QTransform(room / shaped.size().width(), 0, 0, 1, place.x(), place.y()));
    m_painter.drawText(QPointF(0, m_texts.ascent(font)), shaped.text());
    m_painter.resetTransform();
}

}  // namespace ember::ui
