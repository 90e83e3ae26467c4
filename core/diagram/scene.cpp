#include "core/diagram/scene.h"

#include "core/diagram/layers.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace ember::diagram {
namespace {

constexpr double pageMargin = 28;
constexpr double framePadding = 14;
constexpr double labelHeight = 14;
constexpr double labelDrop = 5;
constexpr double tagHeight = 18;
constexpr std::size_t mostLabels = 4;

/// A value's way through one frame. `from` and `to` are boxes in it, or none for its upper and its lower border.
struct Hop {
    Index value;
    Index from;
    Index to;
    auto operator<=>(const Hop&) const = default;
};

/// What is kept of a frame once it is laid out. Places are measured from its corner, ports from its centre.
struct Frame {
    std::vector<Index> children;
    std::vector<Hop> hops;
    std::unordered_map<Index, double> entries;  ///< By value.
    std::unordered_map<Index, double> exits;
    std::vector<Line> lines;
    std::vector<Label> labels;
    bool isMirrored = false;  ///< In the frame around it. What is kept here is not mirrored yet.
};

using Frames = std::unordered_map<Index, Frame>;

/// Lays out one frame whose children have their sizes.
class FrameLayout {
public:
    FrameLayout(Scene& scene, Frames& frames, Index box)
        : m_scene(scene), m_outline(scene.outline()), m_frames(frames), m_frame(frames[box]), m_box(box) {}

    void run(const Progress& progress) {
        for (const Index child : m_frame.children) {
            const Box& box = m_scene.boxes[child];
            const double overhang = box.stack == noIndex ? 0 : 2 * Box::stackOffset;
            m_graph.nodes.push_back({box.rect.width, box.rect.height + overhang, box.rect.width / 2 + overhang});
        }
        addEdges();
        const std::vector<bool> overlong = overlongEdges(m_graph);
        for (Index edge = 0; edge < overlong.size(); ++edge) {
            if (overlong[edge])
                m_graph.edges[edge].net = cut(m_graph.edges[edge].net, Label::Kind::Tag);
        }
        placeExits();
        LayerLayout layout = layOutLayers(m_graph, progress);
        if (layout.crossings > 0)
            tryMirroring(layout, progress);
        adopt(layout);
    }

private:
    /// A label, with its place measured from the top of a node.
    struct Attached {
        Index node;
        Label label;
    };

    bool isChild(Index node) const { return node < m_frame.children.size(); }
    Index nodeOf(Index box) const { return std::ranges::lower_bound(m_frame.children, box) - m_frame.children.begin(); }

    Index addNode(LayerGraph::Node node) {
        m_graph.nodes.push_back(node);
        return m_graph.nodes.size() - 1;
    }

    Index addNet(Index source, Index value) {
        const bool isMinor = m_outline.items[m_outline.values[value].producer].computesShape;
        m_graph.nets.push_back({.source = source, .isMinor = isMinor});
        m_valueOfNet.push_back(value);
        return m_graph.nets.size() - 1;
    }

    std::optional<double> portOf(Index box, Index value, std::unordered_map<Index, double> Frame::* side) const {
        if (box == noIndex || !m_scene.boxes[box].isFrame)
            return {};
        const auto& ports = m_frames[box].*side;
        const auto found = ports.find(value);
        return found == ports.end() ? std::nullopt : std::optional(found->second);
    }

    void addEdges() {
        std::vector<Hop>& hops = m_frame.hops;
        std::ranges::sort(hops, {}, [](const Hop& hop) { return std::tuple(hop.from + 1, hop.value, hop.to); });
        hops.erase(std::unique(hops.begin(), hops.end()), hops.end());
        Index net = noIndex;
        for (std::size_t index = 0; index < hops.size(); ++index) {
            const auto [value, from, to] = hops[index];
            if (index == 0 || hops[index - 1].value != value || hops[index - 1].from != from) {
                net = addNet(from == noIndex ? addNode({.pin = LayerGraph::Pin::Top}) : nodeOf(from), value);
                if (const std::optional<double> port = portOf(from, value, &Frame::exits))
                    m_graph.nets[net].offset = *port;
                else if (from != noIndex)
                    m_looseExits.push_back(net);
            }
            const Index target = to == noIndex ? addNode({.pin = LayerGraph::Pin::Bottom}) : nodeOf(to);
            const bool leadsBack = from != noIndex && to <= from;
            const Index source = leadsBack ? cut(net, Label::Kind::CycleTag) : net;
            m_graph.edges.push_back({source, target, portOf(to, value, &Frame::entries)});
        }
    }

    Index addTag(Index value, Label::Kind kind) {
        std::string text = clipped(m_outline.values[value].name, 24);
        const double width = std::ceil(widthOf(text, Font::Label)) + 14;
        const Index node = addNode({width, tagHeight});
        m_labels.push_back({node, {{-width / 2, 0, width, tagHeight}, std::move(text), value, kind}});
        return node;
    }

    /// Leads a net into a tag, and returns a new one that starts at another tag of the same name.
    Index cut(Index net, Label::Kind kind) {
        const Index value = m_valueOfNet[net];
        if (m_cutNets.insert(net).second)
            m_graph.edges.push_back({net, addTag(value, kind)});
        return addNet(addTag(value, kind), value);
    }

    /// Spreads the values that leave a card along its lower side, and makes room for their types.
    void placeExits() {
        for (auto first = m_looseExits.begin(); first != m_looseExits.end();) {
            const Index node = m_graph.nets[*first].source;
            const auto end =
                std::find_if(first, m_looseExits.end(), [&](Index net) { return m_graph.nets[net].source != node; });
            const double count = end - first;
            const double spacing = std::min(30.0, m_graph.nodes[node].width / (count + 1));
            std::vector<std::string> shown;
            for (auto net = first; net != end; ++net) {
                m_graph.nets[*net].offset = ((net - first) - (count - 1) / 2) * spacing;
                if (shown.size() < mostLabels)
                    addTypeLabel(*net, shown);
            }
            first = end;
        }
    }

    void addTypeLabel(Index net, std::vector<std::string>& shown) {
        const Index node = m_graph.nets[net].source;
        const OutlineValue& value = m_outline.values[m_valueOfNet[net]];
        const Item& source = m_outline.items[m_scene.boxes[m_frame.children[node]].item];
        ValueType type = *value.type;
        type.element = value.quantization ? value.quantization->codes : type.element;
        std::string text = (value.quantization ? "QDQ " : "") + edgeLabelOf(m_outline, type);
        if (source.kind == Item::Kind::Shapes || std::ranges::count(shown, text) > 0)
            return;
        const bool isSameType = std::ranges::any_of(source.reads, [&](Index read) {
            return read != noIndex && !m_outline.values[read].constant && *m_outline.values[read].type == *value.type;
        });
        LayerGraph::Node& room = m_graph.nodes[node];
        const double width = std::ceil(widthOf(text, Font::Label)) + (value.quantization ? 12 : 6);
        const double offset = m_graph.nets[net].offset;
        const Rect rect{offset - width / 2, room.height + labelDrop + shown.size() * labelHeight, width, labelHeight};
        room.reach = std::max(room.reach, std::abs(offset) + width / 2);
        room.below = rect.bottom() - room.height;
        shown.push_back(text);
        m_labels.push_back({node,
                            {rect, std::move(text), m_valueOfNet[net],
                             value.quantization ? Label::Kind::Quantized
                             : isSameType       ? Label::Kind::SameType
                                                : Label::Kind::Type}});
    }

    /// Flags the open blocks whose entries are mostly in the wrong order for the lines that come in.
    std::vector<bool> twistedFrames(const LayerLayout& layout) const {
        constexpr std::size_t mostCompared = 16;
        std::vector<std::vector<Route>> entering(m_graph.nodes.size());
        for (const LayerLayout::Piece& piece : layout.pieces) {
            if (piece.edge != noIndex && m_graph.edges[piece.edge].offset)
                entering[m_graph.edges[piece.edge].target].push_back(piece.route);
        }
        std::vector<bool> twisted(entering.size());
        for (Index node = 0; node < entering.size(); ++node) {
            const auto routes = std::span(entering[node]).first(std::min(entering[node].size(), mostCompared));
            int balance = 0;
            for (const Route& one : routes) {
                for (const Route& other : routes)
                    balance += one.from.x >= other.from.x ? 0 : one.to.x > other.to.x ? 1 : -1;
            }
            twisted[node] = balance > 0;
        }
        return twisted;
    }

    /// A block was laid out without knowing from which sides its inputs come.
    void tryMirroring(LayerLayout& layout, const Progress& progress) {
        const std::vector<bool> twisted = twistedFrames(layout);
        if (std::ranges::count(twisted, true) == 0)
            return;
        LayerGraph mirrored = m_graph;
        for (LayerGraph::Net& net : mirrored.nets)
            net.offset = twisted[net.source] ? -net.offset : net.offset;
        for (LayerGraph::Edge& edge : mirrored.edges) {
            if (edge.offset && twisted[edge.target])
                edge.offset = -*edge.offset;
        }
        LayerLayout other = layOutLayers(mirrored, progress);
        if (other.crossings >= layout.crossings)
            return;
        layout = std::move(other);
        m_graph = std::move(mirrored);
        for (Index node = 0; node < m_frame.children.size(); ++node) {
            if (twisted[node])
                m_frames[m_frame.children[node]].isMirrored = true;
        }
        for (auto& [node, label] : m_labels)
            label.rect.x = twisted[node] ? -label.rect.right() : label.rect.x;
    }

    /// Finds room for the title among the edges that come in, and returns how far the contents must move right.
    double placeTitle(const LayerLayout& layout, Box& box) const {
        std::vector<double> entries;
        for (Index node = 0; node < m_graph.nodes.size(); ++node) {
            if (m_graph.nodes[node].pin == LayerGraph::Pin::Top)
                entries.push_back(layout.tops[node].x + framePadding);
        }
        std::ranges::sort(entries);
        const double needed = box.card.headerWidth();
        for (const double entry : entries) {
            if (entry - box.titleOffset >= needed)
                return 0;
            box.titleOffset = entry;
        }
        if (entries.empty() || box.titleOffset + needed - (layout.width + 2 * framePadding) < needed - entries.front())
            return 0;
        box.titleOffset = 0;
        return std::ceil(needed - entries.front());
    }

    void adopt(const LayerLayout& layout) {
        using Pin = LayerGraph::Pin;
        Box& box = m_scene.boxes[m_box];
        const auto has = [&](Pin pin) { return std::ranges::count(m_graph.nodes, pin, &LayerGraph::Node::pin) > 0; };
        Point origin{pageMargin, pageMargin};
        box.rect.width = layout.width + 2 * pageMargin;
        box.rect.height = layout.height + 2 * pageMargin;
        if (m_box != 0) {
            origin = {framePadding + placeTitle(layout, box), Card::headerHeight + (has(Pin::Top) ? -8 : 6)};
            box.rect.width = std::max(origin.x + layout.width + framePadding, box.titleOffset + box.card.headerWidth());
            box.rect.height = origin.y + layout.height + (has(Pin::Bottom) ? 0 : framePadding);
        }
        for (Index node = 0; node < m_frame.children.size(); ++node) {
            Rect& rect = m_scene.boxes[m_frame.children[node]].rect;
            rect.x = origin.x + layout.tops[node].x - rect.width / 2;
            rect.y = origin.y + layout.tops[node].y;
        }
        for (Attached& attached : m_labels) {
            attached.label.rect = attached.label.rect.moved(origin + layout.tops[attached.node]);
            m_frame.labels.push_back(std::move(attached.label));
        }
        for (const LayerLayout::Piece& piece : layout.pieces) {
            Line line{piece.route.moved(origin), m_valueOfNet[piece.net]};
            const Index source = m_graph.nets[piece.net].source;
            const bool startsHere = piece.route.from.y == layout.tops[source].y + m_graph.nodes[source].height;
            if (m_graph.nodes[source].pin == Pin::Top) {
                m_frame.entries[line.value] = origin.x + layout.tops[source].x - box.rect.width / 2;
                line.route.from.y = startsHere ? 0 : line.route.from.y;
            } else if (startsHere && isChild(source)) {
                line.route.from.y = m_scene.boxes[m_frame.children[source]].rect.bottom();
            }
            if (piece.edge != noIndex) {
                const LayerGraph::Edge& edge = m_graph.edges[piece.edge];
                line.target = isChild(edge.target) ? m_frame.children[edge.target] : noIndex;
                line.hasArrow = !edge.offset && m_graph.nodes[edge.target].height > 0;
                if (m_graph.nodes[edge.target].pin == Pin::Bottom)
                    m_frame.exits[line.value] = line.route.to.x - box.rect.width / 2;
            }
            m_frame.lines.push_back(line);
        }
        m_scene.crossings += layout.crossings;
    }

    Scene& m_scene;
    const Outline& m_outline;
    Frames& m_frames;
    Frame& m_frame;
    Index m_box;
    LayerGraph m_graph;  ///< Its first nodes are the frame's children.
    std::vector<Index> m_valueOfNet;
    std::vector<Index> m_looseExits;  ///< The nets whose place on their source is ours to choose, by source.
    std::set<Index> m_cutNets;
    std::vector<Attached> m_labels;
};

/// Swaps left and right in one frame, and asks the same of the frames inside it.
void mirror(Scene& scene, Frames& frames, Index index) {
    Box& box = scene.boxes[index];
    Frame& frame = frames[index];
    const double width = box.rect.width;
    for (Line& line : frame.lines) {
        line.route.from.x = width - line.route.from.x;
        line.route.to.x = width - line.route.to.x;
    }
    for (Label& label : frame.labels)
        label.rect.x = width - label.rect.right();
    for (const Index child : frame.children) {
        scene.boxes[child].rect.x = width - scene.boxes[child].rect.right();
        if (scene.boxes[child].isFrame)
            frames[child].isMirrored = !frames[child].isMirrored;
    }
    const bool isLeftFree = std::ranges::all_of(
        frame.entries, [&](const auto& entry) { return width / 2 - entry.second >= box.card.headerWidth(); });
    box.titleOffset = isLeftFree ? 0 : width - box.titleOffset - box.card.headerWidth();
}

void findTwins(Scene& scene) {
    const std::vector<Item>& items = scene.outline().items;
    scene.twin.resize(items.size());
    for (Index item = 1; item < items.size(); ++item) {
        const Index outer = scene.twin[items[item].parent];
        scene.twin[item] =
            scene.folding.isStack(outer) ? scene.folding.topOf(outer) : outer + item - items[item].parent;
    }
}

void makeBoxes(Scene& scene, Frames& frames, const Progress& progress) {
    const Outline& outline = scene.outline();
    scene.boxOf.assign(outline.items.size(), 0);
    scene.boxes.push_back({.isFrame = true});
    for (Index item = 1; item < outline.items.size(); ++item) {
        progress.checkCancelled();
        const Index parent = outline.items[item].parent;
        const Index outer = scene.boxOf[parent];
        scene.boxOf[item] = outer;
        if (scene.twin[item] != item || !scene.boxes[outer].isFrame || scene.folding.isStack(item))
            continue;
        Box box{.item = item, .parent = outer, .depth = scene.boxes[outer].depth + 1};
        box.isFrame = scene.folding.isOpen(item);
        std::size_t stacked = 0;
        for (Index stack = parent; scene.folding.isStack(stack); stack = outline.items[stack].parent) {
            box.stack = stack;
            stacked = std::max<std::size_t>(stacked, 1) * outline.childrenOf(stack).size();
        }
        box.card = cardOf(outline, item, box.isFrame, stacked);
        box.rect = {0, 0, box.card.width(), box.card.height()};
        scene.boxOf[item] = scene.boxes.size();
        frames[outer].children.push_back(scene.boxes.size());
        scene.boxes.push_back(std::move(box));
    }
    for (Index item = 1; item < outline.items.size(); ++item) {
        Index shown = scene.twin[item];
        while (scene.folding.isStack(shown))
            shown = scene.folding.topOf(shown);
        scene.boxOf[item] = scene.boxOf[shown];
    }
}

/// Leads a value out of the frames around one box and into those around another.
void route(Scene& scene, Frames& frames, Index value, Index from, Index to) {
    const auto parentOf = [&](Index box) { return scene.boxes[box].parent; };
    scene.links.push_back({from, to});
    while (parentOf(from) != parentOf(to)) {
        if (scene.boxes[from].depth >= scene.boxes[to].depth) {
            frames[parentOf(from)].hops.push_back({value, from, noIndex});
            from = parentOf(from);
        } else {
            frames[parentOf(to)].hops.push_back({value, noIndex, to});
            to = parentOf(to);
        }
    }
    frames[parentOf(from)].hops.push_back({value, from, to});
}

void routeValues(Scene& scene, Frames& frames, const Progress& progress) {
    const Outline& outline = scene.outline();
    std::unordered_map<Index, Index> bundles;  // all that closed plumbing gives is one line
    for (Index value = 0; value < outline.values.size(); ++value) {
        progress.checkCancelled();
        const Index producer = outline.values[value].producer;
        if (producer == noIndex)
            continue;
        for (const Index reader : outline.values[value].readers) {
            const Index around = outline.commonAncestor(producer, reader);
            const Index from = scene.boxOf[producer];
            const Index to = scene.boxOf[reader];
            const bool feedsItself = producer == reader && scene.boxes[from].item == producer;
            const bool isHidden = scene.twin[around] != around || scene.folding.isStack(around) || from == to;
            if (!feedsItself && isHidden)
                continue;
            const Index shown = scene.twinOfValue(value);
            const bool isBundled = outline.items[scene.boxes[from].item].kind == Item::Kind::Shapes;
            route(scene, frames, isBundled ? bundles.try_emplace(from, shown).first->second : shown, from, to);
        }
    }
    std::ranges::sort(scene.links);
    scene.links.erase(std::unique(scene.links.begin(), scene.links.end()), scene.links.end());
}

}  // namespace

Rect Box::header() const {
    return {rect.x + titleOffset, rect.y, isFrame ? card.headerWidth() : rect.width, Card::headerHeight};
}

Rect Box::badge() const {
    const double width = card.badgeWidth();
    return {header().right() - width - 6, rect.y + 5, width, Card::headerHeight - 10};
}

Index Scene::twinOfValue(Index value) const {
    const OutlineValue& original = outline().values[value];
    if (original.producer == noIndex)
        return value;
    const std::vector<Index>& writes = outline().items[twin[original.producer]].writes;
    return original.slot < writes.size() && writes[original.slot] != noIndex ? writes[original.slot] : value;
}

Index Scene::boxAt(Point point) const {
    const std::vector<Index> found = boxes.within({point.x, point.y, 0, 0});
    return found.empty() || found.back() == 0 ? noIndex : found.back();
}

ScenePtr layOut(Folding folding, Progress& progress) {
    progress.begin("Laying out the graph");
    auto scene = std::make_shared<Scene>();
    scene->folding = std::move(folding);
    Frames frames;
    findTwins(*scene);
    makeBoxes(*scene, frames, progress);
    routeValues(*scene, frames, progress);
    progress.begin("Laying out the graph", scene->boxes.size());
    for (Index box = scene->boxes.size(); box-- > 0;) {
        if (!scene->boxes[box].isFrame)
            continue;
        FrameLayout(*scene, frames, box).run(progress);
        progress.advance(frames[box].children.size());
    }
    for (Index index = 0; index < scene->boxes.size(); ++index) {
        Box& box = scene->boxes[index];
        if (index != 0)
            box.rect = box.rect.moved(scene->boxes[box.parent].rect.corner());
        if (!box.isFrame)
            continue;
        if (frames[index].isMirrored)
            mirror(*scene, frames, index);
        for (Line& line : frames[index].lines) {
            line.route = line.route.moved(box.rect.corner());
            scene->lines.push_back(line);
        }
        for (Label& label : frames[index].labels) {
            label.rect = label.rect.moved(box.rect.corner());
            label.frame = index;
            scene->labels.push_back(std::move(label));
        }
    }
    scene->boxes.index();
    scene->lines.index();
    scene->labels.index();
    return scene;
}

}  // namespace ember::diagram
