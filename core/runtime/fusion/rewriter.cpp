#include "core/runtime/fusion/rewriter.h"

#include "core/graph/decoding.h"
#include "core/runtime/fusion/chains.h"
#include "core/runtime/fusion/hybrids.h"
#include "core/runtime/fusion/inverted_block.h"
#include "core/runtime/fusion/picked_rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ember::runtime {
namespace {

/// Whether a step hands its first input on as it is.
bool changesNothing(const Step& step, const Plan& plan) {
    const std::string_view op = step.kernel->op;
    const bool isInert = op == "Dropout" && step.inputs.size() < 3;
    if (step.types.empty() || step.inputs.empty() || step.inputs[0] == noValue || step.outputs[0] == noValue ||
        !(isInert || op == "Cast" || op == "Expand" || step.kernel->trait == Kernel::Trait::View))
        return false;
    const Array& input = plan.values[step.inputs[0]].array;
    return input.elementType() == step.types[0].elementType() && input.dims == step.types[0].dims;
}

void bypassIdleSteps(Plan& plan) {
    std::map<ValueId, ValueId> sources;
    const auto redirect = [&](std::vector<ValueId>& ids) {
        for (ValueId& id : ids)
            id = sources.contains(id) ? sources[id] : id;
    };
    for (Step& step : plan.steps) {
        redirect(step.inputs);
        if (changesNothing(step, plan))
            sources[step.outputs[0]] = step.inputs[0];
    }
    redirect(plan.outputs);
}

}  // namespace

bool takesPart(const Step& step) {
    return step.types.size() == 1 && step.types[0].count() > 0 && step.types[0].elementType() == ElementType::F32 &&
           step.outputs[0] != noValue && (step.opset >= 7 || step.node->find("broadcast") == nullptr);
}

ValueId otherInput(const Step& step, ValueId id) {
    return step.inputs[step.inputs[0] == id ? 1 : 0];
}

Rewriter::Rewriter(Plan& plan, bool hidesNan)
    : mayHideNan(hidesNan), m_plan(plan), m_makers(plan.values.size()), m_readers(plan.values.size()) {
    for (const Step& step : plan.steps) {
        for (const ValueId id : step.inputs) {
            if (id == noValue || m_readers[id].last == &step)
                continue;
            ++m_readers[id].count;
            m_readers[id].steps.push_back(m_readers[id].last = &step);
        }
        if (!step.outputs.empty() && step.outputs[0] != noValue)
            m_makers[step.outputs[0]] = &step;
    }
    for (const ValueId id : plan.outputs) {
        ++m_readers[id].count;
        m_readers[id].last = nullptr;
    }
}

std::optional<double> Rewriter::scalarOf(const ValueId& id) const {
    if (id == noValue || !isConstant(id) || !typeOf(id).isTensor() || typeOf(id).count() != 1)
        return std::nullopt;
    return realsOf(typeOf(id))[0];
}

std::vector<double> Rewriter::listAlong(ValueId id, const Dims& dims, std::size_t axis) const {
    if (id == noValue || !isConstant(id) || typeOf(id).rank() > dims.size())
        return {};
    const Array& array = typeOf(id);
    const std::size_t back = dims.size() - axis;
    if (array.count() != 1 &&
        (array.count() != dims[axis] || back > array.rank() || array.dims[array.rank() - back] != dims[axis]))
        return {};
    std::vector<double> values = realsOf(array);
    values.resize(dims[axis], values[0]);
    return std::ranges::all_of(values, [](double x) { return std::isfinite(x); }) ? values : std::vector<double>();
}

const Step* Rewriter::makerOf(const ValueId& id, std::size_t readers) const {
    const Step* step = id < m_makers.size() && m_readers[id].count == readers ? m_makers[id] : nullptr;
    return step != nullptr && takesPart(*step) ? step : nullptr;
}

const Step* Rewriter::soleReader(ValueId id) const {
    return id < m_readers.size() && m_readers[id].count == 1 ? m_readers[id].last : nullptr;
}

bool Rewriter::averagesLastAxis(const Step& mean) const {
    Dims dims = typeOf(mean.inputs[0]).dims;
    return !dims.empty() && std::exchange(dims.back(), 1) > 1 && dims == mean.types[0].dims;
}

ValueId Rewriter::addConstant(const std::vector<double>& values) {
    const auto floats = std::make_shared<std::vector<float>>(values.begin(), values.end());
    Array array = describeArray(ElementType::F32, {std::ssize(values)});
    array.data = reinterpret_cast<std::byte*>(floats->data());
    array.owner = floats;
    m_plan.values.push_back({std::move(array), Lifetime::Plan});
    return m_plan.values.size() - 1;
}

void Rewriter::replace(const Step& last, Step fused, const Parts& parts) {
    fused.outputs = last.outputs;
    fused.types = last.types;
    fused.origins.clear();
    extend(last, std::move(fused), parts);
}

void Rewriter::extend(const Step& step, Step fused, const Parts& absorbed) {
    for (const Step* part : absorbed) {
        for (const std::size_t origin : part->origins) {
            if (std::ranges::count(fused.origins, origin) == 0)
                fused.origins.push_back(origin);
        }
    }
    m_hasReplaced = true;
    m_plan.steps[&step - m_plan.steps.data()] = std::move(fused);
}

void Rewriter::join(Step fused, const Parts& parts) {
    extend(*parts.front(), std::move(fused), parts);
    for (const Step* part : std::span(parts).subspan(1))
        m_plan.steps[part - m_plan.steps.data()].outputs = {noValue};
}

void fuse(Plan& plan, bool mayHideNan) {
    bypassIdleSteps(plan);
    dropUnneededSteps(plan);
    std::vector patterns{fuseCausalConvolution, fuseActivation, fuseLayerNorm, fusePadding, fuseAttention, fuseTail};
    const auto has = [&](std::string_view op) {
        return std::ranges::any_of(plan.steps, [&](const Step& step) { return step.kernel->op == op; });
    };
    if (has("Conv"))
        patterns.push_back(fuseInvertedBlock);
    if (has("Attention"))
        patterns.push_back(skipMaskExpansion);
    if (has(decoding::attention))
        patterns.push_back(fuseRotation);
    if (has(storedProduct.op))
        patterns.insert(patterns.end(), {fuseStoredTail, fuseGate, joinProducts, fuseNormAhead});
    std::optional<Rewriter> rewriter;
    for (const auto pattern : patterns) {
        if (!rewriter)
            rewriter.emplace(plan, mayHideNan);
        for (const Step& step : plan.steps) {
            if (takesPart(step))
                pattern(*rewriter, step);
        }
        if (rewriter->hasReplaced()) {
            rewriter.reset();
            dropUnneededSteps(plan);
        }
    }
    // A decoder's steps are too small to gain.
    if (!mayHideNan)
        return;
    pickRowsEarly(plan);
    // Last, as it would take in what the patterns look for.
    fuseChains(plan);
}

}  // namespace ember::runtime
