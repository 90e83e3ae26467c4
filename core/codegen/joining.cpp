#include "core/codegen/joining.h"

#include <span>

namespace ember::codegen {
namespace {

using Binding = Statement::Binding;
using Form = Expr::Form;
using Holds = Variable::Holds;

constexpr std::size_t longestJoined = 58;

std::size_t roughLength(Expr expr, const Block& block, const Program& program) {
    expr.change([&](Expr& part) {
        if (part.form == Form::Field)
            part = atom("self." + block.members[part.id].name);
        else if (part.readsVariable())
            part = atom(program.variables[part.id].holds == Holds::Tensor ? "value" : program.variables[part.id].hint);
    });
    return flatText(expr).size();
}

/// Moves `earlier`, whose result has one reader, into `later` if that is the one.
bool absorb(Statement& later, const Statement& earlier, const Block& block, const Program& program) {
    const std::size_t id = earlier.results[0];
    const auto isRead = [&](const Expr& part) { return part.form == Form::Variable && part.id == id; };
    if (later.binding == Binding::Loop || program.variables[id].holds == Holds::Integer ||
        later.value.count(isRead) != 1)
        return false;
    Expr joined = later.value;
    joined.change([&](Expr& part) {
        if (isRead(part))
            part = earlier.value;
    });
    const auto isLayer = [](const Expr& part) { return part.form == Form::Method && part.text == "forward"; };
    // A line reads best from left to right, so a layer's input is not worked out between its brackets.
    if (roughLength(joined, block, program) > longestJoined || later.value.count(isLayer) > 0 ||
        earlier.value.text == "todo!")
        return false;
    later.value = std::move(joined);
    later.nodes.insert(later.nodes.end(), earlier.nodes.begin(), earlier.nodes.end());
    return true;
}

}  // namespace

std::vector<Statement> joinedStatements(const BlockType& type, const Structure& structure, const Program& program,
                                        const std::unordered_map<std::size_t, std::size_t>& reads) {
    const Block& block = structure.blocks[type.blocks[0]];
    const auto isReadOnce = [&](const Statement& statement) {
        const auto found = statement.binding == Binding::One ? reads.find(statement.results[0]) : reads.end();
        return found != reads.end() && found->second == 1;
    };
    std::vector<Statement> body;
    for (std::size_t at = 0; at < block.body.size(); ++at) {
        Statement statement = block.body[at];
        for (const std::size_t twin : std::span(type.blocks).subspan(1)) {
            const Nodes& nodes = structure.blocks[twin].body[at].nodes;
            statement.nodes.insert(statement.nodes.end(), nodes.begin(), nodes.end());
        }
        while (!body.empty() && isReadOnce(body.back()) && absorb(statement, body.back(), block, program))
            body.pop_back();
        body.push_back(std::move(statement));
    }
    return body;
}

}  // namespace ember::codegen
