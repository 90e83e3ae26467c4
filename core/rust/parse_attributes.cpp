#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/rust/parser.h"

namespace ember::rust {

Parser::Prefix Parser::prefix() {
    Prefix result;
    while (m_in.at("#") && m_in.peek(1).is("[")) {
        m_in.take();
        addAttribute(result, m_in.takeGroup());
    }
    return result;
}

Parser::Prefix Parser::innerPrefix() {
    Prefix result;
    while (m_in.at("#") && m_in.peek(1).is("!") && m_in.peek(2).is("[")) {
        m_in.takeUntil("!");
        addAttribute(result, m_in.takeGroup());
    }
    return result;
}

void Parser::addAttribute(Prefix& prefix, Tokens tokens) {
    if (m_isSkimming)
        return;
    const Level level(*this, 2);
    checkAt(tokens.here(), most::declarationTokens, tokens.size());
    const Flags& flags = m_scope->crate->flags;
    const std::string_view first = tokens.peek().text();
    if (isOneOf(first, {"doc", "allow", "inline", "must_use", "expect", "warn", "deny", "deprecated"}))
        return;
    if (tokens.accept("cfg")) {
        prefix.condition = prefix.condition && Condition::of(tokens.takeGroup(), flags);
    } else if (tokens.accept("cfg_attr")) {
        Tokens parts = tokens.takeGroup();
        const Condition condition = Condition::of(parts.takeUntil(","), flags);
        while (!parts.empty()) {
            // Like an item that has no rival, a derive is kept even where its feature is off.
            const Tokens part = parts.takeUntil(",");
            if (condition.usual == Condition::Yes || (part.at("derive") && condition.certain != Condition::No))
                addAttribute(prefix, part);
        }
    } else if (flags.release && isOneOf(first, {"since", "until"})) {
        tokens.take();
        const int minor = parseNumber<int>(tokens.takeGroup().peek().text()).value_or(0);
        if (first == "since" ? flags.release->minor < minor : flags.release->minor > minor)
            prefix.condition = Condition::never();
    } else {
        const Scoped input(m_in, tokens);
        attribute(prefix.attributes.emplace_back(), {});
        if (isOneOf(prefix.attributes.back().name, {"test", "bench", "rstest", "wasm_bindgen_test"}))
            prefix.condition = Condition::never();
    }
}

/// An attribute may hold any tokens, so what is not of the usual form is passed over.
void Parser::attribute(Attribute& out, std::string_view parent) {
    const Level level(*this, 2);
    if (m_in.at("$ty")) {
        const Scoped input(m_in, m_in.takeGroup());
        attribute(out, parent);
    }
    for (m_in.accept("::"); m_in.peek().isWord();) {
        out.name = m_in.take().text();
        if (!m_in.accept("::"))
            break;
    }
    if (m_in.at("(")) {
        const Scoped input(m_in, m_in.takeGroup());
        for (; !m_in.empty(); m_in.takeUntil(","))
            attribute(out.parts.emplace_back(), out.name);
    } else if (m_in.accept("=") || (out.name.empty() && m_in.peek().isLiteral())) {
        Tokens value = m_in;
        while (value.at("$expr"))
            value = value.takeGroup();
        const bool isCode = value.peek().kind == Token::Kind::String &&
                            ((parent == "config" && out.name == "default") || (parent == "new" && out.name == "value"));
        const Tokens start = m_in;
        const Result<> read = attempt([&] { isCode ? codeIn(value.peek(), out.value) : expression(out.value); });
        if (!read) {
            m_in = start;
            out.value = {.form = Expression::Form::Macro, .where = m_in.here(), .head = m_in.here()};
            out.value.path.segments.push_back({out.name});
            out.value.macro = std::make_shared<MacroCall>(MacroCall{tl::unexpected(read.error())});
        }
    }
}

void Parser::codeIn(const Token& literal, Expression& out) {
    const Location where{m_in.list->file, literal.begin, literal.end};
    std::vector<Error> gaps;
    const SourceFile& code = m_sources.snippets.emplace_back(std::filesystem::path(), unescaped(literal));
    checkAt(where, most::bytes, m_sources.counts.bytes += code.text.size());
    TokenList& list = m_sources.lists.emplace_back(where.file, lex(code, gaps), true);
    checkAt(where, most::declarationTokens, list.tokens.size());
    checkAt(where, most::allExpansions, m_sources.counts.expansions += list.tokens.size());
    if (!gaps.empty() || list.tokens.empty())
        failAt(where, "this string is not an expression", "Check that the source compiles.");
    for (Token& token : list.tokens)
        std::tie(token.begin, token.end) = std::pair(where.begin, where.end);
    within(Tokens::of(list), [&] { expression(out); });
}

std::string Parser::docFrom(std::uint32_t first) const {
    std::string doc;
    const std::vector<Token>& tokens = m_in.list->tokens;
    for (std::uint32_t at = first; at <= m_in.begin && at < m_in.end && !m_in.list->isExpansion;
         at += tokens[at].width) {
        const Location between{m_in.list->file, at > 0 ? tokens[at - 1].end : 0, tokens[at].begin};
        if (between.begin >= between.end || between.text().find("///") == std::string_view::npos)
            continue;
        for (std::string_view line : split(between.text(), '\n')) {
            line = trimmed(line);
            if (line.starts_with("///") && !line.starts_with("////"))
                doc.append(doc.empty() ? "" : "\n").append(trimmed(line.substr(3)));
        }
    }
    return doc;
}

}  // namespace ember::rust
