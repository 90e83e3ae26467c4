#include "core/base/text.h"
#include "core/codegen/rules/rules.h"

#include <algorithm>

namespace ember::codegen {
namespace {

Sizes shapeOfInput(Emitter& step) {
    const auto rank = static_cast<std::int64_t>(step.rank(0));
    const auto clamped = [&](std::int64_t axis) {
        return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    Sizes sizes;
    for (std::int64_t axis = clamped(step.integer("start", 0)); axis < clamped(step.integer("end", rank)); ++axis)
        sizes.push_back(step.sizeOf(0, axis));
    return sizes;
}

/// Inference follows the elements of shapes, so it knows where a Gather, a Concat or a Where has taken each from.
std::optional<Sizes> rearranged(const Emitter& step) {
    if (!step.outputInfo().integers)
        return std::nullopt;
    Sizes given;
    for (std::size_t input = 0; input < step.node.inputs.size(); ++input) {
        if (const Sizes* sizes = step.given(input) ? step.onHost(input) : nullptr)
            given.insert(given.end(), sizes->begin(), sizes->end());
    }
    Sizes sizes;
    for (const SymbolicDim& element : *step.outputInfo().integers) {
        const auto found = std::ranges::find_if(given, [&](const Size& size) { return size.dim.equals(element); });
        if (!element.number() && found == given.end())
            return std::nullopt;
        sizes.push_back(element.number() ? Size(*element.number()) : *found);
    }
    return sizes;
}

std::optional<Sizes> computed(Emitter& step) {
    static const std::map<std::string_view, std::string_view> operators{
        {"Add", "+"}, {"Sub", "-"}, {"Mul", "*"}, {"Div", "/"}, {"Mod", "%"}, {"Min", "min"}, {"Max", "max"}};
    const std::string& op = step.node.op;
    if (op == "Identity" || op == "Cast" || op == "Squeeze" || op == "Unsqueeze" || op == "Reshape")
        return step.kind(0) == Kind::Int && step.onHost(0) != nullptr ? std::optional(step.elements(0)) : std::nullopt;
    Sizes sizes;
    if (op == "Concat") {
        for (std::size_t input = 0; input < step.node.inputs.size(); ++input)
            std::ranges::move(step.elements(input), std::back_inserter(sizes));
        return sizes;
    }
    const auto found = operators.find(op);
    if (found == operators.end() || step.node.inputs.size() != 2)
        return std::nullopt;
    const Sizes a = step.elements(0);
    const Sizes b = step.elements(1);
    for (std::size_t index = 0; !a.empty() && !b.empty() && index < std::max(a.size(), b.size()); ++index) {
        const Size& left = a[index % a.size()];
        const Size& right = b[index % b.size()];
        // ONNX's remainder has the divisor's sign, and Rust's the dividend's.
        if ((op == "Mod" && (left.isSigned || right.isSigned)) || ((op == "Mod" || op == "Div") && right.dim.is(0)))
            return std::nullopt;
        sizes.push_back(combine(left, found->second, right));
    }
    return sizes;
}

std::optional<Expr> compared(Emitter& step) {
    static const std::map<std::string_view, std::string> operators{
        {"Equal", "=="}, {"Greater", ">"}, {"GreaterOrEqual", ">="}, {"Less", "<"}, {"LessOrEqual", "<="}};
    const auto found = operators.find(step.node.op);
    if (found == operators.end() || step.kind(0) != Kind::Int || !step.scalar(0) || !step.scalar(1))
        return std::nullopt;
    const Size a = step.elements(0)[0];
    const Size b = step.elements(1)[0];
    // rustc warns that no usize is below zero, and takes a `<` after a cast for the start of generics.
    if (!a.isSigned && !b.isSigned && (found->second == "==" || (!a.dim.is(0) && !b.dim.is(0))))
        return binary(a.asUsize(), found->second, b.asUsize());
    return found->second == "<" ? binary(b.asI64(), ">", a.asI64()) : binary(a.asI64(), found->second, b.asI64());
}

}  // namespace

void followCondition(Emitter& step) {
    if (!step.wants(0) || !step.given(0) || kindOf(step.outputInfo()) != Kind::Bool)
        return;
    const Expr* known = step.conditionOnHost(0);
    if (known != nullptr && isOneOf(step.node.op, {"Cast", "Identity", "Not", "Reshape", "Squeeze", "Unsqueeze"}))
        step.giveCondition(step.node.op == "Not" ? prefix("!", *known) : *known);
    else if (const std::optional<Expr> truth = compared(step))
        step.giveCondition(*truth);
}

bool computeOnHost(Emitter& step) {
    if (step.node.op == "Shape" || step.node.op == "Size") {
        step.give(step.node.op == "Shape" ? shapeOfInput(step) : Sizes{productOf(step.sizesOf(0), 0, step.rank(0))});
        return true;
    }
    const ValueInfo& output = step.outputInfo();
    if (step.node.outputs.size() != 1 || kindOf(output) != Kind::Int || !fixedShapeOf(output) ||
        output.shape->size() > 1 || fixedShapeOf(output) > Shape{ValueInfo::mostElements})
        return false;
    bool readsShape = false;
    for (std::size_t input = 0; input < step.node.inputs.size(); ++input) {
        if (!step.given(input) || step.constant(input) != nullptr)
            continue;
        if (step.onHost(input) == nullptr)
            return false;
        readsShape = true;
    }
    std::optional<Sizes> sizes = readsShape ? rearranged(step) : std::nullopt;
    if (readsShape && !sizes)
        sizes = computed(step);
    if (sizes)
        step.give(std::move(*sizes));
    return sizes.has_value();
}

}  // namespace ember::codegen
