#include "core/base/text.h"
#include "core/rust/parser.h"

namespace ember::rust {
namespace {

using Form = Pattern::Form;

bool isRangeSign(const Token& token) {
    return token.is("..") || token.is("..=") || token.is("...");
}

void wrap(Pattern& pattern, Form form) {
    std::vector<Pattern> parts;
    parts.push_back(std::move(pattern));
    pattern = {.form = form, .parts = std::move(parts)};
}

}  // namespace

Parser::Variables Parser::pattern(Pattern& out, bool allowsOr) {
    const Scoped bound(m_bound, {});
    allowsOr ? alternatives(out) : singlePattern(out);
    return std::move(m_bound);
}

void Parser::alternatives(Pattern& out) {
    m_in.accept("|");
    const std::uint32_t first = m_in.begin;
    singlePattern(out);
    if (!m_in.at("|"))
        return;
    wrap(out, Form::Or);
    while (m_in.accept("|"))
        singlePattern(out.parts.emplace_back());
    out.where = m_in.from(first);
}

void Parser::singlePattern(Pattern& out) {
    const Level level(*this, 2);
    const std::uint32_t first = m_in.begin;
    const Token& next = m_in.peek(1);
    if (m_in.at("$pat")) {
        within(m_in.takeGroup(), [&] { alternatives(out); });
    } else if (m_in.accept("_")) {
        out.form = Form::Wildcard;
    } else if (m_in.acceptPart('&')) {
        out.form = Form::Reference;
        m_in.accept("mut");
        singlePattern(out.parts.emplace_back());
    } else if (m_in.at("(")) {
        out.form = Form::Tuple;
        if (patternList(out, "(") && out.parts.size() == 1 && out.parts.front().form != Form::Rest) {
            std::vector<Pattern> parts = std::move(out.parts);
            out = std::move(parts.front());
        }
    } else if (m_in.at("[")) {
        out.form = Form::Slice;
        patternList(out, "[");
    } else if (m_in.peek().isLiteral() || m_in.at("-") || m_in.at("$expr")) {
        out.form = Form::Literal;
        rangeBound(out.values.emplace_back());
        rangePattern(out);
    } else if (isRangeSign(m_in.peek())) {
        out.values.emplace_back();
        rangePattern(out);
    } else if (atMacroCall()) {
        if (const std::optional<Tokens> tokens = expansion()) {
            within(*tokens, [&] { alternatives(out); });
        } else {
            out.form = Form::Literal;
            primary(out.values.emplace_back());
        }
    } else if (m_in.at("ref") || m_in.at("mut") ||
               (m_in.peek().isName() && !next.is("::") && !next.is("(") && !next.is("{") && !isRangeSign(next))) {
        binding(out);
    } else if (atPath()) {
        pathPattern(out);
    } else {
        m_in.refuse("a pattern");
    }
    out.where = m_in.from(first);
}

bool Parser::patternList(Pattern& out, std::string_view opener) {
    bool lacksComma = false;
    inside(opener, [&] { lacksComma = commaSeparated([&] { alternatives(out.parts.emplace_back()); }); });
    return lacksComma;
}

void Parser::binding(Pattern& out) {
    out.form = Form::Name;
    out.isReference = m_in.accept("ref");
    out.isMutable = m_in.accept("mut");
    const Token& token = name();
    out.name = token.text();
    if (!isCapitalised(out.name) && out.name != "self")
        out.name = m_bound.emplace_back(m_locals.variableFor(token)).spelling;
    if (m_in.accept("@"))
        singlePattern(out.parts.emplace_back());
}

void Parser::pathPattern(Pattern& out) {
    const std::uint32_t first = m_in.begin;
    out.form = Form::Path;
    path(out.path, false);
    if (m_in.at("(")) {
        out.form = Form::TupleStruct;
        patternList(out, "(");
    } else if (m_in.at("{")) {
        out.form = Form::Struct;
        inside("{", [&] { commaSeparated([&] { fieldPattern(out); }); });
    } else if (isRangeSign(m_in.peek())) {
        out.values.emplace_back(Expression::Form::Path, m_in.from(first), m_in.from(first)).path =
            std::exchange(out.path, {});
        rangePattern(out);
    }
}

void Parser::fieldPattern(Pattern& out) {
    const bool isThere = prefix().condition.certain != Condition::No;
    if (m_in.accept(".."))
        return;
    const std::uint32_t first = m_in.begin;
    const std::size_t bound = m_bound.size();
    Pattern& part = out.parts.emplace_back();
    if (m_in.peek(1).is(":")) {
        out.names.emplace_back(m_in.take().text());
        m_in.take();
        alternatives(part);
    } else {
        binding(part);
        part.where = m_in.from(first);
        out.names.push_back(part.name.substr(0, part.name.find('\'')));
    }
    if (!isThere) {
        out.names.pop_back();
        out.parts.pop_back();
        m_bound.resize(bound);
    }
}

/// `values[0]` is the lower bound. Does nothing where no range follows.
void Parser::rangePattern(Pattern& out) {
    if (!isRangeSign(m_in.peek()))
        return;
    out.form = Form::Range;
    Expression& range = out.values.front();
    rust::wrap(range, Expression::Form::Range);
    range.where = range.head = m_in.here();
    range.text = m_in.take().is("..") ? ".." : "..=";
    Expression& end = range.operands.emplace_back();
    if (m_in.peek().isLiteral() || m_in.at("-") || m_in.at("$expr") || atPath())
        rangeBound(end);
    if (range.operands.front().isAbsent() && end.isAbsent()) {
        out.form = Form::Rest;
        out.values.clear();
    }
}

void Parser::rangeBound(Expression& out) {
    const std::uint32_t first = m_in.begin;
    const bool isNegative = m_in.accept("-");
    const Scoped structs(m_allowsStructs, false);
    primary(out);
    if (isNegative) {
        rust::wrap(out, Expression::Form::Unary);
        out.text = "-";
        out.where = m_in.from(first);
    }
}

}  // namespace ember::rust
