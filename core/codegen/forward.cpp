#include "core/codegen/forward.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/codegen/rust/layout.h"
#include "core/codegen/rust/names.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ember::codegen {
namespace {

using Binding = Statement::Binding;
using Form = Expr::Form;
using Holds = Variable::Holds;

constexpr int bodyIndent = 8;
/// A value that is used once is written where it is used, as long as the whole stays about this short.
constexpr std::size_t longestJoined = 58;
constexpr std::size_t longestLayerName = 16;

std::size_t countIn(const Expr& expr, const std::function<bool(const Expr&)>& matches) {
    std::size_t count = 0;
    expr.visit([&](const Expr& part) { count += matches(part) ? 1 : 0; });
    return count;
}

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
        joinStatements();
        findLoopVariables();
        writeSignature();
        const bool endsInResult = !m_body.empty() && m_body.back().results == m_block.results &&
                                  (m_body.back().binding == Binding::One || m_body.back().binding == Binding::Tuple) &&
                                  !returnsStruct();
        for (const Statement& statement : m_body) {
            if (endsInResult && &statement == &m_body.back())
                addResult(layOut("", resolved(statement.value), "", bodyIndent), &statement);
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
    const Variable& variableAt(std::size_t id) const { return m_program.variables[id]; }
    bool returnsStruct() const { return m_isRoot && m_source.returnsStruct(); }

    void noteUse(const Expr& part) {
        if (part.readsVariable())
            ++m_readsLeft[part.id];
        m_needsDevice = m_needsDevice || part.form == Form::Device;
    }

    std::size_t roughLength(Expr expr) const {
        expr.change([&](Expr& part) {
            if (part.form == Form::Field)
                part = atom("self." + m_block.members[part.id].name);
            else if (part.readsVariable())
                part = atom(variableAt(part.id).holds == Holds::Tensor ? "value" : variableAt(part.id).hint);
        });
        return flatText(expr).size();
    }

    /// Moves `earlier` into the one place in `later` that reads it.
    bool absorb(Statement& later, const Statement& earlier) {
        const std::size_t id = earlier.results[0];
        const auto isRead = [&](const Expr& part) { return part.form == Form::Variable && part.id == id; };
        if (earlier.binding != Binding::One || later.binding == Binding::Loop || m_readsLeft[id] != 1 ||
            variableAt(id).holds == Holds::Integer || countIn(later.value, isRead) != 1)
            return false;
        Expr joined = later.value;
        joined.change([&](Expr& part) {
            if (isRead(part))
                part = earlier.value;
        });
        const auto isLayer = [](const Expr& part) { return part.form == Form::Method && part.text == "forward"; };
        // A line reads best from left to right, so a layer's input is not worked out between its brackets.
        if (roughLength(joined) > longestJoined || countIn(later.value, isLayer) > 0 || earlier.value.text == "todo!")
            return false;
        later.value = std::move(joined);
        later.nodes.insert(later.nodes.end(), earlier.nodes.begin(), earlier.nodes.end());
        return true;
    }

    void joinStatements() {
        for (std::size_t at = 0; at < m_block.body.size(); ++at) {
            Statement statement = m_block.body[at];
            for (const std::size_t twin : std::span(m_structure.types[m_type].blocks).subspan(1)) {
                const Nodes& nodes = m_structure.blocks[twin].body[at].nodes;
                statement.nodes.insert(statement.nodes.end(), nodes.begin(), nodes.end());
            }
            while (!m_body.empty() && absorb(statement, m_body.back()))
                m_body.pop_back();
            m_body.push_back(std::move(statement));
        }
    }

    /// A loop changes the variable that it starts from, if nothing else needs that afterwards.
    void findLoopVariables() {
        std::unordered_map<std::size_t, std::size_t> left = m_readsLeft;
        for (const Statement& statement : m_body) {
            statement.value.visit([&](const Expr& part) {
                if (part.readsVariable())
                    --left[part.id];
            });
            if (statement.binding == Binding::Loop && left[statement.value.args[statement.carried].id] == 0)
                m_changed.insert(statement.value.args[statement.carried].id);
        }
    }

    bool isLive(const std::string& name) const {
        const auto holder = m_holders.find(name);
        return holder != m_holders.end() && m_readsLeft.at(holder->second) > 0;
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
        if (layer == nullptr && operands.size() == 1 && m_readsLeft[*operands.begin()] == 0)
            return m_names[*operands.begin()];
        std::erase_if(m_branches, [&](std::size_t branch) { return m_readsLeft[branch] == 0; });
        if (result.kind == Kind::Float && !operands.empty() && !isLive("x") && (layer == nullptr || m_branches.empty()))
            return "x";
        const auto isResult = [&](const Expr& part) { return part.form == Form::Variable && part.id == id; };
        const bool isReadNext = &statement != &m_body.back() && countIn((&statement + 1)->value, isResult) > 0;
        if (layer != nullptr && m_branches.empty() && !isLive("y") &&
            (isReadNext || layer->name.size() > longestLayerName))
            return "y";
        return layer != nullptr ? identifier(layer->name, layer->noun) : own;
    }

    void writeLet(const Statement& statement) {
        const Expr value = resolved(statement.value);
        std::vector<std::string> patterns;
        for (const std::size_t result : statement.results) {
            patterns.push_back(m_readsLeft[result] == 0 ? "_" : declare(result, nameFor(result, statement)));
            if (variableAt(result).holds == Holds::Tensor && patterns.back() != "_" &&
                layerIn(statement.value) != nullptr && m_names[result] != "x" && m_branches.size() < mostBranches)
                m_branches.push_back(result);
        }
        const std::string pattern =
            statement.binding == Binding::Array ? '[' + join(patterns, ", ") + ']' : tupleOf(patterns);
        add(layOutAssignment("let " + pattern, value, bodyIndent), statement);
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
            add(layOutAssignment("let mut " + name, initial, bodyIndent), statement);
        const BlockType& type = m_structure.types[m_structure.blocks[member.blocks[0]].type];
        const std::string each =
            numbered(identifier(type.name, "block"), [&](const std::string& other) { return isLive(other); });
        Expr turn = statement.value;
        turn.args[0] = atom(each);
        turn.args[statement.carried] = atom(name);
        add(fmt::format("        for {} in &self.{} {{\n{}\n        }}", each, member.name,
                        layOutAssignment(name, resolved(turn, true), bodyIndent + 4)),
            statement);
    }

    void writeResults() {
        Exprs values =
            transformed(m_block.results, [&](const std::size_t result) { return resolved(variable(result)); });
        if (!returnsStruct())
            return addResult(layOut("", values.size() == 1 ? values[0] : tuple(values), "", bodyIndent), nullptr);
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
    std::vector<std::size_t> m_branches;  ///< Results of layers that are still to be read.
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
