#include "core/runtime/kernels/toolkit.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ember::runtime {
namespace {

struct Gate {
    const UnaryFunction* function = nullptr;
    double alpha = 0;
    double beta = 0;

    double operator()(double x) const { return function->ofReal(x, alpha, beta); }
};

/// Those of all directions. Each takes the next alpha and beta only if it has such a parameter.
std::vector<Gate> gatesOf(const Attributes& attributes, const std::vector<std::string>& defaults, Index directions) {
    std::vector<std::string> names = attributes.texts("activations");
    for (Index direction = 0; attributes.texts("activations").empty() && direction < directions; ++direction)
        names.insert(names.end(), defaults.begin(), defaults.end());
    require(names.size() >= defaults.size() * directions, "it names too few activations");
    const std::array lists{attributes.reals("activation_alpha"), attributes.reals("activation_beta")};
    std::array<std::size_t, 2> used{};
    const auto next = [&](std::size_t list, const UnaryFunction::Parameter& parameter) {
        return parameter.name.empty() || used[list] == lists[list].size() ? parameter.fallback
                                                                          : lists[list][used[list]++];
    };
    std::vector<Gate> gates;
    for (const std::string& name : names) {
        const UnaryFunction* function = unaryFunctionNamed(name);
        require(function != nullptr, "the activation '" + name + "' is unknown");
        gates.push_back({function, next(0, function->first), next(1, function->second)});
    }
    return gates;
}

/// One direction of an RNN, a GRU or an LSTM, which have one, three and four blocks of rows in their weights.
class Recurrence {
public:
    Recurrence(Call& call, Index blocks, Index direction, Index directions, std::span<const Gate> gates)
        : m_call(call), m_blocks(blocks), m_hidden(call.dims(1)[1] / blocks), m_gates(gates), m_direction(direction),
          m_directions(directions), m_batchFirst(call.attributes().flag("layout")),
          m_batch(call.dims(0)[m_batchFirst ? 0 : 1]), m_clip(call.attributes().real("clip", INFINITY)),
          m_resetsLast(call.attributes().flag("linear_before_reset")),
          m_couples(call.attributes().flag("input_forget")), m_bias(share(3, 2 * blocks * m_hidden)),
          m_peepholes(share(7, 3 * m_hidden)) {
        state = initial(5);
        cell = initial(6);
        m_weights = call.sliced(call.as(2, computeTypeOf(call.dtype())), 0, direction, 1)
                        .withDims({blocks * m_hidden, m_hidden});
        if (blocks == 3 && !m_resetsLast) {
            m_candidateWeights = call.sliced(m_weights, 0, 2 * m_hidden, m_hidden);
            m_weights = call.sliced(m_weights, 0, 0, 2 * m_hidden);
        }
    }

    /// `inputs` points to each sequence's product with the input weights, and is null for one that has ended.
    void advance(const std::vector<const double*>& inputs) {
        const Array recurrent = times(state, m_weights);
        const Index width = recurrent.dims[1];
        const auto sumAt = [&](Index sequence, Index row) {
            return inputs[sequence][row] + m_bias[row] + recurrent.doubles()[sequence * width + row] +
                   m_bias[m_blocks * m_hidden + row];
        };
        Array candidates;
        if (m_candidateWeights.isTensor()) {
            const Array reset = m_call.copied(state);
            forEachUnit(inputs, [&](Index sequence, Index unit, Index at) {
                reset.doubles()[at] *= gate(0, sumAt(sequence, m_hidden + unit));
            });
            candidates = times(reset, m_candidateWeights);
        }
        forEachUnit(inputs, [&](Index sequence, Index unit, Index at) {
            const auto sum = [&](Index block) { return sumAt(sequence, block * m_hidden + unit); };
            double& hidden = state.doubles()[at];
            if (m_blocks == 1) {
                hidden = gate(0, sum(0));
            } else if (m_blocks == 3) {
                const Index row = 2 * m_hidden + unit;
                const double bias = m_bias[3 * m_hidden + row];
                const double recalled = m_resetsLast
                                            ? gate(0, sum(1)) * (recurrent.doubles()[sequence * width + row] + bias)
                                            : candidates.doubles()[at] + bias;
                hidden = std::lerp(gate(1, inputs[sequence][row] + m_bias[row] + recalled), hidden, gate(0, sum(0)));
            } else {
                double& memory = cell.doubles()[at];
                const double admit = gate(0, sum(0) + m_peepholes[unit] * memory);
                const double keep = m_couples ? 1 - admit : gate(0, sum(2) + m_peepholes[2 * m_hidden + unit] * memory);
                memory = keep * memory + admit * gate(1, sum(3));
                hidden = gate(0, sum(1) + m_peepholes[m_hidden + unit] * memory) * m_gates[2](memory);
            }
        });
    }

    Array state;  ///< f64 [batch, hidden]
    Array cell;

private:
    double gate(std::size_t index, double x) const { return m_gates[index](std::min(std::max(x, -m_clip), m_clip)); }

    template <typename Work>
    void forEachUnit(const std::vector<const double*>& inputs, Work work) const {
        for (Index at = 0; at < m_batch * m_hidden; ++at) {
            if (inputs[at / m_hidden] != nullptr)
                work(at / m_hidden, at % m_hidden, at);
        }
    }

    Array times(const Array& values, const Array& weights) const {
        return m_call.converted(multiplied(m_call, m_call.converted(values, weights.dtype), weights, true), DType::F64);
    }

    std::vector<double> share(std::size_t input, Index length) const {
        const std::vector<double> all = m_call.reals(input, m_directions * length, 0);
        return {all.begin() + m_direction * length, all.begin() + (m_direction + 1) * length};
    }

    Array initial(std::size_t input) const {
        const Dims dims = m_batchFirst ? Dims{m_batch, m_directions, m_hidden} : Dims{m_directions, m_batch, m_hidden};
        const Array all = m_call.fromReals(m_call.reals(input, volumeOf(dims), 0), dims);
        return m_call.sliced(all, m_batchFirst ? 1 : 0, m_direction, 1).withDims({m_batch, m_hidden});
    }

    Call& m_call;
    Index m_blocks;
    Index m_hidden;
    std::span<const Gate> m_gates;
    Index m_direction;
    Index m_directions;
    bool m_batchFirst;
    Index m_batch;
    double m_clip;
    bool m_resetsLast;
    bool m_couples;
    std::vector<double> m_bias;
    std::vector<double> m_peepholes;
    Array m_weights;
    Array m_candidateWeights;  ///< Of a GRU that resets its state before the product.
};

void recur(Call& call, Index blocks, const std::vector<std::string>& defaults) {
    const bool batchFirst = call.attributes().flag("layout");
    const Array source = batchFirst ? call.moved(call.input(0), 0, 1) : call.input(0);
    const Index steps = source.dims[0];
    const Index batch = source.dims[1];
    const Index directions = call.dims(1)[0];
    const Index hidden = call.dims(1)[1] / blocks;
    const Integers lengths = call.has(4) ? call.integers(4) : Integers(batch, steps);
    require(std::ssize(lengths) == batch && std::ranges::min(lengths) >= 0 && std::ranges::max(lengths) <= steps,
            "the lengths do not fit the sequences");
    const std::vector<Gate> gates = gatesOf(call.attributes(), defaults, directions);
    const Array outputs = call.zeros(DType::F64, {steps, directions, batch, hidden});
    std::vector<Array> states;
    std::vector<Array> cells;
    for (Index direction = 0; direction < directions; ++direction) {
        const bool backwards = direction == 1 || call.attributes().text("direction") == "reverse";
        const Array projected = call.converted(multiplied(call, source.withDims({steps * batch, source.dims[2]}),
                                                          call.sliced(call.input(1), 0, direction, 1), true),
                                               DType::F64);
        Recurrence recurrence(call, blocks, direction, directions,
                              std::span(gates).subspan(direction * defaults.size()));
        std::vector<const double*> inputs(batch);
        for (Index step = 0; step < steps; ++step) {
            const auto timeOf = [&](Index sequence) { return backwards ? lengths[sequence] - 1 - step : step; };
            for (Index sequence = 0; sequence < batch; ++sequence)
                inputs[sequence] = step < lengths[sequence]
                                       ? projected.doubles() + (timeOf(sequence) * batch + sequence) * blocks * hidden
                                       : nullptr;
            recurrence.advance(inputs);
            for (Index sequence = 0; sequence < batch; ++sequence) {
                if (inputs[sequence] != nullptr)
                    std::copy_n(recurrence.state.doubles() + sequence * hidden, hidden,
                                outputs.doubles() +
                                    ((timeOf(sequence) * directions + direction) * batch + sequence) * hidden);
            }
        }
        // A sequence without steps has no last state, and onnxruntime gives zeros for it.
        for (Index sequence = 0; sequence < batch; ++sequence) {
            for (const Array* last : {&recurrence.state, &recurrence.cell})
                std::fill_n(last->doubles() + sequence * hidden, lengths[sequence] == 0 ? hidden : 0, 0);
        }
        states.push_back(recurrence.state);
        cells.push_back(recurrence.cell);
    }
    call.give(0, batchFirst ? call.moved(outputs, 2, 0) : outputs);
    call.give(1, call.stacked(states, batchFirst ? 1 : 0));
    call.give(2, call.stacked(cells, batchFirst ? 1 : 0));
}

}  // namespace

Kernels recurrentKernels() {
    return {{"RNN", [](Call& call) { recur(call, 1, {"Tanh"}); }},
            {"GRU", [](Call& call) { recur(call, 3, {"Sigmoid", "Tanh"}); }},
            {"LSTM", [](Call& call) { recur(call, 4, {"Sigmoid", "Tanh", "Tanh"}); }}};
}

}  // namespace ember::runtime
