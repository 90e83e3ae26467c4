#pragma once

#include "ui/common/job.h"
#include "ui/graph/screen_canvas.h"

#include <QWidget>

namespace ember::ui {

class Minimap;

/// A number for each node of the main graph, shown as its colour. A closed block or a stack combines those inside.
struct NodeHeat {
    enum class Combine { Sum, Largest };

    std::vector<std::optional<double>> values;  ///< By position in `Graph::nodes`. Empty for the usual colours.
    Combine combine = Combine::Sum;
    std::function<std::string(double)> format;  ///< For the mark on each box: "1.2 ms".
};

/// The picture of an outline, to pan, zoom, fold and walk. Layout runs in the background, and the old picture stays
/// until the new one is there.
class GraphView : public QWidget {
    Q_OBJECT

public:
    using Index = diagram::Index;
    using Direction = diagram::Outline::Direction;

    explicit GraphView(QWidget* parent = nullptr);
    ~GraphView() override;

    /// Shows a scene of another outline, and keeps the camera and the selection where that has the same item.
    void setScene(diagram::ScenePtr scene);
    /// Null until there is one.
    const diagram::ScenePtr& scene() const { return m_scene; }
    const diagram::Overlay& overlay() const { return m_overlay; }
    diagram::Palette scenePalette() const;
    JobRunner& layoutJob() { return m_layout; }

    /// An item of the outline, or `noIndex`.
    Index selection() const { return m_selection; }
    /// Opens the blocks around the item and brings it into view.
    void select(Index item);
    /// Opens or closes a block, or spreads or gathers a stack, in place.
    void toggle(Index item);
    void refold(diagram::Folding (*make)(diagram::OutlinePtr));
    void setHighlight(std::optional<Direction> direction);
    void setMatches(std::vector<Index> items);
    void setHeat(NodeHeat heat);

    double zoom() const { return m_zoom; }
    void zoomBy(double factor);
    void fit();
    void panBy(QPointF pixels);
    /// Where the title of the box that shows or hides an item is.
    QRectF headerOf(Index item) const;
    /// The open blocks at the upper edge of the view whose titles have left it: "layer.3 × 12 › attention".
    QString trail() const;

signals:
    /// Also follows every `setScene`, since the item is then another.
    void selectionChanged();
    /// Something was selected, perhaps again.
    void picked();
    /// A double click or Enter, on something that does not open.
    void activated(ember::diagram::Index item);
    void menuRequested(const QPoint& globalPosition);
    void failed(const ember::Error& error);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* /*event*/) override { refitCamera(); }
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

private:
    diagram::Point toScene(QPointF position) const;
    diagram::Rect visibleArea() const;
    void moveTo(diagram::Point corner);
    void zoomAt(QPointF position, double factor);
    void frameTop();
    void refitCamera();
    void bringIntoView(Index item);
    void layOut(diagram::Folding folding, std::function<void()> then);
    void adopt(diagram::ScenePtr scene);
    void refreshMinimap();
    void refreshOverlay();
    void setSelection(Index item);
    Index boxUnder(QPointF position) const;
    Index itemUnder(QPointF position) const;
    /// The block or stack that a click there opens or closes, if any.
    Index handleUnder(QPointF position) const;
    void activate(Index item);
    void walk(Direction direction);
    void stepAside(int step);
    QString toolTipAt(QPointF position) const;

    JobRunner m_layout;
    Minimap* m_minimap;
    diagram::ScenePtr m_scene;
    diagram::Overlay m_overlay;
    ShapedTexts m_texts;
    diagram::Point m_corner;
    double m_zoom = 1;
    bool m_isFramed = true;  ///< The camera is where we put it, so it follows the widget's size.
    Index m_selection = diagram::noIndex;
    std::vector<Index> m_alternatives;  ///< The boxes that the last step along an edge could have led to.
    std::optional<Direction> m_highlight;
    std::vector<Index> m_matches;
    NodeHeat m_heat;
    std::optional<QPointF> m_grip;
    bool m_isDragging = false;
};

}  // namespace ember::ui
