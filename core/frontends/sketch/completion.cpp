#include "core/frontends/sketch/completion.h"

#include "core/base/text.h"
#include "core/frontends/sketch/module_call.h"
#include "core/frontends/sketch/vocabulary.h"

#include <fmt/format.h>

namespace ember::sketch {
namespace {

using Variables = std::map<std::string, std::string>;

class Context {
public:
    Context(std::string_view line, const Model& checkpoint, const Variables& variables)
        : m_tokens(tokensOf(line)), m_root{"", checkpoint.tree.get()}, m_variables(variables),
          m_isForPyTorch(checkpoint.layout == Layout::PyTorch) {
        const std::size_t end = m_tokens.back().place.column;
        m_tokens.pop_back();
        if (!m_tokens.empty() && m_tokens.back().kind == Token::Kind::Name &&
            m_tokens.back().place.column + m_tokens.back().place.length == end) {
            m_typed = m_tokens.back().text;
            m_tokens.pop_back();
        }
    }

    std::vector<Completion> completions() {
        const Token last = m_tokens.empty() ? Token() : m_tokens.back();
        if (last.kind == Token::Kind::Comment || last.kind == Token::Kind::Faulty || last.kind == Token::Kind::Number)
            return {};
        if (const Part owner = last.is(".") ? partBefore(m_tokens.size() - 1) : Part(); owner.node != nullptr) {
            offerParts(owner);
            return m_found;
        }
        if (const Rule* rule = last.is(",") ? openRule() : nullptr) {
            for (const std::string& name : parametersOf(*rule)) {
                if (name != "x")
                    offer(name + '=', fmt::format("setting of {}", rule->name));
            }
        }
        if (!last.is(".")) {
            offerParts(m_root);
            for (const auto& [name, path] : m_variables) {
                if (!(m_root / name).exists())
                    offer(name, "variable");
            }
        }
        for (const Rules* rules : {&torchFunctions(), &allFunctions()}) {
            for (const Rule& rule : *rules) {
                if (functionFor(m_isForPyTorch, rule.name) == &rule)
                    offer(std::string(rule.name), std::string(rule.description));
            }
        }
        return m_found;
    }

    const Rule* openRule() const {
        std::size_t closed = 0;
        for (std::size_t at = m_tokens.size(); at-- > 1;) {
            closed += m_tokens[at].is(")") ? 1 : 0;
            if (!m_tokens[at].is("(") || closed-- > 0)
                continue;
            const std::optional<ModuleType> type = partBefore(at).unwrapped().type();
            return type ? findRule(m_isForPyTorch ? torchModules() : allModules(), type->name)
                        : functionFor(m_isForPyTorch, m_tokens[at - 1].text);
        }
        return nullptr;
    }

private:
    /// The part that the dotted path before a token names, if it names one.
    Part partBefore(std::size_t end) const {
        if (end == 0)
            return {};
        std::size_t start = end - 1;
        while (start >= 2 && m_tokens[start - 1].is("."))
            start -= 2;
        Part part = m_root;
        if (const auto variable = m_variables.find(m_tokens[start].text);
            variable != m_variables.end() && !variable->second.empty()) {
            for (const std::string_view step : split(variable->second, '.'))
                part = part / step;
        } else if (!m_tokens[start].is("self")) {
            part = part / m_tokens[start].text;
        }
        for (start += 2; start < end; start += 2)
            part = fieldOf(part, m_tokens[start].text);
        return part;
    }

    void offerParts(const Part& owner) {
        for (const Part& part : owner.parts()) {
            if (!wants(part.name) || (!isPlainName(part.name) && !parseIndex(part.name)))
                continue;
            const std::optional<ModuleType> type = part.unwrapped().type();
            offer(part.name, type ? type->label() : formatValue(*part.node));
        }
    }

    bool wants(const std::string& text) const {
        constexpr std::size_t most = 200;
        return text.starts_with(m_typed) && m_found.size() < most;
    }

    void offer(std::string text, std::string detail) {
        if (wants(text))
            m_found.push_back({std::move(text), std::move(detail)});
    }

    std::vector<Token> m_tokens;  ///< Those before the name that is being typed.
    std::string m_typed;
    Part m_root;
    const Variables& m_variables;
    bool m_isForPyTorch;
    std::vector<Completion> m_found;
};

}  // namespace

std::vector<Completion> completionsFor(std::string_view line, const Model& checkpoint, const Variables& variables) {
    return Context(line, checkpoint, variables).completions();
}

std::string signatureAt(std::string_view line, const Model& checkpoint, const Variables& variables) {
    const Rule* rule = Context(line, checkpoint, variables).openRule();
    return rule != nullptr ? fmt::format("{}({})\n{}.", rule->name, rule->signature, rule->description) : "";
}

}  // namespace ember::sketch
