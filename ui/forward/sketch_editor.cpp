#include "ui/forward/sketch_editor.h"

#include "core/frontends/sketch/completion.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/forward/sketch_highlighter.h"

#include <QCompleter>
#include <QHeaderView>
#include <QPainter>
#include <QRegularExpression>
#include <QStandardItemModel>
#include <QTextBlock>
#include <QTreeView>

namespace ember::ui {
namespace {

const QString indent = "    ";
constexpr std::size_t mostMeasured = 300;

}  // namespace

class SketchEditor::Margin : public QWidget {
public:
    Margin(SketchEditor& editor, bool showsNumbers)
        : QWidget(&editor), m_editor(editor), m_showsNumbers(showsNumbers) {}

protected:
    void paintEvent(QPaintEvent* /*event*/) override { m_editor.paintMargin(*this, m_showsNumbers); }

private:
    SketchEditor& m_editor;
    bool m_showsNumbers;
};

SketchEditor::SketchEditor(QWidget* parent)
    : TextEdit(parent), m_numbers(new Margin(*this, true)), m_results(new Margin(*this, false)),
      m_highlighter(new SketchHighlighter(document())), m_completer(new QCompleter(this)),
      m_completions(new QStandardItemModel(this)) {
    setObjectName("sketch");
    setAccessibleName(tr("Sketch"));
    setFont(fontFor(TextStyle::Code));
    setFrameShape(QFrame::NoFrame);
    setLineWrapMode(NoWrap);
    setTabChangesFocus(true);
    setTabStopDistance(fontMetrics().horizontalAdvance(indent));
    // A dropped file is for the window.
    setAcceptDrops(false);

    auto* list = new QTreeView;
    list->setAccessibleName(tr("Completions"));
    list->setObjectName("completions");
    list->setHeaderHidden(true);
    list->setRootIsDecorated(false);
    list->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    m_completer->setModel(m_completions);
    m_completer->setPopup(list);
    m_completer->setWidget(this);
    m_completer->setCompletionMode(QCompleter::UnfilteredPopupCompletion);
    connect(m_completer, qOverload<const QModelIndex&>(&QCompleter::activated), this, &SketchEditor::complete);

    connect(this, &QPlainTextEdit::updateRequest, this, [this] {
        m_numbers->update();
        m_results->update();
    });
    connect(this, &QPlainTextEdit::blockCountChanged, this, &SketchEditor::layOutMargins);
    connect(this, &QPlainTextEdit::cursorPositionChanged, this, &SketchEditor::markLines);
}

void SketchEditor::present(std::shared_ptr<const sketch::Compiled> compiled, Snapshot checkpoint) {
    m_compiled = std::move(compiled);
    m_checkpoint = std::move(checkpoint);
    layOutMargins();
    markLines();
    m_results->update();
}

void SketchEditor::replaceText(const QString& text) {
    if (document()->isEmpty() && !document()->isUndoAvailable()) {
        setPlainText(text);
    } else if (text != toPlainText()) {
        const std::size_t line = currentLine();
        QTextCursor all(document());
        all.select(QTextCursor::Document);
        all.insertText(text);
        goTo({line});
    }
}

void SketchEditor::goTo(TextSpan place) {
    const QTextBlock block = document()->findBlockByNumber(std::min(static_cast<int>(place.line), blockCount()) - 1);
    QTextCursor cursor(block);
    cursor.setPosition(block.position() + offsetOfColumn(block.text(), place.column));
    setTextCursor(cursor);
    ensureCursorVisible();
}

void SketchEditor::goToNextGuess() {
    for (int step = 1; step <= blockCount(); ++step) {
        const int number = (textCursor().blockNumber() + step) % blockCount();
        if (guessIn(document()->findBlockByNumber(number).text()) >= 0) {
            goTo({static_cast<std::size_t>(number) + 1});
            break;
        }
    }
    setFocus();
}

void SketchEditor::acceptGuess() {
    const QTextBlock block = textCursor().block();
    if (int start = guessIn(block.text()); start >= 0) {
        while (start > 0 && block.text()[start - 1].isSpace())
            --start;
        // A line that held only the mark goes with it.
        const bool joins = start == 0 && block.position() > 0;
        QTextCursor mark(block);
        mark.setPosition(block.position() + (joins ? -1 : start));
        mark.setPosition(block.position() + block.length() - 1, QTextCursor::KeepAnchor);
        mark.removeSelectedText();
    }
    goToNextGuess();
}

std::string SketchEditor::textBeforeCaret() const {
    return textCursor().block().text().left(textCursor().positionInBlock()).toStdString();
}

QString SketchEditor::wordBeforeCaret() const {
    static const QRegularExpression word("\\w*$");
    return word.match(toQString(textBeforeCaret())).captured();
}

QString SketchEditor::signature() const {
    return m_compiled ? toQString(sketch::signatureAt(textBeforeCaret(), *m_checkpoint, m_compiled->variables))
                      : QString();
}

QString SketchEditor::annotationOf(std::size_t line) const {
    if (!m_compiled)
        return {};
    if (m_compiled->mistake && m_compiled->mistake->span->line == line)
        return "✕ " + displayText(m_compiled->mistake->cause);
    const auto found = m_compiled->results.find(line);
    // Nearly every value is f32, so only other dtypes are worth the room.
    return found != m_compiled->results.end() ? displayText(found->second).remove("f32 ") : QString();
}

void SketchEditor::keyPressEvent(QKeyEvent* event) {
    const bool enters = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
    if (m_completer->popup()->isVisible() &&
        (enters || event->key() == Qt::Key_Tab || event->key() == Qt::Key_Escape)) {
        event->ignore();  // the completer takes these
    } else if (event->key() == Qt::Key_Space && event->modifiers() == Qt::ControlModifier) {
        offerCompletions(true);
    } else if (enters) {
        startLine();
    } else {
        if (event->text() == "}" && toQString(textBeforeCaret()).trimmed().isEmpty()) {
            for (int spaces = 0; spaces < indent.size() && textCursor().positionInBlock() > 0; ++spaces)
                textCursor().deletePreviousChar();
        }
        const int revision = document()->revision();
        QPlainTextEdit::keyPressEvent(event);
        const bool types = !event->text().isEmpty() && event->text().front().isPrint();
        if (document()->revision() != revision && (types || m_completer->popup()->isVisible()))
            offerCompletions(false);
        else if (event->key() != Qt::Key_Shift)
            m_completer->popup()->hide();
    }
}

void SketchEditor::startLine() {
    static const QRegularExpression leading("^\\s*");
    const QString before = toQString(textBeforeCaret());
    insertPlainText('\n' + leading.match(before).captured() + (before.trimmed().endsWith('{') ? indent : QString()));
    ensureCursorVisible();
}

void SketchEditor::offerCompletions(bool isAsked) {
    const QString word = wordBeforeCaret();
    const bool isWanted =
        m_compiled && (isAsked || word.size() >= 2 || textBeforeCaret().ends_with('.' + word.toStdString()));
    const std::vector<sketch::Completion> found =
        isWanted ? sketch::completionsFor(textBeforeCaret(), *m_checkpoint, m_compiled->variables)
                 : std::vector<sketch::Completion>();
    // After a whole name, Return is meant to end the line.
    if (found.empty() || (!isAsked && std::ranges::count(found, word.toStdString(), &sketch::Completion::text) > 0)) {
        m_completer->popup()->hide();
        return;
    }
    m_completions->clear();
    for (const auto& [text, detail] : found) {
        auto* name = new QStandardItem(displayText(text));
        auto* remark = new QStandardItem(displayText(detail));
        name->setFont(font());
        remark->setForeground(colours().muted);
        m_completions->appendRow({name, remark});
    }
    QRect area = cursorRect().translated(viewport()->pos() - QPoint(fontMetrics().horizontalAdvance(word), 0));
    area.setWidth(space(115));
    m_completer->complete(area);
    m_completer->popup()->setCurrentIndex(m_completer->completionModel()->index(0, 0));
}

void SketchEditor::complete(const QModelIndex& index) {
    insertPlainText(index.siblingAtColumn(0).data().toString().mid(wordBeforeCaret().size()));
}

void SketchEditor::markLines() {
    QList<QTextEdit::ExtraSelection> marks;
    const auto shade = [&](const QTextBlock& block, const QColor& colour) {
        QTextEdit::ExtraSelection& mark = marks.emplace_back(QTextEdit::ExtraSelection{QTextCursor(block), {}});
        mark.format.setBackground(blend(colours().surface, colour, 0.1));
        mark.format.setProperty(QTextFormat::FullWidthSelection, true);
    };
    shade(textCursor().block(), colours().muted);
    const TextSpan place = m_compiled && m_compiled->mistake ? *m_compiled->mistake->span : TextSpan{.line = 0};
    if (const QTextBlock block = document()->findBlockByNumber(static_cast<int>(place.line) - 1); block.isValid()) {
        shade(block, colours().error);
        const int end = offsetOfColumn(block.text(), place.column + place.length);
        QTextEdit::ExtraSelection& mark = marks.emplace_back(QTextEdit::ExtraSelection{QTextCursor(block), {}});
        mark.cursor.setPosition(block.position() +
                                std::max(0, std::min(offsetOfColumn(block.text(), place.column), end - 1)));
        mark.cursor.setPosition(block.position() + end, QTextCursor::KeepAnchor);
        mark.format.setUnderlineStyle(QTextCharFormat::WaveUnderline);
        mark.format.setUnderlineColor(colours().error);
        mark.format.setBackground(blend(colours().surface, colours().error, 0.25));
    }
    setExtraSelections(marks);
}

void SketchEditor::layOutMargins() {
    const int numbers =
        fontMetrics().horizontalAdvance(QString(std::max<qsizetype>(2, QString::number(blockCount()).size()), '0')) +
        space(4);
    // It only grows, so that the text holds still while one types.
    const QFontMetrics caption(fontFor(TextStyle::Caption));
    for (std::size_t line = 1;
         m_compiled && !m_compiled->mistake && line <= std::min<std::size_t>(blockCount(), mostMeasured); ++line)
        m_widestResult = std::max(m_widestResult, caption.horizontalAdvance(annotationOf(line)));
    const int results = std::min(std::max(m_widestResult + space(5), space(38)), width() * 2 / 5);
    setViewportMargins(numbers, 0, results, 0);
    const QRect text = viewport()->geometry();
    m_numbers->setGeometry(text.left() - numbers, text.top(), numbers, text.height());
    m_results->setGeometry(text.right() + 1, text.top(), results, text.height());
}

void SketchEditor::paintMargin(QWidget& margin, bool showsNumbers) {
    QPainter painter(&margin);
    painter.fillRect(margin.rect(), blend(colours().surface, colours().window, showsNumbers ? 0 : 0.6));
    painter.setFont(showsNumbers ? font() : fontFor(TextStyle::Caption));
    for (QTextBlock block = firstVisibleBlock(); block.isValid(); block = block.next()) {
        const int top = qRound(blockBoundingGeometry(block).translated(contentOffset()).top());
        if (top > margin.height())
            break;
        const std::size_t line = block.blockNumber() + 1;
        const QRect area(space(2), top, margin.width() - space(4), fontMetrics().height());
        const bool isWrong = m_compiled && m_compiled->mistake && m_compiled->mistake->span->line == line;
        painter.setPen(isWrong ? colours().error : line == currentLine() ? colours().text : colours().muted);
        if (showsNumbers)
            painter.drawText(area, Qt::AlignRight | Qt::AlignVCenter, QString::number(line));
        else
            painter.drawText(area, Qt::AlignVCenter,
                             painter.fontMetrics().elidedText(annotationOf(line),
                                                              isWrong ? Qt::ElideRight : Qt::ElideLeft, area.width()));
    }
}

void SketchEditor::resizeEvent(QResizeEvent* event) {
    QPlainTextEdit::resizeEvent(event);
    layOutMargins();
}

void SketchEditor::changeEvent(QEvent* event) {
    QPlainTextEdit::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) {
        m_highlighter->rehighlight();
        markLines();
    }
}

}  // namespace ember::ui
