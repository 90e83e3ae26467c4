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
    Parser(std::vector<Token> tokens, Script& script) : m_tokens(std::move(tokens)), m_script(script) {}

    void read() {
        skipLineEnds();
        version();
        skipLineEnds();
        subject();
        for (skipLineEnds(); peek().kind != Token::Kind::End; skipLineEnds())
            m_script.statements.push_back(statement(Within::Sketch));
    }

private:
    /// The innermost place in which a statement stands. A Branch has nothing but branches around it.
    enum class Within { Sketch, Branch, Body };

    bool isSecond() const { return m_script.version >= 2; }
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
        if (!ahead(0).is("sketch") || ahead(1).kind != Token::Kind::Number)
            failAt(ahead(0).place, fmt::format("a sketch starts with its version, as in 'sketch {}'", newestVersion));
        take();
        const Token& number = take();
        const std::uint64_t stated = parseIndex(number.text).value_or(0);
        if (stated < 1 || stated > newestVersion)
            failAt(number.place, fmt::format("version {} of sketches is not known", number.text),
                   "A newer Emberscope may read it.");
        m_script.version = static_cast<int>(stated);
        endOfLine();
    }

    /// The line after the version may say what the sketch is for.
    void subject() {
        if (!isSecond())
            return;
        if (declares("architecture")) {
            m_script.modelTypes = strings("a model type in quotes");
        } else if (declares("layout")) {
            expect("pytorch", "Without this line, the layout is Burn's.");
        } else {
            return;
        }
        m_script.isForPyTorch = true;
        endOfLine();
    }

    void endOfLine() {
        accept(";");
        if (peek().kind != Token::Kind::LineEnd && peek().kind != Token::Kind::End && !peek().is("}"))
            expected("the end of the line");
    }

    /// These words start a declaration only where no "=" follows, so that they stay free as names.
    bool declares(std::string_view word, bool isAllowed = true) {
        const bool startsCondition = word == "require" && (ahead(1).is("!") || ahead(1).is("("));
        if (!peek().is(word) || (ahead(1).kind == Token::Kind::Sign && !startsCondition))
            return false;
        if (!isAllowed)
            failAt(peek().place, fmt::format("'{}' cannot stand inside braces", word));
        take();
        return true;
    }

    bool allowsPorts(Within place) const { return place == Within::Sketch || (place == Within::Branch && isSecond()); }

    Statement statement(Within place) {
        using enum Statement::Kind;
        const bool isOutermost = place == Within::Sketch;
        Statement result{.place = peek().place};
        if (declares("burn", isOutermost)) {
            result.kind = Burn;
            result.names = {take()};
        } else if (declares("labels", isOutermost)) {
            result.kind = Labels;
            result.names = strings("a label in quotes");
        } else if (declares("architecture") || declares("layout")) {
            failAt(result.place, "this belongs right after a first line 'sketch 2'");
        } else if (isSecond() && declares("config")) {
            result.kind = Config;
            defaults(result);
        } else if (isSecond() && declares("ignore")) {
            result.kind = Ignore;
            result.names = names();
        } else if (isSecond() && declares("require")) {
            result.kind = Require;
            result.values = {expression()};
            if (accept(","))
                result.names = strings("what is missing, in quotes");
        } else if (declares("input", allowsPorts(place))) {
            result.kind = Input;
            input(result);
        } else if (declares("output", allowsPorts(place))) {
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
            branch(result, place == Within::Body ? Within::Body : Within::Branch);
        } else if (accept("return")) {
            result.kind = Return;
            do
                result.values.push_back(expression());
            while (accept(","));
        } else {
            result.names = names();
            expect("=", "A step gives its result a name, as in: x = relu(x)");
            result.values = {expression()};
        }
        endOfLine();
        return result;
    }

    std::vector<Token> names() {
        std::vector<Token> found;
        do
            found.push_back(name());
        while (accept(","));
        return found;
    }

    std::vector<Token> strings(std::string_view what) {
        std::vector<Token> found;
        do {
            skipLineEnds();
            if (peek().kind != Token::Kind::Text)
                expected(what);
            found.push_back(take());
        } while (accept(","));
        return found;
    }

    void defaults(Statement& result) {
        do {
            skipLineEnds();
            result.names.push_back(name());
            expect("=", "A setting has a default, as in: config hidden_act=\"gelu\"");
            result.values.push_back(expression());
        } while (accept(","));
    }

    void input(Statement& result) {
        result.names = {name()};
        expect(":", "An input is written like: input images: f32[batch, 1, 28, 28]");
        result.names.push_back(name());
        enclosed("[", "]", [&] {
            if (isSecond())
                return result.values.push_back(expression());
            const bool isSize = peek().kind == Token::Kind::Number;
            const Token& axis = isSize ? take() : name();
            result.values.push_back({isSize ? Form::Number : Form::Name, axis.text, axis.place});
        });
    }

    void branch(Statement& result, Within place) {
        result.kind = Statement::Kind::If;
        result.values = {expression()};
        result.body = block(place);
        if (!accept("else"))
            return;
        descend();
        result.otherwise = peek().is("if") ? std::vector{statement(place)} : block(place);
        --m_depth;
    }

    std::vector<Statement> block(Within place = Within::Body) {
        const TextSpan opening = peek().place;
        expect("{");
        descend();
        std::vector<Statement> statements;
        for (skipLineEnds(); !accept("}"); skipLineEnds()) {
            if (peek().kind == Token::Kind::End ||
                (!allowsPorts(place) && peek().is("output") && ahead(1).kind == Token::Kind::Name))
                failAt(opening, "this '{' is not closed",
                       fmt::format("It needs a '}}' before line {}.", peek().place.line));
            statements.push_back(statement(place));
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

    int precedenceOf(const Token& token) const {
        if (token.kind == Token::Kind::Name && isSecond())
            return token.is("in") ? 3 : token.is("and") ? 2 : token.is("or") ? 1 : 0;
        if (token.kind != Token::Kind::Sign)
            return 0;
        return isInWordList(token.text, "* / %")             ? 5
               : isInWordList(token.text, "+ -")             ? 4
               : isInWordList(token.text, "== != < > <= >=") ? 3
                                                             : 0;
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
            return around(Form::Unary, sign, expression(6));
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
    Script& m_script;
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
        Parser(std::move(tokens), script).read();
    } catch (const Failure& failure) {
        script.mistake = failure.error();
    }
    return script;
}

}  // namespace ember::sketch
