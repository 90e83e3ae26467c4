#include "core/codegen/rules/recurrent.h"

#include "core/base/text.h"
#include "core/codegen/rules/rules.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

namespace ember::codegen {
namespace {

using namespace recurrent;

/// An LSTM, a GRU or an RNN as one of Burn's modules for each direction. Those take and give the batch first.
class Recurrence {
public:
    explicit Recurrence(Emitter& step)
        : m_step(step), m_isLstm(step.node.op == "LSTM"), m_isGru(step.node.op == "GRU"),
          m_isBatchFirst(step.flag("layout")),
          m_direction(step.choice("direction", {"forward", "reverse", "bidirectional"})) {}

    void generate() {
        if (!m_isLstm)
            m_step.requireModern(m_isGru ? "a GRU that carries its state from step to step" : "RNN");
        if (m_step.flag("input_forget"))
            m_step.requireModern("an LSTM with coupled gates");
        const Term x = m_step.keep(m_isBatchFirst ? m_step.tensor(X) : m_step.tensor(X).swapped(0, 1), "sequence");
        std::array<Exprs, 3> parts;
        for (std::uint64_t direction = 0; direction < (m_direction == "bidirectional" ? 2 : 1); ++direction) {
            const std::vector<Term> results = run(x, direction);
            for (std::size_t output = 0; output < results.size(); ++output)
                parts.at(output).push_back(results[output].expr);
        }
        const std::size_t directionAxis = m_isBatchFirst ? 1 : 0;
        for (Expr& part : parts[0])
            part = m_isBatchFirst ? part : Term{part, Kind::Float, 3}.swapped(0, 1).expr;
        m_step.give(stacked(parts[0], 3, directionAxis + 1));
        for (std::size_t output = 1; output < parts.size() && !parts.at(output).empty(); ++output)
            m_step.give(stacked(parts.at(output), 2, directionAxis), output);
    }

private:
    bool fitsBurnsModule() const {
        const auto isComputed = [&](Input input) { return m_step.given(input) && m_step.constant(input) == nullptr; };
        return !isComputed(W) && !isComputed(R) && !isComputed(Bias) && !m_step.given(Lengths) &&
               !m_step.given(Peepholes) && !m_step.has("clip");
    }

    void setActivations(Module& module, std::uint64_t direction) const {
        const std::vector<std::string> names = activationsOf(m_step, direction);
        for (std::size_t each = 0; each < names.size(); ++each) {
            const std::string part = each + 1 == names.size() ? "hidden" : each == 0 ? "gate" : "cell";
            if (names[each] == (part == "gate" ? "Sigmoid" : "Tanh"))
                continue;
            m_step.requireModern("a recurrent layer with other activations");
            module.set(part + "_activation", atom("ActivationConfig::" + names[each]));
        }
    }

    static Term stacked(const Exprs& parts, std::size_t rank, std::size_t axis) {
        if (parts.size() == 1)
            return Term{parts[0], Kind::Float, rank}.unsqueezed({axis});
        return {call(fmt::format("Tensor::stack::<{}>", rank + 1), {vec(parts), index(axis)}), Kind::Float, rank + 1};
    }

    Module moduleFor(std::uint64_t direction, bool isReversed) const {
        const Tensor& weights = m_step.constant(W, "weight");
        const std::uint64_t hidden = m_step.constant(R, "recurrent weight").shape().at(2);
        const std::string noun = toLowerAscii(m_step.node.op) + (isReversed ? "_reverse" : "");
        Module module(m_isLstm  ? "Lstm<B>"
                      : m_isGru ? "Gru<B>"
                                : "Rnn<B>",
                      noun,
                      {setting("d_input", weights.shape().at(2)), setting("d_hidden", hidden),
                       atom(m_step.given(Bias) ? "true" : "false")});
        module.set("reset_after", atom("false"), m_isGru && !m_step.flag("linear_before_reset"));
        module.set("input_forget", atom("true"), m_step.flag("input_forget"));
        setActivations(module, direction);
        // In ONNX's order.
        const std::vector<std::string> gates = m_isLstm
                                                   ? std::vector<std::string>{"input_", "output_", "forget_", "cell_"}
                                               : m_isGru ? std::vector<std::string>{"update_", "reset_", "new_"}
                                                         : std::vector<std::string>{""};
        const auto block = [&](const Tensor& all, std::uint64_t number) {
            return sliced(sliced(all, 0, direction, 1), 1, number * hidden, hidden);
        };
        for (std::uint64_t gate = 0; gate < gates.size(); ++gate) {
            if (gates[gate] == "forget_" && m_step.flag("input_forget") && m_step.isNewest)
                continue;
            for (const Input input : {W, R}) {
                const std::string path = gates[gate] + (input == W ? "gate.input_transform" : "gate.hidden_transform");
                const Tensor rows = block(*m_step.constant(input), gate);
                module.params.emplace_back(path + ".weight",
                                           permuted(reshaped(rows, {hidden, rows.shape()[2]}), {1, 0}));
                if (m_step.given(Bias))
                    module.params.emplace_back(path + ".bias", reshaped(block(m_step.constant(Bias, "bias"),
                                                                              gate + (input == W ? 0 : gates.size())),
                                                                        {hidden}));
            }
        }
        return module;
    }

    bool startsAtZero(Input input) const { return !m_step.given(input) || m_step.isFilledWithZeros(input); }

    /// The sequence, and the last states.
    std::vector<Term> run(const Term& x, std::uint64_t direction) {
        const bool isReversed = direction == 1 || m_direction == "reverse";
        if (!fitsBurnsModule())
            return spelledOut(m_step, x, direction, isReversed);
        const auto inOrder = [&](const Term& term) {
            return isReversed ? term.then("flip", {array({index(1)})}) : term;
        };
        Expr start = atom("None");
        if (!startsAtZero(Hidden) || !startsAtZero(Cell)) {
            const Expr hidden = initialState(m_step, Hidden, direction).expr;
            start =
                call("Some", {m_isLstm  ? call("LstmState::new", {initialState(m_step, Cell, direction).expr, hidden})
                              : m_isGru ? hidden
                                        : call("RnnState::new", {hidden})});
        }
        const Expr forward = m_step.add(moduleFor(direction, isReversed)).method("forward", {inOrder(x).expr, start});
        if (m_isGru) {
            const Term outputs = m_step.keep({forward, Kind::Float, 3}, "outputs");
            const Size last = distance(1, m_step.sizeOf(X, m_isBatchFirst ? 1 : 0));
            return {inOrder(outputs), outputs.narrowed(1, last.asUsize(), index(1)).squeezed({1})};
        }
        const Exprs results =
            m_step.bind(forward, {{.rank = 3, .hint = "outputs"}, {.holds = Variable::Holds::Other, .hint = "state"}});
        // Each field is moved out once, so the state itself is never cloned.
        const Expr state = Term{results[1]}.borrowed();
        std::vector<Term> terms{inOrder({results[0], Kind::Float, 3}), {state.member("hidden"), Kind::Float, 2}};
        if (m_isLstm)
            terms.push_back({state.member("cell"), Kind::Float, 2});
        return terms;
    }

    Emitter& m_step;
    bool m_isLstm;
    bool m_isGru;
    bool m_isBatchFirst;
    std::string m_direction;
};

}  // namespace

std::vector<std::string> recurrent::activationsOf(const Emitter& step, std::uint64_t direction) {
    std::vector<std::string> names{"Sigmoid", "Tanh", "Tanh"};
    names.resize(step.node.op == "LSTM" ? 3 : 2);
    if (step.node.op == "RNN")
        names.erase(names.begin());
    const std::vector<std::string> given = step.texts("activations");
    for (std::size_t each = 0; !given.empty() && each < names.size(); ++each) {
        names[each] = given.at(direction * names.size() + each);
        if (!isOneOf(names[each], {"Relu", "Sigmoid", "Softsign", "Tanh"}))
            refuse("it is generated only with the activations Relu, Sigmoid, Softsign and Tanh");
    }
    return names;
}

Term recurrent::initialState(Emitter& step, Input input, std::uint64_t direction) {
    const std::size_t axis = step.flag("layout") ? 1 : 0;
    if (!step.given(input)) {
        const Sizes shape{step.sizeOf(X, 1 - axis), step.sizeOf(R, 2)};
        return step.keep(created("zeros", {shapeOf(shape)}, Kind::Float, 2), "zeros");
    }
    const Term all = step.tensor(input);
    const Term own = step.text("direction") == "bidirectional" ? all.narrowed(axis, index(direction), index(1)) : all;
    return step.keep(own.squeezed({axis}), input == Cell ? "cell" : "hidden");
}

void addRecurrentRules(Rules& rules) {
    rules["LSTM"] = rules["GRU"] = rules["RNN"] = [](Emitter& step) { Recurrence(step).generate(); };
}

}  // namespace ember::codegen
