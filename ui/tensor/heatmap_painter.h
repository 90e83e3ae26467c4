#pragma once

#include "ui/tensor/camera.h"

#include <QImage>

class QPainter;

namespace ember::ui {

/// A reduced region, ready to be shown.
struct Picture {
    Raster raster;
    std::vector<std::size_t> standouts;
    ColourScale scale;  ///< That of `image`.
    QImage image;

    void recolour(const ColourScale& wanted);
    /// The cells of the block at a position in the raster.
    Region blockAt(std::size_t position) const;
};

struct Norms {
    std::vector<double> rows;
    std::vector<double> columns;
};

/// Draws the layers of a heatmap. It reads no tensor data.
class HeatmapPainter {
public:
    /// The room for the norms, to the right of the cells and below them.
    static int normsDepth();

    HeatmapPainter(QPainter& painter, const Plane& plane, const Camera& camera);

    void paintCells(const Picture& picture) const;
    void paintTileGaps() const;
    /// Only where the cells are large enough.
    void paintValues(const Picture& picture) const;
    /// Only where the cells are small enough to be missed.
    void paintStandouts(const Picture& picture) const;
    void paintCursor(Cell cell, bool current) const;
    void paintOutline() const;
    void paintRulers() const;
    void paintNorms(const Norms& norms) const;

private:
    void paintRuler(Qt::Orientation along) const;
    void paintNormStrip(const std::vector<double>& norms, Qt::Orientation along) const;

    QPainter& m_painter;
    const Plane& m_plane;
    const Camera& m_camera;
    QRectF m_frame;
    Region m_visible;
};

}  // namespace ember::ui
