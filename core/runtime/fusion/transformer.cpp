// What leaves a transformer's layer with few steps, each of which starts the threads once.
#include "core/graph/decoding.h"
#include "core/runtime/engine/stored_weights.h"
#include "core/runtime/fusion/rewriter.h"

#include <algorithm>

namespace ember::runtime {
namespace {

ValueId inputAt(const Step& step, std::size_t index) {
    return index < step.inputs.size() ? step.inputs[index] : noValue;
}

Fusion fusionOf(const Step& step) {
    return step.fusion ? *step.fusion : Fusion();
}

bool isSingleProduct(const Step* step) {
    return step != nullptr && step->kernel == &storedProduct && takesPart(*step);
}

/// With neither a bias nor an addend.
bool isBareProduct(const Step* step) {
    return isSingleProduct(step) && inputAt(*step, Fusion::biasOf(0)) == noValue &&
           inputAt(*step, Fusion::addend) == noValue;
}

/// Whether it is a constant of f32 with one value for each index of the last axis.
bool isRowOf(const Rewriter& plan, ValueId id, const Dims& dims) {
    const Array& row = plan.typeOf(id);
    return plan.isConstant(id) && row.elementType() == ElementType::F32 && !dims.empty() && !row.dims.empty() &&
           row.rank() <= dims.size() && row.dims.back() == dims.back() && row.count() == dims.back();
}

std::optional<Eltwise> gateOf(const Step& step) {
    const std::optional<Eltwise> function =
        step.kernel == &fusedActivation ? step.fusion->activation : eltwiseOf(*step.node);
    const bool isGate = function && (function->kind == Eltwise::Kind::GeluTanh ||
                                     (function->kind == Eltwise::Kind::Swish && function->alpha == 1));
    return isGate ? function : std::nullopt;
}

/// The RotaryEmbedding behind the queries or the keys of an attention, if it splits them into the same heads.
const Step* rotationBehind(const Rewriter& plan, const Step& attention, std::size_t input, std::string_view heads) {
    const Step* rotation = plan.anyMaker(attention.inputs[input]);
    if (rotation == nullptr || rotation->kernel->op != "RotaryEmbedding" || !takesPart(*rotation) ||
        rotation->inputs.size() != 3 || rotation->inputs[1] == noValue || rotation->inputs[2] == noValue)
        return nullptr;
    const Attributes attributes(*rotation->node);
    const Dims& dims = rotation->types[0].dims;
    const Index count = Attributes(*attention.node).integer(heads);
    const Index stated = attributes.integer("rotary_embedding_dim", 0);
    const Index rotated = stated > 0 ? stated : dims[2] / count;
    const auto isTable = [&](ValueId id) {
        return plan.typeOf(id).elementType() == ElementType::F32 &&
               plan.typeOf(id).dims == Dims{1, dims[1], rotated / 2};
    };
    return attributes.integer("num_heads", 0) == count && rotated <= dims[2] / count && isTable(rotation->inputs[1]) &&
                   isTable(rotation->inputs[2])
               ? rotation
               : nullptr;
}

}  // namespace

void fuseStoredTail(Rewriter& plan, const Step& step) {
    if (!isSingleProduct(&step) || step.fusion)
        return;
    const Dims& dims = step.types[0].dims;
    ValueId bias = inputAt(step, Fusion::biasOf(0));
    ValueId addend = noValue;
    Parts parts{&step};
    while (addend == noValue) {
        const ValueId value = parts.back()->outputs[0];
        const Step* next = plan.soleReader(value);
        // A sum that another product has taken is no longer an Add.
        if (next == nullptr || next->kernel->op != "Add" || !takesPart(*next) || next->types[0].dims != dims)
            break;
        const ValueId other = otherInput(*next, value);
        if (bias == noValue && isRowOf(plan, other, dims))
            bias = other;
        else if (other != value && plan.typeOf(other).dims == dims)
            addend = other;
        else
            break;
        parts.push_back(next);
    }
    if (parts.size() == 1)
        return;
    Step fused = step;
    fused.inputs = {step.inputs[0], noValue, bias, addend};
    fused.fusion = std::make_shared<const Fusion>();
    for (std::size_t count = 1; count < parts.size(); ++count)
        fused.operation += " + Add";
    plan.replace(*parts.back(), std::move(fused), parts);
}

void fuseGate(Rewriter& plan, const Step& step) {
    for (std::size_t side = 0; side < 2 && step.kernel->op == "Mul"; ++side) {
        const Step* activation = plan.maker(step.inputs[side]);
        const Step* up = plan.maker(step.inputs[1 - side]);
        const std::optional<Eltwise> function = activation != nullptr ? gateOf(*activation) : std::nullopt;
        const Step* gate = function ? plan.maker(activation->inputs[0]) : nullptr;
        if (!isBareProduct(gate) || !isBareProduct(up) || gate->inputs[0] != up->inputs[0] ||
            gate->types[0].dims != up->types[0].dims)
            continue;
        Step fused = *gate;
        fused.kernel = &gatedProduct;
        fused.weights.push_back(up->weights[0]);
        fused.operation += " + " + activation->operation + " + " + up->operation + " + Mul";
        fused.fusion = std::make_shared<const Fusion>(Fusion{.activation = function});
        return plan.replace(step, std::move(fused), {gate, up, activation, &step});
    }
}

void joinProducts(Rewriter& plan, const Step& step) {
    // An addend may not be there yet when the first of them runs.
    const auto canJoin = [&](const Step* other) {
        return other >= &step && isSingleProduct(other) && other->inputs[0] == step.inputs[0] &&
               inputAt(*other, Fusion::addend) == noValue;
    };
    if (!isSingleProduct(&step) || !canJoin(&step))
        return;
    Parts parts;
    const std::vector<const Step*>& readers = plan.readersOf(step.inputs[0]);
    for (auto reader = std::ranges::lower_bound(readers, &step);
         reader != readers.end() && parts.size() < mostJoinedProducts; ++reader) {
        if (canJoin(*reader))
            parts.push_back(*reader);
    }
    if (parts.size() < 2)
        return;
    Step fused = step;
    fused.inputs.resize(Fusion::addend + 1, noValue);
    for (const Step* part : std::span(parts).subspan(1)) {
        fused.inputs.insert(fused.inputs.end(), {inputAt(*part, Fusion::biasOf(0)), noValue});
        fused.outputs.push_back(part->outputs[0]);
        fused.types.push_back(part->types[0]);
        fused.weights.push_back(part->weights[0]);
        fused.operation += " + " + part->operation;
    }
    plan.join(std::move(fused), parts);
}

void fuseNormAhead(Rewriter& plan, const Step& step) {
    const Step* product = step.kernel->op == "RMSNormalization" ? plan.soleReader(step.outputs[0]) : nullptr;
    if (product == nullptr || (product->kernel != &storedProduct && product->kernel != &gatedProduct) ||
        product->inputs[0] != step.outputs[0] || std::ranges::count(product->inputs, step.outputs[0]) != 1)
        return;
    const Dims& dims = step.types[0].dims;
    const Attributes attributes(*step.node);
    if (plan.typeOf(step.inputs[0]).elementType() != ElementType::F32 || !isRowOf(plan, step.inputs[1], dims) ||
        resolveAxis(attributes.integer("axis", -1), dims.size()) != dims.size() - 1)
        return;
    Fusion fusion = fusionOf(*product);
    fusion.epsilon = attributes.real("epsilon", 1e-5F);
    Step fused = *product;
    fused.inputs[0] = step.inputs[0];
    fused.inputs[1] = step.inputs[1];
    fused.operation = step.operation + " + " + fused.operation;
    fused.fusion = std::make_shared<const Fusion>(std::move(fusion));
    plan.extend(*product, std::move(fused), {&step});
}

void fuseRotation(Rewriter& plan, const Step& step) {
    if (step.kernel->op != decoding::attention || step.kernel->trait != Kernel::Trait::FillsCache)
        return;
    const Step* queries = rotationBehind(plan, step, 0, "q_num_heads");
    const Step* keys = rotationBehind(plan, step, 1, "kv_num_heads");
    if (queries == nullptr || keys == nullptr || queries->inputs[1] != keys->inputs[1] ||
        queries->inputs[2] != keys->inputs[2] ||
        Attributes(*queries->node).flag("interleaved") != Attributes(*keys->node).flag("interleaved"))
        return;
    Step fused = step;
    fused.inputs = {queries->inputs[0], keys->inputs[0], step.inputs[2],
                    inputAt(step, 3),   keys->inputs[1], keys->inputs[2]};
    fused.fusion = std::make_shared<const Fusion>(Fusion{.rotation = keys->node});
    plan.extend(step, std::move(fused), {queries, keys});
}

void skipMaskExpansion(Rewriter& plan, const Step& step) {
    const Step* expansion = step.kernel->op == "Attention" ? plan.anyMaker(inputAt(step, 3)) : nullptr;
    if (expansion == nullptr || expansion->kernel->op != "Expand" || !takesPart(*expansion))
        return;
    const Dims& before = plan.typeOf(expansion->inputs[0]).dims;
    const Dims& after = expansion->types[0].dims;
    // Only a row for each query is spared, and only where it fits them.
    const Dims& queries = plan.typeOf(step.inputs[0]).dims;
    if (before.size() != 4 || after != Dims{before[0], before[1], queries[queries.size() - 2], before[3]})
        return;
    Step fused = step;
    fused.inputs[3] = expansion->inputs[0];
    plan.extend(step, std::move(fused), {});
}

}  // namespace ember::runtime
