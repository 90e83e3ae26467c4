#include "core/base/text.h"
#include "core/codegen/rules/recurrent.h"
#include "core/codegen/rules/rules.h"

namespace ember::codegen::recurrent {
namespace {

using Holds = Variable::Holds;
using Terms = std::vector<Term>;

class Unrolling {
public:
    Unrolling(Emitter& step, std::uint64_t direction)
        : m_step(step), m_direction(direction), m_isLstm(step.node.op == "LSTM"), m_isGru(step.node.op == "GRU"),
          m_activations(activationsOf(step, direction)), m_hidden(step.sizeOf(R, 2)) {}

    Terms run(const Term& x, bool isReversed) {
        const auto inOrder = [&](const Term& term) {
            return isReversed ? term.then("flip", {array({index(1)})}) : term;
        };
        const Size count = m_step.sizeOf(X, m_step.flag("layout") ? 1 : 0);
        const Term fed = m_step.keep(inOrder(fromInputs(x)), "fed");
        std::optional<Term> ended;  // [batch, steps]
        if (m_step.given(Lengths))
            ended = m_step.keep(
                inOrder(positionsAlong(count, 1, 2).then("greater_equal", {lengths().expr}, Kind::Bool)), "ended");
        m_weights = m_step.keep(own(R).squeezed({0}).swapped(0, 1), "recurrent");
        if (m_step.given(Peepholes))
            m_peepholes = m_step.keep(own(Peepholes), "peepholes");

        std::vector<Variable> variables{{.holds = Holds::List, .hint = "outputs"}, {.rank = 2, .hint = "hidden"}};
        Exprs starts{call("Vec::new"), initialState(m_step, Hidden, m_direction).expr};
        if (m_isLstm) {
            variables.push_back({.rank = 2, .hint = "cell"});
            starts.push_back(initialState(m_step, Cell, m_direction).expr);
        }
        starts.push_back(range(integer(0), count.asUsize()));
        std::vector<Variable> withTurn = variables;
        withTurn.push_back({.holds = Holds::Size, .hint = "turn"});
        const Exprs inner = m_step.enclose(Statement::Binding::Repeat, std::move(starts), std::move(withTurn));
        const Term now = m_step.keep(fed.narrowed(1, inner.back(), index(1)).squeezed({1}), "now");
        const Term hidden{inner[1], Kind::Float, 2};
        const Terms next = m_isLstm  ? lstm(now, hidden, {inner[2], Kind::Float, 2})
                           : m_isGru ? Terms{gru(now, hidden)}
                                     : Terms{gate(0, now.with("+", fromHidden(hidden).expr), "next")};
        Exprs ends{next[0].expr};
        const Expr isOver = ended ? m_step.keep(ended->narrowed(1, inner.back(), index(1)), "is_over").expr : Expr();
        if (ended)
            ends[0] = next[0].then("mask_fill", {isOver, real(0)}).expr;
        for (std::size_t state = 0; state < next.size(); ++state)
            ends.push_back(ended ? m_step.keep(next[state].then("mask_where", {isOver, inner[state + 1]}), "kept").expr
                                 : next[state].expr);
        const Exprs last = m_step.enclose(Statement::Binding::EndRepeat, std::move(ends), std::move(variables));

        Terms results{
            m_step.keep(inOrder({call("Tensor::stack::<3>", {last[0], index(1)}), Kind::Float, 3}), "outputs")};
        for (std::size_t state = 1; state < last.size(); ++state) {
            const Term term{last[state], Kind::Float, 2};
            // A sequence without steps has no last state.
            results.push_back(
                ended ? term.then("mask_fill", {lengths().expr.method("equal_elem", {integer(0)}), real(0)}) : term);
        }
        return results;
    }

private:
    Term lengths() { return m_step.tensor(Lengths).unsqueezed({1}); }

    /// This direction's part of an input, with an axis of one for it.
    Term own(Input input) {
        const Term all = m_step.tensor(input);
        return m_step.shape(input)[0].is(1) ? all : all.narrowed(0, index(m_direction), index(1));
    }

    /// Some of the blocks that lie side by side on the last axis, one for each gate.
    Term blocks(const Term& all, std::int64_t first, std::int64_t count = 1) const {
        return all.narrowed(all.rank - 1, combine(m_hidden, "*", first).asUsize(),
                            combine(m_hidden, "*", count).asUsize());
    }

    /// What the inputs of all steps add to the gates, with each bias that does not belong under a GRU's reset gate.
    Term fromInputs(const Term& x) {
        Term product = m_step.keep(x.then("matmul", {own(W).swapped(1, 2).expr}), "fed");
        if (!m_step.given(Bias))
            return product;
        const std::int64_t gates = m_isLstm ? 4 : m_isGru ? 3 : 1;
        const Term both = m_step.keep(own(Bias), "biases");
        if (m_isGru)
            m_bias = m_step.keep(blocks(both, gates, gates), "recurrent_bias");
        const Term bias =
            m_isGru ? blocks(both, 0, gates) : blocks(both, 0, gates).with("+", blocks(both, gates, gates).expr);
        return product.with("+", m_step.keep(bias, "bias").raisedTo(3).expr);
    }

    Term fromHidden(const Term& hidden) const {
        const Term product = hidden.then("matmul", {m_weights.expr});
        return m_bias ? product.with("+", m_bias->expr) : product;
    }

    Term activated(std::size_t which, const Term& x) const {
        return m_activations[which] == "Tanh" ? x.then("tanh") : x.through(toLowerAscii(m_activations[which]));
    }

    Term gate(std::size_t which, Term sum, const char* hint) {
        if (const float clip = m_step.real("clip", 0); m_step.has("clip"))
            sum = sum.then("clamp", {real(-clip), real(clip)});
        return m_step.keep(activated(which, m_step.keep(sum, "sum")), hint);
    }

    static Term complement(const Term& share) { return share.then("neg").with("+", real(1)); }

    /// The gates are in the order input, output, forget, cell.
    Terms lstm(const Term& now, const Term& hidden, const Term& cell) {
        const Term sums = m_step.keep(now.with("+", fromHidden(hidden).expr), "sums");
        const auto peeping = [&](std::int64_t block, const Term& memory) {
            const Term sum = blocks(sums, block);
            return m_peepholes ? sum.with("+", blocks(*m_peepholes, block).with("*", memory.expr).expr) : sum;
        };
        const Term admit = gate(0, peeping(0, cell), "input_gate");
        const Term retain = m_step.flag("input_forget") ? complement(admit) : gate(0, peeping(2, cell), "forget_gate");
        const Term candidate = gate(1, blocks(sums, 3), "candidate");
        const Term memory =
            m_step.keep(retain.with("*", cell.expr).with("+", admit.with("*", candidate.expr).expr), "memory");
        const Term emit = gate(0, peeping(1, memory), "output_gate");
        return {m_step.keep(emit.with("*", activated(2, memory).expr), "next"), memory};
    }

    /// The gates are in the order update, reset, new.
    Term gru(const Term& now, const Term& hidden) {
        const Term past = m_step.keep(fromHidden(hidden), "past");
        const Term update = gate(0, blocks(now, 0).with("+", blocks(past, 0).expr), "update_gate");
        const Term reset = gate(0, blocks(now, 1).with("+", blocks(past, 1).expr), "reset_gate");
        const Term recalled = m_step.flag("linear_before_reset") ? reset.with("*", blocks(past, 2).expr)
                                                                 : blocks(fromHidden(reset.with("*", hidden.expr)), 2);
        const Term candidate = gate(1, blocks(now, 2).with("+", m_step.keep(recalled, "recalled").expr), "candidate");
        return m_step.keep(complement(update).with("*", candidate.expr).with("+", update.with("*", hidden.expr).expr),
                           "next");
    }

    Emitter& m_step;
    std::uint64_t m_direction;
    bool m_isLstm;
    bool m_isGru;
    std::vector<std::string> m_activations;
    Size m_hidden;
    Term m_weights;              ///< [hidden, gates · hidden]
    std::optional<Term> m_bias;  ///< A GRU's, to go with them.
    std::optional<Term> m_peepholes;
};

}  // namespace

Terms spelledOut(Emitter& step, const Term& x, std::uint64_t direction, bool isReversed) {
    step.requireModern("a recurrent layer with computed weights, sequence lengths, peepholes or clipped gates");
    return Unrolling(step, direction).run(x, isReversed);
}

}  // namespace ember::codegen::recurrent
