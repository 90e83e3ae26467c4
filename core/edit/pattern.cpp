#include "core/edit/pattern.h"

#include "core/base/text.h"
#include "core/edit/edit_kind.h"

#include <algorithm>
#include <fmt/format.h>
#include <re2/re2.h>

namespace ember {

Pattern::Pattern(const std::string& expression)
    : m_expression(std::make_shared<const RE2>(expression, RE2::Options(RE2::Quiet))) {
    if (!m_expression->ok())
        refuse(fmt::format("'{}' is no regular expression: {}", expression, m_expression->error()),
               "Put a backslash before a literal ( ) [ ] * + ? or dot. There are no lookarounds.");
}

bool Pattern::isFoundIn(const std::string& text) const {
    return RE2::PartialMatch(text, *m_expression);
}

std::string Pattern::replaceIn(std::string text, const std::string& replacement) const {
    RE2::GlobalReplace(&text, *m_expression, rewriteFor(replacement));
    return text;
}

std::string Pattern::rewriteFor(const std::string& replacement) const {
    constexpr int lastGroupOfRewrites = 9;
    const auto isDigit = [](char letter) { return letter >= '0' && letter <= '9'; };
    std::string rewrite;
    for (std::size_t at = 0; at < replacement.size(); ++at) {
        const char next = at + 1 < replacement.size() ? replacement[at + 1] : '\0';
        if (replacement[at] == '\\') {
            // Taken literally, the habits of sed and Python would put a backslash into every name.
            refuse(fmt::format("the replacement '{}' has a backslash", replacement),
                   "Write a group as $1, and a dot as it is.");
        }
        if (replacement[at] != '$' || next == '$') {
            rewrite += replacement[at];
            at += replacement[at] == '$' ? 1 : 0;
            continue;
        }
        const std::size_t end = next == '{' ? replacement.find('}', at) : isDigit(next) ? at + 1 : std::string::npos;
        if (end == std::string::npos)
            refuse(fmt::format("a '$' in the replacement '{}' names no group", replacement),
                   "Write $1 or ${name} for a group, and $$ for a dollar sign.");
        const std::string name = next == '{' ? replacement.substr(at + 2, end - at - 2) : std::string(1, next);
        const auto& named = m_expression->NamedCapturingGroups();
        const std::uint64_t group = named.contains(name) ? named.at(name) : parseIndex(name).value_or(UINT64_MAX);
        if (std::cmp_greater(group, std::min(m_expression->NumberOfCapturingGroups(), lastGroupOfRewrites)))
            refuse(fmt::format("'{}' has no group '{}'", m_expression->pattern(), name),
                   "Parentheses make a group, and the first nine can be named in a replacement.");
        rewrite += fmt::format("\\{}", group);
        at = end;
    }
    return rewrite;
}

}  // namespace ember
