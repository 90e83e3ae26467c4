#include "ui/graph/graph_view.h"

#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/graph/minimap.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ember::ui {
namespace {

using namespace diagram;

constexpr double leastZoom = 0.05;
constexpr double mostZoom = 3;

/// The item of another outline that has the same name, or none.
Index namesakeOf(const Item& item, const Outline& outline) {
    const auto found = std::ranges::find_if(outline.items, [&](const Item& other) {
        return other.kind == item.kind &&
               (item.node ? other.node->outputs == item.node->outputs
                          : other.label == item.label && other.path == item.path && other.nodeCount == item.nodeCount);
    });
    return found == outline.items.end() ? noIndex : static_cast<Index>(found - outline.items.begin());
}

std::vector<Overlay::Heat> heatOfBoxes(const Scene& scene, const NodeHeat& heat, bool dark) {
    if (heat.values.size() != scene.outline().itemOfNode.size() || heat.values.empty())
        return {};
    std::vector<std::optional<double>> totals(scene.boxes.size());
    for (std::size_t node = 0; node < heat.values.size(); ++node) {
        const Index item = scene.outline().itemOfNode[node];
        const std::optional<double>& value = heat.values[node];
        if (!value || item == noIndex || scene.outline().items[item].position != node)
            continue;
        std::optional<double>& total = totals[scene.boxOf[item]];
        if (total && heat.combine == NodeHeat::Combine::Sum)
            *total += *value;
        else if (!total || std::isnan(*value) || *value > *total)
            total = value;
    }
    double largest = 0;
    for (const std::optional<double>& total : totals)
        largest = total && std::isfinite(*total) ? std::max(largest, std::abs(*total)) : largest;
    const ColourScale scale = ColourScale{ColourMap::Diverging, {-largest, largest}, dark};
    std::vector<Overlay::Heat> boxes(totals.size());
    for (std::size_t box = 0; box < totals.size(); ++box) {
        if (const std::optional<double>& total = totals[box])
            boxes[box] = {scale.colourOf(*total), heat.format ? heat.format(*total) : std::string()};
    }
    return boxes;
}

}  // namespace

GraphView::GraphView(QWidget* parent) : QWidget(parent), m_minimap(new Minimap(this)) {
    setObjectName("graphView");
    setAccessibleName(tr("Graph"));
    setFocusPolicy(Qt::StrongFocus);
    setMouseTracking(true);
    setAttribute(Qt::WA_OpaquePaintEvent);
    setMinimumSize(space(30), space(30));
    connect(m_minimap, &Minimap::centreChosen, this, [this](Point centre) {
        m_isFramed = false;
        moveTo(centre - (visibleArea().centre() - m_corner));
    });
}

GraphView::~GraphView() {
    discardLater(std::move(m_scene));
}

Palette GraphView::scenePalette() const {
    Palette palette = Palette::of(colours().dark);
    palette.page = colours().surface.rgb();
    palette.accent = colours().accent.rgb();
    return palette;
}

void GraphView::setScene(ScenePtr scene) {
    m_layout.abandon();
    const Index selection =
        m_selection == noIndex ? noIndex : namesakeOf(m_scene->outline().items[m_selection], scene->outline());
    const QPointF place = selection == noIndex ? QPointF() : headerOf(m_selection).center();
    m_selection = selection;
    m_matches.clear();
    adopt(std::move(scene));
    if (selection != noIndex && !m_isFramed)
        panBy(place - headerOf(m_selection).center());
    emit selectionChanged();
}

void GraphView::adopt(ScenePtr scene) {
    discardLater(std::exchange(m_scene, std::move(scene)));
    m_alternatives.clear();
    m_overlay.hovered = noIndex;
    refreshOverlay();
    refitCamera();
}

void GraphView::layOut(Folding folding, std::function<void()> then) {
    m_layout.start([folding = std::move(folding)](Progress& progress) { return diagram::layOut(folding, progress); },
                   [this, then = std::move(then)](Result<ScenePtr> scene) {
                       if (scene) {
                           adopt(std::move(*scene));
                           then();
                       } else if (scene.error().code != ErrorCode::Cancelled) {
                           emit failed(scene.error());
                       }
                   });
}

void GraphView::setSelection(Index item) {
    if (std::exchange(m_selection, item) != item) {
        refreshOverlay();
        emit selectionChanged();
    }
    emit picked();
}

void GraphView::select(Index item) {
    if (!m_scene)
        return;
    m_alternatives.clear();
    setSelection(item);
    if (item == noIndex)
        return;
    if (Folding folding = m_scene->folding; folding.reveal(item)) {
        m_isFramed = false;
        layOut(std::move(folding), [this, item] { bringIntoView(item); });
    } else {
        bringIntoView(item);
    }
}

void GraphView::toggle(Index item) {
    Folding folding = m_scene->folding;
    folding.setOpen(item, !folding.isOpen(item));
    m_isFramed = false;
    const Rect& before = m_scene->boxes[m_scene->boxOf[item]].rect;
    const QPointF place((before.centre().x - m_corner.x) * m_zoom, std::max(8.0, headerOf(item).top()));
    layOut(std::move(folding), [this, item, place] {
        const Rect& after = m_scene->boxes[m_scene->boxOf[item]].rect;
        // Sideways only as far as it takes to show all of the block, or else its middle.
        const double slack = std::max(0.0, (visibleArea().width - after.width) / 2 - 12);
        const double centred = after.centre().x - visibleArea().width / 2;
        moveTo({std::clamp(after.centre().x - place.x() / m_zoom, centred - slack, centred + slack),
                after.y - place.y() / m_zoom});
    });
}

void GraphView::refold(Folding (*make)(OutlinePtr)) {
    if (!m_scene)
        return;
    layOut(make(m_scene->folding.outline()), [this] {
        frameTop();
        if (m_selection != noIndex)
            bringIntoView(m_selection);
    });
}

void GraphView::setHighlight(std::optional<Direction> direction) {
    m_highlight = direction;
    refreshOverlay();
}

void GraphView::setMatches(std::vector<Index> items) {
    m_matches = std::move(items);
    refreshOverlay();
}

void GraphView::setHeat(NodeHeat heat) {
    m_heat = std::move(heat);
    refreshOverlay();
}

void GraphView::refreshOverlay() {
    if (!m_scene)
        return;
    m_overlay = {.selected = m_selection == noIndex ? noIndex : m_scene->boxOf[m_selection],
                 .hovered = m_overlay.hovered,
                 .heat = heatOfBoxes(*m_scene, m_heat, colours().dark)};
    if (m_highlight && m_selection != noIndex)
        m_overlay.light(*m_scene, m_selection, *m_highlight);
    m_overlay.found.resize(m_matches.empty() ? 0 : m_scene->boxes.size());
    for (const Index item : m_matches)
        m_overlay.found[m_scene->boxOf[item]] = true;
    update();
}

void GraphView::refreshMinimap() {
    m_minimap->setScene(m_scene, scenePalette(), {space(20), std::min(space(64), height() / 2)});
    m_minimap->move(width() - m_minimap->width() - space(3), height() - m_minimap->height() - space(3));
}

Point GraphView::toScene(QPointF position) const {
    return m_corner + Point{position.x() / m_zoom, position.y() / m_zoom};
}

Rect GraphView::visibleArea() const {
    return {m_corner.x, m_corner.y, width() / m_zoom, height() / m_zoom};
}

QRectF GraphView::headerOf(Index item) const {
    const Rect header = m_scene->boxes[m_scene->boxOf[item]].header();
    return {(header.x - m_corner.x) * m_zoom, (header.y - m_corner.y) * m_zoom, header.width * m_zoom,
            header.height * m_zoom};
}

QString GraphView::trail() const {
    QStringList titles;
    for (const Index index : m_scene->boxes.within({visibleArea().centre().x, m_corner.y, 0, 0})) {
        const Box& box = m_scene->boxes[index];
        if (index != 0 && box.isFrame && box.header().centre().y < m_corner.y)
            titles << toQString(box.card.title + (box.card.badge.empty() ? "" : " " + box.card.badge));
    }
    return titles.join("  ›  ");
}

void GraphView::moveTo(Point corner) {
    // Some of the picture always stays in view.
    const Rect area = visibleArea();
    const Rect& whole = m_scene->bounds();
    m_corner = {std::clamp(corner.x, -area.width * 0.85, whole.width - area.width * 0.15),
                std::clamp(corner.y, -area.height * 0.85, whole.height - area.height * 0.15)};
    m_minimap->setVisibleArea(visibleArea());
    update();
}

void GraphView::panBy(QPointF pixels) {
    if (!m_scene)
        return;
    m_isFramed = false;
    moveTo(toScene(-pixels));
}

void GraphView::zoomAt(QPointF position, double factor) {
    if (!m_scene)
        return;
    const Point fixed = toScene(position);
    m_isFramed = false;
    m_zoom = std::clamp(m_zoom * factor, leastZoom, mostZoom);
    moveTo(fixed - Point{position.x() / m_zoom, position.y() / m_zoom});
}

void GraphView::zoomBy(double factor) {
    zoomAt(rect().center(), factor);
}

void GraphView::fit() {
    if (!m_scene)
        return;
    const Rect& whole = m_scene->bounds();
    m_isFramed = false;
    m_zoom = std::clamp(std::min(width() / whole.width, height() / whole.height), leastZoom, 1.0);
    moveTo({(whole.width - visibleArea().width) / 2, std::min(0.0, (whole.height - visibleArea().height) / 2)});
}

/// All of the picture if it is legible so, and otherwise its start.
void GraphView::frameTop() {
    constexpr double leastLegible = 0.8;
    fit();
    m_isFramed = true;
    if (m_zoom >= leastLegible)
        return;
    const Rect& whole = m_scene->bounds();
    m_zoom = std::clamp(width() / whole.width, leastLegible, 1.0);
    const Rect area = visibleArea();
    double left = (whole.width - area.width) / 2;
    if (left > 0 && m_scene->boxes.size() > 1) {
        const auto boxes = std::span(m_scene->boxes).subspan(1);
        const auto topmost = std::ranges::min_element(boxes, {}, [](const Box& box) { return box.rect.y; });
        left = std::clamp(topmost->rect.centre().x - area.width / 2, 0.0, 2 * left);
    }
    moveTo({left, std::min(0.0, (whole.height - area.height) / 2)});
}

void GraphView::bringIntoView(Index item) {
    const QRectF header = headerOf(item);
    const double margin = space(8);
    if (QRectF(rect()).adjusted(0, margin / 2, 0, -2 * margin).contains(header))
        return;
    const bool fitsAcross = header.left() >= 0 && header.right() <= width();
    panBy({fitsAcross ? 0 : width() / 2.0 - header.center().x(), height() * 0.4 - header.center().y()});
}

void GraphView::refitCamera() {
    if (!m_scene)
        return;
    refreshMinimap();
    if (m_isFramed)
        frameTop();
    else
        moveTo(m_corner);
}

void GraphView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), colours().surface);
    if (!m_scene)
        return;
    ScreenCanvas canvas(painter, size(), m_corner, m_zoom, m_texts);
    paintScene(*m_scene, m_overlay, scenePalette(), visibleArea(), m_zoom, canvas);

    const QString titles = fontMetrics().elidedText(trail(), Qt::ElideLeft, width() - space(10));
    if (titles.isEmpty())
        return;
    const QRectF pill(space(2) + 0.5, space(2) + 0.5, fontMetrics().horizontalAdvance(titles) + space(5), space(6));
    painter.setPen(colours().border);
    painter.setBrush(colours().window);
    painter.drawRoundedRect(pill, space(1), space(1));
    painter.setFont(font());
    painter.setPen(colours().text);
    painter.drawText(pill, Qt::AlignCenter, titles);
}

}  // namespace ember::ui
