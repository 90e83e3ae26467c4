#include "core/rust/parser.h"

#include <algorithm>

namespace ember::rust {

void wrap(Expression& expression, Expression::Form form) {
    std::vector<Expression> operands;
    operands.reserve(2);
    operands.push_back(std::move(expression));
    const Location where = operands.front().where;
    expression = {.form = form, .where = where, .head = where, .operands = std::move(operands)};
}

void guard(Expression& expression, const std::string& setting) {
    const bool isStatement = expression.isStatement;
    wrap(expression, Expression::Form::Block);
    wrap(expression, Expression::Form::If);
    const Location where = expression.where;
    expression.operands.insert(expression.operands.begin(),
                               {.form = Expression::Form::Setting, .where = where, .head = where, .text = setting});
    expression.operands.emplace_back();
    expression.isStatement = isStatement;
}

Parser::Parser(Module& scope, const Macro* macros, std::size_t depth)
    : m_sources(*scope.crate->sources), m_scope(&scope), m_macros(macros), m_depth(depth), m_deepest(depth) {}

Parser::Level::Level(Parser& parser, std::size_t count)
    : m_parser(parser), m_depth(parser.m_depth), m_deepest(parser.m_deepest) {
    if (m_depth + count > most::nesting.most)
        checkAt(parser.m_in.here(), most::nesting, m_depth + count);
    parser.m_deepest = parser.m_depth = m_depth + count;
}

Parser::Level::~Level() {
    m_parser.m_depth = m_depth;
    m_parser.m_deepest = std::max(m_parser.m_deepest, m_deepest);
}

void Parser::sink() {
    checkAt(m_in.here(), most::nesting, ++m_deepest);
}

const Token& Parser::name() {
    if (!m_in.peek().isName())
        m_in.refuse("a name");
    return m_in.take();
}

Expression Parser::body(Tokens tokens, Variables parameters) {
    checkAt(tokens.here(), most::declarationTokens, tokens.size());
    const std::size_t firstScope = m_sources.modules.size();
    m_sources.counts.lookupSteps = 0;
    m_isInBody = true;
    m_locals.declare(std::move(parameters));
    Expression result;
    within(tokens, [&] { expression(result); });
    link(m_sources, firstScope);
    return result;
}

}  // namespace ember::rust
