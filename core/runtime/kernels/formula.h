#pragma once

#include "core/runtime/engine/workspace.h"
#include "core/runtime/kernels/elementwise.h"

namespace ember::runtime {

/// Elementwise operations on f32 that broadcast, and reductions along the last axis. They are computed together, a
/// block at a time, so that what lies between them stays in the cache.
struct Formula {
    /// Keeps its axis, with the size 1.
    struct Reduction {
        bool averages = false;
        Index axis = -1;
    };
    /// The operands count the inputs first, and then the terms. A term with one operand names it twice.
    struct Term {
        std::variant<onednn::Binary, simd::Function, Reduction> operation;
        std::size_t first = 0;
        std::size_t second = 0;
    };
    static constexpr std::size_t mostTerms = 24;

    std::size_t inputs = 0;
    std::vector<Term> terms;  ///< The last is the result.

    /// Gives the new term's number as an operand.
    std::size_t add(const Term& term) {
        terms.push_back(term);
        return inputs + terms.size() - 1;
    }
};

/// A formula for inputs of certain shapes.
class Evaluation {
public:
    Evaluation(Formula formula, const std::vector<Dims>& inputs);

    /// False where the shapes do not broadcast, a reduction has another axis, or one operation after another is faster.
    bool suits() const { return m_suits; }
    /// Takes aligned, row-major f32. The result reuses the buffer of an input that nothing else holds.
    Array run(Workspace& workspace, const std::vector<Array>& inputs) const;

private:
    struct Operand {
        Dims dims;
        bool varies = false;  ///< Along a row.
        Dims strides;         ///< Of an input, from row to row.
        std::size_t slot = 0;
        std::vector<std::size_t> pass;  ///< For a reduction and for the result: the varying terms that it needs.
    };
    class Cursor;

    bool findShapes();
    bool findRows();
    void findPasses();
    const Formula::Term& termOf(std::size_t operand) const { return m_formula.terms[operand - m_formula.inputs]; }
    bool reduces(std::size_t operand) const;

    Formula m_formula;
    std::vector<Operand> m_operands;
    Dims m_space;  ///< What all inputs broadcast to.
    Dims m_rows;   ///< Its axes ahead of those that make up a row.
    Index m_length = 1;
    bool m_reduces = false;
    bool m_suits = false;
};

/// One function of all elements, which reuses the buffer if nothing else holds it.
Array applied(Workspace& workspace, const simd::Function& function, const Array& floats);
/// Each row less its mean, over its deviation, times the scale, plus the shift. Those two broadcast. Absent where the
/// shapes do not suit an Evaluation.
Array standardisedRows(Workspace& workspace, const Array& rows, float epsilon, const Array& scale, const Array& shift);

}  // namespace ember::runtime
