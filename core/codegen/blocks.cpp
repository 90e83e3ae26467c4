#include "core/codegen/blocks.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/codegen/rust/names.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace ember::codegen {
namespace {

using Form = Expr::Form;

constexpr std::size_t mostParameters = 6;
constexpr std::size_t mostResults = 3;
constexpr std::size_t longestFieldName = 40;

/// Statements from `first` up to `end`.
struct Span {
    std::size_t first = SIZE_MAX;
    std::size_t end = 0;

    void include(std::size_t statement) {
        first = std::min(first, statement);
        end = std::max(end, statement + 1);
    }
    bool holds(const Span& other) const { return first <= other.first && other.end <= end; }
};

std::string_view relativeTo(std::string_view path, std::string_view outer) {
    const bool isInside = path.starts_with(outer) && (path.size() == outer.size() || path[outer.size()] == '.');
    return isInside && !outer.empty() ? path.substr(std::min(outer.size() + 1, path.size())) : path;
}

class Nester {
public:
    Nester(const Program& program, Progress& progress)
        : m_program(program), m_progress(progress), m_definitions(program.variables.size()),
          m_reads(program.variables.size()), m_uses(program.fields.size()) {
        for (std::size_t at = 0; at < program.statements.size(); ++at) {
            for (const std::size_t result : program.statements[at].results)
                m_definitions[result].include(at);
            program.statements[at].value.visit([&](const Expr& part) {
                if (part.readsVariable() || part.form == Form::Field)
                    (part.readsVariable() ? m_reads : m_uses)[part.id].include(at);
                if (part.form == Form::Field && program.fields[part.id].record)
                    m_weighted.include(at);
            });
        }
        for (const std::size_t output : program.outputs)
            m_reads[output].include(program.statements.size());
    }

    Structure run(const Target& target) {
        Draft root{{.parameters = m_program.inputs, .results = m_program.outputs}};
        collect({0, m_program.statements.size()}, 0, root);
        if (target.hasBackendParameter() && !root.block.hasWeights()) {
            Member& marker = root.block.members.emplace_back();
            marker.type = "PhantomData<B>";
            marker.init = atom("PhantomData");
            marker.name = "phantom";
        }
        finish(std::move(root), true);
        return std::move(m_structure);
    }

private:
    struct Draft {
        Block block;
        std::unordered_map<std::size_t, std::size_t> memberOfField;
        Span lastCall;  ///< The statements that the last call of a block stands for.
    };

    const std::string* scopeAt(std::size_t statement, std::size_t depth) const {
        const Scopes& scopes = *m_program.statements[statement].scopes;
        return depth < scopes.size() ? &scopes[depth] : nullptr;
    }

    /// The statements from `first` on that share its scope at that depth.
    Span runFrom(std::size_t first, std::size_t end, std::size_t depth) const {
        Span run{first, first};
        while (run.end < end && scopeAt(run.end, depth) != nullptr &&
               *scopeAt(run.end, depth) == *scopeAt(first, depth))
            ++run.end;
        return run;
    }

    void collect(Span span, std::size_t depth, Draft& into) {
        for (std::size_t at = span.first; at < span.end;) {
            m_progress.checkCancelled();
            const std::string* scope = scopeAt(at, depth);
            if (scope == nullptr) {
                addStatement(m_program.statements[at++], into);
                continue;
            }
            const Span run = runFrom(at, span.end, depth);
            at = run.end;
            const bool isWholeModel = run.holds(m_weighted) && m_weighted.end > m_weighted.first + 1;
            if (isWholeModel)  // a wrapper that was made for the export
                into.block.path = *scope;
            if (isWholeModel || !deservesStruct(run, depth, layersIn(run, depth + 1))) {
                collect(run, depth + 1, into);
                continue;
            }
            Draft inner{portsOf(run)};
            inner.block.path = *scope;
            collect(run, depth + 1, inner);
            addCall(finish(std::move(inner), false), run, into);
        }
    }

    Block portsOf(Span span) const {
        Block block;
        std::unordered_set<std::size_t> seen;
        for (std::size_t at = span.first; at < span.end; ++at) {
            m_program.statements[at].value.visit([&](const Expr& part) {
                if (!part.readsVariable())
                    return;
                const Span& definition = m_definitions[part.id];
                if ((definition.end == 0 || !span.holds(definition)) && seen.insert(part.id).second)
                    block.parameters.push_back(part.id);
            });
            for (const std::size_t result : m_program.statements[at].results) {
                if (m_reads[result].end > span.end)
                    block.results.push_back(result);
            }
        }
        std::ranges::stable_partition(block.parameters, [&](std::size_t id) { return isTensor(id); });
        return block;
    }

    bool isTensor(std::size_t id) const { return m_program.variables[id].holds == Variable::Holds::Tensor; }

    /// How many members with weights a struct of these statements would have.
    std::size_t layersIn(Span span, std::size_t depth) const {
        std::size_t count = 0;
        for (std::size_t at = span.first; at < span.end;) {
            if (scopeAt(at, depth) == nullptr) {
                m_program.statements[at].value.visit([&](const Expr& part) {
                    count +=
                        part.form == Form::Field && m_program.fields[part.id].record && m_uses[part.id].first == at;
                });
                ++at;
                continue;
            }
            const Span run = runFrom(at, span.end, depth);
            const std::size_t inner = layersIn(run, depth + 1);
            count += deservesStruct(run, depth, inner) ? 1 : inner;
            at = run.end;
        }
        return count;
    }

    bool deservesStruct(Span span, std::size_t depth, std::size_t layers) const {
        if (layers < 2)
            return false;
        bool isOnlyList = true;
        bool sharesFields = false;
        for (std::size_t at = span.first; at < span.end; ++at) {
            const std::string* inner = scopeAt(at, depth + 1);
            isOnlyList = isOnlyList && inner != nullptr && parseIndex(relativeTo(*inner, *scopeAt(at, depth)));
            m_program.statements[at].value.visit([&](const Expr& part) {
                sharesFields = sharesFields || (part.form == Form::Field && !span.holds(m_uses[part.id]));
            });
        }
        const Block ports = portsOf(span);
        return !isOnlyList && !sharesFields && !ports.parameters.empty() && isTensor(ports.parameters[0]) &&
               ports.parameters.size() <= mostParameters && !ports.results.empty() &&
               ports.results.size() <= mostResults;
    }

    void addStatement(Statement statement, Draft& into) const {
        statement.value.change([&](Expr& part) {
            if (part.form != Form::Field)
                return;
            const auto [member, isNew] = into.memberOfField.emplace(part.id, into.block.members.size());
            if (isNew)
                into.block.members.push_back({m_program.fields[part.id]});
            part.id = member->second;
        });
        into.block.body.push_back(std::move(statement));
        into.lastCall = {};
    }

    void addCall(std::size_t id, Span span, Draft& into) {
        const Block& callee = m_structure.blocks[id];
        if (!joinLoop(id, span, into)) {
            Exprs arguments =
                transformed(callee.parameters, [&](const std::size_t parameter) { return variable(parameter); });
            const Expr field{.form = Form::Field, .id = into.block.members.size()};
            into.block.members.push_back({{callee.path, "block"}, {}, {id}});
            into.block.body.push_back(
                {callee.results, field.method("forward", std::move(arguments)),
                 callee.results.size() == 1 ? Statement::Binding::One : Statement::Binding::Tuple});
        }
        into.lastCall = span;
    }

    /// Whether the block is the next turn after the one just called: equal to it, and fed by it alone.
    bool joinLoop(std::size_t id, Span span, Draft& into) {
        if (into.lastCall.end != span.first || into.lastCall.first > span.first)
            return false;
        Member& member = into.block.members.back();
        Statement& call = into.block.body.back();
        const Block& before = m_structure.blocks[member.blocks.back()];
        const Block& next = m_structure.blocks[id];
        if (before.type != next.type || m_settings[id] != m_settings[member.blocks.back()] ||
            before.results.size() != 1 || withoutIndex(next.path) == next.path ||
            withoutIndex(before.path) != withoutIndex(next.path) || !span.holds(m_reads[before.results[0]]))
            return false;
        const auto carried =
            static_cast<std::size_t>(std::ranges::find(next.parameters, before.results[0]) - next.parameters.begin());
        for (std::size_t each = 0; each < next.parameters.size(); ++each) {
            if (each != carried && next.parameters[each] != before.parameters[each])
                return false;
        }
        if (carried == next.parameters.size() || (member.blocks.size() > 1 && call.carried != carried + 1))
            return false;
        member.blocks.push_back(id);
        member.path = withoutIndex(next.path);
        call.results = next.results;
        call.binding = Statement::Binding::Loop;
        call.carried = carried + 1;
        return true;
    }

    /// A list that falls into several Vecs would give them one name. They become `layers_3_to_5` and so on.
    void tellListsApart(Block& block) const {
        std::unordered_map<std::string, std::size_t> counts;
        for (const Member& member : block.members)
            counts[member.path] += member.blocks.size() > 1 ? 1 : 0;
        for (Member& member : block.members) {
            if (member.blocks.size() < 2 || counts[member.path] < 2)
                continue;
            const std::string& last = m_structure.blocks[member.blocks.back()].path;
            member.path = m_structure.blocks[member.blocks[0]].path + ".to" + last.substr(last.rfind('.'));
        }
    }

    static void nameMembers(Block& block) {
        std::unordered_map<std::string, std::size_t> counts;
        std::unordered_set<std::string> taken;
        for (Member& member : block.members) {
            if (member.name.empty())
                member.name = identifier(relativeTo(member.path, block.path), member.noun, longestFieldName);
            ++counts[member.name];
            taken.insert(member.name);
        }
        std::unordered_map<std::string, std::size_t> numbers;
        for (Member& member : block.members) {
            if (counts[member.name] == 1)
                continue;
            const std::string stem = member.name + (member.name.back() <= '9' ? "_" : "");
            do
                member.name = stem + std::to_string(++numbers[stem]);
            while (!taken.insert(member.name).second);
        }
    }

    /// Equal for blocks that one struct can serve.
    std::string signatureOf(const Block& block) const {
        std::string text;
        std::unordered_map<std::size_t, std::size_t> local;
        const auto declare = [&](const std::vector<std::size_t>& variables) {
            for (const std::size_t id : variables)
                text += fmt::format("{} {};", local.emplace(id, local.size()).first->second,
                                    m_program.variables[id].type());
        };
        const auto write = [&](Expr expr) {
            expr.change([&](Expr& part) {
                part.id = part.readsVariable() ? local.at(part.id) : part.form == Form::Setting ? 0 : part.id;
            });
            text += flatText(expr) + '\n';
        };
        for (const Member& member : block.members) {
            text += fmt::format("{}: {} {} ", member.name, member.type, std::min<std::size_t>(member.blocks.size(), 2));
            write(member.blocks.empty()
                      ? member.init
                      : integer(static_cast<std::int64_t>(m_structure.blocks[member.blocks[0]].type)));
        }
        declare(block.parameters);
        for (const Statement& statement : block.body) {
            text += fmt::format("{} {} ", static_cast<int>(statement.binding), statement.carried);
            write(statement.value);
            declare(statement.results);
        }
        declare(block.results);
        return text;
    }

    std::size_t finish(Draft draft, bool isRoot) {
        Block& block = draft.block;
        tellListsApart(block);
        nameMembers(block);
        std::string settings;
        for (const Member& member : block.members)
            settings += member.blocks.empty()
                            ? flatText(member.init)
                            : fmt::format("{}×{{{}}}", member.blocks.size(), m_settings[member.blocks[0]]);
        m_settings.push_back(std::move(settings));
        block.type = m_types.emplace(isRoot ? "" : signatureOf(block), m_types.size()).first->second;
        m_structure.types.resize(m_types.size());
        m_structure.types[block.type].blocks.push_back(m_structure.blocks.size());
        m_structure.blocks.push_back(std::move(block));
        return m_structure.blocks.size() - 1;
    }

    const Program& m_program;
    Progress& m_progress;
    std::vector<Span> m_definitions;  ///< By variable; empty for an input.
    std::vector<Span> m_reads;
    std::vector<Span> m_uses;  ///< By field.
    Span m_weighted;           ///< Around every use of a weight.
    Structure m_structure;
    std::vector<std::string> m_settings;  ///< By block: all its numbers, as text.
    std::unordered_map<std::string, std::size_t> m_types;
};

/// Each tensor's id follows from its path, so that one model always gives the same bytes.
NodePtr withIds(const NodePtr& node, const std::string& path) {
    if (node->tensor)
        return paramNode(*node->tensor, ParamId::fromNumber(ParamId("/" + path).number()));
    Node copy = *node;
    for (Child& child : copy.children)
        child.node = withIds(child.node, childPath(path, child.name));
    return makeNode(std::move(copy));
}

NodePtr recordOfBlock(const Structure& structure, std::size_t id, const Target& target) {
    Children fields;
    for (const Member& member : structure.blocks[id].members) {
        std::vector<NodePtr> inner = transformed(
            member.blocks, [&](const std::size_t block) { return recordOfBlock(structure, block, target); });
        const NodePtr node = inner.empty()       ? member.record
                             : inner.size() == 1 ? inner[0]
                                                 : listNode(NodeKind::Vec, inner);
        if (node || !target.isModern())
            fields.push_back({member.name, node ? node : noneNode()});
    }
    return groupNode(NodeKind::Struct, std::move(fields));
}

}  // namespace

bool Block::hasWeights() const {
    return std::ranges::any_of(members, [](const Member& each) { return each.record || !each.blocks.empty(); });
}

std::string_view withoutIndex(std::string_view path) {
    const std::size_t dot = path.rfind('.');
    return dot != std::string_view::npos && parseIndex(path.substr(dot + 1)) ? path.substr(0, dot) : path;
}

Structure structureOf(const Program& program, const Target& target, Progress& progress) {
    Structure structure = Nester(program, progress).run(target);
    nameTypes(structure);
    return structure;
}

NodePtr recordOf(const Structure& structure, const Target& target) {
    return withIds(recordOfBlock(structure, structure.blocks.size() - 1, target), {});
}

}  // namespace ember::codegen
