#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/media/chat/jinja/lexer.h"
#include "core/media/chat/jinja/syntax.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::media::jinja {
namespace {

using Form = Expression::Kind;
using Words = std::initializer_list<std::string_view>;
using enum Token::Kind;

constexpr Limit syntaxDepth{"levels of nesting in a chat template", 100};

template <typename... Parts>
std::vector<Expression> listOf(Parts... parts) {
    std::vector<Expression> list;
    (list.push_back(std::move(parts)), ...);
    return list;
}

/// The tokens of a template, and the expressions among them.
class ExpressionParser {
public:
    explicit ExpressionParser(std::string_view source) : m_source(source), m_tokens(tokensOf(source)) {}
    std::size_t offset() const { return peek().offset; }

protected:
    struct Nested {
        explicit Nested(ExpressionParser& parser) : depth(parser.m_depth) { syntaxDepth.check(++depth); }
        ~Nested() { --depth; }
        Nested(const Nested&) = delete;
        Nested& operator=(const Nested&) = delete;

        std::size_t& depth;
    };

    const Token& peek(std::size_t ahead = 0) const { return m_tokens[std::min(m_next + ahead, m_tokens.size() - 1)]; }
    const Token& take() { return m_tokens[std::min(m_next++, m_tokens.size() - 1)]; }
    bool sees(Words words, std::size_t ahead = 0) const {
        return (peek(ahead).kind == Name || peek(ahead).kind == Sign) && isOneOf(peek(ahead).text, words);
    }
    bool skip(std::string_view word) {
        const bool isThere = sees({word});
        m_next += isThere ? 1 : 0;
        return isThere;
    }
    [[noreturn]] void failAt(std::size_t offset, std::string cause) const {
        failSyntax(m_source, offset, std::move(cause));
    }
    [[noreturn]] void miss(std::string_view wanted) const {
        failAt(offset(), fmt::format("{} is expected, not '{}'", wanted, shortened(peek().text)));
    }
    void expect(std::string_view word) {
        if (!skip(word))
            miss(fmt::format("'{}'", word));
    }
    const Token& expect(Token::Kind kind, std::string_view wanted) {
        if (peek().kind != kind)
            miss(wanted);
        return take();
    }
    std::size_t timesRead(const std::string& name) { return m_timesRead[name]; }

    static Expression make(Form kind, std::size_t offset, std::vector<Expression> operands, std::string name = {}) {
        Expression result{kind, offset, std::move(name), std::move(operands)};
        for (const Expression& operand : result.operands)
            result.height = std::max(result.height, operand.height + 1);
        depthLimit.check(result.height);
        return result;
    }
    Expression constant(Value value) const { return {.offset = offset(), .constant = std::move(value)}; }

    Expression expression() {
        const Nested nested(*this);
        Expression result = binary(0);
        while (sees({"if"})) {
            const std::size_t at = take().offset;
            Expression condition = binary(0);
            Expression other = skip("else") ? expression() : constant(undefinedAs("this 'if' has no 'else'"));
            result = make(Form::Choice, at, listOf(std::move(result), std::move(condition), std::move(other)));
        }
        return result;
    }

    /// One expression, or several with commas.
    Expression tuple(bool allowsChoice = true) {
        const std::size_t at = offset();
        std::vector<Expression> items;
        do {
            items.push_back(allowsChoice ? expression() : binary(0));
            if (items.size() == 1 && !sees({","}))
                return std::move(items[0]);
        } while (skip(",") && !sees({")"}) && peek().kind != TagEnd && peek().kind != PrintEnd);
        return make(Form::Tuple, at, std::move(items));
    }

    /// Up to `closing`, with commas between and perhaps after them.
    void forEachUntil(std::string_view closing, const std::function<void()>& readOne) {
        while (!skip(closing)) {
            readOne();
            if (!sees({closing}) && !skip(","))
                miss(fmt::format("',' or '{}'", closing));
        }
    }

    Expression filter(Expression value) {
        const Token& name = expect(Name, "the name of a filter");
        return withArguments(Form::Filter, name.offset, std::move(value), name.text);
    }

private:
    Expression withArguments(Form kind, std::size_t at, Expression first, std::string name = {}) {
        std::vector<Expression> operands = listOf(std::move(first));
        if (skip("(")) {
            forEachUntil(")", [&] {
                if (sees({"*", "**"}) || (peek().kind == Name && sees({"="}, 1))) {
                    const Token& keyword = take();
                    skip("=");
                    operands.push_back(make(Form::Keyword, keyword.offset, listOf(expression()), keyword.text));
                } else {
                    operands.push_back(expression());
                }
            });
        }
        return make(kind, at, std::move(operands), std::move(name));
    }

    /// The operators from the loosest, which is `or`, to the tightest. The last four levels are arithmetic.
    static constexpr int notLevel = 2;
    static constexpr int comparisonLevel = 3;
    int levelOfNext() const {
        if (sees({"==", "!=", "<", "<=", ">", ">=", "in"}) || (sees({"not"}) && sees({"in"}, 1)))
            return comparisonLevel;
        if (sees({"or", "and"}))
            return sees({"or"}) ? 0 : 1;
        return sees({"+", "-"}) ? 4 : sees({"~"}) ? 5 : sees({"*", "/", "//", "%"}) ? 6 : sees({"**"}) ? 7 : -1;
    }

    Expression binary(int lowest) {
        Expression left = lowest <= notLevel && sees({"not"}) ? negation() : filtered(unary());
        for (int level = levelOfNext(); level >= lowest; level = levelOfNext()) {
            const std::size_t at = offset();
            std::vector<Expression> operands = listOf(std::move(left));
            if (level != comparisonLevel) {
                const std::string& sign = take().text;
                operands.push_back(binary(level + 1));
                left = make(level == 0   ? Form::Or
                            : level == 1 ? Form::And
                                         : Form::Binary,
                            at, std::move(operands), sign);
                continue;
            }
            while (levelOfNext() == comparisonLevel) {
                const std::string prefix = skip("not") ? "not " : "";
                const Token& sign = take();
                operands.push_back(make(Form::Keyword, sign.offset, listOf(binary(level + 1)), prefix + sign.text));
            }
            left = make(Form::Comparisons, at, std::move(operands));
        }
        return left;
    }

    Expression negation() {
        const Nested nested(*this);
        const std::size_t at = take().offset;
        return make(Form::Not, at, listOf(binary(notLevel)));
    }

    Expression unary() {
        if (!sees({"-", "+"}))
            return postfixed(primary());
        const Nested nested(*this);
        const Token& sign = take();
        return make(Form::Unary, sign.offset, listOf(unary()), sign.text);
    }

    Expression filtered(Expression value) {
        while (sees({"|", "is", "("})) {
            const std::size_t at = offset();
            value = skip("|")    ? filter(std::move(value))
                    : skip("is") ? test(std::move(value))
                                 : withArguments(Form::Call, at, std::move(value));
        }
        return value;
    }

    Expression test(Expression value) {
        const bool isNegated = skip("not");
        const Token& name = expect(Name, "the name of a test");
        const bool hasBareArgument = peek().kind == Name ? !sees({"else", "or", "and"})
                                                         : peek().kind == String || peek().kind == Integer ||
                                                               peek().kind == Float || sees({"[", "{"});
        Expression result =
            hasBareArgument ? make(Form::Test, name.offset, listOf(std::move(value), postfixed(primary())), name.text)
                            : withArguments(Form::Test, name.offset, std::move(value), name.text);
        return isNegated ? make(Form::Not, name.offset, listOf(std::move(result))) : std::move(result);
    }

    Expression postfixed(Expression value) {
        while (sees({".", "[", "("})) {
            const std::size_t at = offset();
            if (skip("[")) {
                value = subscripted(std::move(value), at);
            } else if (!skip(".")) {
                value = withArguments(Form::Call, at, std::move(value));
            } else if (peek().kind == Integer) {
                value = make(Form::Item, at, listOf(std::move(value), primary()));
            } else {
                const std::string& name = expect(Name, "the name of an attribute").text;
                value = make(Form::Attribute, at, listOf(std::move(value)), name);
            }
        }
        return value;
    }

    Expression subscripted(Expression value, std::size_t at) {
        std::vector<Expression> operands = listOf(std::move(value), sees({":"}) ? constant(None()) : tuple());
        const bool isSlice = sees({":"});
        while (isSlice && operands.size() < 4)
            operands.push_back(skip(":") && !sees({":", "]"}) ? expression() : constant(None()));
        expect("]");
        return make(isSlice ? Form::Slice : Form::Item, at, std::move(operands));
    }

    Expression primary() {
        const std::size_t at = offset();
        std::vector<Expression> items;
        if (skip("(")) {
            Expression inner = sees({")"}) ? make(Form::Tuple, at, {}) : tuple();
            expect(")");
            return inner;
        }
        if (skip("[")) {
            forEachUntil("]", [&] { items.push_back(expression()); });
            return make(Form::List, at, std::move(items));
        }
        if (skip("{")) {
            forEachUntil("}", [&] {
                items.push_back(expression());
                expect(":");
                items.push_back(expression());
            });
            return make(Form::Dict, at, std::move(items));
        }
        if (peek().kind != Name || sees({"true", "True", "false", "False", "none", "None"}))
            return {.offset = at, .constant = literal()};
        ++m_timesRead[peek().text];
        return make(Form::Name, at, {}, take().text);
    }

    Value literal() {
        if (peek().kind == Name)
            return sees({"none", "None"}) ? (take(), Value(None())) : Value(toLowerAscii(take().text) == "true");
        if (peek().kind == String) {
            std::string text;
            while (peek().kind == String)
                text += take().text;
            return text;
        }
        if (peek().kind != Integer && peek().kind != Float)
            miss("a value");
        const std::optional<std::int64_t> whole = parseNumber<std::int64_t>(peek().text);
        const std::optional<double> real = parseNumber<double>(peek().text);
        if (peek().kind == Integer ? !whole : !real)
            lack("numbers of more than 64 bits");
        take();
        return whole ? Value(*whole) : Value(real.value_or(0));
    }

    std::string_view m_source;
    std::vector<Token> m_tokens;
    std::size_t m_next = 0;
    std::size_t m_depth = 0;
    std::map<std::string, std::size_t> m_timesRead;
};

class Parser : public ExpressionParser {
public:
    using ExpressionParser::ExpressionParser;
    using Kind = Statement::Kind;

    /// Stops before the name of a tag that is one of `ends`, or else at the end of the template.
    Block block(Words ends, std::size_t opened = 0) {
        const Nested nested(*this);
        Block result;
        while (peek().kind != End) {
            const Token& token = take();
            if (token.kind == Data) {
                result.statements.push_back({Kind::Print, token.offset, listOf(constant(token.text))});
            } else if (token.kind == PrintStart) {
                result.statements.push_back({Kind::Print, token.offset, listOf(tuple())});
                expect(PrintEnd, "'}}'");
            } else if (sees(ends)) {
                return result;
            } else {
                result.statements.push_back(tag());
                expect(TagEnd, "'%}'");
            }
        }
        if (ends.size() > 0)
            failAt(opened, fmt::format("this tag has no '{}'", *ends.begin()));
        return result;
    }

private:
    /// Gives the name of the tag that ended it.
    std::string addBody(Statement& statement, Words ends) {
        skip(":");
        expect(TagEnd, "'%}'");
        statement.blocks.push_back(block(ends, statement.offset));
        return take().text;
    }

    /// A body from which no loop around it can be left.
    void addClosedBody(Statement& statement, std::string_view end) {
        const bool wasInLoop = std::exchange(m_isInLoop, false);
        const std::size_t varargs = timesRead("varargs");
        const std::size_t kwargs = timesRead("kwargs");
        addBody(statement, {end});
        statement.takesVarargs = timesRead("varargs") > varargs;
        statement.takesKwargs = timesRead("kwargs") > kwargs;
        m_isInLoop = wasInLoop;
    }

    Expression target() {
        const Nested nested(*this);
        const std::size_t at = offset();
        std::vector<Expression> parts;
        do {
            if (skip("(")) {
                parts.push_back(target());
                expect(")");
            } else {
                parts.push_back(make(Form::Name, at, {}, expect(Name, "a name").text));
                if (skip("."))
                    parts.back() =
                        make(Form::Attribute, at, listOf(std::move(parts.back())), expect(Name, "a name").text);
            }
            if (parts.size() == 1 && !sees({","}))
                return std::move(parts[0]);
        } while (skip(",") && !sees({"in", "=", ")"}));
        return make(Form::Tuple, at, std::move(parts));
    }

    Expression filtersOfBlock(bool startsAtOnce) {
        Expression value{Form::Captured, offset()};
        while (std::exchange(startsAtOnce, false) || skip("|"))
            value = filter(std::move(value));
        return value;
    }

    void addParameters(Statement& statement) {
        forEachUntil(")", [&] {
            const Token& name = expect(Name, "the name of a parameter");
            statement.expressions.push_back(
                make(Form::Name, name.offset, skip("=") ? listOf(expression()) : listOf(), name.text));
        });
    }

    void readIf(Statement& statement) {
        std::string end = "elif";
        while (end == "elif") {
            statement.expressions.push_back(tuple(false));
            end = addBody(statement, {"endif", "elif", "else"});
        }
        if (end == "else")
            addBody(statement, {"endif"});
    }

    void readFor(Statement& statement) {
        statement.expressions.push_back(target());
        expect("in");
        statement.expressions.push_back(tuple(false));
        if (skip("if"))
            statement.expressions.push_back(expression());
        if (sees({"recursive"}))
            lack("recursive loops");
        const bool wasInLoop = std::exchange(m_isInLoop, true);
        const std::string end = addBody(statement, {"endfor", "else"});
        m_isInLoop = wasInLoop;
        if (end == "else")
            addBody(statement, {"endfor"});
    }

    void readSet(Statement& statement) {
        statement.expressions.push_back(target());
        const bool isBlock = !skip("=");
        statement.expressions.push_back(isBlock ? filtersOfBlock(false) : tuple());
        if (isBlock)
            addBody(statement, {"endset"});
    }

    void readWith(Statement& statement) {
        while (peek().kind != TagEnd) {
            if (!statement.expressions.empty())
                expect(",");
            statement.expressions.push_back(target());
            expect("=");
            statement.expressions.push_back(expression());
        }
        addBody(statement, {"endwith"});
    }

    void readMacro(Statement& statement) {
        statement.name = expect(Name, "the name of the macro").text;
        expect("(");
        addParameters(statement);
        addClosedBody(statement, "endmacro");
    }

    void readCall(Statement& statement) {
        statement.name = "caller";
        if (skip("("))
            addParameters(statement);
        statement.expressions.push_back(expression());
        if (statement.expressions.back().kind != Form::Call)
            failAt(statement.offset, "'call' needs a call");
        addClosedBody(statement, "endcall");
    }

    Statement tag() {
        if (sees({"include", "import", "from", "extends", "block", "autoescape"}))
            lack(fmt::format("the tag '{}'", peek().text));
        const auto& [kind, name, at] = expect(Name, "the name of a tag");
        Statement statement{.offset = at};
        const std::tuple<std::string_view, Kind, void (Parser::*)(Statement&)> readers[]{
            {"if", Kind::If, &Parser::readIf},          {"for", Kind::For, &Parser::readFor},
            {"set", Kind::Set, &Parser::readSet},       {"with", Kind::With, &Parser::readWith},
            {"macro", Kind::Macro, &Parser::readMacro}, {"call", Kind::CallWith, &Parser::readCall}};
        for (const auto& [word, form, read] : readers) {
            if (name == word) {
                statement.kind = form;
                (this->*read)(statement);
                return statement;
            }
        }
        if (name == "filter") {
            statement = {Kind::Filter, at, listOf(filtersOfBlock(true))};
            addBody(statement, {"endfilter"});
        } else if (name == "generation") {
            statement.kind = Kind::With;
            addClosedBody(statement, "endgeneration");
        } else if (name == "print") {
            statement.expressions.push_back(expression());
        } else if ((name == "break" || name == "continue") && m_isInLoop) {
            statement.kind = name == "break" ? Kind::Break : Kind::Continue;
        } else {
            failAt(at, fmt::format("the tag '{}' has no meaning here", name));
        }
        return statement;
    }

    bool m_isInLoop = false;
};

}  // namespace

Block parse(std::string_view source) {
    Parser parser(source);
    Result<Block> root = attempt([&] { return parser.block({}); });
    if (!root && root.error().place.empty())
        root.error().place = lineAndColumn(source, parser.offset());
    return orThrow(std::move(root));
}

}  // namespace ember::media::jinja
