#pragma once

#include "core/graph/passes/patterns.h"
#include "core/runtime/engine/plan.h"

namespace ember::runtime {

/// One pass over a plan. A pattern is replaced at its last step; the others are then unread, and are dropped after
/// the pass. Only steps that give f32 of a known shape take part.
class Rewriter : public PatternMatcher<Step, ValueId> {
public:
    Rewriter(Plan& plan, bool hidesNan);

    const bool mayHideNan;

    const Array& typeOf(ValueId id) const { return m_plan.values[id].array; }
    Lifetime lifetimeOf(ValueId id) const { return m_plan.values[id].lifetime; }
    bool isConstant(ValueId id) const { return id == noValue || m_plan.values[id].isConstant(); }
    std::optional<double> scalarOf(const ValueId& id) const override;
    /// A finite constant that broadcasts along one axis of `dims` only, with a value for each index there; else empty.
    std::vector<double> listAlong(ValueId id, const Dims& dims, std::size_t axis) const;

    /// The step that gives a value of any type.
    const Step* anyMaker(ValueId id) const { return id < m_makers.size() ? m_makers[id] : nullptr; }
    const Step* soleReader(ValueId id) const;
    const std::vector<const Step*>& readersOf(ValueId id) const { return m_readers[id].steps; }

    ValueId addConstant(const std::vector<double>& values);
    /// Puts `fused` in the place of `last`, with its outputs. The first of the parts does the most work.
    void replace(const Step& last, Step fused, const Parts& parts);
    /// Puts `fused`, which has the outputs of all the parts, in the place of the first.
    void join(Step fused, const Parts& parts);
    /// For a step that only reads other values, and stands for more nodes.
    void extend(const Step& step, Step fused, const Parts& absorbed);
    bool hasReplaced() const { return m_hasReplaced; }

protected:
    const Step* makerOf(const ValueId& id, std::size_t readers) const override;
    std::string_view opOf(const Step& step) const override { return step.kernel->op; }
    const GraphNode& nodeOf(const Step& step) const override { return *step.node; }
    const std::vector<ValueId>& inputsOf(const Step& step) const override { return step.inputs; }
    bool averagesLastAxis(const Step& mean) const override;

private:
    struct Readers {
        std::size_t count = 0;
        const Step* last = nullptr;  ///< Null stands for the plan's caller.
        std::vector<const Step*> steps;
    };

    Plan& m_plan;
    std::vector<const Step*> m_makers;
    std::vector<Readers> m_readers;
    bool m_hasReplaced = false;
};

using Parts = Rewriter::Parts;
using Product = Rewriter::Product;

bool takesPart(const Step& step);
/// The input of a step with two that is not `id`.
ValueId otherInput(const Step& step, ValueId id);

// Each looks for its pattern around one step.
void fuseActivation(Rewriter& plan, const Step& step);
void fuseLayerNorm(Rewriter& plan, const Step& step);
void fusePadding(Rewriter& plan, const Step& step);
void fuseAttention(Rewriter& plan, const Step& step);
void fuseTail(Rewriter& plan, const Step& step);
void fuseStoredTail(Rewriter& plan, const Step& step);
void fuseGate(Rewriter& plan, const Step& step);
void joinProducts(Rewriter& plan, const Step& step);
void fuseNormAhead(Rewriter& plan, const Step& step);
void fuseRotation(Rewriter& plan, const Step& step);
void skipMaskExpansion(Rewriter& plan, const Step& step);

}  // namespace ember::runtime
