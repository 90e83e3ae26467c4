#include "core/frontends/torchscript/operators.h"

namespace ember::torchscript {
namespace {

constexpr Limit layerCount{"layers of a recurrent module", 1024};

struct Recurrence {
    std::string_view op;
    Integers gates;  ///< PyTorch's, in ONNX's order.
    std::string activation;
};

/// Of one layer in one direction. What the layer lacks is left out.
struct Weights {
    Wire input;
    Wire hidden;
    Wire inputBias;
    Wire hiddenBias;
    Wire projection;
};

Wire affine(ScriptGraph& graph, const Wire& x, const Wire& weight, const Wire& bias) {
    return linear(graph, x, weight, bias.isGiven() ? Datum(bias) : Datum());
}

Wires equalParts(ScriptGraph& graph, const Wire& x, std::int64_t axis, std::int64_t count) {
    const std::int64_t size = graph.fixed(x.dim(axis)) / count;
    graph.require(x.dim(axis), size * count);
    Wires parts;
    for (std::int64_t index = 0; index < count; ++index)
        parts.push_back(graph.slice(x, axis, integerLiteral(index * size), integerLiteral((index + 1) * size)));
    return parts;
}

/// The new hidden and cell states. `fromInput` is the input's share of the gates.
Wires lstmStep(ScriptGraph& graph, const Wire& fromInput, const Wire& hidden, const Wire& cell,
               const Weights& weights) {
    const Wires gates = equalParts(
        graph, graph.apply("Add", {fromInput, affine(graph, hidden, weights.hidden, weights.hiddenBias)}), -1, 4);
    const auto gated = [&](std::size_t gate, const Wire& x) {
        return graph.apply("Mul", {graph.apply("Sigmoid", {gates[gate]}), x});
    };
    const Wire next = graph.apply("Add", {gated(1, cell), gated(0, graph.apply("Tanh", {gates[2]}))});
    return {gated(3, graph.apply("Tanh", {next})), next};
}

/// ONNX's LSTM has no projection, so this is a Scan. Gives the outputs and the last two states.
Wires projectedLstm(ScriptGraph& graph, const Wire& x, const Wires& states, const Weights& weights, bool isReversed) {
    const Wire fromInputs = affine(graph, x, weights.input, weights.inputBias);
    const auto typeOf = [&](SymbolicShape shape) { return tensorInfo(x.info.element, std::move(shape)); };
    const ValueInfo hiddenType = typeOf({x.dim(1), weights.projection.dim(0)});
    const ValueInfo cellType = typeOf({x.dim(1), weights.projection.dim(1)});
    Body body = graph.openBody("body");
    graph.inside(body, [&] {
        const Wire hidden = graph.bodyInput(body, hiddenType);
        const Wire cell = graph.bodyInput(body, cellType);
        const Wire fromInput = graph.bodyInput(body, typeOf({x.dim(1), fromInputs.dim(2)}));
        const Wires next = lstmStep(graph, fromInput, hidden, cell, weights);
        const Wire projected = affine(graph, next[0], weights.projection, {});
        for (const Wire& output : {projected, next[1], projected})
            graph.bodyOutput(body, output);
    });
    const Integers direction{isReversed ? 1 : 0};
    const Wires results =
        graph.applyTyped("Scan", {states[0], states[1], fromInputs},
                         {{"num_scan_inputs", std::int64_t{1}},
                          {"scan_input_directions", direction},
                          {"scan_output_directions", direction}},
                         {hiddenType, cellType, typeOf({x.dim(0), x.dim(1), weights.projection.dim(0)})}, {body});
    return {results[2], graph.unsqueeze(results[0], 0), graph.unsqueeze(results[1], 0)};
}

Wire joined(ScriptGraph& graph, const Wires& parts, std::int64_t axis) {
    return parts.size() == 1 ? parts[0] : graph.concat(parts, axis);
}

/// `x` is [steps, batch, features] and each state [directions, batch, width]. Gives the outputs, then the last states.
Wires layerOf(ScriptGraph& graph, const Recurrence& kind, const Wire& x, const Wires& states,
              const std::vector<Weights>& directions) {
    graph.require(x.dim(2), directions[0].input.dim(1));
    if (directions[0].projection.isGiven()) {
        Wires parts[3];
        for (std::int64_t way = 0; way < std::ssize(directions); ++way) {
            const Wires own{graph.gather(states[0], 0, integerLiteral(way)),
                            graph.gather(states[1], 0, integerLiteral(way))};
            for (std::size_t index = 0; const Wire& result : projectedLstm(graph, x, own, directions[way], way == 1))
                parts[index++].push_back(result);
        }
        return {joined(graph, parts[0], 2), joined(graph, parts[1], 0), joined(graph, parts[2], 0)};
    }
    const auto stacked = [&](Wire Weights::* member) {
        Wires all;
        for (const Weights& weights : directions) {
            const Wires gates = equalParts(graph, weights.*member, 0, std::ssize(kind.gates));
            Wires ordered;
            for (const std::int64_t gate : kind.gates)
                ordered.push_back(gates[gate]);
            all.push_back(graph.unsqueeze(joined(graph, ordered, 0), 0));
        }
        return joined(graph, all, 0);
    };
    Wires inputs{x, stacked(&Weights::input), stacked(&Weights::hidden), {}, {}};
    if (directions[0].inputBias.isGiven())
        inputs[3] = graph.concat({stacked(&Weights::inputBias), stacked(&Weights::hiddenBias)}, 1);
    inputs.insert(inputs.end(), states.begin(), states.end());
    const std::int64_t width = graph.fixed(directions[0].hidden.dim(1));
    AttributeList attributes{{"hidden_size", width}};
    if (directions.size() == 2)
        attributes.push_back({"direction", std::string("bidirectional")});
    if (kind.op == "GRU")
        attributes.push_back({"linear_before_reset", std::int64_t{1}});
    if (kind.op == "RNN")
        attributes.push_back({"activations", std::vector(directions.size(), kind.activation)});
    Wires results = graph.applyForMany(kind.op, inputs, std::move(attributes), 1 + states.size());
    results[0] = directions.size() == 1 ? graph.apply("Squeeze", {results[0], listLiteral({1})})
                                        : graph.reshape(graph.permute(results[0], {0, 2, 1, 3}),
                                                        {0, 0, graph.fixed(SymbolicDim(width) * 2)});
    return results;
}

Datum recur(Call& c, const Recurrence& kind) {
    ScriptGraph& graph = c.graph;
    if (c.arguments[3].items)
        refuse("packed sequences are not supported");
    const std::int64_t layers = c.integer(4);
    layerCount.check(layers);
    if (c.flag(6) && c.real(5) != 0 && layers > 1)
        refuse("the layer is in training mode; call eval() before tracing");
    const Wires states = kind.op == "LSTM" ? c.wires(1) : Wires{c[1]};
    const Wires parameters = c.wires(2);
    const std::int64_t ways = c.flag(7) ? 2 : 1;
    const std::int64_t plain = c.flag(3) ? 4 : 2;
    const bool projects = kind.op == "LSTM" && std::ssize(parameters) == layers * ways * (plain + 1);
    if (layers == 0 || (!projects && std::ssize(parameters) != layers * ways * plain) ||
        states.size() != (kind.op == "LSTM" ? 2 : 1))
        refuse("the weights or the states do not fit the layers");
    Wire x = floats(ofRank(c[0], 3, 3), c.arguments[2].list());
    x = c.flag(8) ? graph.transpose(x, 0, 1) : x;
    if (x.dim(1).is(1))
        graph.noteUnbatched();
    std::vector<Wires> lastStates(states.size());
    auto next = parameters.begin();
    for (std::int64_t layer = 0; layer < layers; ++layer) {
        std::vector<Weights> directions(ways);
        for (Weights& weights : directions) {
            weights = {*next++, *next++, plain == 4 ? *next++ : Wire(), plain == 4 ? *next++ : Wire(),
                       projects ? *next++ : Wire()};
        }
        Wires own;
        for (const Wire& state : states)
            own.push_back(
                layers == 1 ? state
                            : graph.slice(state, 0, integerLiteral(layer * ways), integerLiteral((layer + 1) * ways)));
        const Wires results = layerOf(graph, kind, x, own, directions);
        x = results[0];
        for (std::size_t index = 0; index < states.size(); ++index)
            lastStates[index].push_back(results[index + 1]);
    }
    Wires results{c.flag(8) ? graph.transpose(x, 0, 1) : x};
    for (const Wires& parts : lastStates)
        results.push_back(joined(graph, parts, 0));
    return results;
}

Datum cell(Call& c, const Recurrence& kind) {
    ScriptGraph& graph = c.graph;
    const Weights weights{c[2], c[3], c.arguments[4].wireIfAny(), c.arguments[5].wireIfAny(), {}};
    if (ofRank(c[0], 2, 2).dim(0).is(1))
        graph.noteUnbatched();
    const Wire fromInput = affine(graph, c[0], weights.input, weights.inputBias);
    if (kind.op == "LSTM") {
        const Wires states = c.wires(1);
        if (states.size() != 2)
            refuse("an LSTM has two states");
        return lstmStep(graph, fromInput, states[0], states[1], weights);
    }
    const Wire fromHidden = affine(graph, c[1], weights.hidden, weights.hiddenBias);
    if (kind.op == "RNN")
        return graph.apply(kind.activation, {graph.apply("Add", {fromInput, fromHidden})});
    const Wires x = equalParts(graph, fromInput, -1, 3);
    const Wires h = equalParts(graph, fromHidden, -1, 3);
    const Wire reset = graph.apply("Sigmoid", {graph.apply("Add", {x[0], h[0]})});
    const Wire update = graph.apply("Sigmoid", {graph.apply("Add", {x[1], h[1]})});
    const Wire fresh = graph.apply("Tanh", {graph.apply("Add", {x[2], graph.apply("Mul", {reset, h[2]})})});
    return graph.apply("Add", {fresh, graph.apply("Mul", {update, graph.apply("Sub", {c[1], fresh})})});
}

void add(Operators& table, std::string_view layer, std::string_view single, const Recurrence& kind) {
    table.add(
        layer, "input hx params has_biases num_layers dropout train bidirectional batch_first",
        [kind](Call& c) { return recur(c, kind); }, Aliasing::Scattered);
    table.add(single, "input hx w_ih w_hh b_ih b_hh", [kind](Call& c) { return cell(c, kind); });
}

}  // namespace

void addRecurrent(Operators& table) {
    add(table, "lstm", "lstm_cell", {"LSTM", {0, 3, 1, 2}, {}});
    add(table, "gru", "gru_cell", {"GRU", {1, 0, 2}, {}});
    add(table, "rnn_tanh", "rnn_tanh_cell", {"RNN", {0}, "Tanh"});
    add(table, "rnn_relu", "rnn_relu_cell", {"RNN", {0}, "Relu"});
}

}  // namespace ember::torchscript
