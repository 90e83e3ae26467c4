#include "core/rust/macro_rules.h"

#include "core/base/text.h"
#include "core/rust/source_limits.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust {
namespace {

using Kind = Token::Kind;

/// What a `$name` has matched.
struct Capture {
    Tokens tokens;
    std::string_view kind;  ///< Empty for a repetition.
    std::vector<Capture> rounds;
};
using Captures = std::map<std::string_view, Capture>;

/// `$(body) separator count`
struct Repetition {
    Tokens body;
    Tokens separator;
    char count = '*';

    /// From after the `$`.
    explicit Repetition(Tokens& tokens) : body(tokens.takeGroup()), separator{tokens.list, tokens.begin, tokens.begin} {
        const auto atCount = [&] { return tokens.at("*") || tokens.at("+") || tokens.at("?"); };
        if (!atCount() && tokens.peek().kind != Kind::Open) {
            tokens.take();
            separator.end = tokens.begin;
        }
        if (!atCount())
            tokens.refuse("'*', '+' or '?'");
        count = *tokens.take().start;
    }
};

class Expander {
public:
    Expander(const Macro& macro, Location call, const FragmentReader& readFragment, std::uint64_t& spent)
        : m_macro(macro), m_sources(*macro.crate->sources), m_call(call), m_readFragment(readFragment), m_spent(spent) {
    }

    Expansion run(Tokens arguments) {
        for (Tokens rules = m_macro.rules; !rules.empty(); rules.accept(";")) {
            const Tokens pattern = rules.takeGroup();
            rules.expect("=>");
            const Tokens body = rules.takeGroup();
            Captures captures;
            if (Tokens input = arguments; !match(pattern, input, captures, 0) || !input.empty())
                continue;
            Scope scope;
            for (const auto& [name, capture] : captures)
                scope[name] = &capture;
            write(body, scope, 0);
            return {Tokens::of(m_sources.lists.emplace_back(m_call.file, std::move(m_out), true)), std::move(m_marks)};
        }
        failAt(m_call, fmt::format("no rule of the macro {}! matches this call", m_macro.name),
               "Check that the source compiles.");
    }

private:
    using Scope = std::map<std::string_view, const Capture*>;
    /// A level here takes more stack than one of the parser, which is deep in its own.
    static constexpr std::size_t levels = 4;

    void spend(std::size_t steps) { checkAt(m_call, most::macroSteps, m_sources.counts.macroSteps += steps); }

    std::vector<std::string_view> variablesIn(Tokens tokens) {
        spend(tokens.size());
        std::vector<std::string_view> names;
        for (std::uint32_t at = tokens.begin; at + 1 < tokens.end; ++at) {
            if (tokens.list->tokens[at].is("$") && tokens.list->tokens[at + 1].isWord())
                names.push_back(tokens.list->tokens[at + 1].text());
        }
        return names;
    }

    /// Consumes what fits. Like rustc, it never gives back a round of a repetition that has matched.
    bool match(Tokens pattern, Tokens& input, Captures& captures, std::size_t depth) {
        checkAt(m_call, most::nesting, depth);
        while (!pattern.empty()) {
            spend(2);
            if (pattern.at("$") && pattern.peek(1).is("(")) {
                pattern.take();
                if (!matchRounds(Repetition(pattern), input, captures, depth))
                    return false;
            } else if (pattern.at("$") && pattern.peek(1).isWord() && pattern.peek(2).is(":")) {
                const std::string_view name = pattern.peek(1).text();
                pattern.takeUntil(":");
                const std::string_view kind = pattern.take().text();
                const std::uint32_t first = input.begin;
                spend(8);
                // Before the edition 2021, a pattern ends at a bar.
                if (kind.empty() || !m_readFragment(kind == "pat" && pattern.atPart('|') ? "pat_param" : kind, input))
                    return false;
                captures[name] = {{input.list, first, input.begin}, kind};
            } else if (input.empty() || input.peek().text() != pattern.peek().text()) {
                return false;
            } else if (pattern.peek().kind == Kind::Open && input.peek().kind == Kind::Open) {
                Tokens inner = input.takeGroup();
                if (!match(pattern.takeGroup(), inner, captures, depth + levels) || !inner.empty())
                    return false;
            } else {
                pattern.take();
                input.take();
            }
        }
        return true;
    }

    bool matchRounds(const Repetition& repetition, Tokens& input, Captures& captures, std::size_t depth) {
        for (const std::string_view name : variablesIn(repetition.body))
            captures[name] = {};
        std::size_t rounds = 0;
        for (; !input.empty() && (repetition.count != '?' || rounds == 0); ++rounds) {
            Tokens rest = input;
            Captures round;
            if ((rounds > 0 && !match(repetition.separator, rest, round, depth + levels)) ||
                !match(repetition.body, rest, round, depth + levels) || rest.begin == input.begin)
                break;
            input = rest;
            for (auto& [name, capture] : round)
                captures[name].rounds.push_back(std::move(capture));
        }
        return rounds > 0 || repetition.count != '+';
    }

    void write(Tokens body, const Scope& scope, std::size_t depth) {
        checkAt(m_call, most::nesting, depth);
        while (!body.empty()) {
            spend(1);
            const auto variable = body.at("$") ? scope.find(body.peek(1).text()) : scope.end();
            if (variable != scope.end()) {
                body.take();
                if (variable->second->kind.empty())
                    body.refuse("a variable that does not repeat here");
                body.take();
                writeCapture(*variable->second);
            } else if (body.at("$") && body.peek(1).is("crate")) {
                body.take();
                Token name = body.take();
                name.start = m_macro.crate->id.data();
                name.size = m_macro.crate->id.size();
                writeOwn(name);
            } else if (body.at("$") && body.peek(1).is("(")) {
                body.take();
                writeRounds(Repetition(body), scope, depth);
            } else if (body.peek().kind == Kind::Open) {
                const std::size_t open = m_out.size();
                writeOwn(body.peek());
                const Tokens inner = body.takeGroup();
                write(inner, scope, depth + levels);
                writeOwn(inner.list->tokens[inner.end]);
                m_out[open].width = m_out.size() - open;
            } else {
                writeOwn(body.list->tokens[body.begin++]);
            }
        }
    }

    void writeRounds(const Repetition& repetition, const Scope& scope, std::size_t depth) {
        Scope used;
        std::optional<std::size_t> count;
        for (const std::string_view name : variablesIn(repetition.body)) {
            const auto variable = scope.find(name);
            if (variable == scope.end())
                continue;
            used.insert(*variable);
            if (!variable->second->kind.empty())
                continue;
            if (count && count != variable->second->rounds.size())
                repetition.body.refuse("variables that repeat equally often");
            count = variable->second->rounds.size();
        }
        if (!count)
            repetition.body.refuse("a variable that repeats");
        for (std::size_t round = 0; round < *count; ++round) {
            spend(4 * used.size());
            Scope inner = used;
            for (auto& [name, capture] : inner)
                capture = capture->kind.empty() ? &capture->rounds[round] : capture;
            if (round > 0)
                write(repetition.separator, {}, depth + levels);
            write(repetition.body, inner, depth + levels);
        }
    }

    /// Brackets keep `$a * 2` from taking a sum apart, and another macro from looking inside.
    void writeCapture(const Capture& capture) {
        const Tokens& tokens = capture.tokens;
        std::string_view bracket;
        if (isOneOf(capture.kind, {"expr", "expr_2021", "literal"}))
            bracket = "$expr";
        else if (isOneOf(capture.kind, {"ty", "path", "pat", "pat_param"}))
            bracket = capture.kind.starts_with("pat") && capture.kind != "path" ? "$pat" : "$ty";
        const bool isWrapped = !bracket.empty() && !(tokens.at(bracket) && tokens.peek().width == tokens.size());
        const Location where = Tokens{tokens.list, tokens.end, tokens.end}.from(tokens.begin);
        Token edge{bracket.data(), static_cast<std::uint32_t>(bracket.size()),    where.begin,
                   where.end,      static_cast<std::uint32_t>(tokens.size() + 2), 0,
                   Kind::Open};
        if (isWrapped)
            append(edge);
        for (std::uint32_t at = tokens.begin; at < tokens.end; ++at) {
            Token token = tokens.list->tokens[at];
            if (token.kind == Kind::Sign)
                token.size = token.width = std::min(token.width, tokens.end - at);
            append(token);
        }
        edge.kind = Kind::Close;
        edge.width = 1;
        if (isWrapped)
            append(edge);
    }

    void writeOwn(Token token) {
        token.begin = m_call.begin;
        token.end = m_call.end;
        if (token.isWord() || token.kind == Kind::Lifetime || token.kind == Kind::String) {
            const std::uint32_t old = token.mark;
            spend(m_marks.size());
            auto known = std::ranges::find(m_marks, old, &std::pair<std::uint32_t, std::uint32_t>::second);
            if (known == m_marks.end())
                known = m_marks.emplace(known, ++m_sources.counts.marks, old);
            token.mark = known->first;
        }
        append(token);
    }

    void append(const Token& token) {
        const std::size_t cost = 1 + token.size / 64;
        checkAt(m_call, most::expansion, m_spent += cost);
        checkAt(m_call, most::allExpansions, m_sources.counts.expansions += cost);
        m_out.push_back(token);
    }

    const Macro& m_macro;
    Sources& m_sources;
    Location m_call;
    const FragmentReader& m_readFragment;
    std::uint64_t& m_spent;
    std::vector<Token> m_out;
    std::vector<std::pair<std::uint32_t, std::uint32_t>> m_marks;
};

}  // namespace

Expansion transcribe(const Macro& macro, Tokens arguments, Location call, const FragmentReader& readFragment,
                     std::uint64_t& spent) {
    return Expander(macro, call, readFragment, spent).run(arguments);
}

}  // namespace ember::rust
