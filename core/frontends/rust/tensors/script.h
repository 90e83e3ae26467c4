#pragma once

#include "core/frontends/sketch/item.h"
#include "core/model/burn_release.h"

#include <set>

namespace ember::rust {

/// The lines of the sketch that a tracer writes. Until `text` names them, variables are spelled "$12".
class Script {
public:
    struct Step {
        enum class Kind { Assign, Input, Output };

        Kind kind = Kind::Assign;
        std::string expression;   ///< Of an input, its type.
        bool isCompound = false;  ///< It needs brackets beside a sign.
        std::string guess;
        std::size_t first = 0;  ///< The variables that it assigns.
        std::size_t count = 0;
    };

    explicit Script(const Model& checkpoint);

    /// Gives the spelling of the step's variable.
    std::string add(Step step, std::string name = {});
    /// Gives the spelling of each of the values that `several` stands for.
    std::vector<std::string> unpack(const std::string& several, std::size_t count);
    /// Does nothing for a variable that has a name, or for another spelling.
    void name(std::string_view spelling, std::string_view name);
    /// Keeps a name from the variables.
    void reserve(std::string name) { m_reserved.insert(std::move(name)); }
    /// Whether the checkpoint has a field by that name, which hides a function.
    bool isField(std::string_view name) const { return m_fields.contains(name); }

    std::size_t size() const { return m_steps.size(); }
    std::string text(BurnRelease release) const;

private:
    class Writer;
    struct Variable {
        std::size_t step = 0;
        std::string name;
    };

    std::vector<Step> m_steps;
    std::vector<Variable> m_variables;
    std::set<std::string, std::less<>> m_fields;
    std::set<std::string, std::less<>> m_reserved;
};

/// "self.blocks.0.conv"
std::string spellingOf(const sketch::Part& part);

}  // namespace ember::rust
