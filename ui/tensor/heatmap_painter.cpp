#include "ui/tensor/heatmap_painter.h"

#include "core/base/text.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QPainter>

#include <algorithm>
#include <cmath>

namespace ember::ui {
namespace {

/// The least of 1, 2, 5, 10, 20, … that is at least `least`.
std::uint64_t roundStep(double least) {
    for (std::uint64_t decade = 1;; decade *= 10) {
        for (const std::uint64_t factor : {1, 2, 5}) {
            if (decade * factor >= least)
                return decade * factor;
        }
    }
}

/// The blocks of `held` that `wanted` touches, as a rectangle in its raster.
QRect blocksWithin(const Region& held, const Region& wanted) {
    const auto blockOf = [](std::uint64_t cell, std::uint64_t first, std::uint64_t block) {
        return static_cast<int>(std::clamp(std::floor((static_cast<double>(cell) - first) / block), -1.0, 1e9));
    };
    const auto corner = [&](std::uint64_t row, std::uint64_t column) {
        return QPoint(blockOf(column, held.first.column, held.block.column),
                      blockOf(row, held.first.row, held.block.row));
    };
    return QRect(corner(wanted.first.row, wanted.first.column),
                 corner(wanted.first.row + wanted.size.row - 1, wanted.first.column + wanted.size.column - 1)) &
           QRect(0, 0, static_cast<int>(held.width()), static_cast<int>(held.height()));
}

QString cellText(double value, Kind kind) {
    if (kind == Kind::Bool)
        return value != 0 ? "true" : "false";
    const bool whole = kind == Kind::Int && std::abs(value) < 1e7;
    return whole ? QString::number(static_cast<qint64>(value)) : toQString(formatNumber(value));
}

}  // namespace

void Picture::recolour(const ColourScale& wanted) {
    if (scale == wanted && !image.isNull())
        return;
    scale = wanted;
    const std::vector<Rgb> pixels = colourise(raster, scale);
    image =
        QImage(static_cast<int>(raster.region.width()), static_cast<int>(raster.region.height()), QImage::Format_RGB32);
    std::memcpy(image.bits(), pixels.data(), pixels.size() * sizeof(Rgb));
}

Region Picture::blockAt(std::size_t position) const {
    const auto& [first, size, block] = raster.region;
    const Cell offset{position / raster.region.width() * block.row, position % raster.region.width() * block.column};
    return {{first.row + offset.row, first.column + offset.column},
            {std::min(block.row, size.row - offset.row), std::min(block.column, size.column - offset.column)}};
}

int HeatmapPainter::normsDepth() {
    return space(11);
}

HeatmapPainter::HeatmapPainter(QPainter& painter, const Plane& plane, const Camera& camera)
    : m_painter(painter), m_plane(plane), m_camera(camera), m_frame(camera.frame()), m_visible(camera.visibleRegion()) {
    m_painter.setFont(fontFor(TextStyle::Caption));
}

void HeatmapPainter::paintCells(const Picture& picture) const {
    const Region& region = picture.raster.region;
    const QRect blocks = blocksWithin(region, m_visible);
    if (blocks.isEmpty())
        return;
    const Cell first = picture.blockAt(blocks.top() * region.width() + blocks.left()).first;
    const QRectF target =
        m_camera.rectOf(first, {blocks.height() * region.block.row, blocks.width() * region.block.column});
    constexpr double mostPixels = 30000;  // Qt's scaler works in 16-bit fixed point.
    if (target.width() > mostPixels || target.height() > mostPixels)
        return;
    // A last block may hold a single row. It is drawn in full, past the frame, so that it gets its pixel too.
    m_painter.save();
    m_painter.setClipRect(
        m_frame.toAlignedRect().adjusted(0, 0, region.block.column > 1 ? 2 : 0, region.block.row > 1 ? 2 : 0));
    const QPoint topLeft = target.topLeft().toPoint();
    const QPoint end = target.bottomRight().toPoint();
    m_painter.drawImage(QRect(topLeft, QSize(end.x() - topLeft.x(), end.y() - topLeft.y())), picture.image, blocks);
    m_painter.restore();
}

void HeatmapPainter::paintTileGaps() const {
    const Cell tile = m_plane.tileSize();
    const QSizeF size = m_camera.cellSize();
    const double least = std::min(size.width(), size.height());
    // A gap is painted over the cells, and must leave most of each in sight.
    if (tile == Cell{1, 1} || least < 3)
        return;
    const double gap = std::clamp(std::round(least / 4), 1.0, 6.0);
    const auto& [first, count, block] = m_visible;
    for (std::uint64_t row = (first.row / tile.row + 1) * tile.row; row < first.row + count.row; row += tile.row) {
        const double y = std::round(m_camera.pixelOf(QPointF(0, row)).y() - gap / 2);
        m_painter.fillRect(QRectF(m_frame.left(), y, m_frame.width(), gap), colours().border);
    }
    for (std::uint64_t column = (first.column / tile.column + 1) * tile.column; column < first.column + count.column;
         column += tile.column) {
        const double x = std::round(m_camera.pixelOf(QPointF(column, 0)).x() - gap / 2);
        m_painter.fillRect(QRectF(x, m_frame.top(), gap, m_frame.height()), colours().border);
    }
}

void HeatmapPainter::paintValues(const Picture& picture) const {
    const Region& region = picture.raster.region;
    const Kind kind = m_plane.tensor().kind();
    const QFontMetrics metrics = m_painter.fontMetrics();
    const QSizeF size = m_camera.cellSize();
    if (region.block != Cell{1, 1} || size.height() < metrics.height() ||
        size.width() < metrics.horizontalAdvance(kind == Kind::Float ? "-0.008888" : "-8888"))
        return;
    m_painter.save();
    m_painter.setClipRect(m_frame);
    const QRect blocks = blocksWithin(region, m_visible);
    for (int row = blocks.top(); row <= blocks.bottom(); ++row) {
        for (int column = blocks.left(); column <= blocks.right(); ++column) {
            const std::size_t position = row * region.width() + column;
            const QString text = cellText(picture.raster.values[position], kind);
            const bool pale = lightnessOf(picture.image.pixel(column, row)) > 0.64;
            m_painter.setPen(pale ? QColor(0, 0, 0, 215) : QColor(255, 255, 255, 230));
            m_painter.drawText(m_camera.rectOf(picture.blockAt(position).first), Qt::AlignCenter,
                               metrics.elidedText(text, Qt::ElideRight, static_cast<int>(size.width())));
        }
    }
    m_painter.restore();
}

void HeatmapPainter::paintStandouts(const Picture& picture) const {
    constexpr double radius = 7;
    if (std::min(m_camera.cellSize().width(), m_camera.cellSize().height()) >= radius)
        return;
    m_painter.save();
    m_painter.setRenderHint(QPainter::Antialiasing);
    for (const std::size_t position : picture.standouts) {
        const Region block = picture.blockAt(position);
        const QPointF centre = m_camera.rectOf(block.first, block.size).center();
        if (!m_frame.contains(centre))
            continue;
        const double value = picture.raster.values[position];
        const bool finite = std::isfinite(value);
        for (const QPen& pen :
             {QPen(colours().surface, finite ? 3 : 4.5),
              QPen(finite ? colours().text : QColor(picture.scale.colourOf(value)), finite ? 1 : 2.5)}) {
            m_painter.setPen(pen);
            if (finite)
                m_painter.drawEllipse(centre, radius, radius);
            else
                m_painter.drawRect(QRectF(centre.x() - radius, centre.y() - radius, 2 * radius, 2 * radius));
        }
    }
    m_painter.restore();
}

void HeatmapPainter::paintCursor(Cell cell, bool current) const {
    const QRectF exact = m_camera.rectOf(cell);
    QRectF rect({}, exact.size().expandedTo({7, 7}));
    rect.moveCenter(exact.center());
    m_painter.save();
    m_painter.setClipRect(m_frame.adjusted(-2, -2, 2, 2));
    m_painter.setPen(QPen(colours().surface, current ? 4 : 3, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
    m_painter.drawRect(rect);
    m_painter.setPen(QPen(colours().text, current ? 2 : 1, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
    m_painter.drawRect(rect);
    m_painter.restore();
}

void HeatmapPainter::paintOutline() const {
    m_painter.setPen(colours().border);
    m_painter.drawRect(m_frame.toRect().adjusted(-1, -1, 0, 0));
}

void HeatmapPainter::paintRulers() const {
    m_painter.setPen(colours().muted);
    if (m_plane.tensor().rank() >= 2)
        paintRuler(Qt::Vertical);
    paintRuler(Qt::Horizontal);
}

void HeatmapPainter::paintRuler(Qt::Orientation along) const {
    const bool down = along == Qt::Vertical;
    const bool tiles = m_plane.layout().tiles;
    const std::uint64_t unit = down ? m_plane.tileSize().row : m_plane.tileSize().column;
    const std::uint64_t first = down ? m_visible.first.row : m_visible.first.column;
    const std::uint64_t end = first + (down ? m_visible.size.row : m_visible.size.column);
    const double unitSize = unit * (down ? m_camera.cellSize().height() : m_camera.cellSize().width());
    const int line = m_painter.fontMetrics().height();
    const double room = down ? 2 * line : m_painter.fontMetrics().horizontalAdvance(QString::number(end)) + 2 * line;
    const std::uint64_t step = unit * roundStep((unitSize >= room - line ? 0 : room) / unitSize);
    // Beside tiles stands the index of the filter, and above them that along the second axis.
    const Shape& shape = m_plane.tensor().shape();
    const bool secondIsFixed = tiles && (shape.size() < 3 || shape[1] == 1 || filterAxisOf(shape) == 1);
    for (std::uint64_t cell = first / step * step; cell < end; cell += step) {
        const QPointF at = m_camera.pixelOf(QPointF(cell + unit / 2.0, cell + unit / 2.0));
        QString label = QString::number(cell);
        if (tiles && down)
            label = QString::number(m_plane.indexOf({cell, 0})[filterAxisOf(shape)]);
        else if (tiles)
            label = secondIsFixed ? "+" + QString::number(cell / unit) : QString::number(m_plane.indexOf({0, cell})[1]);
        if (down && at.y() >= m_frame.top() && at.y() <= m_frame.bottom())
            m_painter.drawText(QRectF(0, at.y() - line, m_frame.left() - space(1), 2 * line),
                               Qt::AlignRight | Qt::AlignVCenter, label);
        if (!down && at.x() >= m_frame.left() && at.x() <= m_frame.right())
            m_painter.drawText(QRectF(at.x() - room, m_frame.top() - line - 2, 2 * room, line), Qt::AlignCenter, label);
    }
}

void HeatmapPainter::paintNorms(const Norms& norms) const {
    paintNormStrip(norms.rows, Qt::Vertical);
    paintNormStrip(norms.columns, Qt::Horizontal);
    m_painter.setPen(colours().muted);
    m_painter.drawText(QRectF(m_frame.bottomRight() + QPointF(space(1), 0), QSizeF(normsDepth(), normsDepth())),
                       Qt::AlignCenter, QObject::tr("norms"));
}

/// Where several norms share a pixel, the bar is solid up to the least and pale up to the greatest, so that both a dead
/// row and a huge one show.
void HeatmapPainter::paintNormStrip(const std::vector<double>& norms, Qt::Orientation along) const {
    const bool down = along == Qt::Vertical;
    const double greatest = std::ranges::max(norms);
    const double scale = greatest > 0 && std::isfinite(greatest) ? (normsDepth() - space(2)) / greatest : 0;
    const QRect frame = m_frame.toRect();
    const int start = (down ? frame.right() : frame.bottom()) + space(2);
    const auto placeOf = [&](int pixel) {
        const QPointF place = m_camera.placeAt(QPointF(pixel, pixel));
        return std::clamp<double>(down ? place.y() : place.x(), 0, norms.size());
    };
    for (int pixel = down ? frame.top() : frame.left(); pixel <= (down ? frame.bottom() : frame.right()); ++pixel) {
        const auto first = std::min(static_cast<std::size_t>(placeOf(pixel)), norms.size() - 1);
        const auto end = std::max(first + 1, static_cast<std::size_t>(std::round(placeOf(pixel + 1) - 0.49)));
        const auto [least, most] = std::ranges::minmax(std::span(norms).subspan(first, end - first));
        for (const auto& [norm, strength] : {std::pair(most, 0.3), std::pair(least, 0.62)}) {
            const int length = scale > 0 ? qRound(norm * scale) : 0;
            m_painter.fillRect(down ? QRect(start, pixel, length, 1) : QRect(pixel, start, 1, length),
                               blend(colours().surface, colours().muted, strength));
        }
    }
}

}  // namespace ember::ui
