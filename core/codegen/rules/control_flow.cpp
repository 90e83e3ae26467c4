#include "core/codegen/rules/rules.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::codegen {
namespace {

using Binding = Statement::Binding;
using Holds = Variable::Holds;

/// Of an attribute that has one for each scanned value, and zeros by default.
std::int64_t entryOf(const Emitter& step, std::string_view attribute, std::size_t position) {
    const Integers entries = step.integers(attribute);
    return position < entries.size() ? entries[position] : 0;
}

/// An output of a body, which must fit the variable that takes it.
Expr resultFor(Emitter& results, std::size_t output, const Variable& taker, const char* refusal) {
    const Term term = results.tensor(output);
    if (term.kind != taker.kind || term.rank != taker.rank)
        refuse(refusal);
    return term.expr;
}

void branch(Emitter& step) {
    step.enclose(Binding::If, {step.condition(0)});
    Axes wanted;
    for (std::size_t output = 0; output < step.node.outputs.size(); ++output) {
        if (step.wants(output))
            wanted.push_back(output);
    }
    std::vector<Variable> variables;
    Exprs chosen;
    for (const Body& body : step.bodies) {
        const bool isFirst = &body == step.bodies.data();
        step.generate(body, [&](Emitter& results) {
            Exprs values;
            for (std::size_t each = 0; each < wanted.size(); ++each) {
                const std::size_t output = wanted[each];
                if (isFirst)
                    variables.push_back(step.variableFor(
                        {{}, results.kind(output), std::max<std::size_t>(results.rank(output), 1)}, output));
                values.push_back(
                    resultFor(results, output, variables[each],
                              "its branches give tensors of different ranks or kinds, and Burn needs one type"));
            }
            chosen =
                isFirst ? results.enclose(Binding::Else, values) : results.enclose(Binding::EndIf, values, variables);
        });
    }
    for (std::size_t each = 0; each < wanted.size(); ++each)
        step.give({chosen[each], variables[each].kind, variables[each].rank}, wanted[each]);
}

/// What Loop and Scan share. Its variables are a Vec for each stacked output, then the condition, then the carried
/// values: the order in which a turn ends.
class Repetition {
public:
    /// The node's inputs from `firstInput` on are carried, and so are the body's outputs from `firstResult` on.
    Repetition(Emitter& step, std::size_t carried, std::size_t firstInput, std::size_t firstResult)
        : m_step(step), m_body(step.bodies.at(0)), m_carried(carried), m_firstInput(firstInput),
          m_firstResult(firstResult) {
        for (std::size_t output = carried; output < step.node.outputs.size(); ++output) {
            if (!step.wants(output))
                continue;
            m_stacked.push_back(output);
            add({.holds = Holds::List, .hint = "rows"}, call("Vec::new"));
        }
    }

    void goOnWhile(Expr condition) {
        add({.holds = Holds::Condition, .hint = "goes_on"}, std::move(condition));
        m_hasCondition = true;
    }

    /// Gives the number of the turn.
    Expr begin(Expr end) {
        const std::size_t firstState = m_variables.size();
        for (std::size_t each = 0; each < m_carried; ++each) {
            const Term start = m_step.tensor(m_firstInput + each);
            add(Emitter::variableNamed(m_body.inputs[m_firstInput + each], start, "state"), start.expr);
        }
        std::vector<Variable> all = m_variables;
        all.push_back({.holds = Holds::Size, .hint = "turn"});
        m_starts.push_back(range(integer(0), std::move(end)));
        const Exprs inner = m_step.enclose(Binding::Repeat, m_starts, std::move(all));
        for (std::size_t each = 0; each < m_carried; ++each)
            m_step.define(m_body.inputs[m_firstInput + each], {inner[firstState + each]});
        return inner.back();
    }

    void end() {
        Exprs last;
        m_step.generate(m_body, [&](Emitter& results) {
            Exprs next;
            for (const std::size_t output : m_stacked)
                next.push_back(results.tensor(m_firstResult + output).expr);
            if (m_hasCondition)
                next.push_back(results.condition(0));
            for (std::size_t each = 0; each < m_carried; ++each)
                next.push_back(resultFor(results, m_firstResult + each, m_variables[next.size()],
                                         "a carried value changes its rank or kind, and Burn needs one type"));
            last = results.enclose(Binding::EndRepeat, std::move(next), m_variables);
        });
        for (std::size_t each = 0; each < m_carried; ++each) {
            const std::size_t place = m_variables.size() - m_carried + each;
            m_step.give({last[place], m_variables[place].kind, m_variables[place].rank}, each);
        }
        for (std::size_t each = 0; each < m_stacked.size(); ++each)
            m_step.give(stacked(last[each], m_stacked[each]), m_stacked[each]);
    }

private:
    void add(Variable variable, Expr start) {
        m_variables.push_back(std::move(variable));
        m_starts.push_back(std::move(start));
    }

    Term stacked(const Expr& rows, std::size_t output) const {
        const std::size_t rank = m_step.outputShape(output).size();
        const std::size_t axis = resolveAxis(entryOf(m_step, "scan_output_axes", output - m_carried), rank);
        if (m_step.outputShape(output)[axis].is(0))
            refuseEmpty("its output");
        // A scalar is a vector already.
        const std::string function = rank == 1 ? "Tensor::cat" : fmt::format("Tensor::stack::<{}>", rank);
        const Term whole{call(function, {rows, index(axis)}), m_step.outputKind(output), rank};
        const bool isReversed = entryOf(m_step, "scan_output_directions", output - m_carried) != 0;
        return isReversed ? whole.then("flip", {array({index(axis)})}) : whole;
    }

    Emitter& m_step;
    const Body& m_body;
    std::size_t m_carried;
    std::size_t m_firstInput;
    std::size_t m_firstResult;
    Axes m_stacked;  ///< Outputs.
    bool m_hasCondition = false;
    std::vector<Variable> m_variables;
    Exprs m_starts;
};

void loop(Emitter& step) {
    const Body& body = step.bodies.at(0);
    Repetition repetition(step, body.inputs.size() - 2, 2, 1);
    // Exporters write a `while` with the largest count.
    const bool isBounded = step.given(0) && !(step.number(0) >= 0x1p62);
    const bool staysTrue = step.numberNamed(body.outputs[0]) == 1;
    if (staysTrue && !isBounded)
        refuse("it never ends");
    Expr end = atom("");
    if (isBounded) {
        const Size count = step.elements(0).at(0);
        end = (count.number()   ? Size(std::max<std::int64_t>(*count.number(), 0))
               : count.isSigned ? Size({}, count.expr.method("max", {integer(0)}), true)
                                : count)
                  .asUsize();
        end.text += count.number() > INT32_MAX ? "_usize" : "";
    }
    if (!staysTrue || (step.given(1) && step.number(1) != 1))
        repetition.goOnWhile(step.given(1) ? step.condition(1) : atom("true"));
    step.defineTurn(body.inputs[0], repetition.begin(std::move(end)));
    repetition.end();
}

void scan(Emitter& step) {
    const std::size_t count = step.node.inputs.size();
    const std::size_t carried = count - step.integer("num_scan_inputs");
    Axes axes;
    std::vector<Term> sequences;
    for (std::size_t input = carried; input < count; ++input) {
        axes.push_back(resolveAxis(entryOf(step, "scan_input_axes", input - carried), step.rank(input)));
        const Term whole = step.tensor(input);
        const bool isReversed = entryOf(step, "scan_input_directions", input - carried) != 0;
        sequences.push_back(
            step.keep(isReversed ? whole.then("flip", {array({index(axes.back())})}) : whole, "sequence"));
    }
    Repetition repetition(step, carried, 0, 0);
    const Expr turn = repetition.begin(step.sizeOf(carried, axes[0]).asUsize());
    for (std::size_t each = 0; each < sequences.size(); ++each)
        step.define(step.bodies.at(0).inputs[carried + each],
                    sequences[each].narrowed(axes[each], turn, index(1)).squeezed({axes[each]}));
    repetition.end();
}

}  // namespace

void addControlFlowRules(Rules& rules) {
    rules["If"] = branch;
    rules["Loop"] = loop;
    rules["Scan"] = scan;
}

}  // namespace ember::codegen
