#include "core/base/text.h"
#include "core/codegen/program.h"
#include "core/codegen/terms.h"

#include <algorithm>
#include <set>

namespace ember::codegen {
namespace {

/// Replaces each such call by what it is called on, and not also the call around it.
void dropFrom(Expr& expr, const std::function<bool(const Expr&)>& isDropped) {
    if (isDropped(expr)) {
        expr = Expr(expr.args[0]);
        return;
    }
    for (Expr& inner : expr.args)
        dropFrom(inner, isDropped);
}

class Canceller {
public:
    explicit Canceller(Program& program)
        : m_program(program), m_readers(program.variables.size()), m_definitions(program.variables.size()) {
        for (Statement& statement : program.statements) {
            for (const std::size_t result : statement.results)
                m_definitions[result] = &statement;
            statement.value.visit([&](const Expr& part) {
                if (part.readsVariable())
                    m_readers[part.id].push_back(&statement);
            });
        }
    }

    void run() {
        for (Statement& statement : m_program.statements) {
            while (statement.results.size() == 1 && statement.binding == Statement::Binding::One && cancel(statement)) {
            }
        }
        std::erase_if(m_program.statements,
                      [](const Statement& statement) { return statement.results.empty() && !statement.encloses(); });
    }

private:
    /// What undoes the last method of a statement, called on its result.
    std::optional<Term> inverseOf(const Statement& statement) const {
        const Expr& last = statement.value;
        const Variable& result = m_program.variables[statement.results[0]];
        const Term term{variable(statement.results[0]), result.kind, result.rank};
        const auto axis = [&](std::size_t position) { return parseIndex(last.args[position].text).value_or(0); };
        if (last.form == Expr::Form::Method && last.text == "swap_dims")
            return term.swapped(axis(1), axis(2));
        if (last.form == Expr::Form::Method && last.text == "transpose")
            return term.then("transpose");
        if (last.form == Expr::Form::Method && last.text.starts_with("unsqueeze_dim::"))
            return term.squeezed({axis(1)});
        return std::nullopt;
    }

    bool cancel(Statement& statement) {
        const std::size_t id = statement.results[0];
        const std::optional<Term> inverse = inverseOf(statement);
        if (!inverse || std::ranges::count(m_program.outputs, id) > 0)
            return false;
        const auto isInverse = [&, text = flatText(inverse->expr)](const Expr& part) {
            return part.form == Expr::Form::Method && part.args[0].form == Expr::Form::Variable &&
                   flatText(part) == text;
        };
        const std::vector<Statement*> readers = m_readers[id];
        std::ptrdiff_t otherReads = 0;
        for (const Statement* reader : readers) {
            reader->value.visit([&](const Expr& part) {
                otherReads += int{part.readsVariable() && part.id == id} - int{isInverse(part)};
            });
        }
        if (otherReads > 0)
            return false;

        statement.value = Expr(statement.value.args[0]);
        m_program.variables[id].rank = inverse->rank;
        for (Statement* reader : std::set(readers.begin(), readers.end())) {
            dropFrom(reader->value, isInverse);
            dropIfAlias(*reader);
        }
        dropIfAlias(statement);
        return true;
    }

    /// The readers of `let b = a` read `a` instead.
    void dropIfAlias(Statement& statement) {
        if (statement.results.empty() || statement.value.form != Expr::Form::Variable)
            return;
        const std::size_t alias = statement.results[0];
        const std::size_t original = statement.value.id;
        std::erase(m_readers[original], &statement);
        for (Statement* reader : m_readers[alias]) {
            reader->value.change([&](Expr& part) {
                if (part.readsVariable() && part.id == alias)
                    part.id = original;
            });
            m_readers[original].push_back(reader);
        }
        std::ranges::replace(m_program.outputs, alias, original);
        if (m_program.variables[alias].keepsHint && !m_program.variables[original].keepsHint)
            m_program.variables[original] = m_program.variables[alias];
        if (Statement* definition = m_definitions[original])
            addNodes(definition->nodes, statement.nodes);
        statement.results.clear();
    }

    Program& m_program;
    std::vector<std::vector<Statement*>> m_readers;  ///< By variable.
    std::vector<Statement*> m_definitions;           ///< Null for an input.
};

}  // namespace

void cancelInverses(Program& program) {
    Canceller(program).run();
}

}  // namespace ember::codegen
