#include "ui/generate/token_view.h"

#include "core/base/text.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/generate/reply_stream.h"
#include "ui/generate/shades.h"

#include <QAbstractTextDocumentLayout>
#include <QClipboard>
#include <QGuiApplication>
#include <QKeyEvent>
#include <QPainter>
#include <QScrollBar>
#include <QTextBlock>
#include <QToolTip>

namespace ember::ui {
namespace {

constexpr int lineHeightPercent = 140;
/// Qt lays a paragraph out as a whole at each change, so a longer one is broken before its next word.
constexpr int longestParagraph = 4000;
/// More tokens are laid out over several turns of the event loop.
constexpr std::size_t mostAtOnce = 4096;

/// A line break gets a mark, so that its token can be seen and clicked.
QString shownText(const Token& token) {
    if (token.isSpecial && token.piece.empty())
        return QString("#%1 ").arg(token.id);
    QStringList lines;
    for (const std::string_view line : split(token.isSpecial ? token.piece : token.text, '\n')) {
        QStringList parts;
        for (const std::string_view part : split(line, '\t'))
            parts << displayText(part);
        lines << parts.join('\t');
    }
    return lines.join("↵\n");
}

using Extents = std::vector<std::pair<double, double>>;

/// The left and right edges of some characters of a line. Where directions mix, they may lie in several places.
Extents extentsOf(const QTextBlock& block, const QTextLine& line, int begin, int end) {
    bool isMixed = block.textDirection() == Qt::RightToLeft;
    for (int position = begin; position < end; ++position) {
        const QChar::Direction direction = block.document()->characterAt(position).direction();
        isMixed = isMixed || direction == QChar::DirR || direction == QChar::DirAL;
    }
    Extents extents;
    const int last = end - block.position();
    for (int first = begin - block.position(); first < last || extents.empty();) {
        const int next = isMixed ? std::min(block.layout()->nextCursorPosition(first), last) : last;
        const double from = line.cursorToX(first);
        const double to =
            next > first ? line.cursorToX(block.layout()->previousCursorPosition(next), QTextLine::Trailing) : from;
        const auto [left, right] = std::minmax(from, to);
        if (!extents.empty() && left < extents.back().second + 1 && right > extents.back().first - 1)
            extents.back() = {std::min(left, extents.back().first), std::max(right, extents.back().second)};
        else
            extents.emplace_back(left, right);
        first = std::max(next, first + 1);
    }
    return extents;
}

}  // namespace

TokenView::TokenView(const ReplyStream& stream) : m_stream(stream) {
    setReadOnly(true);
    setUndoRedoEnabled(false);
    setTextInteractionFlags(Qt::NoTextInteraction);
    setFocusPolicy(Qt::StrongFocus);
    setContextMenuPolicy(Qt::NoContextMenu);
    setFrameShape(NoFrame);
    setTabStopDistance(space(8));
    QFont larger = font();
    larger.setPointSizeF(QFontInfo(larger).pointSizeF() * 1.1);
    setFont(larger);

    connect(&stream, &ReplyStream::replaced, this, &TokenView::startAgain);
    connect(&stream, &ReplyStream::advanced, this, &TokenView::addNewTokens);
    QScrollBar* bar = verticalScrollBar();
    connect(bar, &QScrollBar::actionTriggered, this,
            [this, bar] { m_followsEnd = bar->sliderPosition() >= bar->maximum(); });
    connect(bar, &QScrollBar::rangeChanged, this, [this, bar] {
        if (m_followsEnd)
            bar->setValue(bar->maximum());
    });
}

const ShownReply& TokenView::reply() const {
    return m_stream.reply();
}

void TokenView::startAgain() {
    m_ranges.clear();
    m_overlay.reset();
    m_query.reset();
    m_followsEnd = true;
    clear();
    QTextBlockFormat format;
    format.setLineHeight(lineHeightPercent, QTextBlockFormat::ProportionalHeight);
    QTextCursor(document()).setBlockFormat(format);
    addNewTokens();
}

void TokenView::addNewTokens() {
    const std::vector<Token>& tokens = reply().tokens;
    if (m_ranges.size() >= tokens.size())
        return;
    // A paler colour could not be read on the stronger shades.
    QTextCharFormat small;
    small.setFontPointSize(font().pointSizeF() * 0.8);
    QTextCursor cursor(document());
    cursor.movePosition(QTextCursor::End);
    cursor.beginEditBlock();
    const std::size_t end = std::min(tokens.size(), m_ranges.size() + mostAtOnce);
    for (std::size_t index = m_ranges.size(); index < end; ++index) {
        const QString text = shownText(tokens[index]);
        const int longest = text.startsWith(' ') ? longestParagraph : 2 * longestParagraph;
        if ((index > 0 && index == reply().firstDecoded) || cursor.positionInBlock() > longest)
            cursor.insertBlock();
        const int begin = cursor.position();
        const bool isMark = (tokens[index].isSpecial && !tokens[index].piece.empty()) || text.startsWith("↵");
        cursor.insertText(text, isMark ? small : QTextCharFormat());
        m_ranges.push_back({begin, cursor.position()});
    }
    cursor.endEditBlock();
    if (end < tokens.size())
        QTimer::singleShot(0, this, &TokenView::addNewTokens);
}

std::optional<std::size_t> TokenView::selected() const {
    return m_selected && *m_selected < m_ranges.size() ? m_selected : std::nullopt;
}

void TokenView::select(std::size_t index, Scrolls scrolls) {
    if (index >= m_ranges.size())
        return;
    m_selected = index;
    if (scrolls == Scrolls::Yes)
        scrollTo(index);
    setAccessibleDescription(describe(index));
    viewport()->update();
    emit selectionMoved();
}

void TokenView::deselect() {
    m_selected.reset();
    viewport()->update();
    emit selectionMoved();
}

void TokenView::scrollTo(std::size_t index) {
    if (index >= m_ranges.size())
        return;
    m_followsEnd = false;
    // A screen reader follows the cursor.
    QTextCursor cursor(document());
    cursor.setPosition(m_ranges[index].begin);
    setTextCursor(cursor);
    ensureCursorVisible();
}

void TokenView::setOverlay(std::optional<Overlay> overlay) {
    m_overlay = std::move(overlay);
    viewport()->update();
}

void TokenView::setQuery(std::optional<std::size_t> index) {
    m_query = index;
    viewport()->update();
}

QColor TokenView::shadeOf(std::size_t index) const {
    if (!m_overlay)
        return index >= reply().firstWritten ? probabilityShade(reply().tokens[index].probability) : QColor();
    const std::size_t key = index - m_overlay->firstToken;
    return key < m_overlay->weights.size() ? attentionShade(m_overlay->weights[key] / m_overlay->scale) : QColor();
}

QList<QRectF> TokenView::boxesOf(std::size_t index) const {
    constexpr double narrowest = 3;
    const Range range = m_ranges[index];
    QList<QRectF> boxes;
    for (int position = range.begin; position < range.end || boxes.empty();) {
        const QTextBlock block = document()->findBlock(position);
        const QPointF origin = document()->documentLayout()->blockBoundingRect(block).topLeft() -
                               QPointF(horizontalScrollBar()->value(), verticalScrollBar()->value());
        const QTextLine line = block.layout()->lineForTextPosition(position - block.position());
        if (!line.isValid())
            break;
        const int lineEnd = block.position() + line.textStart() + line.textLength();
        const int end = std::min(range.end, lineEnd);
        // The space at which a line wraps is not worth a box of its own.
        const bool isWrappedSpace = end == position + 1 && end < range.end && document()->characterAt(position) == ' ';
        for (const auto& [left, right] : isWrappedSpace ? Extents() : extentsOf(block, line, position, end))
            boxes
                << QRectF(left, line.y() - 1, std::max(right - left, narrowest), line.height() + 2).translated(origin);
        // The break between two paragraphs takes a position.
        position = std::max(position + 1, end + (end == block.position() + block.length() - 1 ? 1 : 0));
    }
    return boxes;
}

std::size_t TokenView::nearest(const QPoint& point) const {
    const auto after = std::ranges::upper_bound(m_ranges, cursorForPosition(point).position(), {}, &Range::begin);
    return std::max<std::ptrdiff_t>(after - m_ranges.begin(), 1) - 1;
}

std::optional<std::size_t> TokenView::tokenAt(const QPoint& point) const {
    if (m_ranges.empty())
        return std::nullopt;
    // The nearest gap between two characters may be on either side of the token.
    constexpr std::size_t mostBytes = 4;
    const std::size_t near = nearest(point);
    for (std::size_t index = near - std::min(near, mostBytes); index <= near; ++index) {
        for (const QRectF& box : boxesOf(index)) {
            if (box.adjusted(0, -2, 0, 2).contains(QPointF(point) + QPointF(0.5, 0.5)))
                return index;
        }
    }
    return std::nullopt;
}

QString TokenView::describe(std::size_t index) const {
    QStringList parts{quoted(reply().tokens[index])};
    if (index >= reply().firstWritten)
        parts << tr("probability %1").arg(formatShare(reply().tokens[index].probability));
    if (m_overlay && index - m_overlay->firstToken < m_overlay->weights.size())
        parts << tr("attention %1").arg(formatShare(m_overlay->weights[index - m_overlay->firstToken]));
    return parts.join(", ");
}

void TokenView::paintEvent(QPaintEvent* event) {
    if (!m_ranges.empty()) {
        QPainter painter(viewport());
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(Qt::NoPen);
        const int margin = 2 * fontMetrics().height();
        const std::size_t first = nearest({0, event->rect().top() - margin});
        const int bottom = event->rect().bottom() + margin;
        const bool reachesEnd = verticalScrollBar()->value() + bottom + margin >= document()->size().height();
        const std::size_t last = reachesEnd ? m_ranges.size() - 1 : nearest({viewport()->width(), bottom});
        for (std::size_t index = first; index <= last; ++index) {
            const QColor shade = shadeOf(index);
            if (!shade.isValid())
                continue;
            painter.setBrush(shade);
            for (const QRectF& box : boxesOf(index))
                painter.drawRoundedRect(box.adjusted(0.5, 0, -0.5, 0), 2, 2);
        }
        if (m_query && *m_query < m_ranges.size()) {
            painter.setPen(QPen(colours().info, 2));
            for (const QRectF& box : boxesOf(*m_query))
                painter.drawLine(box.bottomLeft() + QPointF(1, 2), box.bottomRight() + QPointF(-1, 2));
        }
        if (const auto index = selected()) {
            painter.setPen(QPen(colours().text, 1.5));
            painter.setBrush(Qt::NoBrush);
            for (const QRectF& box : boxesOf(*index))
                painter.drawRoundedRect(box.adjusted(-0.5, 0, 1, 0), 3, 3);
        }
    }
    QTextEdit::paintEvent(event);
}

void TokenView::mousePressEvent(QMouseEvent* event) {
    if (const auto index = tokenAt(event->pos()))
        select(*index);
}

void TokenView::keyPressEvent(QKeyEvent* event) {
    if (m_ranges.empty() || event->modifiers().testFlag(Qt::AltModifier)) {
        event->ignore();
        return;
    }
    if (event->matches(QKeySequence::Copy)) {
        QGuiApplication::clipboard()->setText(toQString(reply().text()));
        return;
    }
    const std::size_t last = m_ranges.size() - 1;
    const std::size_t now = selected().value_or(std::min(reply().firstWritten, last));
    const std::size_t step = selected() ? 1 : 0;
    const auto below = [&](int pixels) {
        return nearest(boxesOf(now).value(0).center().toPoint() + QPoint(0, pixels));
    };
    const int line = fontMetrics().height() * lineHeightPercent / 100;
    switch (event->key()) {
    case Qt::Key_Left: select(now - std::min(now, step)); break;
    case Qt::Key_Right: select(std::min(now + step, last)); break;
    case Qt::Key_Up: select(std::min(below(-line), now - std::min(now, step))); break;
    case Qt::Key_Down: select(std::max(below(line), std::min(now + step, last))); break;
    case Qt::Key_PageUp: select(below(-viewport()->height())); break;
    case Qt::Key_PageDown: select(below(viewport()->height())); break;
    case Qt::Key_Home: select(0); break;
    case Qt::Key_End: select(last); break;
    default: event->ignore();
    }
}

bool TokenView::viewportEvent(QEvent* event) {
    if (event->type() != QEvent::ToolTip)
        return QTextEdit::viewportEvent(event);
    const auto& help = *static_cast<QHelpEvent*>(event);
    if (const auto index = tokenAt(help.pos()))
        QToolTip::showText(help.globalPos(), plainToolTip(describe(*index)), viewport(),
                           boxesOf(*index).value(0).toAlignedRect());
    else
        QToolTip::hideText();
    return true;
}

}  // namespace ember::ui
