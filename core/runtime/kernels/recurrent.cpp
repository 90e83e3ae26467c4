#include "core/runtime/kernels/recurrent.h"

#include "core/base/parallel.h"
#include "core/runtime/dense/product.h"
#include "core/runtime/kernels/elementwise.h"
#include "core/runtime/kernels/toolkit.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace ember::runtime {
namespace {

/// An RNN, a GRU and an LSTM have so many blocks of rows in their weights.
enum Blocks : Index { Rnn = 1, Gru = 3, Lstm = 4 };

struct Gate {
    const UnaryFunction* function = nullptr;
    double alpha = 0;
    double beta = 0;
    std::optional<Eltwise> vectorised;
};

/// Those of all directions. Each takes the next alpha and beta only if it has such a parameter.
std::vector<Gate> gatesOf(const Attributes& attributes, Blocks blocks, Index directions) {
    using Names = std::vector<std::string>;
    const Names defaults = blocks == Rnn   ? Names{"Tanh"}
                           : blocks == Gru ? Names{"Sigmoid", "Tanh"}
                                           : Names{"Sigmoid", "Tanh", "Tanh"};
    Names names = attributes.texts("activations");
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
        if (function->first.name.empty())
            gates.back().vectorised = eltwiseOf({.op = std::string(function->name)});
    }
    gates.resize(defaults.size() * directions);
    return gates;
}

void combine(Binary kind, const float* a, const float* b, float* target, Index count) {
    simd::combine(kind, a, 1, b, 1, target, count);
}

void combine(Binary kind, const double* a, const double* b, double* target, Index count) {
    std::transform(a, a + count, b, target, [&](double x, double y) {
        return kind == Binary::Add ? x + y : kind == Binary::Subtract ? x - y : x * y;
    });
}

/// A GRU that resets its state before the product has a matrix of its own for the candidate.
enum class Matrix { OfInputs, OfStates, OfCandidate };

/// Sets `target` to the product of `count` rows and a matrix. `turn` counts the steps.
template <typename T>
using Product = std::function<void(Matrix matrix, Index direction, Index turn, const T* rows, Index count, T* target)>;

/// One run of a node, in f32 or f64.
template <typename T>
class Recurrence {
public:
    Recurrence(Call& call, Blocks blocks, Index directions, Index hidden, Product<T> product)
        : m_call(call), m_blocks(blocks), m_directions(directions), m_hidden(hidden), m_width(blocks * hidden),
          m_product(std::move(product)), m_batchFirst(call.attributes().flag("layout")),
          m_steps(call.dims(0)[m_batchFirst ? 1 : 0]), m_batch(call.dims(0)[m_batchFirst ? 0 : 1]),
          m_clip(call.attributes().real("clip", INFINITY)),
          m_resetsFirst(blocks == Gru && !call.attributes().flag("linear_before_reset")),
          m_couples(call.attributes().flag("input_forget")),
          m_reverses(call.attributes().text("direction") == "reverse"),
          m_gates(gatesOf(call.attributes(), blocks, directions)),
          m_lengths(call.has(4) ? call.integers(4) : Integers(m_batch, m_steps)),
          m_bias(given(3, {directions, 2 * m_width})),
          m_peepholes(call.has(7) ? given(7, {directions, 3 * hidden}) : Array()), m_states(initial(5)),
          m_cells(initial(6)) {
        require(std::ssize(m_lengths) == m_batch && std::ranges::min(m_lengths) >= 0 &&
                    std::ranges::max(m_lengths) <= m_steps,
                "the lengths do not fit the sequences");
    }

    /// Each direction, and each of `shares` parts of the batch, may have a thread of its own.
    void run(Index shares) {
        const Array values = m_call.as(0, dtype);
        const Array source = m_batchFirst ? m_call.moved(values, 0, 1) : values;
        m_projected = m_call.make(dtype, {m_directions, m_steps, m_batch, m_width});
        m_outputs = m_call.zeros(dtype, {m_steps, m_directions, m_batch, m_hidden});
        const Index cost = m_steps * m_batch * m_width * m_hidden / 8;
        const auto project = [&](Index direction) {
            if (m_steps > 0)
                m_product(Matrix::OfInputs, direction, 0, source.elements<T>(), m_steps * m_batch,
                          m_projected.elements<T>() + direction * m_steps * m_batch * m_width);
        };
        for (Index direction = 0; shares > 1 && direction < m_directions; ++direction)
            project(direction);
        m_call.parallel(m_directions * shares, cost / shares, [&](Index begin, Index end) {
            for (Index item = begin; item < end; ++item) {
                if (shares == 1)
                    project(item);
                recur(item / shares, item % shares * m_batch / shares, (item % shares + 1) * m_batch / shares);
            }
        });
        m_call.give(0, m_batchFirst ? m_call.moved(m_outputs, 2, 0) : m_outputs);
        m_call.give(1, m_batchFirst ? m_call.moved(m_states, 0, 1) : m_states);
        m_call.give(2, m_batchFirst ? m_call.moved(m_cells, 0, 1) : m_cells);
    }

private:
    static constexpr DType dtype = std::is_same_v<T, float> ? DType::F32 : DType::F64;

    /// One sequence at one step.
    struct Cell {
        Index direction;
        T* input;      ///< Its product with the weights.
        T* recurrent;  ///< That of the state.
        T* state;
        T* memory;
    };

    Array given(std::size_t input, const Dims& dims) const {
        if (!m_call.has(input) || m_call.stored(input).count() != volumeOf(dims))
            return m_call.fromReals(m_call.reals(input, volumeOf(dims), 0), dims, dtype);
        return m_call.as(input, dtype).withDims(dims);
    }

    /// [directions, batch, hidden]
    Array initial(std::size_t input) const {
        return m_call.copied(m_batchFirst ? m_call.moved(given(input, {m_batch, m_directions, m_hidden}), 0, 1)
                                          : given(input, {m_directions, m_batch, m_hidden}));
    }

    void recur(Index direction, Index first, Index end) const {
        const Index count = end - first;
        const Index width = m_resetsFirst ? 2 * m_hidden : m_width;
        const T* bias = m_bias.elements<T>() + direction * 2 * m_width;
        T* states = m_states.elements<T>() + (direction * m_batch + first) * m_hidden;
        T* cells = m_cells.elements<T>() + (direction * m_batch + first) * m_hidden;
        const Array room = m_call.zeros(dtype, {count, m_width + m_hidden});
        T* recurrent = room.elements<T>();
        T* candidates = recurrent + count * width;
        T* reset = recurrent + count * m_width;
        for (Index step = 0; step < m_steps; ++step) {
            m_call.progress().checkCancelled();
            const auto forEachCell = [&](auto work) {
                for (Index row = 0; row < count; ++row) {
                    const Index length = m_lengths[first + row];
                    const Index time = direction == 1 || m_reverses ? length - 1 - step : step;
                    if (step < length)
                        work(Cell{direction,
                                  m_projected.elements<T>() +
                                      ((direction * m_steps + time) * m_batch + first + row) * m_width,
                                  recurrent + row * width, states + row * m_hidden, cells + row * m_hidden},
                             row, time);
                }
            };
            m_product(Matrix::OfStates, direction, step, states, count, recurrent);
            forEachCell([&](const Cell& cell, Index row, Index) {
                add(cell.input, bias, m_width);
                add(cell.recurrent, bias + m_width, width);
                add(cell.input, cell.recurrent, m_blocks == Gru ? 2 * m_hidden : m_width);
                if (m_blocks == Gru)
                    applyGate(cell, 0, cell.input, 2 * m_hidden);
                if (m_resetsFirst)
                    combine(Binary::Multiply, cell.input + m_hidden, cell.state, reset + row * m_hidden, m_hidden);
            });
            if (m_resetsFirst)
                m_product(Matrix::OfCandidate, direction, step, reset, count, candidates);
            forEachCell([&](const Cell& cell, Index row, Index time) {
                if (m_blocks == Rnn)
                    std::copy_n(applyGate(cell, 0, cell.input, m_hidden), m_hidden, cell.state);
                else if (m_blocks == Lstm)
                    advanceLstm(cell);
                else if (m_resetsFirst)
                    advanceGru(cell, add(candidates + row * m_hidden, bias + m_width + 2 * m_hidden, m_hidden));
                else
                    advanceGru(cell, scale(cell.recurrent + 2 * m_hidden, cell.input + m_hidden));
                std::copy_n(cell.state, m_hidden,
                            m_outputs.elements<T>() +
                                ((time * m_directions + direction) * m_batch + first + row) * m_hidden);
            });
        }
        // A sequence without steps has no last state, and onnxruntime gives zeros for it.
        for (Index row = 0; row < count; ++row) {
            for (T* last : {states, cells})
                std::fill_n(last + row * m_hidden, m_lengths[first + row] == 0 ? m_hidden : 0, 0);
        }
    }

    void advanceGru(const Cell& cell, const T* recalled) const {
        const T* candidate = applyGate(cell, 1, add(cell.input + 2 * m_hidden, recalled, m_hidden), m_hidden);
        combine(Binary::Subtract, cell.state, candidate, cell.state, m_hidden);
        add(scale(cell.state, cell.input), candidate, m_hidden);
    }

    void advanceLstm(const Cell& cell) const {
        enum Block : Index { Admit, Show, Keep, Candidate };
        const auto gate = [&](Block block) {
            T* sums = cell.input + Index{block} * m_hidden;
            if (block != Candidate && m_peepholes.isTensor()) {
                const T* weights = m_peepholes.elements<T>() + (cell.direction * 3 + block) * m_hidden;
                combine(Binary::Multiply, weights, cell.memory, cell.recurrent, m_hidden);
                add(sums, cell.recurrent, m_hidden);
            }
            return applyGate(cell, block == Candidate ? 1 : 0, sums, m_hidden);
        };
        T* admit = gate(Admit);
        T* keep = m_couples ? cell.input + Keep * m_hidden : gate(Keep);
        if (m_couples)
            std::transform(admit, admit + m_hidden, keep, [](T share) { return 1 - share; });
        add(scale(cell.memory, keep), scale(admit, gate(Candidate)), m_hidden);
        std::copy_n(cell.memory, m_hidden, cell.state);
        scale(applyGate(cell, 2, cell.state, m_hidden), gate(Show));
    }

    // These work in place, and give their values back.

    static T* add(T* values, const T* terms, Index count) {
        combine(Binary::Add, values, terms, values, count);
        return values;
    }

    T* scale(T* values, const T* factors) const {
        combine(Binary::Multiply, values, factors, values, m_hidden);
        return values;
    }

    T* applyGate(const Cell& cell, std::size_t index, T* values, Index count) const {
        const Gate& gate = m_gates[cell.direction * m_gates.size() / m_directions + index];
        if (index < 2 && m_clip != INFINITY)
            std::transform(values, values + count, values, [&](T x) { return std::min(std::max(x, -m_clip), m_clip); });
        if constexpr (dtype == DType::F32) {
            if (gate.vectorised) {
                dense::activate(*gate.vectorised, values, count);
                return values;
            }
        }
        std::transform(values, values + count, values,
                       [&](T x) { return static_cast<T>(gate.function->ofReal(x, gate.alpha, gate.beta)); });
        return values;
    }

    Call& m_call;
    Blocks m_blocks;
    Index m_directions;
    Index m_hidden;
    Index m_width;
    Product<T> m_product;
    bool m_batchFirst;
    Index m_steps;
    Index m_batch;
    T m_clip;
    bool m_resetsFirst;
    bool m_couples;
    bool m_reverses;
    std::vector<Gate> m_gates;
    Integers m_lengths;
    Array m_bias;
    Array m_peepholes;
    Array m_states;
    Array m_cells;
    Array m_projected;
    Array m_outputs;
};

/// A matrix of all directions: `rows` rows of an input, from `first` on.
struct Part {
    std::size_t input;
    Index first;
    Index rows;
};

/// By Matrix.
std::array<Part, 3> partsOf(Call& call, Blocks blocks) {
    const Index width = call.dims(1)[1];
    const Index apart = blocks == Gru && !call.attributes().flag("linear_before_reset") ? width / Gru : 0;
    return {{{1, 0, width}, {2, 0, width - apart}, {2, width - apart, apart}}};
}

/// [directions, panels]
Array packedPart(Call& call, const Part& part) {
    const std::string method = fmt::format("panels of input {} from row {}", part.input, part.first);
    if (part.rows == 0)
        return {};
    if (call.isConstant(part.input) && call.packed(part.input, method).isTensor())
        return call.packed(part.input, method);
    const Array weights = call.converted(call.input(part.input), DType::F32);
    const Index depth = weights.dims[2];
    Array packed = call.make(DType::F32, {weights.dims[0], dense::packedSize(depth, part.rows)},
                             call.isConstant(part.input) ? Memory::Use::Lasting : Memory::Use::Passing);
    call.parallel(depth > 0 ? weights.dims[0] : 0, packed.dims[1], [&](Index begin, Index end) {
        for (Index direction = begin; direction < end; ++direction)
            dense::pack({weights.floats() + (direction * weights.dims[1] + part.first) * depth, 1, depth}, depth,
                        part.rows, packed.floats() + direction * packed.dims[1]);
    });
    if (call.isConstant(part.input))
        call.keepPacked(part.input, method, packed);
    return packed;
}

Product<float> singleProducts(Call& call, const std::array<Part, 3>& parts) {
    const std::array packed{packedPart(call, parts[0]), packedPart(call, parts[1]), packedPart(call, parts[2])};
    return [&call, parts, packed](Matrix matrix, Index direction, Index turn, const float* rows, Index count,
                                  float* target) {
        const Array& panels = packed[static_cast<std::size_t>(matrix)];
        const Part& part = parts[static_cast<std::size_t>(matrix)];
        const Index depth = call.dims(part.input)[2];
        const dense::Multiplication product{
            count, depth, part.rows, {rows, depth}, panels.floats() + direction * panels.dims[1], target, part.rows};
        // Waking another thread takes as long as a step of a small layer.
        constexpr Index smallestShared = 1 << 21;
        if (depth == 0) {
            std::fill_n(target, count * part.rows, 0.0F);
        } else if (matrix == Matrix::OfInputs || count * panels.dims[1] >= smallestShared) {
            dense::multiply(call, product);
        } else {
            // Every other step starts at the end of the matrix, which is still in the cache.
            const Index strip = 4 * dense::panelWidth();
            const Index strips = (part.rows + strip - 1) / strip;
            for (Index index = 0; index < strips; ++index) {
                const Index column = (turn % 2 == 0 ? index : strips - 1 - index) * strip;
                dense::multiply(product.part(0, count, column, std::min(strip, part.rows - column)));
            }
        }
    };
}

Product<double> doubleProducts(Call& call, const std::array<Part, 3>& parts) {
    std::array<std::vector<Array>, 3> matrices;
    for (std::size_t index = 0; index < parts.size(); ++index) {
        const Part& part = parts[index];
        const Array all = call.moved(call.sliced(call.as(part.input, DType::F64), 1, part.first, part.rows), 2, 1);
        for (Index direction = 0; direction < all.dims[0]; ++direction)
            matrices[index].push_back(call.sliced(all, 0, direction, 1));
    }
    return [&call, matrices](Matrix matrix, Index direction, Index, const double* rows, Index count, double* target) {
        const Array& weights = matrices[static_cast<std::size_t>(matrix)][direction];
        const Index depth = weights.dims[1];
        const Array product = multiplied(call, call.fromReals({rows, rows + count * depth}, {count, depth}), weights);
        std::copy_n(product.doubles(), product.count(), target);
    };
}

template <Blocks Kind>
void recurrentLayer(Call& call) {
    const Dims& weights = call.dims(1);
    const Index directions = weights[0];
    const Index hidden = weights[1] / Kind;
    require(weights == Dims{directions, Kind * hidden, call.dims(0)[2]} &&
                call.dims(2) == Dims{directions, Kind * hidden, hidden},
            "the weights do not fit the input and each other");
    const std::array<Part, 3> parts = partsOf(call, Kind);
    const Index batch = call.dims(0)[call.attributes().flag("layout") ? 0 : 1];
    const Index shares = std::max<Index>(1, std::min<Index>(threadCount() / directions, batch));
    if (computeTypeOf(call.dtype()) == DType::F32)
        Recurrence<float>(call, Kind, directions, hidden, singleProducts(call, parts)).run(shares);
    else
        Recurrence<double>(call, Kind, directions, hidden, doubleProducts(call, parts)).run(shares);
}

}  // namespace

void runLstm(Call& call, const LstmProducts& products) {
    const auto product = [&](Matrix matrix, Index direction, Index, const float* rows, Index count, float* target) {
        (matrix == Matrix::OfInputs ? products.ofInputs : products.ofStates)(direction, rows, count, target);
    };
    Recurrence<float>(call, Lstm, products.directions, products.hidden, product).run(1);
}

Kernels recurrentKernels() {
    return {{"RNN", recurrentLayer<Rnn>}, {"GRU", recurrentLayer<Gru>}, {"LSTM", recurrentLayer<Lstm>}};
}

}  // namespace ember::runtime
