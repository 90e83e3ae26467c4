#include "core/frontends/sketch/syntax.h"

#include "core/base/limits.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::sketch {
namespace {

using Form = Expression::Kind;

class Parser {
public:
    explicit Parser(std::vector<Token> tokens) : m_tokens(std::move(tokens)) {}

    void read(std::vector<Statement>& statements) {
        skipLineEnds();
        version();
        for (skipLineEnds(); peek().kind != Token::Kind::End; skipLineEnds())
            statements.push_back(statement(true));
    }

private:
    const Token& ahead(std::size_t steps) const { return m_tokens[std::min(m_next + steps, m_tokens.size() - 1)]; }

    const Token& peek() {
        if (!m_open.empty())
            skipLineEnds();
        if (ahead(0).kind == Token::Kind::Faulty)
            failAt(ahead(0).place, ahead(0).text);
        return ahead(0);
    }

    const Token& take() {
        const Token& token = peek();
        m_next += token.kind == Token::Kind::End ? 0 : 1;
        return token;
    }

    bool accept(std::string_view spelling) {
        if (!peek().is(spelling))
            return false;
        take();
        return true;
    }

    void skipLineEnds() {
        while (ahead(0).kind == Token::Kind::LineEnd)
            ++m_next;
    }

    [[noreturn]] void expected(std::string_view what, std::string remedy = {}) {
        const Token& token = peek();
        // Brackets let a line go on, so one that is left open would otherwise be blamed on a later line.
        if (!m_open.empty() && (token.kind == Token::Kind::End || token.place.line > m_open.back()->place.line))
            failAt(m_open.back()->place, fmt::format("this '{}' is not closed", m_open.back()->text),
                   fmt::format("Line {} needs {}.", token.place.line, what));
        const bool ends = token.kind == Token::Kind::End || token.kind == Token::Kind::LineEnd;
        failAt(token.place,
               fmt::format("expected {}, but {}", what,
                           ends ? "the line ends" : fmt::format("found '{}'", printable(token.text))),
               std::move(remedy));
    }

    void expect(std::string_view sign, std::string remedy = {}) {
        if (!accept(sign))
            expected(fmt::format("'{}'", sign), std::move(remedy));
    }

    const Token& name() {
        if (peek().kind != Token::Kind::Name || isKeyword(peek().text))
            expected("a name");
        return take();
    }

    void descend() {
        if (++m_depth > limits::nesting.most)
            failAt(peek().place, fmt::format("this is nested more than {} levels deep", limits::nesting.most),
                   "Split it into several lines.");
    }

    void version() {
        const std::string firstLine = fmt::format("sketch {}", currentVersion);
        if (!ahead(0).is("sketch") || ahead(1).kind != Token::Kind::Number)
            failAt(ahead(0).place, fmt::format("a sketch starts with the line '{}'", firstLine));
        take();
        if (const Token& number = take(); number.text != std::to_string(currentVersion))
            failAt(number.place, fmt::format("version {} of sketches is not known", number.text),
                   "A newer Emberscope may read it.");
        endOfLine();
    }

    void endOfLine() {
        accept(";");
        if (peek().kind != Token::Kind::LineEnd && peek().kind != Token::Kind::End && !peek().is("}"))
            expected("the end of the line");
    }

    /// These words start a declaration only where no "=" follows, so that they stay free as names.
    bool declares(std::string_view word, bool isOutermost) {
        if (!peek().is(word) || ahead(1).kind == Token::Kind::Sign)
            return false;
        if (!isOutermost)
            failAt(peek().place, fmt::format("'{}' cannot stand inside braces", word));
        take();
        return true;
    }

    Statement statement(bool isOutermost) {
        using enum Statement::Kind;
        Statement result{.place = peek().place};
        if (declares("burn", isOutermost)) {
            result.kind = Burn;
            result.names = {take()};
        } else if (declares("labels", isOutermost)) {
            result.kind = Labels;
            labels(result);
        } else if (declares("input", isOutermost)) {
            result.kind = Input;
            input(result);
        } else if (declares("output", isOutermost)) {
            result.kind = Output;
            const Token& output = result.names.emplace_back(name());
            result.values = {accept("=") ? expression() : Expression{Form::Name, output.text, output.place}};
        } else if (declares("fn", isOutermost)) {
            result.kind = Function;
            result.names = {name()};
            enclosed("(", ")", [&] { result.names.push_back(name()); });
            result.body = block();
        } else if (accept("for")) {
            result.kind = For;
            result.names = {name()};
            expect("in");
            result.values = {expression()};
            result.body = block();
        } else if (accept("if")) {
            branch(result);
        } else if (accept("return")) {
            result.kind = Return;
            do
                result.values.push_back(expression());
            while (accept(","));
        } else {
            do
                result.names.push_back(name());
            while (accept(","));
            expect("=", "A step gives its result a name, as in: x = relu(x)");
            result.values = {expression()};
        }
        endOfLine();
        return result;
    }

    void labels(Statement& result) {
        do {
            skipLineEnds();
            if (peek().kind != Token::Kind::Text)
                expected("a label in quotes");
            result.names.push_back(take());
        } while (accept(","));
    }

    void input(Statement& result) {
        result.names = {name()};
        expect(":", "An input is written like: input images: f32[batch, 1, 28, 28]");
        result.names.push_back(name());
        enclosed("[", "]", [&] {
            const bool isSize = peek().kind == Token::Kind::Number;
            const Token& axis = isSize ? take() : name();
            result.values.push_back({isSize ? Form::Number : Form::Name, axis.text, axis.place});
        });
    }

    void branch(Statement& result) {
        result.kind = Statement::Kind::If;
        result.values = {expression()};
        result.body = block();
        if (!accept("else"))
            return;
        descend();
        result.otherwise = peek().is("if") ? std::vector{statement(false)} : block();
        --m_depth;
    }

    std::vector<Statement> block() {
        const TextSpan opening = peek().place;
        expect("{");
        descend();
        std::vector<Statement> statements;
        for (skipLineEnds(); !accept("}"); skipLineEnds()) {
            if (peek().kind == Token::Kind::End || (peek().is("output") && ahead(1).kind == Token::Kind::Name))
                failAt(opening, "this '{' is not closed",
                       fmt::format("It needs a '}}' before line {}.", peek().place.line));
            statements.push_back(statement(false));
        }
        --m_depth;
        return statements;
    }

    /// Entries between brackets, with commas between them.
    template <typename Entry>
    void enclosed(std::string_view opening, std::string_view closing, Entry entry) {
        const Token& bracket = peek();
        expect(opening);
        m_open.push_back(&bracket);
        while (!peek().is(closing)) {
            entry();
            if (!accept(",") && !peek().is(closing))
                expected(fmt::format("',' or '{}'", closing));
        }
        take();
        m_open.pop_back();
    }

    static int precedenceOf(const Token& token) {
        if (token.is("*") || token.is("/") || token.is("%"))
            return 3;
        if (token.is("+") || token.is("-"))
            return 2;
        return token.is("==") || token.is("!=") || token.is("<") || token.is(">") || token.is("<=") || token.is(">=");
    }

    static Expression around(Form form, const Token& token, Expression first) {
        Expression result{form, token.text, token.place};
        result.operands.push_back(std::move(first));
        return result;
    }

    Expression expression(int weakest = 1) {
        const std::size_t depth = m_depth;
        descend();
        Expression left = operand();
        while (precedenceOf(peek()) >= weakest) {
            descend();
            const Token& sign = take();
            left = around(Form::Binary, sign, std::move(left));
            left.operands.push_back(expression(precedenceOf(sign) + 1));
        }
        m_depth = depth;
        return left;
    }

    Expression operand() {
        if (peek().is("-") || peek().is("!")) {
            const Token& sign = take();
            return around(Form::Unary, sign, expression(4));
        }
        Expression result = primary();
        while (peek().is(".") || peek().is("[") || peek().is("(")) {
            descend();
            if (accept(".")) {
                if (peek().kind != Token::Kind::Name && peek().kind != Token::Kind::Number)
                    expected("the name of a field");
                result = around(Form::Member, take(), std::move(result));
            } else if (peek().is("[")) {
                result = around(Form::Index, peek(), std::move(result));
                result.operands.push_back(single("[", "]"));
            } else {
                const Token called{.text = result.text, .place = result.place};
                result = around(Form::Call, called, std::move(result));
                enclosed("(", ")", [&] { result.operands.push_back(argument()); });
            }
        }
        return result;
    }

    Expression argument() {
        std::optional<Token> label;
        if (peek().kind == Token::Kind::Name && ahead(1).is("=")) {
            label = take();
            take();
        }
        Expression value = expression();
        value.label = std::move(label);
        return value;
    }

    Expression single(std::string_view opening, std::string_view closing) {
        const TextSpan place = peek().place;
        std::vector<Expression> entries;
        enclosed(opening, closing, [&] { entries.push_back(expression()); });
        if (entries.size() != 1)
            failAt(place, "these brackets hold one value", "A list is written like [2, 3].");
        return std::move(entries.front());
    }

    Expression primary() {
        const Token& token = peek();
        if (token.is("("))
            return single("(", ")");
        Expression result{Form::List, token.text, token.place};
        if (token.is("[")) {
            enclosed("[", "]", [&] { result.operands.push_back(expression()); });
            return result;
        }
        if (token.kind != Token::Kind::Name && token.kind != Token::Kind::Number && token.kind != Token::Kind::Text)
            expected("a value");
        result.kind = token.kind == Token::Kind::Name     ? Form::Name
                      : token.kind == Token::Kind::Number ? Form::Number
                                                          : Form::Text;
        take();
        return result;
    }

    std::vector<Token> m_tokens;
    std::size_t m_next = 0;
    std::size_t m_depth = 0;
    std::vector<const Token*> m_open;  ///< The brackets that have yet to be closed.
};

}  // namespace

bool marksGuess(const Token& token) {
    const std::size_t start = token.text.find_first_not_of("#/ \t");
    return token.kind == Token::Kind::Comment && start != std::string::npos &&
           token.text.compare(start, 5, "guess") == 0;
}

Script parse(std::string_view text) {
    Script script;
    std::vector<Token> tokens = tokensOf(text);
    for (const Token& token : tokens) {
        if (marksGuess(token))
            script.guesses.push_back(token.place.line);
    }
    std::erase_if(tokens, [](const Token& token) { return token.kind == Token::Kind::Comment; });
    try {
        Parser(std::move(tokens)).read(script.statements);
    } catch (const Failure& failure) {
        script.mistake = failure.error();
    }
    return script;
}

}  // namespace ember::sketch
