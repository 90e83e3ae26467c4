#include "core/frontends/sketch/rules/families.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::sketch {
namespace {

/// Before this release a Gru has no `reset_after`, and does not carry its state from one position to the next.
constexpr int gruMended = 17;

struct Cell {
    std::string_view op;
    std::vector<std::string_view> gates;                                     ///< In ONNX's order.
    std::vector<std::pair<std::string_view, std::string_view>> activations;  ///< Each setting with its default.
};

const Cell lstm{"LSTM",
                {"input_gate", "output_gate", "forget_gate", "cell_gate"},
                {{"gate_activation", "sigmoid"}, {"cell_activation", "tanh"}, {"hidden_activation", "tanh"}}};
const Cell gru{
    "GRU", {"update_gate", "reset_gate", "new_gate"}, {{"gate_activation", "sigmoid"}, {"hidden_activation", "tanh"}}};
const Cell rnn{"RNN", {"gate"}, {{"hidden_activation", "tanh"}}};

/// One direction of a recurrent module. A state is the hidden values and, for an LSTM, the cell's.
class Recurrence {
public:
    Recurrence(const Call& call, const Cell& cell, Part module)
        : m_call(call), m_graph(call.graph()), m_cell(cell), m_module(std::move(module)) {}

    std::pair<std::uint64_t, std::uint64_t> widths() const {
        return widthsOf(m_module / m_cell.gates.front() / "input_transform");
    }

    /// Takes [position, batch, feature]. Gives the hidden values of all positions alike, and then the last state.
    Wires run(const Wire& x, const Wires& state, bool backwards) const {
        const SketchGraph::Within within(m_graph, m_module.path);
        const auto isUsual = [&](const auto& activation) {
            const Word* word = m_call.item(activation.first).template as<Word>();
            return word != nullptr && word->text == activation.second;
        };
        // ONNX's `clip` and `input_forget` mean something else than Burn's.
        const bool fitsOperator = !m_call.has("clip") && !(&m_cell == &lstm && m_call.flag("input_forget")) &&
                                  std::ranges::all_of(m_cell.activations, isUsual) && hasBiasesAlike();
        return fitsOperator ? byOperator(x, state, backwards) : unrolled(x, state, backwards);
    }

    Wires step(const Wire& x, const Wires& state) const {
        const Wire& hidden = state.front();
        const auto gate = [&](std::string_view name, std::string_view activation = "gate_activation") {
            return activate(m_call, activation, both("Add", term(name, "input", x), term(name, "hidden", hidden)));
        };
        if (&m_cell == &rnn)
            return {clipped(gate("gate", "hidden_activation"))};
        if (&m_cell == &lstm) {
            const Wire admitted = gate("input_gate");
            const Wire kept = m_call.flag("input_forget") ? complement(admitted) : gate("forget_gate");
            const Wire cell = clipped(
                both("Add", both("Mul", kept, state[1]), both("Mul", admitted, gate("cell_gate", "cell_activation"))));
            return {both("Mul", gate("output_gate"), activate(m_call, "hidden_activation", cell)), cell};
        }
        const Wire update = gate("update_gate");
        const Wire reset = gate("reset_gate");
        const Wire remembered = resetsAfter() ? both("Mul", reset, term("new_gate", "hidden", hidden))
                                              : term("new_gate", "hidden", both("Mul", reset, hidden));
        const Wire fresh = activate(m_call, "hidden_activation", both("Add", term("new_gate", "input", x), remembered));
        return {clipped(both("Add", both("Mul", fresh, complement(update)), both("Mul", update, hidden)))};
    }

    /// In the shape of `x` without its first `skipped` axes, and with the hidden width last.
    Wire zerosLike(const Wire& x, std::int64_t skipped) const {
        std::vector<Item> sizes;
        for (std::int64_t axis = skipped; axis + 1 < x.rank(); ++axis)
            sizes.push_back(m_graph.size(x, axis));
        sizes.push_back(wholeNumber(static_cast<std::int64_t>(widths().second)));
        return both("Expand", m_graph.scalar(0), m_graph.sizes(sizes));
    }

private:
    Wire both(std::string_view op, const Wire& a, const Wire& b) const { return m_graph.apply(op, {a, b}); }
    Wire complement(const Wire& x) const { return both("Sub", m_graph.scalar(1), x); }
    Part transform(std::string_view gate, std::string_view side) const {
        return m_module / gate / fmt::format("{}_transform", side);
    }
    Wire term(std::string_view gate, std::string_view side, const Wire& x) const {
        return linear(m_graph, transform(gate, side), x);
    }
    bool resetsAfter() const { return m_call.since(gruMended) && m_call.flag("reset_after"); }

    /// ONNX's operators take all biases or none.
    bool hasBiasesAlike() const {
        const bool hasFirst = (transform(m_cell.gates.front(), "input") / "bias").exists();
        return std::ranges::all_of(m_cell.gates, [&](std::string_view gate) {
            return (transform(gate, "input") / "bias").exists() == hasFirst &&
                   (transform(gate, "hidden") / "bias").exists() == hasFirst;
        });
    }

    Wire clipped(const Wire& x) const {
        if (!m_call.has("clip"))
            return x;
        return m_graph.apply("Clip", {x, m_graph.scalar(-m_call.real("clip")), m_graph.scalar(m_call.real("clip"))});
    }

    Wires unrolled(const Wire& x, Wires state, bool backwards) const {
        const std::int64_t length = x.dim(0).number().value_or(0);
        if (length < 1) {
            const auto refusal = attempt([&] {
                m_call.refuse("x", "a fixed number of positions",
                              "With clip, input_forget or other activations, each position becomes steps of its own.");
            });
            if (x.dim(0).number())
                fail(refusal.error());
            throw OpenSize(refusal.error(), x.dim(0));
        }
        for (Wire& part : state)
            part = part.isGiven() ? part : zerosLike(x, 1);
        Wires outputs;
        for (std::int64_t turn = 0; turn < length; ++turn) {
            state = step(m_graph.take(x, 0, backwards ? length - 1 - turn : turn), state);
            outputs.push_back(m_graph.unsqueeze(state.front(), 0));
        }
        if (backwards)
            std::ranges::reverse(outputs);
        state.insert(state.begin(), m_graph.concat(outputs, 0));
        return state;
    }

    /// The gates' tensors side by side, with a first axis of one for the direction.
    Wire joined(std::initializer_list<std::string_view> sides, std::string_view field) const {
        Wires parts;
        for (const std::string_view side : sides) {
            for (const std::string_view gate : m_cell.gates)
                parts.push_back(m_graph.read(transform(gate, side) / field));
        }
        const Wire all = parts.size() == 1 ? parts.front() : m_graph.concat(parts, -1);
        return m_graph.unsqueeze(all.rank() == 2 ? m_graph.permute(all, {1, 0}) : all, 0);
    }

    Wires byOperator(const Wire& x, const Wires& state, bool backwards) const {
        const bool hasBias = (transform(m_cell.gates.front(), "input") / "bias").exists();
        Wires inputs{x, joined({"input"}, "weight"), joined({"hidden"}, "weight"),
                     hasBias ? joined({"input", "hidden"}, "bias") : Wire(), Wire()};
        for (const Wire& part : state)
            inputs.push_back(part.isGiven() ? m_graph.unsqueeze(part, 0) : part);
        AttributeList settings{{"hidden_size", static_cast<std::int64_t>(widths().second)},
                               {"direction", std::string(backwards ? "reverse" : "forward")}};
        if (&m_cell == &gru)
            settings.push_back({"linear_before_reset", std::int64_t{resetsAfter()}});
        Wires results = m_graph.applyForMany(m_cell.op, inputs, settings, state.size() + 1);
        for (Wire& result : results)
            result = both("Squeeze", result, m_graph.integers({-3}));
        return results;
    }

    const Call& m_call;
    SketchGraph& m_graph;
    const Cell& m_cell;
    Part m_module;
};

/// An empty wire for each part that is not given.
Wires initialState(const Call& call, const Cell& cell, std::int64_t rank, std::uint64_t width) {
    Wires state;
    for (const char* name : {"hidden", "cell"}) {
        if (state.empty() || &cell == &lstm)
            state.push_back(call.has(name) ? call.floats(name, rank, width) : Wire());
    }
    return state;
}

auto recurrence(const Cell& cell, bool isBidirectional) {
    return [&cell, isBidirectional](Call& call) -> Item {
        SketchGraph& graph = call.graph();
        const Recurrence forwards(call, cell, isBidirectional ? call.module() / "forward" : call.module());
        const auto [inputWidth, hiddenWidth] = forwards.widths();
        Wire x = call.floats("x", 3, inputWidth);
        if (&cell == &gru && !call.since(gruMended)) {
            const Wire given = initialState(call, cell, 3, hiddenWidth).front();
            return forwards.step(x, {given.isGiven() ? given : forwards.zerosLike(x, 0)}).front();
        }

        const bool batchFirst = call.flag("batch_first");
        x = batchFirst ? graph.transpose(x, 0, 1) : x;
        const Wires state = initialState(call, cell, isBidirectional ? 3 : 2, hiddenWidth);
        const auto stateOf = [&](std::int64_t direction) {
            Wires parts = state;
            for (Wire& part : parts)
                part = part.isGiven() ? graph.take(part, 0, direction) : part;
            return parts;
        };
        Wires results =
            isBidirectional ? forwards.run(x, stateOf(0), false) : forwards.run(x, state, call.flag("reverse"));
        if (isBidirectional) {
            const Wires others = Recurrence(call, cell, call.module() / "reverse").run(x, stateOf(1), true);
            results[0] = graph.concat({results[0], others[0]}, 2);
            for (std::size_t part = 1; part < results.size(); ++part)
                results[part] = graph.concat({graph.unsqueeze(results[part], 0), graph.unsqueeze(others[part], 0)}, 0);
        }
        results[0] = batchFirst ? graph.transpose(results[0], 0, 1) : results[0];
        return resultsOf({results.begin(), results.end()});
    };
}

Item gateProduct(Call& call) {
    const auto term = [&](const char* name, const char* field) {
        const Part transform = call.module() / field;
        return linear(call.graph(), transform, call.floats(name, {}, widthsOf(transform).first));
    };
    return call.graph().apply("Add", {term("x", "input_transform"), term("hidden", "hidden_transform")});
}

}  // namespace

Rules recurrentModules() {
    constexpr auto withCell = "Gives every position's output, then the last hidden state and cell";
    constexpr auto plain = "Gives every position's output, then the last hidden state";
    return {
        {"Lstm",
         "x, hidden=none, cell=none, batch_first=true, reverse=false, clip=none, input_forget=false, "
         "gate_activation=sigmoid, cell_activation=tanh, hidden_activation=tanh",
         withCell, recurrence(lstm, false)},
        {"BiLstm",
         "x, hidden=none, cell=none, batch_first=true, clip=none, input_forget=false, gate_activation=sigmoid, "
         "cell_activation=tanh, hidden_activation=tanh",
         withCell, recurrence(lstm, true)},
        {"Gru",
         "x, hidden=none, batch_first=true, reverse=false, reset_after=true, clip=none, gate_activation=sigmoid, "
         "hidden_activation=tanh",
         plain, recurrence(gru, false)},
        {"BiGru",
         "x, hidden=none, batch_first=true, reset_after=true, clip=none, gate_activation=sigmoid, "
         "hidden_activation=tanh",
         plain, recurrence(gru, true)},
        {"Rnn", "x, hidden=none, batch_first=true, reverse=false, clip=none, hidden_activation=tanh", plain,
         recurrence(rnn, false)},
        {"BiRnn", "x, hidden=none, batch_first=true, clip=none, hidden_activation=tanh", plain, recurrence(rnn, true)},
        {"GateController", "x, hidden", "input_transform(x) + hidden_transform(hidden)", gateProduct},
    };
}

}  // namespace ember::sketch
