#pragma once

#include <QSyntaxHighlighter>

namespace ember::ui {

/// Colours a sketch by its tokens, in the current theme.
class SketchHighlighter : public QSyntaxHighlighter {
public:
    using QSyntaxHighlighter::QSyntaxHighlighter;

protected:
    void highlightBlock(const QString& line) override;
};

/// The position in `line` of a column of the sketch, which counts characters from 1.
int offsetOfColumn(const QString& line, std::size_t column);
/// Where the comment that marks a guess starts; -1 without one.
int guessIn(const QString& line);

}  // namespace ember::ui
