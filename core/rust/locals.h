#pragma once

#include "core/rust/tokens.h"

#include <map>
#include <unordered_map>

namespace ember::rust {

/// Macro hygiene: the variables in scope, spelt so that looking one up by its spelling finds what rustc finds. Only a
/// variable that would hide another is respelt.
class Locals {
public:
    struct Variable {
        std::string_view name;
        std::uint32_t mark = 0;
        std::uint32_t era = 0;
        std::string spelling;
    };

    /// What a pattern's name will be, once it is declared.
    Variable variableFor(const Token& name) const;
    void declare(std::vector<Variable> variables);
    std::size_t size() const { return m_variables.size(); }
    /// Ends the scope of all but the first `count`.
    void keep(std::size_t count);

    /// A macro that is defined here goes on seeing today's variables, so later ones may not hide them.
    void startEra() { ++m_era; }
    /// Names with `mark` also see the first `count` variables that have the mark `outer`.
    void addMark(std::uint32_t mark, std::uint32_t outer, std::size_t count) { m_marks[mark] = {outer, count}; }

    /// Null where the name means no variable.
    const Variable* find(std::string_view name, std::uint32_t mark) const;
    /// Whether any variable has the name.
    bool has(std::string_view name) const;

private:
    std::vector<Variable> m_variables;
    std::unordered_map<std::string_view, std::vector<std::size_t>> m_named;
    std::map<std::pair<std::string_view, std::uint32_t>, std::vector<std::size_t>> m_marked;
    std::unordered_map<std::uint32_t, std::pair<std::uint32_t, std::size_t>> m_marks;
    std::uint32_t m_era = 0;
};

}  // namespace ember::rust
