#pragma once

#include "core/runtime/engine/plan.h"

namespace ember::runtime {

/// The steps that a pattern covers.
using Parts = std::vector<const Step*>;

/// A product of values and a number, however the graph has ordered its Mul, Div and Pow nodes.
struct Product {
    double coefficient = 1;
    std::vector<ValueId> factors;

    /// Exporters round their constants to a few digits.
    bool hasCoefficient(double wanted) const { return std::abs(coefficient - wanted) <= 2e-5 * std::abs(wanted); }
};

/// One pass over a plan. A pattern is replaced at its last step; the others are then unread, and are dropped after
/// the pass. Only steps that give f32 of a known shape take part.
class Rewriter {
public:
    explicit Rewriter(Plan& plan);

    const Array& typeOf(ValueId id) const { return m_plan.values[id].array; }
    bool isConstant(ValueId id) const { return id == noValue || m_plan.values[id].isConstant; }
    /// The value of a constant with one element.
    std::optional<double> scalarOf(ValueId id) const;
    /// A finite constant that broadcasts along one axis of `dims` only, with a value for each index there; else empty.
    std::vector<double> listAlong(ValueId id, const Dims& dims, std::size_t axis) const;

    /// The step that gives a value which just `readers` steps read. Null unless its operator is `op`, if that is given.
    const Step* maker(ValueId id, std::string_view op = {}, std::size_t readers = 1) const;
    /// The step that gives a value of any type.
    const Step* anyMaker(ValueId id) const { return id < m_makers.size() ? m_makers[id] : nullptr; }
    const Step* soleReader(ValueId id) const;
    Product productOf(ValueId id, Parts& parts) const;
    Product productOf(const Step& step, Parts& parts) const;

    ValueId addConstant(const std::vector<double>& values);
    /// Puts `fused` in the place of `last`, with its outputs. The first of the parts does the most work.
    void replace(const Step& last, Step fused, const Parts& parts);

private:
    Plan& m_plan;
    std::vector<const Step*> m_makers;
    std::vector<std::vector<const Step*>> m_readers;  ///< Null stands for the plan's caller.
};

bool takesPart(const Step& step);
/// The input of a step with two that is not `id`.
ValueId otherInput(const Step& step, ValueId id);

// Each looks for its pattern around one step.
void fuseActivation(Rewriter& plan, const Step& step);
void fuseLayerNorm(Rewriter& plan, const Step& step);
void fusePadding(Rewriter& plan, const Step& step);
void fuseAttention(Rewriter& plan, const Step& step);
void fuseTail(Rewriter& plan, const Step& step);

}  // namespace ember::runtime
