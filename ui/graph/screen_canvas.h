#pragma once

#include "core/diagram/painter.h"

#include <QFont>
#include <QPainter>
#include <QStaticText>

#include <array>
#include <unordered_map>

namespace ember::ui {

/// Texts as shaped at one zoom, kept from frame to frame.
class ShapedTexts {
public:
    void setZoom(double zoom);
    const QFont& font(diagram::Font font) const { return m_fonts[static_cast<std::size_t>(font)]; }
    double ascent(diagram::Font font) const { return m_ascents[static_cast<std::size_t>(font)]; }
    const QStaticText& shaped(const std::string& text, diagram::Font font);

private:
    static constexpr std::size_t fontCount = 4;

    double m_zoom = 0;
    std::array<QFont, fontCount> m_fonts;
    std::array<double, fontCount> m_ascents{};
    std::array<std::unordered_map<std::string, QStaticText>, fontCount> m_texts;
};

/// Draws a scene into a widget. It maps and cuts the shapes itself, since QPainter is slow with those that reach far
/// outside the window, and a frame can be millions of pixels tall.
class ScreenCanvas final : public diagram::Canvas {
public:
    /// `corner` is the point of the scene at the top left.
    ScreenCanvas(QPainter& painter, QSize size, diagram::Point corner, double zoom, ShapedTexts& texts);

    void box(const diagram::Rect& rect, double upperRadius, double lowerRadius, Rgb fill,
             const diagram::Pen& pen) override;
    void line(const diagram::Route& route, const diagram::Pen& pen) override;
    void triangle(diagram::Point a, diagram::Point b, diagram::Point c, Rgb fill) override;
    void text(diagram::Point start, const std::string& text, diagram::Font font, Rgb colour) override;

private:
    QPointF mapped(diagram::Point point) const;
    QPen penOf(const diagram::Pen& pen) const;

    QPainter& m_painter;
    QRectF m_reach;
    diagram::Point m_corner;
    double m_zoom;
    ShapedTexts& m_texts;
};

}  // namespace ember::ui
