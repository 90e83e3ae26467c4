#include "core/base/text.h"
#include "core/rust/parser.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust {
namespace {

using Form = Expression::Form;

/// Whether it changes nothing that the model computes, such as a line of logging or a profiler's span.
bool onlyReports(const Expression& expression) {
    if (expression.form == Form::Block)
        return std::ranges::all_of(expression.operands, onlyReports);
    if (expression.form == Form::MethodCall && isOneOf(expression.path.segments.front().name, {"entered", "enter"}))
        return onlyReports(expression.operands.front());
    if (expression.form == Form::Let)
        return expression.patterns.front().name.starts_with('_') && onlyReports(expression.operands.front());
    return expression.form == Form::Macro && isReportingMacro(expression.path.segments.back().name);
}

void guardStatement(Expression& statement, const std::string& setting) {
    if (statement.form != Form::Let)
        guard(statement, setting);
    else if (!statement.operands.front().isAbsent())
        guard(statement.operands.front(), setting);
}

}  // namespace

bool Parser::atBlockLike() const {
    const Token& next = m_in.peek(1);
    if (m_in.at("unsafe") || m_in.at("const") || m_in.at("async"))
        return next.is("{") || (next.is("move") && m_in.peek(2).is("{"));
    if (m_in.at("for"))
        return !next.is("<") || m_in.peek(2).kind != Token::Kind::Lifetime;
    return m_in.at("{") || m_in.at("if") || m_in.at("match") || m_in.at("while") || m_in.at("loop") ||
           (m_in.peek().kind == Token::Kind::Lifetime && next.is(":"));
}

std::string Parser::label() {
    const Token& token = m_in.take();
    const std::uint32_t mark = token.mark;
    return mark == 0 ? std::string(token.text()) : fmt::format("{}'{}", token.text(), mark);
}

void Parser::blockLike(Expression& out) {
    const std::uint32_t first = m_in.begin;
    const std::size_t outer = m_locals.size();
    if (m_in.peek().kind == Token::Kind::Lifetime) {
        out.text = label();
        m_in.take();
    }
    out.head = m_in.here();
    if (m_in.at("if")) {
        conditional(out);
    } else if (m_in.accept("match")) {
        out.form = Form::Match;
        condition(out.operands.emplace_back());
        inside("{", [&] {
            for (innerPrefix(); !m_in.empty();)
                arm(out);
        });
    } else if (m_in.at("while") || m_in.at("loop")) {
        out.form = Form::While;
        out.operands.resize(2);
        if (m_in.take().is("while"))
            condition(out.operands.front());
        block(out.operands.back());
    } else if (m_in.accept("for")) {
        out.form = Form::For;
        out.operands.resize(2);
        Variables variables = pattern(out.patterns.emplace_back());
        m_in.expect("in");
        condition(out.operands.front());
        m_locals.declare(std::move(variables));
        block(out.operands.back());
    } else {
        while (m_in.accept("unsafe") || m_in.accept("const") || m_in.accept("async") || m_in.accept("move")) {
        }
        block(out);
    }
    m_locals.keep(outer);
    out.where = m_in.from(first);
}

void Parser::condition(Expression& out) {
    const Scoped structs(m_allowsStructs, false);
    expression(out);
}

void Parser::conditional(Expression& out) {
    const Level level(*this);
    const std::uint32_t first = m_in.begin;
    const std::size_t outer = m_locals.size();
    out.form = Form::If;
    out.head = m_in.here();
    out.operands.resize(3);
    m_in.take();
    condition(out.operands[0]);
    block(out.operands[1]);
    m_locals.keep(outer);
    if (m_in.accept("else"))
        m_in.at("if") ? conditional(out.operands[2]) : block(out.operands[2]);
    out.where = m_in.from(first);
}

void Parser::arm(Expression& match) {
    const Level level(*this);
    const Condition presence = prefix().condition;
    const std::size_t outer = m_locals.size();
    m_locals.declare(pattern(match.patterns.emplace_back()));
    match.operands.resize(match.operands.size() + 2);
    Expression& test = match.operands.end()[-2];
    if (m_in.accept("if"))
        expression(test);
    m_in.expect("=>");
    const bool isBlockLike = atBlockLike();
    m_in.at("{") ? statementExpression(match.operands.back()) : expression(match.operands.back());
    if (!m_in.accept(",") && !isBlockLike && !m_in.empty())
        m_in.refuse("','");
    m_locals.keep(outer);

    if (presence.certain == Condition::No) {
        match.patterns.pop_back();
        match.operands.resize(match.operands.size() - 2);
    } else if (presence.certain == Condition::Maybe) {
        test = {.form = Form::Setting, .where = match.patterns.back().where, .text = presence.setting};
        test.head = test.where;
    }
}

void Parser::block(Expression& out) {
    const Level level(*this);
    const std::uint32_t first = m_in.begin;
    const std::size_t outer = m_locals.size();
    const std::size_t firstInner = m_sources.modules.size();
    Module* const around = m_scope;
    const Scoped scope(m_scope, m_scope);
    const Scoped macros(m_macros, m_macros);
    const Scoped lacksScope(m_lacksScope, true);
    const Scoped isInBody(m_isInBody, true);
    out.form = Form::Block;
    out.head = m_in.here();
    inside("{", [&] {
        innerPrefix();
        statements(out);
    });
    out.where = m_in.from(first);
    m_locals.keep(outer);
    if (m_scope == around)
        return;
    out.scope = {std::shared_ptr<void>(), m_scope};  // the project owns it
    // The blocks that came before this one's first declaration lie in it too.
    for (std::size_t index = firstInner; &m_sources.modules[index] != m_scope; ++index) {
        if (m_sources.modules[index].parent == around)
            m_sources.modules[index].parent = m_scope;
    }
}

void Parser::statements(Expression& block) {
    while (!m_in.empty()) {
        if (!m_in.accept(";"))
            statement(block);
        else if (!block.operands.empty())
            block.operands.back().isStatement = true;
    }
}

void Parser::statement(Expression& block) {
    const std::uint32_t first = m_in.begin;
    const auto before = std::make_unique<Prefix>(prefix());
    if (atDeclaration())
        return declaration(nullptr, std::move(*before), first);

    const Condition& presence = before->condition;
    const std::size_t count = block.operands.size();
    const std::size_t outer = m_locals.size();
    std::string setting = presence.setting;
    const Scoped skimming(m_isSkimming, presence.certain == Condition::No);
    std::optional<Tokens> expanded;
    bool isWholeCall = false;
    if (atMacroCall()) {
        Tokens after = m_in;
        after.takeUntil("!");
        const bool hasBraces = after.take().is("{");
        isWholeCall = after.empty() || after.at(";") || (hasBraces && !after.at(".") && !after.at("?"));
        expanded = isWholeCall ? expansion() : std::nullopt;
    }
    if (expanded) {
        const Level level(*this);
        setting = setting.empty() ? m_rivalry : setting;
        within(*expanded, [&] { statements(block); });
    } else if (m_in.at("let")) {
        let(block.operands.emplace_back());
    } else if (isWholeCall) {

        primary(block.operands.emplace_back());
    } else {
        const bool isBlockLike = atBlockLike();
        statementExpression(block.operands.emplace_back());
        if (!isBlockLike && !m_in.empty() && !m_in.at(";"))
            m_in.refuse("';'");
    }

    const std::span added = std::span(block.operands).subspan(count);
    if (m_in.accept(";") && !added.empty())
        added.back().isStatement = true;
    if (presence.certain == Condition::No || (!setting.empty() && std::ranges::all_of(added, onlyReports))) {
        block.operands.resize(count);
        m_locals.keep(outer);
    } else if (!setting.empty()) {
        m_deepest += 2;
        for (Expression& each : added)
            guardStatement(each, setting);
    }
}

/// One that starts like a block ends with it, unless a dot follows.
void Parser::statementExpression(Expression& out) {
    if (!atBlockLike())
        return expression(out);
    const Level level(*this);
    const std::uint32_t first = m_in.begin;
    blockLike(out);
    if (m_in.at(".") || m_in.at("?")) {
        postfix(out, first);
        operators(out, first, 0);
    }
}

void Parser::let(Expression& out) {
    const Level level(*this);
    const std::uint32_t first = m_in.begin;
    out.form = Form::Let;
    out.head = m_in.here();
    out.isStatement = true;
    out.operands.resize(2);
    m_in.take();
    Variables variables = pattern(out.patterns.emplace_back());
    if (m_in.accept(":"))
        type(out.type);
    if (m_in.accept("="))
        expression(out.operands.front());
    if (m_in.accept("else"))
        block(out.operands.back());
    m_locals.declare(std::move(variables));
    out.where = m_in.from(first);
    if (!m_isSkimming && !m_in.at(";") && !m_in.list->isExpansion)
        m_in.refuse("';'");
}

}  // namespace ember::rust
