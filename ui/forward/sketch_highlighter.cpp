#include "ui/forward/sketch_highlighter.h"

#include "core/frontends/sketch/syntax.h"
#include "core/frontends/sketch/vocabulary.h"
#include "ui/common/theme.h"

namespace ember::ui {
namespace {

using sketch::Token;

/// Invalid where the token keeps the colour of text.
QColor colourOf(const Token& token, const Token& next, bool isFirst) {
    const Colours& theme = colours();
    if (token.kind == Token::Kind::Comment)
        return marksGuess(token) ? theme.warning : theme.muted;
    if (token.kind == Token::Kind::Number || token.kind == Token::Kind::Text)
        return theme.success;
    if (token.kind != Token::Kind::Name)
        return {};
    // Words such as "input" are keywords only at the start of a declaration.
    if (sketch::isKeyword(token.text) || token.is("and") || token.is("or") || (isFirst && token.is("require")) ||
        (isFirst && next.kind != Token::Kind::Sign && next.kind != Token::Kind::End))
        return theme.accent;
    return next.is("(") && sketch::functionFor(true, token.text) ? theme.info : QColor();
}

}  // namespace

int offsetOfColumn(const QString& line, std::size_t column) {
    int offset = 0;
    for (; column > 1 && offset < line.size(); --column)
        offset += line[offset].isHighSurrogate() ? 2 : 1;
    return offset;
}

int guessIn(const QString& line) {
    for (const Token& token : sketch::tokensOf(line.toStdString())) {
        if (marksGuess(token))
            return offsetOfColumn(line, token.place.column);
    }
    return -1;
}

void SketchHighlighter::highlightBlock(const QString& line) {
    constexpr int longestColoured = 2000;
    const std::vector<Token> tokens = sketch::tokensOf(line.left(longestColoured).toStdString());
    for (std::size_t index = 0; index + 1 < tokens.size(); ++index) {
        const TextSpan& place = tokens[index].place;
        if (const QColor colour = colourOf(tokens[index], tokens[index + 1], index == 0); colour.isValid()) {
            const int start = offsetOfColumn(line, place.column);
            setFormat(start, offsetOfColumn(line, place.column + place.length) - start, colour);
        }
    }
}

}  // namespace ember::ui
