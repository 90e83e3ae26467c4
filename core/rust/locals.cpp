#include "core/rust/locals.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust {

Locals::Variable Locals::variableFor(const Token& name) const {
    Variable variable{name.text(), name.mark, m_era, std::string(name.text())};
    if (!has(variable.name))
        return variable;
    const Variable& hidden = m_variables[m_named.at(variable.name).back()];
    variable.spelling = hidden.mark == variable.mark && hidden.era == m_era
                            ? hidden.spelling
                            : fmt::format("{}'{}'{}", variable.name, variable.mark, m_era);
    return variable;
}

void Locals::declare(std::vector<Variable> variables) {
    for (Variable& variable : variables) {
        m_named[variable.name].push_back(m_variables.size());
        m_marked[{variable.name, variable.mark}].push_back(m_variables.size());
        m_variables.push_back(std::move(variable));
    }
}

void Locals::keep(std::size_t count) {
    for (; m_variables.size() > count; m_variables.pop_back()) {
        const Variable& last = m_variables.back();
        m_named.at(last.name).pop_back();
        m_marked.at({last.name, last.mark}).pop_back();
    }
}

const Locals::Variable* Locals::find(std::string_view name, std::uint32_t mark) const {
    for (std::size_t count = m_variables.size();;) {
        if (const auto marked = m_marked.find({name, mark}); marked != m_marked.end()) {
            const auto unseen = std::ranges::lower_bound(marked->second, count);
            if (unseen != marked->second.begin())
                return &m_variables[*std::prev(unseen)];
        }
        const auto outer = m_marks.find(mark);
        if (outer == m_marks.end())
            return nullptr;
        std::tie(mark, count) = outer->second;
    }
}

bool Locals::has(std::string_view name) const {
    const auto named = m_named.find(name);
    return named != m_named.end() && !named->second.empty();
}

}  // namespace ember::rust
