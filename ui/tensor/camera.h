#pragma once

#include "core/render/raster.h"

#include <QRectF>

namespace ember::ui {

/// The part of a heatmap's state that survives a resize, and that linked heatmaps share.
struct Viewport {
    double zoom = 0;  ///< The least size of a cell in pixels; zero fits the whole plane.
    QPointF centre;   ///< In columns and rows.

    bool operator==(const Viewport&) const = default;
};

/// Maps the cells of a plane to pixels. The whole plane is stretched to fit; zooming in first widens the cells
/// along the squeezed direction, and along both once they are square.
class Camera {
public:
    static constexpr double largestCell = 96;

    Camera(const Plane& plane, const QRectF& area, const Viewport& wanted);

    /// What was wanted, brought within bounds.
    const Viewport& viewport() const { return m_viewport; }
    QSizeF cellSize() const { return m_cellSize; }
    /// The part of the area that the plane covers.
    QRectF frame() const;
    QPointF pixelOf(QPointF place) const;
    QPointF placeAt(QPointF pixel) const;
    QRectF rectOf(Cell first, Cell size = {1, 1}) const;
    std::optional<Cell> cellAt(QPointF pixel) const;
    /// The visible cells and `margin` blocks around them, in blocks of at least a pixel each way.
    Region visibleRegion(std::uint64_t margin = 0) const;

    /// Keeps what is under `pixel` in its place.
    Viewport zoomedAt(QPointF pixel, double factor) const;
    Viewport movedBy(QPointF pixels) const;

private:
    QSizeF cellSizeAt(double zoom) const;

    Cell m_size;
    QRectF m_area;
    QSizeF m_fitted;
    QSizeF m_cellSize;
    Viewport m_viewport;
};

}  // namespace ember::ui
