#include "core/rust/parser.h"

#include <algorithm>

namespace ember::rust {

using Kind = Token::Kind;

bool Parser::atPath() const {
    return m_in.peek().isName() || m_in.at("::") || m_in.at("<") || m_in.at("<<") || m_in.at("$ty");
}

void Parser::path(Path& out, bool isInType) {
    if (m_in.at("$ty")) {
        const auto whole = std::make_shared<Type>();
        within(m_in.takeGroup(), [&] { type(*whole); });
        if (whole->form == Type::Form::Named)
            out = std::move(whole->path);
        else
            out.qualifier = whole;
        if (!out.segments.empty() && !m_in.at("::"))
            return;
        m_in.expect("::");
    } else if (m_in.acceptPart('<')) {
        const Level level(*this);
        const auto qualifier = std::make_shared<Type>();
        type(*qualifier);
        if (m_in.accept("as"))
            path(out, true);
        out.qualifier = qualifier;
        if (!m_in.acceptPart('>'))
            m_in.refuse("'>'");
        m_in.expect("::");
    } else {
        out.isGlobal = m_in.accept("::");
    }
    do {
        PathSegment& segment = out.segments.emplace_back(std::string(name().text()));
        const auto opens = [](const Token& token) { return token.is("<") || token.is("<<"); };
        if (m_in.at("::") && (opens(m_in.peek(1)) || (isInType && m_in.peek(1).is("(")))) {
            m_in.take();
        } else if (!isInType) {
            continue;
        }
        if (opens(m_in.peek())) {
            genericArguments(segment.arguments);
        } else if (m_in.at("(")) {
            Type& parameters = segment.arguments.emplace_back(Type::Form::Tuple, m_in.here());
            inside("(", [&] { commaSeparated([&] { type(parameters.parts.emplace_back()); }); });
            if (m_in.accept("->"))
                type(*std::make_unique<Type>(), false);
        }
    } while (m_in.accept("::"));
}

void Parser::genericArguments(std::vector<Type>& out) {
    m_in.acceptPart('<');
    while (!m_in.acceptPart('>')) {
        if (m_in.peek().kind == Kind::Lifetime) {
            m_in.take();
        } else {
            constantArgument(out.emplace_back());
            if (m_in.accept("=")) {
                constantArgument(out.back() = {});
                out.pop_back();
            } else if (m_in.accept(":")) {
                const Level level(*this);
                bounds(out.back().parts);
                out.pop_back();
            }
        }
        if (!m_in.atPart('>'))
            m_in.expect(",");
    }
}

/// Or a type.
void Parser::constantArgument(Type& out) {
    if (!m_in.peek().isLiteral() && !m_in.at("-") && !m_in.at("{") && !m_in.at("$expr"))
        return type(out);
    const Level level(*this);
    const auto value = std::make_shared<Expression>();
    const std::uint32_t first = m_in.begin;
    const bool isNegative = m_in.accept("-");
    primary(*value);
    if (isNegative) {
        wrap(*value, Expression::Form::Unary);
        value->text = "-";
    }
    out.form = Type::Form::Constant;
    out.where = m_in.from(first);
    out.length = value;
}

void Parser::type(Type& out, bool allowsPlus) {
    const Level level(*this);
    const std::uint32_t first = m_in.begin;
    if (m_in.at("$ty") && !m_in.peek(1).is("::")) {
        within(m_in.takeGroup(), [&] { type(out); });
    } else if (m_in.at("(") || m_in.at("[")) {
        bracketedType(out);
    } else if (m_in.atPart('&') || m_in.at("*")) {
        ++m_in.begin;
        if (m_in.peek().kind == Kind::Lifetime || m_in.at("const"))
            m_in.take();
        out.form = Type::Form::Reference;
        out.isMutable = m_in.accept("mut");
        type(out.parts.emplace_back(), false);
    } else if (m_in.accept("impl") || m_in.accept("dyn")) {
        out.form = Type::Form::Bounded;
        bounds(out.parts, allowsPlus);
    } else if (m_in.at("for")) {
        skipBinder();
        type(out, allowsPlus);
    } else if (m_in.at("fn") || m_in.at("unsafe") || m_in.at("extern")) {
        out.form = Type::Form::Other;
        functionType();
    } else if (m_in.acceptPart('!')) {
        out.form = Type::Form::Other;
    } else if (m_in.accept("_")) {
        out.form = Type::Form::Inferred;
    } else if (atMacroCall()) {
        if (const std::optional<Tokens> tokens = expansion()) {
            within(*tokens, [&] { type(out); });
        } else {
            out.form = Type::Form::Other;
            m_in.takeUntil("!");
            m_in.take();
        }
    } else if (atPath()) {
        out.form = Type::Form::Named;
        path(out.path, true);
        // Before the edition 2021, `dyn` may be left out.
        if (allowsPlus && m_in.accept("+"))
            bounds(out.parts);
    } else {
        m_in.refuse("a type");
    }
    out.where = m_in.from(first);
}

void Parser::bracketedType(Type& out) {
    if (m_in.at("[")) {
        out.form = Type::Form::Array;
        return inside("[", [&] {
            type(out.parts.emplace_back());
            if (m_in.accept(";")) {
                const auto length = std::make_shared<Expression>();
                expression(*length);
                out.length = length;
            }
        });
    }
    out.form = Type::Form::Tuple;
    inside("(", [&] {
        if (commaSeparated([&] { type(out.parts.emplace_back()); }) && out.parts.size() == 1) {
            std::vector<Type> parts = std::move(out.parts);
            out = std::move(parts.front());
        }
    });
}

void Parser::functionType() {
    m_in.accept("unsafe");
    if (m_in.accept("extern") && !m_in.at("fn"))
        m_in.take();
    m_in.expect("fn");
    m_in.takeGroup("(");
    if (m_in.accept("->"))
        type(*std::make_unique<Type>(), false);
}

void Parser::skipBinder() {
    if (m_in.accept("for")) {
        const Level level(*this);
        std::vector<GenericParameter> lifetimes;
        generics(lifetimes);
    }
}

void Parser::bounds(std::vector<Type>& out, bool allowsPlus) {
    const Level level(*this);
    do {
        if (m_in.peek().kind == Kind::Lifetime) {
            m_in.take();
        } else if (m_in.accept("use")) {
            std::vector<Type> captured;
            genericArguments(captured);
        } else if (m_in.at("(")) {
            inside("(", [&] { bounds(out); });
        } else if (atPath() || m_in.at("?") || m_in.at("for") || m_in.at("async")) {
            skipBinder();
            const bool isRelaxed = m_in.accept("?");
            m_in.accept("async");
            const std::uint32_t first = m_in.begin;
            Type& bound = out.emplace_back(Type::Form::Named);
            path(bound.path, true);
            bound.where = m_in.from(first);
            if (isRelaxed)
                out.pop_back();
        } else {
            return;
        }
    } while (allowsPlus && m_in.accept("+"));
}

void Parser::generics(std::vector<GenericParameter>& out) {
    if (!m_in.acceptPart('<'))
        return;
    while (!m_in.acceptPart('>')) {
        const bool isThere = prefix().condition.certain != Condition::No;
        const bool isLifetime = m_in.peek().kind == Kind::Lifetime;
        GenericParameter& parameter = out.emplace_back();
        parameter.isConstant = m_in.accept("const");
        parameter.name = (isLifetime ? m_in.take() : name()).text();
        if (m_in.accept(":"))
            parameter.isConstant ? type(*std::make_unique<Type>()) : bounds(parameter.bounds);
        if (m_in.accept("="))
            constantArgument(parameter.fallback);
        if (isLifetime || !isThere)
            out.pop_back();
        if (!m_in.atPart('>'))
            m_in.expect(",");
        checkAt(m_in.here(), most::genericParameters, out.size());
    }
}

void Parser::whereClause(std::vector<GenericParameter>& parameters) {
    if (!m_in.accept("where"))
        return;
    while (!m_in.empty() && !m_in.at("{") && !m_in.at(";") && !m_in.at("=")) {
        prefix();
        Type subject;
        if (m_in.peek().kind == Kind::Lifetime)
            m_in.take();
        else
            type(subject);
        m_in.expect(":");
        const auto parameter =
            std::ranges::find_if(parameters, [&](const GenericParameter& each) { return subject.path.is(each.name); });
        bounds(parameter != parameters.end() ? parameter->bounds : subject.parts);
        if (!m_in.accept(","))
            return;
    }
}

}  // namespace ember::rust
