// Finds softmax(Q · Kᵀ · factor + mask) · V, with the transposes around it, which become strides.
#include "core/graph/geometry.h"
#include "core/runtime/fusion/rewriter.h"

namespace ember::runtime {
namespace {

struct Operand {
    ValueId base = noValue;
    Strided view;
    double factor = 1;
    Parts parts;
};

std::vector<std::size_t> orderOf(const Step& transpose) {
    return permutationOf(*transpose.node, transpose.types[0].rank());
}

/// The strides of the same elements in another shape, unless that would join axes which are apart in memory.
std::optional<Dims> reshapedStrides(const Strided& view, const Dims& dims) {
    Dims strides(dims.size(), 1);
    std::size_t next = view.dims.size();
    Index left = 1;
    Index stride = 1;
    for (std::size_t axis = dims.size(); axis-- > 0;) {
        while (left % dims[axis] != 0) {
            --next;
            if (view.dims[next] != 1 && left != 1 && view.strides[next] != stride * left)
                return std::nullopt;
            stride = left == 1 ? view.strides[next] : stride;
            left *= view.dims[next];
        }
        strides[axis] = stride;
        stride *= dims[axis];
        left /= dims[axis];
    }
    return strides;
}

Operand asItIs(const Rewriter& plan, ValueId id) {
    return {id, {plan.typeOf(id).dims, stridesOf(plan.typeOf(id).dims)}};
}

/// Looks back through transposes, reshapes and, where it `scales`, products with a number.
Operand traced(const Rewriter& plan, ValueId id, bool scales, int depth = 0) {
    const Step* step = depth < 8 ? plan.maker(id) : nullptr;
    if (step == nullptr)
        return asItIs(plan, id);
    const Dims& dims = step->types[0].dims;
    Parts parts;
    if (const Product product = plan.productOf(*step, parts);
        scales && !parts.empty() && product.factors.size() == 1 && plan.typeOf(product.factors[0]).dims == dims) {
        Operand operand = traced(plan, product.factors[0], scales, depth + 1);
        operand.factor *= product.coefficient;
        operand.parts.insert(operand.parts.end(), parts.begin(), parts.end());
        return operand;
    }
    if (step->kernel->op != "Transpose" && step->kernel->trait != Kernel::Trait::View)
        return asItIs(plan, id);
    Operand operand = traced(plan, step->inputs[0], scales, depth + 1);
    std::optional<Dims> strides = Dims();
    if (step->kernel->op == "Transpose") {
        for (const std::size_t axis : orderOf(*step))
            strides->push_back(operand.view.strides[axis]);
    } else {
        strides = reshapedStrides(operand.view, dims);
    }
    if (!strides)
        return asItIs(plan, id);
    operand.view = {dims, *strides};
    operand.parts.push_back(step);
    return operand;
}

/// The softmax behind a value. PyTorch writes Where(IsNaN(p), 0, p) after it, for rows that are masked out.
const Step* softmaxBehind(const Rewriter& plan, ValueId id, Fusion& fusion, Parts& parts) {
    const Step* guard = plan.maker(id, "Where");
    if (guard == nullptr)
        return plan.maker(id, "Softmax");
    const Step* test = plan.anyMaker(guard->inputs[0]);
    if (test == nullptr || test->kernel->op != "IsNaN" || test->inputs[0] != guard->inputs[2] ||
        plan.scalarOf(guard->inputs[1]) != 0 || plan.typeOf(guard->inputs[2]).dims != guard->types[0].dims)
        return nullptr;
    fusion.nanRows = Fusion::NanRows::Zeroed;
    parts.insert(parts.end(), {guard, test});
    return plan.maker(guard->inputs[2], "Softmax", 2);
}

/// The product of queries and keys, which may have been scaled.
const Step* scoresBehind(const Rewriter& plan, ValueId id, Fusion& fusion, Parts& parts) {
    Parts own;
    const Product product = plan.productOf(id, own);
    const Step* scores = product.factors.size() == 1 ? plan.maker(product.factors[0], "MatMul") : nullptr;
    if (scores != nullptr) {
        fusion.factor = product.coefficient;
        parts.insert(parts.end(), own.begin(), own.end());
    }
    return scores;
}

}  // namespace

void fuseAttention(Rewriter& plan, const Step& step) {
    Fusion fusion;
    Parts parts{&step};
    const Step* softmax = step.kernel->op == "MatMul" ? softmaxBehind(plan, step.inputs[0], fusion, parts) : nullptr;
    const Dims dims = softmax != nullptr ? softmax->types[0].dims : Dims();
    const Index axis = dims.size() < 2 ? 0 : Attributes(*softmax->node).integer("axis", softmax->opset < 13 ? 1 : -1);
    if (axis != -1 && (axis == 0 || axis != std::ssize(dims) - 1))
        return;
    ValueId mask = noValue;
    const Step* scores = scoresBehind(plan, softmax->inputs[0], fusion, parts);
    if (const Step* sum = plan.maker(softmax->inputs[0], "Add")) {
        for (std::size_t side = 0; side < 2 && scores == nullptr; ++side) {
            scores = scoresBehind(plan, sum->inputs[side], fusion, parts);
            mask = sum->inputs[1 - side];
        }
        parts.push_back(sum);
    }
    if (scores == nullptr || scores->types[0].dims != dims)
        return;
    parts.insert(parts.end(), {softmax, scores});

    Step fused{.node = step.node, .opset = step.opset, .kernel = &fusedAttention, .operation = "Attention"};
    for (const ValueId id : {scores->inputs[0], scores->inputs[1], step.inputs[1]}) {
        if (plan.typeOf(id).rank() < 2 || plan.typeOf(id).count() == 0)
            return;
        const Operand operand = traced(plan, id, fused.inputs.size() < 2);
        fused.inputs.push_back(operand.base);
        fusion.operands.push_back(operand.view);
        fusion.factor *= operand.factor;
        parts.insert(parts.end(), operand.parts.begin(), operand.parts.end());
    }
    fused.inputs.push_back(mask);
    Strided& result = fusion.operands.emplace_back(asItIs(plan, step.outputs[0]).view);
    const Step* last = plan.soleReader(step.outputs[0]);
    if (last != nullptr && last->kernel->op == "Transpose" && takesPart(*last) &&
        orderOf(*last).back() == result.dims.size() - 1) {
        const std::vector<std::size_t> order = orderOf(*last);
        for (std::size_t place = 0; place < order.size(); ++place)
            result.strides[order[place]] = volumeOf(last->types[0].dims, place + 1);
        parts.push_back(last);
    } else {
        last = &step;
    }
    fused.fusion = std::make_shared<const Fusion>(std::move(fusion));
    plan.replace(*last, std::move(fused), parts);
}

}  // namespace ember::runtime
