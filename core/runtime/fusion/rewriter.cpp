#include "core/runtime/fusion/rewriter.h"

#include "core/runtime/fusion/fusion.h"

#include <algorithm>
#include <cmath>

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
    return input.typeName() == step.types[0].typeName() && input.dims == step.types[0].dims;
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
    return step.types.size() == 1 && step.types[0].count() > 0 && step.types[0].typeName() == "f32" &&
           step.outputs[0] != noValue && (step.opset >= 7 || step.node->find("broadcast") == nullptr);
}

ValueId otherInput(const Step& step, ValueId id) {
    return step.inputs[step.inputs[0] == id ? 1 : 0];
}

Rewriter::Rewriter(Plan& plan) : m_plan(plan), m_makers(plan.values.size()), m_readers(plan.values.size()) {
    for (const Step& step : plan.steps) {
        for (const ValueId id : std::set(step.inputs.begin(), step.inputs.end())) {
            if (id != noValue)
                m_readers[id].push_back(&step);
        }
        if (!step.outputs.empty() && step.outputs[0] != noValue)
            m_makers[step.outputs[0]] = &step;
    }
    for (const ValueId id : plan.outputs)
        m_readers[id].push_back(nullptr);
}

std::optional<double> Rewriter::scalarOf(ValueId id) const {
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

const Step* Rewriter::maker(ValueId id, std::string_view op, std::size_t readers) const {
    const Step* step = id < m_makers.size() && m_readers[id].size() == readers ? m_makers[id] : nullptr;
    return step != nullptr && takesPart(*step) && (op.empty() || step->kernel->op == op) ? step : nullptr;
}

const Step* Rewriter::soleReader(ValueId id) const {
    return id < m_readers.size() && m_readers[id].size() == 1 ? m_readers[id][0] : nullptr;
}

Product Rewriter::productOf(ValueId id, Parts& parts) const {
    constexpr std::size_t mostParts = 24;
    if (const auto scalar = scalarOf(id))
        return {*scalar};
    const Step* step = maker(id);
    return step != nullptr && parts.size() < mostParts ? productOf(*step, parts) : Product{1, {id}};
}

Product Rewriter::productOf(const Step& step, Parts& parts) const {
    const std::string_view op = step.kernel->op;
    const double second = step.inputs.size() == 2 ? scalarOf(step.inputs[1]).value_or(0) : 0;
    if (op != "Mul" && !(op == "Div" && second != 0) && !(op == "Pow" && (second == 2 || second == 3)))
        return {1, {step.outputs[0]}};
    parts.push_back(&step);
    if (op == "Pow")
        return {1, std::vector(static_cast<std::size_t>(second), step.inputs[0])};
    Product product = productOf(step.inputs[0], parts);
    const Product other = op == "Div" ? Product{1 / second} : productOf(step.inputs[1], parts);
    product.coefficient *= other.coefficient;
    product.factors.insert(product.factors.end(), other.factors.begin(), other.factors.end());
    return product;
}

ValueId Rewriter::addConstant(const std::vector<double>& values) {
    const auto floats = std::make_shared<std::vector<float>>(values.begin(), values.end());
    Array array = describeArray("f32", {std::ssize(values)});
    array.data = reinterpret_cast<std::byte*>(floats->data());
    array.owner = floats;
    m_plan.values.push_back({std::move(array), true});
    return m_plan.values.size() - 1;
}

void Rewriter::replace(const Step& last, Step fused, const Parts& parts) {
    fused.outputs = last.outputs;
    fused.types = last.types;
    fused.origins.clear();
    std::set<std::size_t> seen;
    for (const Step* part : parts) {
        for (const std::size_t origin : part->origins) {
            if (seen.insert(origin).second)
                fused.origins.push_back(origin);
        }
    }
    m_plan.steps[&last - m_plan.steps.data()] = std::move(fused);
}

void fuse(Plan& plan) {
    bypassIdleSteps(plan);
    dropUnneededSteps(plan);
    for (const auto pattern : {fuseActivation, fuseLayerNorm, fusePadding, fuseAttention, fuseTail}) {
        Rewriter rewriter(plan);
        for (const Step& step : plan.steps) {
            if (takesPart(step))
                pattern(rewriter, step);
        }
        dropUnneededSteps(plan);
    }
}

}  // namespace ember::runtime
