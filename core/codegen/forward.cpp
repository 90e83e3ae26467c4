#include "core/codegen/forward.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/codegen/joining.h"
#include "core/codegen/rust/layout.h"
#include "core/codegen/rust/names.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <unordered_map>

namespace ember::codegen {
namespace {

using Binding = Statement::Binding;
using Form = Expr::Form;
using Holds = Variable::Holds;

constexpr std::size_t tab = 4;
constexpr std::size_t longestLayerName = 16;

std::string tupleOf(const std::vector<std::string>& parts) {
    return parts.size() == 1 ? parts[0] : '(' + join(parts, ", ") + ')';
}

class ForwardWriter {
public:
    ForwardWriter(std::size_t type, const Structure& structure, const Program& program, const Source& source,
                  ArgumentNames& argumentNames)
        : m_type(type), m_structure(structure), m_program(program), m_source(source), m_argumentNames(argumentNames),
          m_block(structure.blocks[structure.types[type].blocks[0]]), m_isRoot(type + 1 == structure.types.size()) {}

    std::vector<Line> write() {
        for (const Statement& statement : m_block.body)
            statement.value.visit([&](const Expr& part) { noteUse(part); });
        for (const std::size_t result : m_block.results)
            ++m_readsLeft[result];
        m_body = joinedStatements(m_structure.types[m_type], m_structure, m_program, m_readsLeft);
        findLoopVariables();
        writeSignature();
        const bool endsInResult = !m_body.empty() && m_body.back().results == m_block.results &&
                                  m_body.back().binding != Binding::Array && m_body.back().binding != Binding::Loop &&
                                  m_body.back().binding != Binding::EndRepeat && !returnsStruct();
        for (const Statement& statement : m_body) {
            const bool isResult = endsInResult && &statement == &m_body.back();
            if (statement.binding == Binding::Repeat)
                beginRepeat(statement);
            else if (statement.binding == Binding::EndRepeat)
                endRepeat(statement);
            else if (statement.encloses())
                writeBranch(statement, isResult);
            else if (isResult)
                addResult(layOut("", resolved(statement.value), "", indent()), &statement);
            else if (statement.binding == Binding::Loop)
                writeLoop(statement);
            else
                writeLet(statement);
        }
        if (!endsInResult)
            writeResults();
        addLines(m_lines, "    }");
        return std::move(m_lines);
    }

private:
    /// An `if` or a loop around the next line.
    struct Open {
        const Statement* statement = nullptr;
        std::size_t line = 0;           ///< Where an `if` starts.
        Expr condition;                 ///< Of an `if`, whose first line is written once its results have names.
        std::vector<std::size_t> held;  ///< The variables that the next turn needs again.
    };

    std::size_t indent() const { return (2 + m_open.size()) * tab; }
    const Variable& variableAt(std::size_t id) const { return m_program.variables[id]; }
    bool returnsStruct() const { return m_isRoot && m_source.returnsStruct(); }

    void noteUse(const Expr& part) {
        if (part.readsVariable())
            ++m_readsLeft[part.id];
        m_needsDevice = m_needsDevice || part.form == Form::Device;
    }

    /// A loop changes the variable that it starts from, if nothing else needs that afterwards.
    void findLoopVariables() {
        std::unordered_map<std::size_t, std::size_t> left = m_readsLeft;
        std::vector<const Statement*> repeats;
        for (const Statement& statement : m_body) {
            statement.value.visit([&](const Expr& part) {
                if (part.readsVariable())
                    --left[part.id];
            });
            if (statement.binding == Binding::Repeat) {
                repeats.push_back(&statement);
            } else if (statement.binding == Binding::EndRepeat) {
                m_ends[repeats.back()] = &statement;
                repeats.pop_back();
                for (const std::size_t result : statement.results)  // `let mut` or not, they are declared by now
                    ++left[result];
            } else if (statement.binding == Binding::Loop && repeats.empty() &&
                       left[statement.value.args[statement.carried].id] == 0) {
                m_changed.insert(statement.value.args[statement.carried].id);
            }
        }
    }

    bool isLive(const std::string& name) const {
        const auto holder = m_holders.find(name);
        return m_assigned.contains(name) || (holder != m_holders.end() && m_readsLeft.at(holder->second) > 0);
    }

    /// Gives the variable that name or a like one that is free, and returns its pattern.
    std::string declare(std::size_t id, const std::string& wanted) {
        std::string name = wanted;
        // The numbers of a name's live holders are remembered, as a wide graph has thousands of them.
        if (isLive(name)) {
            std::size_t& number = m_lastNumbers[wanted];
            number = number > 8 ? number : 1;
            do
                name = wanted + (wanted.back() <= '9' ? "_" : "") + std::to_string(++number);
            while (isLive(name));
        }
        m_names[id] = name;
        m_holders[name] = id;
        m_readsLeft.emplace(id, 0);
        return (m_changed.contains(id) ? "mut " : "") + name;
    }

    std::string parameterName(std::size_t position) const {
        const Variable& parameter = variableAt(m_block.parameters[position]);
        if (m_isRoot)
            return parameter.hint;
        const std::string& outside = m_argumentNames.at(m_type).at(position);
        const bool isModelsInput = std::ranges::count(m_source.inputs, outside, &Port::identifier) > 0;
        if (position == 0 && parameter.kind == Kind::Float && !(isModelsInput && m_block.parameters.size() > 1))
            return "x";
        return outside == "x" || outside == "y" ? "input" : outside;
    }

    void writeSignature() {
        std::vector<std::string> parameters{"&self"};
        for (std::size_t position = 0; position < m_block.parameters.size(); ++position) {
            const std::size_t id = m_block.parameters[position];
            const bool isUsed = m_readsLeft[id] > 0 || (m_needsDevice && position == 0);
            parameters.push_back(fmt::format("{}{}: {}", isUsed ? "" : "_", declare(id, parameterName(position)),
                                             variableAt(id).type()));
        }
        if (m_block.parameters.empty())
            parameters.emplace_back(m_needsDevice ? "device: &B::Device" : "_device: &B::Device");
        std::vector<std::string> results =
            transformed(m_block.results, [&](const std::size_t result) { return variableAt(result).type(); });
        addLines(m_lines,
                 layOutSignature("pub fn forward", parameters, returnsStruct() ? "Output<B>" : tupleOf(results)));
        if (m_needsDevice && !m_block.parameters.empty())
            addLines(m_lines, fmt::format("        let device = {}.device();", m_names[m_block.parameters[0]]));
    }

    const Member* layerIn(const Expr& value) const {
        const Member* found = nullptr;
        value.visit([&](const Expr& part) {
            if (part.form == Form::Method && part.text == "forward" && part.args[0].form == Form::Field)
                found = &m_block.members[part.args[0].id];
        });
        return found;
    }

    void noteArguments(const Expr& value) {
        value.visit([&](const Expr& part) {
            if (part.form != Form::Method || part.args[0].form != Form::Field ||
                m_block.members[part.args[0].id].blocks.empty())
                return;
            std::vector<std::string> names = transformed(std::span(part.args).subspan(1),
                                                         [&](const Expr& argument) { return m_names.at(argument.id); });
            m_argumentNames.emplace(m_structure.blocks[m_block.members[part.args[0].id].blocks[0]].type, names);
        });
    }

    /// With names, and with a clone wherever a tensor is needed again. Variables are visited in the order in which
    /// Rust evaluates them, so the last one moves.
    Expr resolved(Expr value, bool isRepeated = false) {
        noteArguments(value);
        value.change([&](Expr& part) {
            if (part.form == Form::Field) {
                part = atom("self").member(m_block.members[part.id].name);
            } else if (part.form == Form::Device) {
                part = m_block.parameters.empty() ? atom("device") : prefix("&", atom("device"));
            } else if (part.readsVariable()) {
                const bool isNeededAgain = --m_readsLeft[part.id] > 0 || isRepeated;
                const bool clones =
                    isNeededAgain && part.form == Form::Variable && variableAt(part.id).holds == Holds::Tensor;
                part = clones ? atom(m_names.at(part.id)).method("clone") : atom(m_names.at(part.id));
            }
        });
        return parenthesised(std::move(value));
    }

    /// The main flow is called `x` and a residual branch `y`. A reworked tensor keeps its name, and branches that
    /// run side by side are named after their layers.
    std::string nameFor(std::size_t id, const Statement& statement) {
        const Variable& result = variableAt(id);
        std::string own = identifier(result.hint, result.holds == Holds::Tensor ? "value" : "size");
        if (result.keepsHint || result.holds != Holds::Tensor || statement.results.size() > 1)
            return own;
        std::set<std::size_t> operands;
        statement.value.visit([&](const Expr& part) {
            if (part.form == Form::Variable && variableAt(part.id).holds == Holds::Tensor)
                operands.insert(part.id);
        });
        const Member* layer = layerIn(statement.value);
        if (layer == nullptr && operands.size() == 1 && m_readsLeft[*operands.begin()] == 0 &&
            !m_assigned.contains(m_names[*operands.begin()]))
            return m_names[*operands.begin()];
        std::erase_if(m_branches, [&](std::size_t branch) { return m_readsLeft[branch] == 0; });
        if (result.kind == Kind::Float && !operands.empty() && !isLive("x") && (layer == nullptr || m_branches.empty()))
            return "x";
        const auto isResult = [&](const Expr& part) { return part.form == Form::Variable && part.id == id; };
        const bool isReadNext = &statement != &m_body.back() && (&statement + 1)->value.count(isResult) > 0;
        if (layer != nullptr && m_branches.empty() && !isLive("y") &&
            (isReadNext || layer->name.size() > longestLayerName))
            return "y";
        return layer != nullptr ? identifier(layer->name, layer->noun) : own;
    }

    /// Declares the results, once the value has been resolved.
    std::string patternOf(const Statement& statement) {
        std::vector<std::string> patterns;
        for (const std::size_t result : statement.results) {
            patterns.push_back(m_readsLeft[result] == 0 ? "_" : declare(result, nameFor(result, statement)));
            if (variableAt(result).holds == Holds::Tensor && patterns.back() != "_" &&
                layerIn(statement.value) != nullptr && m_names[result] != "x" && m_branches.size() < mostBranches)
                m_branches.push_back(result);
        }
        return statement.binding == Binding::Array ? '[' + join(patterns, ", ") + ']' : tupleOf(patterns);
    }

    void writeLet(const Statement& statement) {
        const Expr value = resolved(statement.value);
        add(layOutAssignment("let " + patternOf(statement), value, indent()), statement);
    }

    void addText(const std::string& text, const Statement& statement, std::size_t deeper = 0) {
        add(std::string(indent() + deeper * tab, ' ') + text, statement);
    }

    void writeBranch(const Statement& statement, bool isResult) {
        const Expr values = resolved(statement.value);
        if (statement.binding == Binding::If)
            return m_open.push_back({&statement, m_lines.size(), values.args[0]});
        add(layOut("", values.args.size() == 1 ? values.args[0] : values, "", indent()), statement);
        const Open open = std::move(m_open.back());
        m_open.pop_back();
        if (statement.binding == Binding::Else) {
            addText("} else {", statement);
            return m_open.push_back(open);
        }
        addText(isResult ? "}" : "};", statement);
        std::vector<Line> head;
        const std::string start = isResult ? "if " : "let " + patternOf(statement) + " = if ";
        addLines(head, layOut(start, open.condition, " {", indent()), open.statement->nodes);
        m_lines.insert(m_lines.begin() + static_cast<std::ptrdiff_t>(open.line), head.begin(), head.end());
    }

    /// Whether a loop hands one of its variables on as it is.
    static bool isKept(const Statement& repeat, const Statement& end, std::size_t position) {
        const Expr& next = end.value.args[position];
        return next.form == Form::Variable && next.id == repeat.results[position];
    }

    void beginRepeat(const Statement& statement) {
        const Statement& end = *m_ends.at(&statement);
        Exprs values = resolved(statement.value).args;
        // What the body reads from outside is cloned there, and keeps its name.
        Open open{&statement};
        for (const Statement& inner : std::span(&statement + 1, &end + 1)) {
            inner.value.visit([&](const Expr& part) {
                if (part.readsVariable() && m_names.contains(part.id))
                    open.held.push_back(part.id);
            });
        }
        for (const std::size_t id : open.held)
            ++m_readsLeft[id];
        // These are declared one by one, so none may hide what a later one starts from.
        std::string condition;
        for (std::size_t each = 0; each < end.results.size(); ++each) {
            const std::size_t id = statement.results[each];
            const Variable& result = variableAt(end.results[each]);
            const bool isUsed = m_readsLeft[id] + m_readsLeft[end.results[each]] > 0 || result.holds != Holds::Tensor;
            const std::string wanted = identifier((result.keepsHint ? result : variableAt(id)).hint, "state");
            declare(
                id, numbered(isUsed ? wanted : '_' + wanted, [&](const std::string& name) {
                    const auto isNamed = [&](const Expr& part) { return part.form == Form::Atom && part.text == name; };
                    return isLive(name) || tuple({values.begin() + static_cast<std::ptrdiff_t>(each) + 1, values.end()})
                                                   .count(isNamed) > 0;
                }));
            m_assigned.insert(m_names[id]);
            if (isKept(statement, end, each))
                ++m_readsLeft[open.held.emplace_back(id)];
            add(layOutAssignment((isKept(statement, end, each) ? "let " : "let mut ") + m_names[id], values[each],
                                 indent()),
                statement);
            condition = result.holds == Holds::Condition ? m_names[id] : condition;
        }
        const std::size_t turn = statement.results.back();
        const bool isCounted = m_readsLeft[turn] > 0;
        Expr& turns = values.back();
        const bool isEndless = turns.args[1].form == Form::Atom && turns.args[1].text.empty();
        const bool isWhile = isEndless && !isCounted;
        if (isCounted && (isEndless || parseIndex(turns.args[1].text)))
            turns.args[0].text += "_usize";
        addText(isWhile ? "while " + condition + " {"
                        : fmt::format("for {} in {} {{", isCounted ? declare(turn, "turn") : "_", flatText(turns)),
                statement);
        m_open.push_back(std::move(open));
        if (isWhile || condition.empty())
            return;
        addText("if !" + condition + " {", statement);
        addText("break;", statement, 1);
        addText("}", statement);
    }

    void endRepeat(const Statement& statement) {
        const Statement& repeat = *m_open.back().statement;
        const Exprs values = resolved(statement.value).args;
        std::vector<std::string> targets;
        Exprs next;
        std::set<std::size_t> changed;
        bool readsChanged = false;
        for (std::size_t each = 0; each < values.size(); ++each) {
            const std::size_t id = repeat.results[each];
            if (variableAt(id).holds == Holds::List) {
                add(layOut("", call(m_names[id] + ".push", {values[each]}), ";", indent()), statement);
            } else if (!isKept(repeat, statement, each)) {
                const auto isChanged = [&](const Expr& part) {
                    return part.readsVariable() && changed.contains(part.id);
                };
                readsChanged = readsChanged || statement.value.args[each].count(isChanged) > 0;
                changed.insert(id);
                targets.push_back(m_names[id]);
                next.push_back(values[each]);
            }
        }
        if (readsChanged)
            add(layOutAssignment(tupleOf(targets), tuple(next), indent()), statement);
        for (std::size_t each = 0; !readsChanged && each < targets.size(); ++each)
            add(layOutAssignment(targets[each], next[each], indent()), statement);
        for (const std::size_t id : m_open.back().held)
            --m_readsLeft[id];
        m_open.pop_back();
        addText("}", statement);
        for (std::size_t each = 0; each < values.size(); ++each) {
            const std::string name = m_names[repeat.results[each]];
            m_assigned.erase(name);
            declare(statement.results[each], name);
        }
    }

    void writeLoop(const Statement& statement) {
        noteArguments(statement.value);
        const Member& member = m_block.members[statement.value.args[0].id];
        const std::size_t start = statement.value.args[statement.carried].id;
        const std::size_t result = statement.results[0];
        const Expr initial = resolved(variable(start));
        const bool isInPlace = m_changed.contains(start);
        declare(result, isInPlace ? m_names[start] : "y");
        const std::string name = m_names[result];
        if (!isInPlace)
            add(layOutAssignment("let mut " + name, initial, indent()), statement);
        const BlockType& type = m_structure.types[m_structure.blocks[member.blocks[0]].type];
        const std::string each =
            numbered(identifier(type.name, "block"), [&](const std::string& other) { return isLive(other); });
        Expr turn = statement.value;
        turn.args[0] = atom(each);
        turn.args[statement.carried] = atom(name);
        add(fmt::format("{0}for {1} in &self.{2} {{\n{3}\n{0}}}", std::string(indent(), ' '), each, member.name,
                        layOutAssignment(name, resolved(turn, true), indent() + tab)),
            statement);
    }

    void writeResults() {
        Exprs values =
            transformed(m_block.results, [&](const std::size_t result) { return resolved(variable(result)); });
        if (!returnsStruct())
            return addResult(layOut("", values.size() == 1 ? values[0] : tuple(values), "", indent()), nullptr);
        std::vector<std::string> fields;
        for (std::size_t each = 0; each < values.size(); ++each) {
            const std::string& name = m_source.outputs[each].identifier;
            fields.push_back(values[each].form == Form::Atom && values[each].text == name
                                 ? name
                                 : name + ": " + flatText(values[each]));
        }
        addResult(fmt::format("        Output {{\n            {},\n        }}", join(fields, ",\n            ")),
                  nullptr);
    }

    void add(std::string_view text, const Statement& statement) {
        const Member* layer = layerIn(statement.value);
        const bool callsBlock = layer != nullptr && !layer->blocks.empty();
        addLines(m_lines, text, statement.nodes, callsBlock ? m_structure.blocks[layer->blocks[0]].path : "");
    }

    void addResult(std::string_view text, const Statement* last) {
        Statement statement = last != nullptr ? *last : Statement();
        if (m_isRoot)
            statement.nodes.insert(statement.nodes.end(), m_program.resultNodes.begin(), m_program.resultNodes.end());
        add(text, statement);
    }

    static constexpr std::size_t mostBranches = 16;

    std::size_t m_type;
    const Structure& m_structure;
    const Program& m_program;
    const Source& m_source;
    ArgumentNames& m_argumentNames;
    const Block& m_block;
    bool m_isRoot;

    bool m_needsDevice = false;
    std::vector<Statement> m_body;
    std::unordered_map<std::size_t, std::size_t> m_readsLeft;
    std::set<std::size_t> m_changed;
    std::vector<Open> m_open;
    std::map<const Statement*, const Statement*> m_ends;  ///< Of each Repeat.
    std::set<std::string> m_assigned;                     ///< The names of the variables of the open loops.
    std::vector<std::size_t> m_branches;                  ///< Results of layers that are still to be read.
    std::unordered_map<std::size_t, std::string> m_names;
    std::unordered_map<std::string, std::size_t> m_holders;  ///< The variable that each name stands for by now.
    std::unordered_map<std::string, std::size_t> m_lastNumbers;
    std::vector<Line> m_lines;
};

}  // namespace

void addLines(std::vector<Line>& lines, std::string_view text, Nodes nodes, const std::string& module) {
    std::ranges::sort(nodes);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    for (const std::string_view line : split(text, '\n'))
        lines.push_back({std::string(line), nodes, module});
}

std::vector<Line> forwardOf(std::size_t type, const Structure& structure, const Program& program, const Source& source,
                            ArgumentNames& argumentNames) {
    return ForwardWriter(type, structure, program, source, argumentNames).write();
}

}  // namespace ember::codegen
