#include "core/runtime/kernels/formula.h"

#include <algorithm>
#include <utility>

namespace ember::runtime {
namespace {

/// A few of these fit in the first-level cache.
constexpr Index blockLength = 1024;
/// Below this, the steps from row to row take longer than the arithmetic.
constexpr Index shortestRow = 16;

bool broadcastInto(Dims& dims, const Dims& other) {
    dims.insert(dims.begin(), std::max(dims.size(), other.size()) - dims.size(), 1);
    auto size = dims.end() - std::ssize(other);
    for (const Index each : other) {
        if (each != 1 && *size != 1 && each != *size)
            return false;
        *size = each == 1 ? *size : each;
        ++size;
    }
    return true;
}

/// Of the axis that is `back` from the end.
Index sizeAt(const Dims& dims, std::size_t back) {
    return back <= dims.size() ? dims[dims.size() - back] : 1;
}

}  // namespace

/// One thread's place in the rows, with room for a block of each term.
class Evaluation::Cursor {
public:
    Cursor(const Evaluation& evaluation, const std::vector<Array>& inputs) : m_of(evaluation), m_inputs(inputs) {}

    /// Computes the terms that are single numbers along this row.
    void enter(Index row) {
        for (std::size_t index = 0; index < m_of.m_operands.size(); ++index) {
            const Operand& operand = m_of.m_operands[index];
            if (index < m_inputs.size()) {
                m_starts[index] = m_inputs[index].floats() + offsetAt(row, m_of.m_rows, operand.strides);
                m_values[index] = m_starts[index];
            } else if (m_of.reduces(index)) {
                reduce(index);
            } else if (!operand.varies) {
                compute(index, 1, &m_numbers[index]);
            }
        }
    }

    void write(Index begin, Index end, float* row) {
        const std::size_t last = m_of.m_operands.size() - 1;
        if (!m_of.m_operands[last].varies) {
            *row = m_numbers[last];
            return;
        }
        for (; begin < end; begin += blockLength) {
            const Index count = std::min(blockLength, end - begin);
            computePass(last, begin, count);
            compute(last, count, row + begin);
        }
    }

private:
    void compute(std::size_t index, Index count, float* target) {
        const auto& [operation, first, second] = m_of.termOf(index);
        if (const auto* kind = std::get_if<onednn::Binary>(&operation))
            simd::combine(*kind, m_values[first], m_of.m_operands[first].varies ? 1 : 0, m_values[second],
                          m_of.m_operands[second].varies ? 1 : 0, target, count);
        else
            simd::apply(std::get<simd::Function>(operation), m_values[first], count, target);
        m_values[index] = target;
    }

    void computePass(std::size_t goal, Index begin, Index count) {
        for (std::size_t index = 0; index < m_inputs.size(); ++index)
            m_values[index] = m_starts[index] + (m_of.m_operands[index].varies ? begin : 0);
        for (const std::size_t index : m_of.m_operands[goal].pass)
            compute(index, count, m_blocks[m_of.m_operands[index].slot]);
    }

    void reduce(std::size_t index) {
        const Formula::Term& term = m_of.termOf(index);
        double total = 0;
        for (Index begin = 0; begin < m_of.m_length; begin += blockLength) {
            const Index count = std::min(blockLength, m_of.m_length - begin);
            computePass(index, begin, count);
            total += simd::sum(m_values[term.first], count);
        }
        const bool averages = std::get<Formula::Reduction>(term.operation).averages;
        m_numbers[index] = static_cast<float>(averages ? total / static_cast<double>(m_of.m_length) : total);
        m_values[index] = &m_numbers[index];
    }

    static constexpr std::size_t mostOperands = 3 * Formula::mostTerms;

    alignas(64) float m_blocks[Formula::mostTerms][blockLength];
    const Evaluation& m_of;
    const std::vector<Array>& m_inputs;
    const float* m_starts[mostOperands];
    const float* m_values[mostOperands];
    float m_numbers[mostOperands];
};

Evaluation::Evaluation(Formula formula, const std::vector<Dims>& inputs) : m_formula(std::move(formula)) {
    for (const Dims& dims : inputs)
        m_operands.push_back({dims});
    m_suits = findShapes() && findRows();
    if (m_suits)
        findPasses();
}

bool Evaluation::reduces(std::size_t operand) const {
    return operand >= m_formula.inputs && std::holds_alternative<Formula::Reduction>(termOf(operand).operation);
}

bool Evaluation::findShapes() {
    if (!std::ranges::all_of(m_operands, [&](const Operand& input) { return broadcastInto(m_space, input.dims); }))
        return false;
    for (const Formula::Term& term : m_formula.terms) {
        Dims dims = m_operands[term.first].dims;
        broadcastInto(dims, m_operands[term.second].dims);
        if (const auto* reduction = std::get_if<Formula::Reduction>(&term.operation)) {
            if (dims.empty() || (reduction->axis != -1 && reduction->axis != std::ssize(dims) - 1) ||
                std::exchange(dims.back(), 1) == 1)
                return false;
            m_reduces = true;
        }
        m_operands.push_back({std::move(dims)});
    }
    // The product of absurd sizes may overflow; making the result refuses those.
    double volume = 1;
    for (const Index size : m_space)
        volume *= static_cast<double>(size);
    return volume > 0 && volume < 0x1p48;
}

bool Evaluation::findRows() {
    // A row takes in the last axes for as long as each input either has them all or repeats along them all.
    m_rows = m_space;
    for (std::size_t back = 1; back <= (m_reduces ? 1 : m_space.size()); ++back, m_rows.pop_back()) {
        if (m_rows.back() == 1)
            continue;
        const auto agrees = [&](const Operand& each) { return each.varies == (sizeAt(each.dims, back) > 1); };
        if (m_length > 1 && !std::ranges::all_of(m_operands, agrees))
            break;
        for (Operand& operand : m_operands)
            operand.varies = sizeAt(operand.dims, back) > 1;
        m_length *= m_rows.back();
    }
    for (std::size_t index = 0; index < m_operands.size(); ++index) {
        Operand& operand = m_operands[index];
        if (index < m_formula.inputs)
            operand.strides = broadcastStrides(operand.dims, m_space);
        else if (operand.varies && volumeOf(operand.dims) != volumeOf(m_space))
            return false;  // It would be computed again for each row.
    }
    return m_length >= shortestRow || volumeOf(m_rows) <= shortestRow;
}

void Evaluation::findPasses() {
    const std::size_t count = m_operands.size();
    std::vector<std::size_t> lastReaders(count);
    for (std::size_t index = m_formula.inputs; index < count; ++index)
        lastReaders[termOf(index).first] = lastReaders[termOf(index).second] = index;
    std::array<std::size_t, Formula::mostTerms> takenUntil{};
    for (std::size_t index = m_formula.inputs; index < count; ++index) {
        Operand& operand = m_operands[index];
        if (operand.varies) {
            while (takenUntil[operand.slot] > index)
                ++operand.slot;
            takenUntil[operand.slot] = lastReaders[index];
        }
        if (!reduces(index) && index + 1 < count)
            continue;
        std::vector<bool> isNeeded(count);
        for (std::size_t each = index + 1; each-- > m_formula.inputs;) {
            if (each < index && !(isNeeded[each] && m_operands[each].varies))
                continue;
            isNeeded[termOf(each).first] = isNeeded[termOf(each).second] = true;
            if (each < index)
                operand.pass.insert(operand.pass.begin(), each);
        }
    }
}

Array Evaluation::run(Workspace& workspace, const std::vector<Array>& inputs) const {
    const Operand& last = m_operands.back();
    const auto spare = std::ranges::find_if(
        inputs, [&](const Array& input) { return input.owner.use_count() == 1 && input.dims == last.dims; });
    Array result = spare != inputs.end() && last.varies ? *spare : workspace.make(DType::F32, last.dims);
    const Index piece = m_reduces ? m_length : std::min(m_length, 16 * blockLength);
    const Index pieces = (m_length + piece - 1) / piece;
    const Index cost = piece * std::ssize(m_formula.terms) / 4;
    workspace.parallel(volumeOf(m_rows) * pieces, cost, [&](Index begin, Index end) {
        Cursor cursor(*this, inputs);
        for (Index item = begin; item < end; ++item) {
            const Index row = item / pieces;
            const Index first = item % pieces * piece;
            cursor.enter(row);
            cursor.write(first, std::min(m_length, first + piece),
                         result.floats() + row * (last.varies ? m_length : 1));
        }
    });
    return result;
}

Array applied(Workspace& workspace, const simd::Function& function, const Array& floats) {
    Array result = floats.owner.use_count() == 1 ? floats : workspace.make(DType::F32, floats.dims);
    workspace.parallel(floats.count(), 1, [&](Index begin, Index end) {
        for (; begin < end; begin += blockLength)
            simd::apply(function, floats.floats() + begin, std::min(blockLength, end - begin), result.floats() + begin);
    });
    return result;
}

Array standardisedRows(Workspace& workspace, const Array& rows, float epsilon, const Array& scale, const Array& shift) {
    using enum onednn::Binary;
    enum Input : std::size_t { Rows, Epsilon, Scale, Shift };
    const std::vector<Array> inputs{rows, workspace.scalar(epsilon, DType::F32), scale, shift};
    Formula formula{inputs.size()};
    const auto meanOf = [&](std::size_t x) { return formula.add({Formula::Reduction{.averages = true}, x, x}); };
    const std::size_t centred = formula.add({Subtract, Rows, meanOf(Rows)});
    const std::size_t variance = formula.add({Add, meanOf(formula.add({Multiply, centred, centred})), Epsilon});
    const std::size_t deviation = formula.add({Eltwise{Eltwise::Kind::Sqrt}, variance, variance});
    formula.add({Add, formula.add({Multiply, formula.add({Divide, centred, deviation}), Scale}), Shift});
    const Evaluation evaluation(formula, {rows.dims, {}, scale.dims, shift.dims});
    return evaluation.suits() ? evaluation.run(workspace, inputs) : Array();
}

}  // namespace ember::runtime
