#pragma once

#include "ui/common/job.h"
#include "ui/tensor/heatmap_painter.h"

#include <QWidget>

namespace ember::ui {

/// Shows a plane, and pans and zooms down to single cells. Only what is visible is read, off the UI thread; until
/// that is done the last picture is stretched into place, so a frame costs the same for any size of tensor.
class Heatmap : public QWidget {
    Q_OBJECT
public:
    enum class Mode { Interactive, Thumbnail };

    explicit Heatmap(Mode mode = Mode::Interactive, QWidget* parent = nullptr);

    /// Keeps the viewport. See `rasterise` for `centre`.
    void setPlane(Plane plane, double centre, const ColourScale& scale);
    /// Shows only a message.
    void clear(const QString& message = {});
    const std::optional<Plane>& plane() const { return m_plane; }
    void setScale(const ColourScale& scale);
    /// Those of the current plane; null hides them.
    void setNorms(std::shared_ptr<const Norms> norms);
    const std::shared_ptr<const Norms>& norms() const { return m_norms; }
    /// Keeps the room for norms free, so that the cells do not jump when those arrive.
    void reserveNorms(bool reserved);

    const Viewport& viewport() const { return m_viewport; }
    void setViewport(const Viewport& viewport);
    const std::optional<Cell>& current() const { return m_current; }
    void setCurrent(std::optional<Cell> cell);
    /// Makes the cell the current one, and zooms in until its value can be read.
    void reveal(Cell cell);
    /// From now on, each of the two follows the other's zoom, cursor and current cell while their planes match.
    void linkTo(Heatmap& other);

    /// Needs a plane.
    Camera camera() const;
    /// Whether values have been read since the plane was set. Until then, reading one may have to wait.
    bool isDrawn() const { return m_detail && !m_stale; }
    JobRunner& job() { return m_job; }
    QSize minimumSizeHint() const override;

signals:
    void viewportChanged();
    void hovered(std::optional<ember::Cell> cell);
    /// By a click or an arrow key.
    void picked(ember::Cell cell);
    /// By a double click, Enter or F2.
    void activated(ember::Cell cell);
    void drawn();

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* /*event*/) override { requestPicture(); }
    void showEvent(QShowEvent* /*event*/) override { requestPicture(); }
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* /*event*/) override { hover(std::nullopt); }
    void keyPressEvent(QKeyEvent* event) override;

private:
    QRectF area() const;
    bool isInteractive() const { return m_mode == Mode::Interactive && m_plane; }
    void requestPicture();
    void receive(std::shared_ptr<Picture> picture);
    void moveTo(const Viewport& viewport);
    void hover(std::optional<Cell> cell);
    void pick(Cell cell);
    void step(std::int64_t rows, std::int64_t columns);
    Cell cellUnder(QPointF pixel, Cell fallback) const;
    void follow(Heatmap& leader);

    Mode m_mode;
    std::optional<Plane> m_plane;
    double m_centre = 0;
    ColourScale m_scale;
    QString m_message;
    std::shared_ptr<const Norms> m_norms;
    bool m_normsReserved = false;

    JobRunner m_job;
    std::shared_ptr<Picture> m_detail;
    std::shared_ptr<Picture> m_overview;  ///< Of the whole plane; fills what the detail does not cover yet.
    bool m_stale = false;  ///< The detail is of the plane before, and stays so that scrubbing does not flicker.

    Viewport m_viewport;
    std::optional<Cell> m_current;
    std::optional<Cell> m_hovered;
    QPointF m_pressedAt;
    QPointF m_draggedTo;
    bool m_dragging = false;
};

}  // namespace ember::ui
