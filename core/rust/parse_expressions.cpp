#include "core/base/text.h"
#include "core/rust/parser.h"

#include <algorithm>

namespace ember::rust {
namespace {

using Form = Expression::Form;
using Kind = Token::Kind;

enum Precedence : std::uint8_t {
    None,
    Assignment,
    Range,
    Or,
    And,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
    Cast
};

Precedence precedenceOf(const Token& token) {
    const std::string_view sign = token.text();
    if (token.kind != Kind::Sign)
        return token.is("as") ? Cast : None;
    if (isOneOf(sign, {"==", "!=", "<", ">", "<=", ">="}))
        return Comparison;
    if (sign == ".." || sign == "..=")
        return Range;
    if (sign.back() == '=')
        return Assignment;
    switch (sign.front()) {
    case '|': return sign == "||" ? Or : BitOr;
    case '&': return sign == "&&" ? And : BitAnd;
    case '^': return BitXor;
    case '<':
    case '>': return Shift;
    case '+':
    case '-': return sign == "->" ? None : Sum;
    case '*':
    case '/':
    case '%': return Product;
    default: return None;
    }
}

void takeOnlyOperand(Expression& expression) {
    std::vector<Expression> operands = std::move(expression.operands);
    expression = std::move(operands.front());
}

}  // namespace

/// Takes the operators that bind more tightly than `precedence`.
void Parser::expression(Expression& out, int precedence) {
    const Level level(*this);
    const std::uint32_t first = m_in.begin;
    if (precedenceOf(m_in.peek()) == Range) {
        out.form = Form::Range;
        out.operands.emplace_back();
        rangeEnd(out);
        out.where = m_in.from(first);
    } else {
        unary(out);
    }
    operators(out, first, precedence);
}

void Parser::operators(Expression& out, std::uint32_t first, int precedence) {
    for (Precedence own = precedenceOf(m_in.peek()); own > precedence; own = precedenceOf(m_in.peek())) {
        sink();
        wrap(out, own == Cast         ? Form::Cast
                  : own == Range      ? Form::Range
                  : own == Assignment ? Form::Assign
                                      : Form::Binary);
        out.head = m_in.here();
        if (own == Range) {
            rangeEnd(out);
        } else if (m_in.accept("as")) {
            type(out.type, false);
        } else {
            out.text = m_in.take().text();
            expression(out.operands.emplace_back(), own == Assignment ? None : own);
        }
        out.where = m_in.from(first);
    }
}

/// From the sign on.
void Parser::rangeEnd(Expression& out) {
    out.head = m_in.here();
    out.text = m_in.take().text();
    Expression& end = out.operands.emplace_back();
    if (atOperand())
        expression(end, Range);
}

bool Parser::atOperand() const {
    const Token& token = m_in.peek();
    if (token.kind == Kind::Sign)
        return isOneOf(token.text(), {"-", "!", "*", "&", "&&", "|", "||", "<", "<<", "::", "..", "..=", "#"});
    return !m_in.empty() && (m_allowsStructs || !token.is("{")) && !token.is("as") && !token.is("else");
}

void Parser::unary(Expression& out) {
    const std::uint32_t first = m_in.begin;
    while (m_in.at("#") && m_in.peek(1).is("["))
        m_in.begin += 1 + m_in.peek(1).width;
    if (!m_in.at("-") && !m_in.at("!") && !m_in.at("*") && !m_in.at("&") && !m_in.at("&&")) {
        primary(out);
        return postfix(out, first);
    }
    const Level level(*this);
    out.form = Form::Unary;
    out.head = m_in.here();
    out.text = *m_in.peek().start;
    ++m_in.begin;
    if (out.text == "&") {
        if (m_in.at("raw") && (m_in.peek(1).is("const") || m_in.peek(1).is("mut"))) {
            m_in.take();
            m_in.accept("const");
        }
        out.text += m_in.accept("mut") ? "mut" : "";
    }
    unary(out.operands.emplace_back());
    out.where = m_in.from(first);
}

void Parser::postfix(Expression& out, std::uint32_t first) {
    while (m_in.at(".") || m_in.at("(") || m_in.at("[") || m_in.at("?")) {
        sink();
        std::string setting;
        if (m_in.accept(".")) {
            if (m_in.accept("await"))
                continue;
            member(out);
            if (out.form == Form::MethodCall)
                elements(out, "(", setting);
        } else if (m_in.at("(")) {
            wrap(out, Form::Call);
            elements(out, "(", setting);
        } else {
            wrap(out, m_in.at("?") ? Form::Try : Form::Index);
            const std::uint32_t sign = m_in.begin;
            if (!m_in.accept("?"))
                inside("[", [&] { expression(out.operands.emplace_back()); });
            out.head = m_in.from(sign);
        }
        out.where = m_in.from(first);
        if (!setting.empty()) {
            guard(out, setting);
            m_deepest += 2;
        }
    }
}

/// From after the dot, up to a method's arguments.
void Parser::member(Expression& out) {
    wrap(out, Form::Field);
    out.head = m_in.here();
    if (m_in.at("$expr"))
        return within(m_in.takeGroup(), [&] { out.text = m_in.take().text(); });
    const bool isNumber = m_in.peek().kind == Kind::Number;
    const std::string_view text = (isNumber ? m_in.take() : name()).text();
    if (isNumber || (!m_in.at("(") && !m_in.at("::"))) {
        out.text = text;
        return;
    }
    out.form = Form::MethodCall;
    PathSegment& method = out.path.segments.emplace_back(std::string(text));
    if (m_in.accept("::"))
        genericArguments(method.arguments);
}

void Parser::element(Expression& list, std::string& setting) {
    const Condition condition = prefix().condition;
    expression(list.operands.emplace_back());
    if (condition.certain == Condition::No)
        list.operands.pop_back();
    else if (condition.certain == Condition::Maybe)
        setting = condition.setting;
}

bool Parser::elements(Expression& list, std::string_view opener, std::string& setting) {
    bool lacksComma = false;
    inside(opener, [&] { lacksComma = commaSeparated([&] { element(list, setting); }); });
    return lacksComma;
}

void Parser::primary(Expression& out) {
    const std::uint32_t first = m_in.begin;
    std::string setting;
    out.head = m_in.here();
    if (m_in.peek().isLiteral()) {
        literal(out);
    } else if (m_in.at("$expr")) {
        return inside("$expr", [&] { expression(out); });
    } else if (atPath()) {
        atMacroCall() ? macroExpression(out) : pathExpression(out);
    } else if (m_in.at("(")) {
        out.form = Form::Tuple;
        if (elements(out, "(", setting) && out.operands.size() == 1)
            takeOnlyOperand(out);
    } else if (m_in.at("[")) {
        inside("[", [&] { array(out); });
    } else if (atBlockLike()) {
        blockLike(out);
    } else if (m_in.atPart('|') || m_in.at("move") || m_in.at("async") || m_in.at("for")) {
        closure(out);
    } else if (m_in.at("return") || m_in.at("break") || m_in.at("continue")) {
        jump(out);
    } else if (m_in.accept("let")) {
        out.form = Form::Matches;
        Variables variables = pattern(out.patterns.emplace_back());
        m_in.expect("=");
        expression(out.operands.emplace_back(), And);
        m_locals.declare(std::move(variables));
    } else if (m_in.accept("_")) {
        out.form = Form::Path;
        out.path.segments.emplace_back("_");
    } else {
        m_in.refuse("an expression");
    }
    out.where = m_in.from(first);
    if (!setting.empty())
        guard(out, setting);
}

void Parser::pathExpression(Expression& out) {
    const std::uint32_t first = m_in.begin;
    const Token& token = m_in.peek();
    out.form = Form::Path;
    path(out.path, false);
    out.head = m_in.from(first);
    if (m_allowsStructs && m_in.at("{")) {
        out.form = Form::Struct;
        inside("{", [&] { structFields(out); });
    } else if (out.path.is(token.text())) {
        variableOrItem(out, token);
    }
}

void Parser::variableOrItem(Expression& out, const Token& name) {
    if (const Locals::Variable* variable = m_locals.find(name.text(), name.mark))
        out.path.segments.front().name = variable->spelling;
    else if (m_locals.has(name.text()))
        out.path.segments.emplace(out.path.segments.begin(), "self");
}

void Parser::structFields(Expression& out) {
    const Level level(*this, 2);
    std::map<std::string_view, std::size_t> open;
    commaSeparated([&] {
        const Condition condition = prefix().condition;
        if (m_in.accept("..")) {
            if (!m_in.empty())
                expression(out.operands.emplace_back());
            if (!m_in.empty())
                m_in.refuse("'}'");
            return;
        }
        const Location where = m_in.here();
        const Token& field = m_in.peek().kind == Kind::Number ? m_in.take() : name();
        Expression& value = out.operands.emplace_back();
        if (m_in.accept(":")) {
            expression(value);
        } else {
            value.form = Form::Path;
            value.where = value.head = where;
            value.path.segments.emplace_back(std::string(field.text()));
            variableOrItem(value, field);
        }
        if (condition.certain == Condition::No)
            return out.operands.pop_back();
        if (condition.certain == Condition::Maybe) {
            guard(value, condition.setting);
            if (const auto [rival, isFirst] = open.try_emplace(field.text(), out.names.size()); !isFirst) {
                sink();
                std::swap(value.operands.back(), out.operands[rival->second]);
                out.operands[rival->second] = std::move(value);
                return out.operands.pop_back();
            }
        }
        out.names.emplace_back(field.text());
    });
}

/// What lies between the brackets.
void Parser::array(Expression& out) {
    const Level level(*this);
    out.form = Form::Array;
    out.where = out.head;
    std::string setting;
    commaSeparated([&] {
        element(out, setting);
        if (out.operands.size() == 1 && m_in.accept(";")) {
            out.form = Form::Repeat;
            expression(out.operands.emplace_back());
            if (!m_in.empty())
                m_in.refuse("']'");
        }
    });
    if (!setting.empty())
        guard(out, setting);
}

void Parser::closure(Expression& out) {
    out.form = Form::Closure;
    skipBinder();
    m_in.accept("async");
    out.text = m_in.accept("move") ? "move" : "";
    if (!m_in.acceptPart('|'))
        m_in.refuse("'|'");
    const std::size_t outer = m_locals.size();
    while (!m_in.acceptPart('|')) {
        prefix();
        m_locals.declare(pattern(out.patterns.emplace_back(), false));
        out.types.emplace_back();
        if (m_in.accept(":"))
            type(out.types.back());
        if (!m_in.atPart('|'))
            m_in.expect(",");
    }
    if (m_in.accept("->")) {
        type(out.type, false);
        block(out.operands.emplace_back());
    } else {
        expression(out.operands.emplace_back());
    }
    m_locals.keep(outer);
}

void Parser::jump(Expression& out) {
    const Token& keyword = m_in.take();
    out.form = keyword.is("return") ? Form::Return : keyword.is("break") ? Form::Break : Form::Continue;
    if (out.form != Form::Return && m_in.peek().kind == Kind::Lifetime && !m_in.peek(1).is(":"))
        out.text = label();
    if (out.form == Form::Continue)
        return;
    Expression& value = out.operands.emplace_back();
    if (atOperand())
        expression(value);
}

}  // namespace ember::rust
