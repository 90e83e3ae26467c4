#include "ui/code/code_view.h"

#include "ui/common/job.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QAction>
#include <QClipboard>
#include <QGuiApplication>
#include <QKeyEvent>
#include <QPainter>
#include <QRegularExpression>
#include <QScrollBar>
#include <QToolTip>

#include <algorithm>
#include <ranges>
#include <utility>

namespace ember::ui {
namespace {

constexpr std::size_t longestShown = 4000;
constexpr std::ptrdiff_t mostMeasured = 300;

/// Draws a line token by token, each in the colour of its kind.
void paintCode(QPainter& painter, QPointF start, const QString& text) {
    static const QRegularExpression token(
        R"re((//.*|#\[.*)|(todo!)|)re"
        R"re(\b(as|break|const|continue|crate|else|enum|false|fn|for|if|impl|in|let|loop|match|mod|move|mut|pub|)re"
        R"re(return|self|struct|super|trait|true|type|use|where|while)\b|)re"
        R"re(\b([A-Z]\w*)|(\b\d+(?:\.\d+)?(?:e-?\d+)?\w*|"(?:[^"\\]|\\.)*")|\w+|.)re");
    const Colours& theme = colours();
    const std::array kinds{theme.muted, theme.error, blend(theme.series[3], theme.text, 0.15), theme.info,
                           theme.success};
    const qreal advance = QFontMetricsF(painter.font()).horizontalAdvance('m');
    for (const QRegularExpressionMatch& match : token.globalMatch(text)) {
        painter.setPen(match.lastCapturedIndex() > 0 ? kinds.at(match.lastCapturedIndex() - 1) : theme.text);
        painter.drawText(start + QPointF(advance * match.capturedStart(), 0), match.captured());
    }
}

}  // namespace

CodeView::CodeView(QWidget* parent) : QAbstractScrollArea(parent), m_font(fontFor(TextStyle::Code)) {
    setObjectName("code");
    setAccessibleName(tr("Generated code"));
    setFrameShape(QFrame::NoFrame);
    setContextMenuPolicy(Qt::ActionsContextMenu);
    addAction(tr("Copy"), QKeySequence::Copy, this, &CodeView::copySelection)->setShortcutContext(Qt::WidgetShortcut);
    addAction(tr("Select All"), QKeySequence::SelectAll, this, [this] {
        m_anchor = 0;
        m_cursor = lineCount() > 0 ? std::optional(lineCount() - 1) : std::nullopt;
        viewport()->update();
    })->setShortcutContext(Qt::WidgetShortcut);
}

void CodeView::setSource(SourcePtr source) {
    std::vector<std::string_view> lines;
    for (std::size_t line = 0; source && line < source->lines.size(); ++line)
        lines.emplace_back(source->lines[line].text);
    setLines(std::move(lines), std::move(source));
}

void CodeView::setLines(std::vector<std::string_view> lines, std::shared_ptr<const void> owner) {
    m_lines = std::move(lines);
    discardLater(std::exchange(m_owner, std::move(owner)));
    m_longest = 0;
    for (std::string_view& line : m_lines) {
        line.remove_suffix(line.ends_with('\r') ? 1 : 0);
        m_longest = std::max(m_longest, std::min(line.size(), longestShown) +
                                            3 * std::ranges::count(line.substr(0, longestShown), '\t'));
    }
    m_cursor.reset();
    fitScrollBars();
    setHighlighted({});
}

void CodeView::setHighlighted(std::vector<std::size_t> lines) {
    m_highlighted = std::move(lines);
    viewport()->update();
}

void CodeView::setRemarks(std::map<std::size_t, QString> remarks, std::optional<std::size_t> fault) {
    m_remarks = std::move(remarks);
    m_fault = fault;
    const QFontMetrics caption(fontFor(TextStyle::Caption));
    m_widestRemark = 0;
    // A line that gives many values has room for the first, so that it takes none from the code.
    for (const auto& [line, remark] : m_remarks | std::views::take(mostMeasured))
        m_widestRemark = std::max(
            m_widestRemark, caption.horizontalAdvance(line == fault ? remark : remark.section(", ", 0, 0)) + space(7));
    fitScrollBars();
    viewport()->update();
}

int CodeView::remarksWidth() const {
    return std::min(m_widestRemark, viewport()->width() / 3);
}

void CodeView::paintRemark(QPainter& painter, std::size_t line, const QColor& ground) const {
    const QRect area = rectOf(line).adjusted(viewport()->width() - remarksWidth(), 0, 0, 0);
    painter.fillRect(area, blend(ground, colours().window, 0.6));
    const auto remark = m_remarks.find(line);
    if (remark == m_remarks.end())
        return;
    const bool keepsStart = line == m_fault || remark->second.contains(", ");
    const QRect room = area.adjusted(space(2), 0, -space(2), 0);
    painter.setFont(fontFor(TextStyle::Caption));
    painter.setPen(line == m_fault ? colours().error : line == m_cursor ? colours().text : colours().muted);
    painter.drawText(
        room, Qt::AlignVCenter,
        painter.fontMetrics().elidedText(remark->second, keepsStart ? Qt::ElideRight : Qt::ElideLeft, room.width()));
    painter.setFont(m_font);
}

int CodeView::lineHeight() const {
    return QFontMetrics(m_font).height() + space(1);
}

int CodeView::gutterWidth() const {
    return QFontMetrics(m_font).horizontalAdvance(QString::number(lineCount())) + space(6);
}

QRect CodeView::rectOf(std::size_t line) const {
    return {0, (static_cast<int>(line) - verticalScrollBar()->value()) * lineHeight(), viewport()->width(),
            lineHeight()};
}

void CodeView::fitScrollBars() {
    const int rows = std::max(1, viewport()->height() / lineHeight());
    verticalScrollBar()->setRange(0, static_cast<int>(lineCount()) - (m_scrollsPastTheEnd ? 1 : rows));
    verticalScrollBar()->setPageStep(rows);
    const qreal advance = QFontMetricsF(m_font).horizontalAdvance('m');
    horizontalScrollBar()->setRange(0, qRound(advance * static_cast<qreal>(m_longest + 1)) + gutterWidth() +
                                           remarksWidth() - viewport()->width());
    horizontalScrollBar()->setPageStep(viewport()->width());
    horizontalScrollBar()->setSingleStep(qRound(advance * 4));
}

void CodeView::goTo(std::size_t line) {
    m_cursor = m_anchor = line;
    if (!viewport()->rect().contains(rectOf(line)))
        verticalScrollBar()->setValue(static_cast<int>(line) - verticalScrollBar()->pageStep() / 2);
    viewport()->update();
}

void CodeView::scrollTo(std::size_t firstLine) {
    verticalScrollBar()->setValue(static_cast<int>(firstLine));
}

std::size_t CodeView::firstLineInView() const {
    return verticalScrollBar()->value();
}

/// A remark may be cut short, so its tooltip has all of it.
bool CodeView::viewportEvent(QEvent* event) {
    if (event->type() != QEvent::ToolTip)
        return QAbstractScrollArea::viewportEvent(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    const auto remark = m_remarks.find(firstLineInView() + help->y() / lineHeight());
    const bool isOver = remark != m_remarks.end() && help->x() >= viewport()->width() - remarksWidth();
    QToolTip::showText(help->globalPos(), isOver ? plainToolTip(remark->second) : QString(), viewport());
    return true;
}

void CodeView::paintEvent(QPaintEvent* /*event*/) {
    const Colours& theme = colours();
    QPainter painter(viewport());
    painter.fillRect(viewport()->rect(), theme.surface);
    painter.fillRect(viewport()->rect().adjusted(viewport()->width() - remarksWidth(), 0, 0, 0),
                     blend(theme.surface, theme.window, 0.6));
    painter.setFont(m_font);
    const int gutter = gutterWidth();
    for (std::size_t line = verticalScrollBar()->value(); line < lineCount() && rectOf(line).top() < height(); ++line) {
        const QRect row = rectOf(line);
        const bool isLit = std::ranges::binary_search(m_highlighted, line);
        const bool isSelected =
            m_cursor && std::min(*m_cursor, m_anchor) <= line && line <= std::max(*m_cursor, m_anchor);
        const QColor ground = line == m_fault ? blend(theme.surface, theme.error, 0.14)
                              : isLit         ? blend(theme.surface, theme.accent, 0.14)
                                              : theme.surface;
        painter.fillRect(row, isSelected ? blend(ground, isLit ? theme.accent : theme.text, 0.1) : ground);
        if (isLit)
            painter.fillRect(QRect(row.topLeft(), QSize(space(1), row.height())), theme.accent);
        painter.setPen(isLit ? theme.text : theme.muted);
        painter.drawText(QRect(0, row.top(), gutter - space(3), row.height()), Qt::AlignRight | Qt::AlignVCenter,
                         QString::number(line + 1));
        painter.setClipRect(row.adjusted(gutter - space(1), 0, 0, 0));
        paintCode(painter,
                  QPointF(gutter - horizontalScrollBar()->value(),
                          row.top() + space(1) / 2.0 + painter.fontMetrics().ascent()),
                  toQString(m_lines[line].substr(0, longestShown)).replace('\t', "    "));
        painter.setClipping(false);
        paintRemark(painter, line, ground);
    }
}

void CodeView::moveCursor(std::ptrdiff_t line, bool extends) {
    if (lineCount() == 0)
        return;
    const int row = static_cast<int>(std::clamp<std::ptrdiff_t>(line, 0, std::ssize(m_lines) - 1));
    if (!extends || !m_cursor)
        m_anchor = row;
    m_cursor = row;
    QScrollBar& bar = *verticalScrollBar();
    bar.setValue(std::clamp(bar.value(), row - bar.pageStep() + 1, row));
    viewport()->update();
    if (!extends)
        emit lineChosen(row);
}

void CodeView::mousePressEvent(QMouseEvent* event) {
    if (event->button() == Qt::LeftButton)
        moveCursor(verticalScrollBar()->value() + event->pos().y() / lineHeight(),
                   event->modifiers() & Qt::ShiftModifier);
}

void CodeView::mouseMoveEvent(QMouseEvent* event) {
    if (event->buttons() & Qt::LeftButton)
        moveCursor(verticalScrollBar()->value() + event->pos().y() / lineHeight(), true);
}

void CodeView::keyPressEvent(QKeyEvent* event) {
    const std::ptrdiff_t line = m_cursor ? static_cast<std::ptrdiff_t>(*m_cursor) : verticalScrollBar()->value();
    const bool extends = event->modifiers() & Qt::ShiftModifier;
    switch (event->key()) {
    case Qt::Key_Up: return moveCursor(line - 1, extends);
    case Qt::Key_Down: return moveCursor(line + 1, extends);
    case Qt::Key_PageUp: return moveCursor(line - verticalScrollBar()->pageStep(), extends);
    case Qt::Key_PageDown: return moveCursor(line + verticalScrollBar()->pageStep(), extends);
    case Qt::Key_Home: return moveCursor(0, extends);
    case Qt::Key_End: return moveCursor(PTRDIFF_MAX, extends);
    default: QAbstractScrollArea::keyPressEvent(event);
    }
}

void CodeView::copySelection() const {
    if (!m_cursor)
        return;
    std::string text;
    for (std::size_t line = std::min(*m_cursor, m_anchor); line <= std::max(*m_cursor, m_anchor); ++line)
        text.append(m_lines[line]).append(1, '\n');
    QGuiApplication::clipboard()->setText(toQString(text));
}

}  // namespace ember::ui
