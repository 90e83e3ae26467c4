#include "ui/behaviour/divergence_text.h"

#include "core/base/text.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QAbstractTextDocumentLayout>
#include <QHelpEvent>
#include <QScrollBar>
#include <QTextBlockFormat>
#include <QToolTip>

#include <algorithm>
#include <cmath>

namespace ember::ui {
namespace {

constexpr int lineHeightPercent = 130;
/// Rounding alone must not light up the whole text.
constexpr double smallestScale = 0.01;

/// A line break gets a mark, so that its shade can be seen.
QString shownText(const std::string& text) {
    QStringList lines;
    for (const std::string_view line : split(text, '\n'))
        lines << displayText(line);
    return lines.join("↵\n");
}

}  // namespace

QColor divergenceShade(double share) {
    return blend(colours().surface, colours().accent, (colours().dark ? 0.55 : 0.65) * (share < 1 ? share : 1));
}

DivergenceText::DivergenceText() {
    setReadOnly(true);
    setUndoRedoEnabled(false);
    setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
    setFrameShape(NoFrame);
    connect(this, &QTextEdit::cursorPositionChanged, this,
            [this] { emit described(describe(textCursor().position())); });
}

void DivergenceText::setTokens(std::vector<api::TokenDivergence> tokens) {
    m_tokens = std::move(tokens);
    // A few outliers would leave all other tokens pale.
    std::vector<double> sorted;
    for (const api::TokenDivergence& token : m_tokens) {
        if (std::isfinite(token.kl))
            sorted.push_back(token.kl);
    }
    std::ranges::sort(sorted);
    m_scale = std::max(sorted.empty() ? 0 : sorted[sorted.size() * 98 / 100], smallestScale);
    fill();
}

void DivergenceText::fill() {
    m_ends.clear();
    clear();
    QTextCursor cursor(document());
    cursor.beginEditBlock();
    QTextBlockFormat lines;
    lines.setLineHeight(lineHeightPercent, QTextBlockFormat::ProportionalHeight);
    cursor.setBlockFormat(lines);
    // The tokens of one character show as one, with the worst of their figures.
    double kl = 0;
    bool agrees = true;
    for (const api::TokenDivergence& token : m_tokens) {
        kl = std::max(token.kl, kl);
        agrees = agrees && token.agrees;
        if (!token.text.empty()) {
            QTextCharFormat format;
            format.setBackground(divergenceShade(std::exchange(kl, 0) / m_scale));
            format.setFontUnderline(!std::exchange(agrees, true));
            cursor.insertText(shownText(token.text), format);
        }
        m_ends.push_back(cursor.position());
    }
    cursor.endEditBlock();
    moveCursor(QTextCursor::Start);
}

QString DivergenceText::describe(int position) const {
    const auto end = std::ranges::upper_bound(m_ends, position);
    if (position < 0 || end == m_ends.end() || !m_tokens[end - m_ends.begin()].isPredicted)
        return {};
    const api::TokenDivergence& token = m_tokens[end - m_ends.begin()];
    const QString figures = tr("“%1”: KL %2. A gives it %3, and B %4.")
                                .arg(displayText(token.text), toQString(formatNumber(token.kl)),
                                     formatShare(token.probabilityA), formatShare(token.probabilityB));
    return figures + ' ' +
           (token.agrees ? tr("Both expect “%1”.").arg(displayText(token.topA))
                         : tr("A expects “%1”, and B “%2”.").arg(displayText(token.topA), displayText(token.topB)));
}

void DivergenceText::changeEvent(QEvent* event) {
    QTextEdit::changeEvent(event);
    if (event->type() == QEvent::PaletteChange && !m_tokens.empty())
        fill();
}

bool DivergenceText::viewportEvent(QEvent* event) {
    if (event->type() != QEvent::ToolTip)
        return QTextEdit::viewportEvent(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    const QPoint point = help->pos() + QPoint(horizontalScrollBar()->value(), verticalScrollBar()->value());
    const QString description = describe(document()->documentLayout()->hitTest(point, Qt::ExactHit));
    QToolTip::showText(help->globalPos(), description.isEmpty() ? QString() : plainToolTip(description), this);
    return true;
}

}  // namespace ember::ui
