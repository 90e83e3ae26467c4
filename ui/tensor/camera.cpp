#include "ui/tensor/camera.h"

#include <algorithm>
#include <cmath>

namespace ember::ui {
namespace {

double boundedCentre(double wanted, double cells, double visibleCells) {
    return visibleCells >= cells ? cells / 2 : std::clamp(wanted, visibleCells / 2, cells - visibleCells / 2);
}

struct Span {
    std::uint64_t first;
    std::uint64_t size;
    std::uint64_t block;
};

/// Blocks start at multiples of their size, so that the picture does not shimmer as it is panned.
Span spanOf(double from, double to, std::uint64_t cells, double cellSize, std::uint64_t margin) {
    const double block = std::ceil(1 / cellSize);
    const double first = std::clamp(std::floor(from / block) - margin, 0.0, std::floor((cells - 1) / block)) * block;
    const double end = std::clamp<double>((std::ceil(to / block) + margin) * block, first + 1, cells);
    return {static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(end - first),
            static_cast<std::uint64_t>(block)};
}

}  // namespace

Camera::Camera(const Plane& plane, const QRectF& area, const Viewport& wanted)
    : m_size{plane.rows(), plane.columns()}, m_area(area.topLeft(), area.size().expandedTo({1, 1})) {
    m_fitted =
        QSizeF(m_area.width() / m_size.column, m_area.height() / m_size.row).boundedTo({largestCell, largestCell});
    const double least = std::min(m_fitted.width(), m_fitted.height());
    const double stretch = std::max(m_fitted.width(), m_fitted.height()) / least;
    const bool kernels = plane.tileSize().row > 1;
    if (stretch < 1.3 || (kernels && stretch < 3))
        m_fitted = {least, least};

    m_viewport.zoom = wanted.zoom > least ? std::min(wanted.zoom, largestCell) : 0;
    m_cellSize = cellSizeAt(m_viewport.zoom);
    m_viewport.centre = {boundedCentre(wanted.centre.x(), m_size.column, m_area.width() / m_cellSize.width()),
                         boundedCentre(wanted.centre.y(), m_size.row, m_area.height() / m_cellSize.height())};
}

QSizeF Camera::cellSizeAt(double zoom) const {
    return m_fitted.expandedTo({zoom, zoom});
}

QRectF Camera::frame() const {
    return rectOf({}, m_size).intersected(m_area);
}

QPointF Camera::pixelOf(QPointF place) const {
    const QPointF away = place - m_viewport.centre;
    return m_area.center() + QPointF(away.x() * m_cellSize.width(), away.y() * m_cellSize.height());
}

QPointF Camera::placeAt(QPointF pixel) const {
    const QPointF away = pixel - m_area.center();
    return m_viewport.centre + QPointF(away.x() / m_cellSize.width(), away.y() / m_cellSize.height());
}

QRectF Camera::rectOf(Cell first, Cell size) const {
    return {pixelOf(QPointF(first.column, first.row)),
            QSizeF(size.column * m_cellSize.width(), size.row * m_cellSize.height())};
}

std::optional<Cell> Camera::cellAt(QPointF pixel) const {
    if (!frame().contains(pixel))
        return std::nullopt;
    const QPointF place = placeAt(pixel);
    return Cell{static_cast<std::uint64_t>(std::clamp<double>(place.y(), 0, m_size.row - 1)),
                static_cast<std::uint64_t>(std::clamp<double>(place.x(), 0, m_size.column - 1))};
}

Region Camera::visibleRegion(std::uint64_t margin) const {
    const QPointF from = placeAt(m_area.topLeft());
    const QPointF to = placeAt(m_area.bottomRight());
    const Span down = spanOf(from.y(), to.y(), m_size.row, m_cellSize.height(), margin);
    const Span across = spanOf(from.x(), to.x(), m_size.column, m_cellSize.width(), margin);
    return {{down.first, across.first}, {down.size, across.size}, {down.block, across.block}};
}

Viewport Camera::zoomedAt(QPointF pixel, double factor) const {
    const double zoom = std::min(std::min(m_cellSize.width(), m_cellSize.height()) * factor, largestCell);
    const QSizeF size = cellSizeAt(zoom);
    const QPointF away = pixel - m_area.center();
    return {zoom, placeAt(pixel) - QPointF(away.x() / size.width(), away.y() / size.height())};
}

Viewport Camera::movedBy(QPointF pixels) const {
    return {m_viewport.zoom, placeAt(m_area.center() - pixels)};
}

}  // namespace ember::ui
