#include "ui/tensor/heatmap.h"

#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QApplication>
#include <QPainter>
#include <QWheelEvent>

#include <cmath>

namespace ember::ui {
namespace {

constexpr std::uint64_t marginBlocks = 48;
constexpr std::size_t mostStandouts = 24;
constexpr double zoomStep = 1.4;
constexpr double readableCell = 64;

bool covers(const Region& held, const Region& wanted) {
    return held.block == wanted.block && held.first.row <= wanted.first.row &&
           held.first.column <= wanted.first.column &&
           held.first.row + held.size.row >= wanted.first.row + wanted.size.row &&
           held.first.column + held.size.column >= wanted.first.column + wanted.size.column;
}

bool haveOneSize(const std::optional<Plane>& a, const std::optional<Plane>& b) {
    return a && b && a->matrix().shape() == b->matrix().shape();
}

}  // namespace

Heatmap::Heatmap(Mode mode, QWidget* parent) : QWidget(parent), m_mode(mode) {
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
    setAccessibleName(tr("Heatmap"));
    if (mode == Mode::Interactive) {
        setMouseTracking(true);
        setFocusPolicy(Qt::StrongFocus);
        setCursor(Qt::CrossCursor);
    }
}

void Heatmap::setPlane(Plane plane, double centre, const ColourScale& scale) {
    const std::optional<Plane> before = std::exchange(m_plane, std::move(plane));
    if (!haveOneSize(before, m_plane)) {
        m_detail.reset();
        m_current.reset();
        m_hovered.reset();
    }
    m_job.abandon();
    m_stale = true;
    m_overview.reset();
    m_norms.reset();
    m_message.clear();
    m_centre = centre;
    m_scale = scale;
    requestPicture();
}

void Heatmap::clear(const QString& message) {
    m_job.abandon();
    m_plane.reset();
    m_detail.reset();
    m_overview.reset();
    m_norms.reset();
    m_current.reset();
    m_hovered.reset();
    m_message = message;
    update();
}

void Heatmap::setScale(const ColourScale& scale) {
    m_scale = scale;
    update();
}

void Heatmap::setNorms(std::shared_ptr<const Norms> norms) {
    m_norms = std::move(norms);
    update();
}

void Heatmap::reserveNorms(bool reserved) {
    m_normsReserved = reserved;
    requestPicture();
}

void Heatmap::setViewport(const Viewport& viewport) {
    m_viewport = viewport;
    requestPicture();
}

void Heatmap::setCurrent(std::optional<Cell> cell) {
    m_current = cell;
    update();
}

void Heatmap::reveal(Cell cell) {
    m_current = cell;
    m_viewport = {std::max(m_viewport.zoom, readableCell), QPointF(cell.column + 0.5, cell.row + 0.5)};
    requestPicture();
    emit viewportChanged();
}

void Heatmap::linkTo(Heatmap& other) {
    follow(other);
    other.follow(*this);
}

void Heatmap::follow(Heatmap& leader) {
    const auto mirror = [this, &leader] {
        if (!haveOneSize(m_plane, leader.m_plane))
            return;
        m_current = leader.m_current;
        m_hovered = leader.m_hovered;
        setViewport(leader.m_viewport);
    };
    connect(&leader, &Heatmap::viewportChanged, this, mirror);
    connect(&leader, &Heatmap::hovered, this, mirror);
    connect(&leader, &Heatmap::picked, this, mirror);
}

QRectF Heatmap::area() const {
    if (m_mode == Mode::Thumbnail)
        return QRectF(rect()).adjusted(1, 1, -3, -3);
    const QFontMetrics metrics(fontFor(TextStyle::Caption));
    const Tensor& tensor = m_plane->tensor();
    const std::uint64_t lastLabel =
        m_plane->layout().tiles ? tensor.shape()[filterAxisOf(tensor.shape())] : m_plane->rows();
    const int left = space(2) + (tensor.rank() < 2 ? 0 : metrics.horizontalAdvance(QString::number(lastLabel)));
    const int end = 3 + (m_normsReserved ? HeatmapPainter::normsDepth() : 0);
    return QRectF(rect()).adjusted(left, metrics.height() + 3, -end, -end);
}

Camera Heatmap::camera() const {
    return {*m_plane, area(), m_viewport};
}

QSize Heatmap::minimumSizeHint() const {
    return {space(24), space(8)};
}

void Heatmap::requestPicture() {
    update();
    // A running job is left to finish: if each move cancelled it, a long drag would never get a fresh picture.
    if (!m_plane || !isVisible() || m_job.isRunning())
        return;
    if (isDrawn() && covers(m_detail->raster.region, camera().visibleRegion()))
        return;
    m_scale.dark = colours().dark;
    m_job.start(
        [matrix = m_plane->matrix(), region = camera().visibleRegion(marginBlocks), centre = m_centre,
         scale = m_scale](Progress& progress) {
            progress.begin("Drawing", region.size.row * region.size.column);
            auto picture = std::make_shared<Picture>();
            picture->raster = rasterise(matrix, region, centre, progress);
            picture->standouts = standouts(picture->raster, centre, mostStandouts);
            picture->recolour(scale);
            return picture;
        },
        [this](std::shared_ptr<Picture> picture) { receive(std::move(picture)); },
        [this](const Error& error) { clear(displayText(error.message())); });
}

void Heatmap::receive(std::shared_ptr<Picture> picture) {
    m_detail = std::move(picture);
    m_stale = false;
    if (m_detail->raster.region.size == Cell{m_plane->rows(), m_plane->columns()})
        m_overview = m_detail;
    requestPicture();
    emit drawn();
}

void Heatmap::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    if (!m_plane) {
        painter.setPen(colours().muted);
        painter.drawText(rect().adjusted(space(2), 0, -space(2), 0), Qt::AlignCenter | Qt::TextWordWrap, m_message);
        return;
    }
    const Camera view = camera();
    const HeatmapPainter layers(painter, *m_plane, view);
    m_scale.dark = colours().dark;
    layers.paintOutline();
    if (m_overview && m_overview != m_detail && !covers(m_detail->raster.region, view.visibleRegion())) {
        m_overview->recolour(m_scale);
        layers.paintCells(*m_overview);
    }
    if (m_detail) {
        if (!m_stale)
            m_detail->recolour(m_scale);
        layers.paintCells(*m_detail);
        layers.paintTileGaps();
        layers.paintValues(*m_detail);
        layers.paintStandouts(*m_detail);
    }
    if (m_mode == Mode::Thumbnail)
        return;
    layers.paintRulers();
    if (m_norms && m_normsReserved)
        layers.paintNorms(*m_norms);
    if (m_hovered)
        layers.paintCursor(*m_hovered, false);
    if (m_current)
        layers.paintCursor(*m_current, true);
}

void Heatmap::moveTo(const Viewport& viewport) {
    setViewport(Camera(*m_plane, area(), viewport).viewport());
    emit viewportChanged();
}

void Heatmap::hover(std::optional<Cell> cell) {
    if (std::exchange(m_hovered, cell) == cell)
        return;
    update();
    emit hovered(cell);
}

void Heatmap::pick(Cell cell) {
    setCurrent(cell);
    emit picked(cell);
}

/// Where a pixel stands for many cells, the one that gave it its colour: that is the one that was aimed at.
Cell Heatmap::cellUnder(QPointF pixel, Cell fallback) const {
    constexpr double reach = 8;
    constexpr std::uint64_t mostCells = 1 << 16;
    if (!isDrawn() || !covers(m_detail->raster.region, camera().visibleRegion()))
        return fallback;
    const Region& region = m_detail->raster.region;
    std::size_t position = (fallback.row - region.first.row) / region.block.row * region.width() +
                           (fallback.column - region.first.column) / region.block.column;
    const Camera view = camera();
    for (const std::size_t standout : m_detail->standouts) {
        const Region block = m_detail->blockAt(standout);
        const QRectF rect = view.rectOf(block.first, block.size);
        if (std::min(rect.width(), rect.height()) < reach && QLineF(rect.center(), pixel).length() <= reach)
            position = standout;
    }
    if (position >= m_detail->raster.values.size())
        return fallback;
    const Region block = m_detail->blockAt(position);
    if (block.size.row * block.size.column > mostCells)
        return fallback;
    const double shown = m_detail->raster.values[position];
    const auto found = attempt([&] {
        Scratch scratch;
        std::vector<double> values(block.size.column);
        for (std::uint64_t row = block.first.row; row < block.first.row + block.size.row; ++row) {
            m_plane->matrix().readValues(row * m_plane->columns() + block.first.column, std::span(values), scratch);
            for (std::uint64_t column = 0; column < values.size(); ++column) {
                if (values[column] == shown || (std::isnan(shown) && std::isnan(values[column])))
                    return Cell{row, block.first.column + column};
            }
        }
        return fallback;
    });
    return found.value_or(fallback);
}

void Heatmap::wheelEvent(QWheelEvent* event) {
    if (!isInteractive()) {
        event->ignore();
        return;
    }
    moveTo(camera().zoomedAt(event->position(), std::pow(zoomStep, event->angleDelta().y() / 120.0)));
    hover(camera().cellAt(event->position()));
}

void Heatmap::mousePressEvent(QMouseEvent* event) {
    m_pressedAt = m_draggedTo = event->position();
    m_dragging = false;
    event->setAccepted(isInteractive());
}

void Heatmap::mouseMoveEvent(QMouseEvent* event) {
    if (!isInteractive())
        return;
    const QPointF at = event->position();
    const bool held = event->buttons() & (Qt::LeftButton | Qt::MiddleButton);
    m_dragging = held && (m_dragging || (at - m_pressedAt).manhattanLength() >= QApplication::startDragDistance());
    if (m_dragging)
        moveTo(camera().movedBy(at - std::exchange(m_draggedTo, at)));
    hover(camera().cellAt(at));
}

void Heatmap::mouseReleaseEvent(QMouseEvent* event) {
    if (!isInteractive() || m_dragging || event->button() != Qt::LeftButton)
        return;
    if (const auto cell = camera().cellAt(event->position())) {
        hover(std::nullopt);
        pick(cellUnder(event->position(), *cell));
    }
}

void Heatmap::mouseDoubleClickEvent(QMouseEvent* event) {
    event->setAccepted(isInteractive());
    if (!isInteractive() || !m_current)
        return;
    m_dragging = true;  // The release that follows is no click.
    const QSizeF size = camera().cellSize();
    if (std::min(size.width(), size.height()) >= readableCell)
        emit activated(*m_current);
    else
        reveal(*m_current);
}

void Heatmap::step(std::int64_t rows, std::int64_t columns) {
    const Camera view = camera();
    const auto moved = [](std::uint64_t from, std::int64_t by, std::uint64_t count) {
        return static_cast<std::uint64_t>(std::clamp<std::int64_t>(from + by, 0, count - 1));
    };
    const Cell cell = m_current ? Cell{moved(m_current->row, rows, m_plane->rows()),
                                       moved(m_current->column, columns, m_plane->columns())}
                                : view.visibleRegion().first;
    const QRectF rect = view.rectOf(cell);
    const QRectF room = area();
    const auto pull = [](double before, double after) { return std::max(0.0, before) + std::min(0.0, after); };
    moveTo(view.movedBy({pull(room.left() - rect.left(), room.right() - rect.right()),
                         pull(room.top() - rect.top(), room.bottom() - rect.bottom())}));
    hover(std::nullopt);
    pick(cell);
}

void Heatmap::keyPressEvent(QKeyEvent* event) {
    if (!isInteractive()) {
        event->ignore();
        return;
    }
    const Camera view = camera();
    const auto page = static_cast<std::int64_t>(view.visibleRegion().size.row);
    const QPointF cursor = m_current ? view.rectOf(*m_current).center() : area().center();
    const QPointF anchor = area().contains(cursor) ? cursor : area().center();
    switch (event->key()) {
    case Qt::Key_Left: step(0, -1); break;
    case Qt::Key_Right: step(0, 1); break;
    case Qt::Key_Up: step(-1, 0); break;
    case Qt::Key_Down: step(1, 0); break;
    case Qt::Key_PageUp: step(-page, 0); break;
    case Qt::Key_PageDown: step(page, 0); break;
    case Qt::Key_Plus:
    case Qt::Key_Equal: moveTo(view.zoomedAt(anchor, zoomStep)); break;
    case Qt::Key_Minus: moveTo(view.zoomedAt(anchor, 1 / zoomStep)); break;
    case Qt::Key_0:
    case Qt::Key_Home: moveTo({}); break;
    case Qt::Key_Return:
    case Qt::Key_Enter:
    case Qt::Key_F2:
        if (m_current)
            emit activated(*m_current);
        break;
    default: event->ignore();
    }
}

}  // namespace ember::ui
