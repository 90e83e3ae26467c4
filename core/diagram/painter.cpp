#include "core/diagram/painter.h"

#include "core/base/text.h"

#include <algorithm>
#include <cmath>

namespace ember::diagram {
namespace {

using ItemKind = Item::Kind;

constexpr double cardRadius = 7;
constexpr double frameRadius = 11;
constexpr double leastZoomForText = 0.4;
constexpr double leastZoomForDetail = 0.2;

Rgb blend(Rgb under, Rgb over, double amount) {
    Rgb result = 0xff000000;
    for (const int shift : {0, 8, 16}) {
        const double from = under >> shift & 0xff;
        result |= static_cast<Rgb>(std::lround(from + ((over >> shift & 0xff) - from) * amount)) << shift;
    }
    return result;
}

class Painter {
public:
    Painter(const Scene& scene, const Overlay& overlay, const Palette& palette, double zoom, Canvas& canvas)
        : m_scene(scene), m_outline(scene.outline()), m_overlay(overlay), m_palette(palette), m_zoom(zoom),
          m_canvas(canvas) {}

    void paint(const Rect& area) {
        const Rect near = area.grown(60);
        const std::vector<Index> boxes = m_scene.boxes.within(near);
        for (const Index box : boxes) {
            if (box != 0)
                paintGround(box);
        }
        const std::vector<Index> lines = m_scene.lines.within(near);
        for (const bool emphasised : {false, true}) {
            for (const Index line : lines) {
                if (isEmphasised(m_scene.lines[line]) == emphasised)
                    paintLine(m_scene.lines[line], emphasised);
            }
        }
        for (const Index label : hasText() ? m_scene.labels.within(near) : std::vector<Index>())
            paintLabel(m_scene.labels[label]);
        for (const Index box : boxes) {
            if (box != 0)
                paintBox(box);
        }
    }

private:
    bool hasText() const { return m_zoom >= leastZoomForText; }
    bool hasDetail() const { return m_zoom >= leastZoomForDetail; }
    const Item& itemOf(Index box) const { return m_outline.items[m_scene.boxes[box].item]; }
    Rgb ink(Rgb colour) const { return m_faded ? blend(m_palette.page, colour, 0.25) : colour; }
    void fadeUnless(const std::vector<bool>& lit, Index index) { m_faded = !lit.empty() && !lit[index]; }

    /// Frames get a little darker with each level, and start over before that would cost contrast.
    Rgb groundAt(Index depth) const {
        return depth == 0 ? m_palette.page : blend(m_palette.page, m_palette.muted, depth % 2 == 1 ? 0.055 : 0.11);
    }

    void text(double x, double middle, const std::string& text, Font font, Rgb colour) {
        if (hasText() && !text.empty())
            m_canvas.text({x, middle + sizeOf(font) * 0.35}, text, font, ink(colour));
    }

    void rounded(const Rect& rect, double radius, Rgb fill, Pen pen = {}) {
        radius = hasDetail() ? radius : 0;
        pen.colour = pen.colour == noColour ? noColour : ink(pen.colour);
        m_canvas.box(rect, radius, radius, fill == noColour ? noColour : ink(fill), pen);
    }

    Rgb hueOf(Index box) const {
        const Item& item = itemOf(box);
        if (!m_overlay.heat.empty() || !m_outline.changes.empty())
            return m_overlay.heat.empty() && m_palette.markOf(item) != noColour ? m_palette.markOf(item)
                                                                                : m_palette.line;
        return item.node && !item.computesShape ? m_palette.colourOf(item.family) : m_palette.line;
    }

    /// What lies under the lines: a frame, and the sheets that show a box to be one of a stack.
    void paintGround(Index index) {
        const Box& box = m_scene.boxes[index];
        fadeUnless(m_overlay.litBoxes, index);
        const double radius = box.isFrame ? frameRadius : cardRadius;
        const Rgb fill = box.isFrame ? groundAt(box.depth) : m_palette.card;
        const Pen pen{blend(m_palette.page, itemOf(index).node ? hueOf(index) : m_palette.line, 0.6), 1,
                      itemOf(index).kind == ItemKind::Shapes && hasText()};
        for (int sheet = box.stack == noIndex ? 0 : 2; sheet > 0; --sheet)
            rounded(box.rect.moved({sheet * Box::stackOffset, sheet * Box::stackOffset}), radius, fill, pen);
        if (box.isFrame)
            rounded(box.rect, radius, fill, pen);
    }

    bool isEmphasised(const Line& line) const {
        if (!m_overlay.litValues.empty())
            return m_overlay.litValues[line.value] && (line.target == noIndex || m_overlay.litBoxes[line.target]);
        if (m_overlay.selected == noIndex || m_scene.boxes[m_overlay.selected].isFrame)
            return false;
        const OutlineValue& value = m_outline.values[line.value];
        if (m_scene.boxOf[value.producer] == m_overlay.selected || line.target == m_overlay.selected)
            return true;
        const Index selected = m_scene.boxes[m_overlay.selected].item;
        const bool leadsThere = line.target == noIndex || m_outline.holds(m_scene.boxes[line.target].item, selected);
        // A piece that other readers share counts as far down as the selected box.
        return leadsThere && line.route.from.y < m_scene.boxes[m_overlay.selected].rect.y &&
               value.readers.size() < 64 &&
               std::ranges::any_of(
                   value.readers, [&](Index each) { return m_scene.boxOf[each] == m_overlay.selected; });
    }

    void paintLine(const Line& line, bool emphasised) {
        m_faded = !m_overlay.litValues.empty() && !emphasised;
        const Item& producer = m_outline.items[m_outline.values[line.value].producer];
        const Item& target = line.target == noIndex ? producer : itemOf(line.target);
        Pen pen{m_palette.line, 1.25, producer.computesShape && hasText()};
        if (producer.computesShape)
            pen = {blend(m_palette.page, m_palette.line, 0.8), 1, hasText()};
        for (const Item* end : {&target, &producer}) {
            if (end->node && end->added + end->removed > 0)
                pen = {m_palette.markOf(*end), 1.5, end->removed > 0 && hasText()};
        }
        if (emphasised)
            pen = {m_palette.accent, 1.75, pen.dashed};
        pen.colour = ink(pen.colour);
        m_canvas.line(line.route, pen);
        if (const Point end = line.route.to; line.hasArrow && hasDetail())
            m_canvas.triangle({end.x - 3.5, end.y - 1}, {end.x + 3.5, end.y - 1}, {end.x, end.y + 5.5}, pen.colour);
    }

    void paintLabel(const Label& label) {
        const Rect& rect = label.rect;
        fadeUnless(m_overlay.litBoxes, label.frame);
        Rgb colour = label.kind == Label::Kind::SameType ? blend(m_palette.page, m_palette.muted, 0.8)
                                                         : blend(m_palette.muted, m_palette.text, 0.6);
        if (label.kind == Label::Kind::Type || label.kind == Label::Kind::SameType) {
            m_canvas.box(rect, 0, 0, ink(groundAt(m_scene.boxes[label.frame].depth)), {});
        } else if (label.kind == Label::Kind::Quantized) {
            const Rgb hue = m_palette.colourOf(OpFamily::Quantisation);
            colour = blend(hue, m_palette.text, 0.6);
            rounded(rect, rect.height / 2, blend(m_palette.card, hue, m_palette.dark ? 0.3 : 0.2));
        } else {
            colour = label.kind == Label::Kind::CycleTag ? m_palette.removed : m_palette.muted;
            rounded(rect, rect.height / 2, m_palette.card, {colour, 1, true});
        }
        fadeUnless(m_overlay.litValues, label.value);
        text(rect.centre().x - widthOf(label.text, Font::Label) / 2, rect.centre().y, label.text, Font::Label, colour);
    }

    void paintHeader(const Box& box, Rgb titleColour, Rgb noteColour) {
        const Card& card = box.card;
        const Rect header = box.header();
        const double middle = header.centre().y;
        double x = header.x + Card::padding;
        if (card.rows.empty() && card.shares.empty() && !box.isFrame)
            x += (header.width - card.headerWidth()) / 2;
        if (card.opens && hasText() && box.isFrame)
            m_canvas.triangle({x - 0.5, middle - 2.5}, {x + 7.5, middle - 2.5}, {x + 3.5, middle + 3}, ink(noteColour));
        else if (card.opens && hasText())
            m_canvas.triangle({x + 1, middle - 4}, {x + 1, middle + 4}, {x + 6.5, middle}, ink(noteColour));
        text(x + (card.opens ? Card::arrowWidth : 0), middle, card.title, Font::Title, titleColour);
        const double noteEnd = card.badge.empty() ? header.right() - Card::padding : box.badge().x - 7;
        text(noteEnd - widthOf(card.note, Font::Note), middle, card.note, Font::Note, noteColour);
        if (!card.badge.empty()) {
            rounded(box.badge(), box.badge().height / 2, m_palette.accent);
            text(box.badge().x + 6, middle, card.badge, Font::Badge, m_palette.page);
        }
    }

    void paintRows(const Box& box) {
        double middle = box.rect.y + Card::headerHeight + Card::rowHeight / 2 + (box.card.shares.empty() ? 3 : 0);
        for (const Card::Row& row : box.card.rows) {
            text(box.rect.x + Card::padding, middle, row.name, Font::Note, m_palette.muted);
            text(box.rect.right() - Card::padding - widthOf(row.value, Font::Note), middle, row.value, Font::Note,
                 m_palette.text);
            middle += Card::rowHeight;
        }
    }

    void paintShares(const Box& box) {
        constexpr double gap = 2;
        const double room = box.rect.width - 2 * Card::padding + gap;
        const bool isPlain = !m_overlay.heat.empty() || !m_outline.changes.empty();
        double x = box.rect.x + Card::padding;
        for (const auto& [family, share] : box.card.shares) {
            const Rgb colour = blend(m_palette.card, m_palette.colourOf(family), isPlain ? 0.3 : 0.85);
            if (const double width = share * room - gap; width > 0.5)
                rounded({x, box.rect.bottom() - 10, width, 3.5}, std::min(1.75, width / 2), colour);
            x += share * room;
        }
    }

    void paintCard(Index index) {
        const Box& box = m_scene.boxes[index];
        const Item& item = itemOf(index);
        const Rgb hue = hueOf(index);
        const Rgb heat = m_overlay.heat.empty() ? noColour : m_overlay.heat[index].colour;
        const Rgb mark = m_palette.markOf(item);
        if (!hasDetail()) {
            rounded(box.rect, 0, heat != noColour ? heat : mark != noColour ? mark : blend(m_palette.card, hue, 0.75));
            return;
        }
        if (item.kind == ItemKind::Input || item.kind == ItemKind::Output) {
            rounded(box.rect, box.rect.height / 2, blend(m_palette.page, m_palette.text, 0.82));
            paintHeader(box, m_palette.page, m_palette.page);
            return;
        }
        const bool isMinor = item.kind == ItemKind::Shapes || item.kind == ItemKind::Missing;
        const double radius = isMinor ? box.rect.height / 2 : cardRadius;
        Rgb title = isMinor ? m_palette.muted : item.node ? blend(hue, m_palette.text, 0.6) : m_palette.text;
        Rgb note = item.node ? blend(m_palette.muted, title, 0.4) : m_palette.muted;
        Rgb tint = item.node || mark != noColour ? blend(m_palette.card, hue, m_palette.dark ? 0.26 : 0.19) : noColour;
        if (heat != noColour) {
            tint = heat;
            title = note = lightnessOf(heat) > 0.62 ? Palette::of(false).text : Palette::of(false).page;
        }
        const bool isAllHeader = box.rect.height == Card::headerHeight;
        if (tint == noColour || !isAllHeader)
            rounded(box.rect, radius, m_palette.card);
        if (tint != noColour)
            m_canvas.box(box.header(), radius, isAllHeader ? radius : 0, ink(tint), {});
        rounded(box.rect, radius, noColour,
                mark != noColour ? Pen{mark, 1.5, item.removed == item.nodeCount}
                                 : Pen{blend(m_palette.card, hue, item.node ? 0.7 : 0.9), 1, isMinor});
        paintHeader(box, title, note);
        paintRows(box);
        paintShares(box);
    }

    std::string remarkOn(Index box) const {
        const Item& item = itemOf(box);
        if (!m_overlay.heat.empty())
            return m_overlay.heat[box].text;
        if (item.faults > 0)
            return item.node ? "error" : counted(item.faults, "error");
        std::vector<std::string> parts;
        for (const auto& [count, word] :
             {std::pair(item.added, "added"), std::pair(item.removed, "removed"), std::pair(item.changed, "changed")}) {
            if (count > 0)
                parts.push_back(item.node ? word : formatExactCount(count) + ' ' + word);
        }
        return join(parts, ", ");
    }

    /// On the upper right corner, clear of the edges that come in at the middle.
    void paintRemark(Index index) {
        const std::string remark = remarkOn(index);
        if (remark.empty())
            return;
        const Rect& box = m_scene.boxes[index].rect;
        const double width = widthOf(remark, Font::Label) + 10;
        const Rect pill{std::max(box.right() - width + 6, box.centre().x + 7), box.y - 10, width, 14};
        const bool isHeat = !m_overlay.heat.empty();
        rounded(pill, 7, isHeat ? m_palette.card : m_palette.markOf(itemOf(index)),
                {isHeat ? m_palette.line : noColour});
        text(pill.x + 5, pill.centre().y, remark, Font::Label, isHeat ? m_palette.text : m_palette.page);
    }

    void paintBox(Index index) {
        const Box& box = m_scene.boxes[index];
        fadeUnless(m_overlay.litBoxes, index);
        const double radius = box.isFrame ? frameRadius : cardRadius;
        if (!m_overlay.found.empty() && m_overlay.found[index])
            rounded((box.isFrame ? box.header() : box.rect).grown(box.isFrame ? -3 : std::max(5.0, 1.5 / m_zoom)),
                    radius + 4, blend(m_palette.page, 0xfff5c518, 0.6));
        if (box.isFrame)
            paintHeader(box, blend(m_palette.muted, m_palette.text, 0.6), m_palette.muted);
        else
            paintCard(index);
        m_faded = false;
        const bool isPill = !box.isFrame && !itemOf(index).node && box.rect.height == Card::headerHeight;
        const double ring = isPill ? box.rect.height / 2 : radius;
        if (index == m_overlay.selected)
            rounded(box.rect.grown(2), ring + 2, noColour, {m_palette.accent, std::max(2.0, 1.5 / m_zoom)});
        else if (index == m_overlay.hovered)
            rounded(box.rect, ring, noColour, {m_palette.accent, 1.25});
        fadeUnless(m_overlay.litBoxes, index);
        if (hasText() && (!box.isFrame || itemOf(index).node))
            paintRemark(index);
    }

    const Scene& m_scene;
    const Outline& m_outline;
    const Overlay& m_overlay;
    const Palette& m_palette;
    double m_zoom;
    Canvas& m_canvas;
    bool m_faded = false;  ///< Whether what is being drawn lies outside the highlight.
};

}  // namespace

const Palette& Palette::of(bool dark) {
    static constexpr Palette onWhite{false,      0xffffffff, 0xffffffff, 0xff22201e, 0xff6b6761,
                                     0xff9a968f, 0xffc94f12, 0xff23784a, 0xffc22f3a, 0xff9a6700};
    static constexpr Palette onBlack{true,       0xff1f2024, 0xff27292e, 0xffe9e7e4, 0xff9d9da3,
                                     0xff74767e, 0xfff58a4b, 0xff62c48d, 0xfff4747c, 0xffe3b341};
    return dark ? onBlack : onWhite;
}

Rgb Palette::colourOf(OpFamily family) const {
    using enum OpFamily;
    static const std::map<OpFamily, Rgb> colours{
        {Convolution, 0xff2f74d0},   {Matrix, 0xff5b5fd6},     {Attention, 0xffa24fc9}, {Recurrent, 0xffa24fc9},
        {Normalisation, 0xff16998a}, {Activation, 0xffe0682b}, {Pooling, 0xff4b9a3c},   {Resampling, 0xff4b9a3c},
        {Reduction, 0xff2596b8},     {Arithmetic, 0xffc99a16}, {Logic, 0xffc99a16},     {Indexing, 0xffcf568c},
        {Quantisation, 0xff9a7350},  {ControlFlow, 0xff8a63b8}};
    const Rgb colour = colours.contains(family) ? colours.at(family) : 0xff7d8590;
    return dark ? blend(colour, 0xffffffff, 0.22) : colour;
}

Rgb Palette::markOf(const Item& item) const {
    if (item.faults > 0 || item.kind == ItemKind::Missing)
        return removed;
    if (item.differences() == 0)
        return noColour;
    const Index all = item.node ? 1 : item.nodeCount;
    return item.added == all ? added : item.removed == all ? removed : changed;
}

void Overlay::light(const Scene& scene, Index item, Outline::Direction direction) {
    const Outline& outline = scene.outline();
    const std::vector<bool> reached = outline.reach(item, direction);
    litBoxes.assign(scene.boxes.size(), false);
    litValues.assign(outline.values.size(), false);
    for (Index each = 1; each < reached.size(); ++each) {
        // The other members of the item's own stack would light all of it.
        if (!reached[each] || (scene.twin[each] != each && scene.folding.isStack(outline.commonAncestor(each, item))))
            continue;
        for (Index box = scene.boxOf[each]; box != noIndex && !litBoxes[box]; box = scene.boxes[box].parent)
            litBoxes[box] = true;
    }
    for (Index index = 0; index < outline.values.size(); ++index) {
        const OutlineValue& value = outline.values[index];
        if (value.producer != noIndex && reached[value.producer] && litBoxes[scene.boxOf[value.producer]] &&
            std::ranges::any_of(value.readers, [&](Index reader) { return reached[reader]; }))
            litValues[scene.twinOfValue(index)] = true;
    }
    // The line of closed plumbing stands for all of its values.
    for (const Line& line : scene.lines) {
        const Index box = scene.boxOf[outline.values[line.value].producer];
        if (outline.items[scene.boxes[box].item].kind == ItemKind::Shapes && litBoxes[box])
            litValues[line.value] = true;
    }
}

void paintScene(const Scene& scene, const Overlay& overlay, const Palette& palette, const Rect& area, double zoom,
                Canvas& canvas) {
    Painter(scene, overlay, palette, zoom, canvas).paint(area);
}

}  // namespace ember::diagram
