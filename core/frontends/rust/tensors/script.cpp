#include "core/frontends/rust/tensors/script.h"

#include "core/base/text.h"
#include "core/frontends/sketch/syntax.h"
#include "core/frontends/sketch/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>

namespace ember::rust {
namespace {

using Kind = Script::Step::Kind;

constexpr std::size_t longestNested = 90;
constexpr std::size_t mostWaiting = 32;
constexpr std::string_view rootPrefix = "self.";

std::optional<std::size_t> variableOf(std::string_view spelling) {
    return spelling.starts_with('$') ? parseIndex(spelling.substr(1)) : std::nullopt;
}

bool isNameLetter(char letter) {
    return isDigit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

/// How tightly the step's sign binds. A sign between two values follows the first space.
int bindingOf(const Script::Step& step) {
    const std::size_t space = step.expression.find(' ');
    if (!step.isCompound || space == std::string::npos)
        return step.isCompound ? 4 : 5;
    const char sign = step.expression[space + 1];
    return sign == '*' || sign == '/' || sign == '%' ? 3 : sign == '+' || sign == '-' ? 2 : 1;
}

/// The expression with what `replace` gives for each variable, and for each "self.field".
std::string rewritten(std::string_view expression, const std::function<std::string(std::string_view)>& replace) {
    std::string text;
    for (std::size_t at = 0; at < expression.size();) {
        std::size_t end = at + 1;
        const bool isRoot = expression.substr(at).starts_with(rootPrefix) && (at == 0 || expression[at - 1] != '.');
        if (expression[at] == '"') {
            for (; expression[end] != '"'; ++end)
                end += expression[end] == '\\' ? 1 : 0;
            ++end;
        } else if (expression[at] == '$' || isNameLetter(expression[at])) {
            end = isRoot ? at + rootPrefix.size() : end;
            while (end < expression.size() && isNameLetter(expression[end]))
                ++end;
        }
        const std::string_view word = expression.substr(at, end - at);
        text += isRoot || word.front() == '$' ? replace(word) : std::string(word);
        at = end;
    }
    return text;
}

}  // namespace

/// Leaves out what no output needs, nests what has no name and one reader, and uses a name again once it is free.
class Script::Writer {
public:
    explicit Writer(const Script& script)
        : m_script(script), m_reads(script.m_steps.size()), m_uses(script.m_variables.size()),
          m_lastUse(script.m_variables.size()), m_spellings(script.m_variables.size()) {}

    std::string lines() {
        const std::vector<Step>& steps = m_script.m_steps;
        const bool isWhole = std::ranges::count(steps, Kind::Output, &Step::kind) > 0;
        std::vector<std::size_t> needed;
        for (std::size_t index = steps.size(); index-- > 0;) {
            const Step& step = steps[index];
            const bool isRead = std::ranges::any_of(std::span(m_uses).subspan(step.first, step.count),
                                                    [](std::size_t uses) { return uses > 0; });
            if (isWhole && step.kind == Kind::Assign && !isRead)
                continue;
            needed.push_back(index);
            rewritten(step.expression, [&](std::string_view word) {
                if (const auto variable = variableOf(word)) {
                    m_reads[index].push_back(*variable);
                    if (m_uses[*variable]++ == 0)
                        m_lastUse[*variable] = index;
                }
                return std::string();
            });
        }
        std::ranges::reverse(needed);
        for (const std::size_t index : needed) {
            if (steps[index].kind == Kind::Input)
                write(index, steps[index].expression);
        }
        m_text += '\n';
        for (const std::size_t index : needed) {
            if (steps[index].kind != Kind::Input)
                take(index);
        }
        flush(0);
        return std::move(m_text);
    }

private:
    /// Steps are nested only in the order in which they ran, so that the sketch makes its nodes in that order too.
    void take(std::size_t index) {
        const Step& step = m_script.m_steps[index];
        std::size_t nested = 0;
        std::size_t length = step.expression.size();
        for (auto read = m_reads[index].rbegin(); read != m_reads[index].rend() && nested < m_waiting.size(); ++read) {
            const auto& [variable, expression] = m_waiting[m_waiting.size() - 1 - nested];
            length += *read == variable ? expression.size() : 0;
            if (*read == variable && length <= longestNested)
                ++nested;
        }
        const auto isRead = [&](const auto& waiting) { return std::ranges::count(m_reads[index], waiting.first) > 0; };
        const bool waits = step.kind == Kind::Assign && step.count == 1 && step.guess.empty() &&
                           m_script.m_variables[step.first].name.empty() && m_uses[step.first] == 1;
        if (!waits || m_waiting.size() > mostWaiting ||
            std::any_of(m_waiting.begin(), m_waiting.end() - static_cast<std::ptrdiff_t>(nested), isRead))
            flush(nested);
        for (; nested > 0; --nested, m_waiting.pop_back()) {
            const auto& [variable, expression] = m_waiting.back();
            const bool isFirst = step.expression.starts_with(fmt::format("${} ", variable));
            const bool needsBrackets =
                step.isCompound && bindingOf(stepOf(variable)) < bindingOf(step) + (isFirst ? 0 : 1);
            m_spellings[variable] = needsBrackets ? '(' + expression + ')' : expression;
        }
        std::string expression = rewritten(step.expression, [&](std::string_view word) { return spelled(word); });
        if (waits)
            m_waiting.emplace_back(step.first, std::move(expression));
        else
            write(index, expression);
    }

    /// Writes all that waits but the last few.
    void flush(std::size_t kept) {
        const auto end = m_waiting.end() - static_cast<std::ptrdiff_t>(kept);
        for (auto waiting = m_waiting.begin(); waiting != end; ++waiting)
            write(m_script.m_variables[waiting->first].step, waiting->second);
        m_waiting.erase(m_waiting.begin(), end);
    }

    void write(std::size_t index, const std::string& expression) {
        const Step& step = m_script.m_steps[index];
        std::vector<std::string> names;
        for (std::size_t variable = step.first; variable < step.first + step.count; ++variable) {
            const std::string& name = m_script.m_variables[variable].name;
            m_spellings[variable] = step.kind == Kind::Assign ? freeName(name.empty() ? "t" : name, index) : name;
            m_busyUntil[m_spellings[variable]] = std::max(m_lastUse[variable], index + 1);
            names.push_back(m_spellings[variable]);
        }
        m_text += step.kind == Kind::Input ? "input " : step.kind == Kind::Output ? "output " : "";
        m_text += join(names, ", ") + (step.kind == Kind::Input ? ": " : " = ") + expression;
        m_text += step.guess.empty() ? "\n" : "  # guess: " + step.guess + '\n';
    }

    std::string freeName(const std::string& wanted, std::size_t index) {
        const auto isFree = [&](const std::string& name) {
            const auto busy = m_busyUntil.find(name);
            if (busy != m_busyUntil.end())
                return busy->second <= index && !m_script.isField(name);
            return !m_script.isField(name) && !m_script.m_reserved.contains(name) &&
                   sketch::findRule(sketch::allFunctions(), name) == nullptr;
        };
        constexpr std::size_t mostTries = 9;
        std::string name = wanted;
        for (std::size_t tries = 2; !isFree(name); ++tries)
            name = fmt::format("{}_{}", wanted, tries <= mostTries ? tries : mostTries + ++m_overflows[wanted]);
        return name;
    }

    std::string spelled(std::string_view word) const {
        if (const auto variable = variableOf(word))
            return m_spellings[*variable];
        const std::string_view field = word.substr(rootPrefix.size());
        return std::string(sketch::isPlainName(field) && !m_script.m_reserved.contains(field) ? field : word);
    }

    const Step& stepOf(std::size_t variable) const { return m_script.m_steps[m_script.m_variables[variable].step]; }

    const Script& m_script;
    std::vector<std::vector<std::size_t>> m_reads;  ///< For each step.
    std::vector<std::size_t> m_uses;                ///< These three for each variable.
    std::vector<std::size_t> m_lastUse;
    std::vector<std::string> m_spellings;
    std::vector<std::pair<std::size_t, std::string>> m_waiting;  ///< Variables whose reader may yet nest them.
    std::map<std::string, std::size_t> m_busyUntil;
    std::map<std::string, std::size_t> m_overflows;
    std::string m_text;
};

Script::Script(const Model& checkpoint) {
    for (sketch::Part& field : sketch::Part{"", checkpoint.tree.get()}.parts())
        m_fields.insert(std::move(field.name));
}

std::string Script::add(Step step, std::string name) {
    if (step.kind != Kind::Assign)
        reserve(name);
    step.first = m_variables.size();
    step.count = 1;
    m_variables.push_back({m_steps.size(), std::move(name)});
    m_steps.push_back(std::move(step));
    return fmt::format("${}", m_variables.size() - 1);
}

std::vector<std::string> Script::unpack(const std::string& several, std::size_t count) {
    const std::optional<std::size_t> variable = variableOf(several);
    std::vector<std::string> spellings;
    if (!variable || *variable + 1 != m_variables.size())
        fail(ErrorCode::Internal, "results are taken apart only right after their call");
    for (std::size_t index = 0; index < count; ++index) {
        if (index > 0)
            m_variables.push_back({m_steps.size() - 1, {}});
        spellings.push_back(fmt::format("${}", *variable + index));
    }
    m_steps.back().count = std::max<std::size_t>(count, 1);
    return spellings;
}

void Script::name(std::string_view spelling, std::string_view name) {
    const std::optional<std::size_t> variable = variableOf(spelling);
    if (variable && *variable < m_variables.size() && m_variables[*variable].name.empty() && sketch::isPlainName(name))
        m_variables[*variable].name = name;
}

std::string Script::text(BurnRelease release) const {
    return fmt::format("sketch {}\nburn {}\n{}", sketch::draftVersion, release.text(), Writer(*this).lines());
}

std::string spellingOf(const sketch::Part& part) {
    std::string spelling = "self";
    for (const std::string_view step : split(part.path, '.')) {
        if (!step.empty())
            spelling += sketch::isPlainName(step) || parseIndex(step) ? fmt::format(".{}", step)
                                                                      : fmt::format("[{}]", sketch::inQuotes(step));
    }
    return spelling;
}

}  // namespace ember::rust
