#pragma once

#include "core/frontends/sketch/sketch.h"
#include "ui/common/text_edit.h"

class QCompleter;
class QStandardItemModel;
class QSyntaxHighlighter;

namespace ember::ui {

/// The text of a sketch, with what each line gives beside it, its mistake in place, and completion.
class SketchEditor : public TextEdit {
    Q_OBJECT
public:
    explicit SketchEditor(QWidget* parent = nullptr);

    /// `compiled` is of the text as it is now, and may be null.
    void present(std::shared_ptr<const sketch::Compiled> compiled, Snapshot checkpoint);
    /// As one step that can be undone.
    void replaceText(const QString& text);
    void goTo(TextSpan place);
    void goToNextGuess();
    /// Removes the mark from the caret's line, and goes on to the next.
    void acceptGuess();
    std::size_t currentLine() const { return textCursor().blockNumber() + 1; }
    /// The parameters of the call around the caret.
    QString signature() const;
    /// What stands beside a line.
    QString annotationOf(std::size_t line) const;

protected:
    void keyPressEvent(QKeyEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void changeEvent(QEvent* event) override;

private:
    class Margin;

    std::string textBeforeCaret() const;
    QString wordBeforeCaret() const;
    void startLine();
    void offerCompletions(bool isAsked);
    void complete(const QModelIndex& index);
    void markLines();
    void layOutMargins();
    void paintMargin(QWidget& margin, bool showsNumbers);

    std::shared_ptr<const sketch::Compiled> m_compiled;
    Snapshot m_checkpoint;
    int m_widestResult = 0;
    QWidget* m_numbers;
    QWidget* m_results;
    QSyntaxHighlighter* m_highlighter;
    QCompleter* m_completer;
    QStandardItemModel* m_completions;
};

}  // namespace ember::ui
