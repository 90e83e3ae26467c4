// This reads the lexer's words and not the parser's tree, since the parser stops at the very tags that matter here.
#include "core/media/chat/template_reach.h"

#include "core/base/text.h"
#include "core/media/chat/jinja/lexer.h"
#include "core/media/chat/jinja/value.h"

#include <algorithm>

namespace ember::media {
namespace {

using jinja::Token;
using Kind = Token::Kind;

constexpr std::string_view escapes = "__globals__ __builtins__ __import__ __subclasses__ __mro__ __base__ __bases__ "
                                     "__code__ __getattribute__ __reduce__ __reduce_ex__ gi_frame gi_code cr_frame "
                                     "f_back f_globals f_builtins func_globals";

bool isSign(const Token& token, std::string_view signs) {
    return token.kind == Kind::Sign && isInWordList(token.text, signs);
}

/// Strings that are only joined become one, so that '__cl' ~ 'ass__' is seen for what it is.
std::vector<Token> withStringsJoined(std::vector<Token> tokens) {
    std::vector<Token> joined;
    for (Token& token : tokens) {
        if (token.kind == Kind::String && joined.size() > 1 && isSign(joined.back(), "~ +") &&
            joined[joined.size() - 2].kind == Kind::String)
            joined.pop_back();
        if (token.kind == Kind::String && !joined.empty() && joined.back().kind == Kind::String)
            joined.back().text += token.text;
        else
            joined.push_back(std::move(token));
    }
    return joined;
}

class Finder {
public:
    std::vector<TemplateReach> run(const std::vector<Token>& tokens) {
        const Token none;
        for (std::size_t at = 0; at + 1 < tokens.size(); ++at) {
            const Token& before = at > 0 ? tokens[at - 1] : none;
            const Token& token = tokens[at];
            if (token.kind == Kind::Name)
                visitName(before, token.text, tokens[at + 1]);
            else if (token.kind == Kind::String)
                visitString(before, token.text, tokens[at + 1]);
            followKeys(before, token);
        }
        return std::move(m_found);
    }

private:
    struct Bracket {
        bool isKey = false;
        bool hasText = false;
        bool computes = false;
    };

    void visitAttribute(std::string_view name) {
        if (name.starts_with("__") || name.ends_with("__") || isInWordList(name, escapes))
            m_found.push_back({"the attribute " + shortened(std::string(name)), isInWordList(name, escapes)});
    }

    void visitName(const Token& before, const std::string& name, const Token& after) {
        if (isSign(before, "."))
            visitAttribute(name);
        else if (before.kind == Kind::TagStart && isInWordList(name, "import from include extends"))
            m_found.push_back({"the tag " + name});
        else if (name == "attr" && (isSign(before, "|") || (before.kind == Kind::Name && before.text == "filter")))
            m_found.push_back({"the filter attr"});
        else if (isInWordList(name, "self cycler joiner lipsum raise_exception strftime_now") && isSign(after, ". ["))
            m_found.push_back({"the insides of " + name});
    }

    /// A key falls back to the attribute of its name, and so do the paths that filters and format strings take.
    void visitString(const Token& before, const std::string& text, const Token& after) {
        if (text == "attr" && isSign(before, "("))
            m_found.push_back({"the filter attr"});
        if (text == "_" && (isSign(before, "*") || isSign(after, "*")))
            visitAttribute("__");
        const bool isPath =
            std::ranges::all_of(text, [](char letter) { return isWordCharacter(letter) || letter == '.'; });
        if (!isPath && text.find('{') == std::string::npos)
            return;
        const std::vector<std::string_view> steps = split(text, '.');
        for (std::size_t index = isPath ? 0 : 1; index < steps.size(); ++index)
            visitAttribute({steps[index].begin(), std::ranges::find_if_not(steps[index], isWordCharacter)});
    }

    void followKeys(const Token& before, const Token& token) {
        if (isSign(token, "[")) {
            const bool isValue = before.kind == Kind::Name && !isInWordList(before.text, "in if else and or not");
            m_brackets.push_back({isValue || before.kind == Kind::String || isSign(before, ") ] }")});
        } else if (!m_brackets.empty() && isSign(token, "]")) {
            if (const Bracket& bracket = m_brackets.back(); bracket.isKey && bracket.hasText && bracket.computes)
                m_found.push_back({"a key that is put together from text"});
            m_brackets.pop_back();
        } else if (!m_brackets.empty()) {
            m_brackets.back().hasText |= token.kind == Kind::String;
            m_brackets.back().computes |=
                isSign(token, "~ %") || (token.kind == Kind::Name && isSign(before, "| .") &&
                                         isInWordList(token.text, "join format reverse replace"));
        }
    }

    std::vector<TemplateReach> m_found;
    std::vector<Bracket> m_brackets;
};

}  // namespace

std::vector<TemplateReach> reachOfTemplate(std::string_view source, const Progress& progress) {
    jinja::templateBytes.check(source.size());
    std::string text(source);
    std::ranges::replace(text, '\r', '\n');
    const jinja::Budget budget(progress);
    return Finder().run(withStringsJoined(jinja::tokensOf(text)));
}

}  // namespace ember::media
