// onnxruntime's fused layers are taken apart into standard steps, which the planner then fuses in its own way.
#include "core/base/text.h"
#include "core/graph/rules/microsoft.h"
#include "core/runtime/microsoft/kernels.h"

#include <fmt/format.h>

namespace ember::runtime {
namespace {

using AttributeList = std::vector<Attribute>;

constexpr float usualEpsilon = 1e-12F;
constexpr auto toI32 = static_cast<std::int64_t>(ElementType::I32);

/// The node's, but for those that describe a fused activation.
AttributeList layerAttributes(const GraphNode& node) {
    AttributeList attributes = node.attributes;
    std::erase_if(attributes, [](const Attribute& each) { return each.name.starts_with("activation"); });
    return attributes;
}

ValueId plus(Expansion& steps, ValueId value, ValueId addend) {
    return addend == noValue ? value : steps.add("Add", {value, addend});
}

ValueId times(Expansion& steps, ValueId value, float factor, ValueId like) {
    return factor == 1 ? value : steps.add("Mul", {value, steps.scalarLike(factor, like)});
}

void gelu(Expansion& steps) {
    const std::string form = steps.node.op == "FastGelu" ? "tanh" : "none";
    steps.results[0] = steps.add("Gelu", {plus(steps, steps.input(0), steps.optional(1))}, {{"approximate", form}});
}

void quickGelu(Expansion& steps) {
    const ValueId x = steps.input(0);
    steps.results[0] = steps.add("Mul", {x, steps.add("Sigmoid", {times(steps, x, steps.real("alpha", 1.702F), x)})});
}

/// The names of an activation's parameters, in the order in which fused operators list them; nothing if it is unknown.
std::optional<std::vector<std::string>> parametersOf(std::string_view activation) {
    using Names = std::vector<std::string>;
    if (isOneOf(activation, {"", "Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish"}))
        return Names();
    if (isOneOf(activation, {"LeakyRelu", "Elu", "ThresholdedRelu"}))
        return Names{"alpha"};
    if (activation == "HardSigmoid")
        return Names{"alpha", "beta"};
    if (activation == "Selu")
        return Names{"alpha", "gamma"};
    return activation == "Clip" ? std::optional(Names{"min", "max"}) : std::nullopt;
}

std::string lacksActivation(const GraphNode& node) {
    const std::string name = Attributes(node).text("activation");
    return parametersOf(name) && (name != "Clip" || node.op == "FusedConv") ? ""
                                                                            : fmt::format("the activation '{}'", name);
}

void fusedGemm(Expansion& steps) {
    const ValueId product =
        steps.add("Gemm", {steps.input(0), steps.input(1), steps.optional(2)}, layerAttributes(steps.node));
    AttributeList parameters;
    for (const std::string name : {"alpha", "beta", "gamma"}) {
        if (steps.has("activation_" + name))
            parameters.push_back({name, steps.real("activation_" + name, 0)});
    }
    const std::string activation = steps.text("activation");
    steps.results[0] = activation.empty() ? product : steps.add(activation, {product}, parameters);
}

void fusedConvolution(Expansion& steps) {
    const ValueId filters = steps.input(1);
    const ValueId sum =
        plus(steps, steps.add("Conv", {steps.input(0), filters, steps.optional(2)}, layerAttributes(steps.node)),
             steps.optional(3));
    const std::string activation = steps.text("activation");
    const std::vector<std::string> names = parametersOf(activation).value();
    const std::vector<float> values = steps.reals("activation_params");
    require(names.empty() || values.size() == names.size(),
            fmt::format("{} needs {} in 'activation_params'", activation, counted(names.size(), "value")));
    if (activation == "Clip") {
        steps.results[0] =
            steps.add("Clip", {sum, steps.scalarLike(values[0], filters), steps.scalarLike(values[1], filters)});
        return;
    }
    AttributeList parameters;
    for (std::size_t index = 0; index < names.size(); ++index)
        parameters.push_back({names[index], values[index]});
    steps.results[0] = activation.empty() ? sum : steps.add(activation, {sum}, parameters);
}

/// A Transpose for a FusedMatMul's operand, whose rank is not known until the run is planned.
template <char Name>
struct Reordering {
    static std::vector<std::size_t> orderFor(const GraphNode& node, const Array& operand) {
        return rules::fusedOperandOrder(node, std::string(1, Name), operand.rank());
    }
    static void run(Call& call) { call.give(call.transposed(call.input(0), orderFor(call.node(), call.input(0)))); }
    static std::vector<Array> infer(const Step& step, const std::vector<Array>& inputs) {
        Array type = inputs[0].type();
        std::ranges::transform(orderFor(*step.node, inputs[0]), type.dims.begin(),
                               [&](std::size_t axis) { return inputs[0].dims[axis]; });
        return {type};
    }
    static ValueId of(Expansion& steps, ValueId operand) {
        static const Kernel kernel{"reordering", run, Trait::Ordinary, infer};
        const bool movesBatch = steps.flag(fmt::format("transBatch{}", Name));
        if (!movesBatch && !steps.flag(fmt::format("trans{}", Name)))
            return operand;
        if (const Tensor* weight = steps.weight(operand); !movesBatch && weight != nullptr && weight->rank() == 2)
            return steps.add("Transpose", {operand});
        return steps.addKernel(kernel, {operand}, {true})[0];
    }
};

void fusedMatMul(Expansion& steps) {
    const ValueId a = Reordering<'A'>::of(steps, steps.input(0));
    const ValueId b = Reordering<'B'>::of(steps, steps.input(1));
    steps.results[0] = times(steps, steps.add("MatMul", {a, b}), steps.real("alpha", 1), steps.input(0));
}

void simplifiedNorm(Expansion& steps) {
    steps.results[0] = steps.add("RMSNormalization", {steps.input(0), steps.input(1)}, steps.node.attributes);
}

void skipNorm(Expansion& steps) {
    const bool isSimplified = steps.node.op != "SkipLayerNormalization";
    // In this order, the product before takes in both sums.
    const ValueId sum = plus(steps, plus(steps, steps.input(0), steps.optional(isSimplified ? 3 : 4)), steps.input(1));
    const AttributeList epsilon{{"epsilon", steps.real("epsilon", usualEpsilon)}};
    const bool givesMoments = steps.wants(1) || steps.wants(2);
    std::ranges::copy(steps.addWithOutputs(isSimplified ? "RMSNormalization" : "LayerNormalization",
                                           {sum, steps.input(2), isSimplified ? noValue : steps.optional(3)}, epsilon,
                                           std::vector<bool>(givesMoments ? 3 : 1, true)),
                      steps.results.begin());
    steps.results[3] = sum;
}

void embeddingNorm(Expansion& steps) {
    std::vector<ValueId> inputs(9);
    for (std::size_t index = 0; index < inputs.size(); ++index)
        inputs[index] = steps.optional(index);
    embedAndNormalise(steps, inputs);
}

Kernel expanding(std::string_view op, void (*expand)(Expansion&), std::string (*lacks)(const GraphNode&) = nullptr) {
    return {.op = op, .lacks = lacks, .expand = expand};
}

}  // namespace

std::string lackedPort(const GraphNode& node, NamedPorts inputs, NamedPorts outputs) {
    for (const auto& [position, name] : inputs) {
        if (position < node.inputs.size() && !node.inputs[position].empty())
            return fmt::format("the input '{}'", name);
    }
    for (const auto& [position, name] : outputs) {
        if (position < node.outputs.size() && !node.outputs[position].empty())
            return fmt::format("the output '{}'", name);
    }
    return {};
}

void embedAndNormalise(Expansion& steps, const std::vector<ValueId>& inputs) {
    enum { Ids, SegmentIds, Words, Positions, Segments, Scale, Shift, Mask, PositionIds };
    for (const std::size_t index : {Ids, Words, Positions, Scale, Shift})
        require(inputs[index] != noValue, fmt::format("input {} is missing", index));
    require((inputs[SegmentIds] == noValue) == (inputs[Segments] == noValue),
            "the segments need both their ids and their embedding");
    const auto scalar = [&](ValueId list) { return steps.add("Squeeze", {list}); };
    ValueId positions = inputs[PositionIds];
    if (positions == noValue) {
        const ValueId length = steps.add("Shape", {inputs[Ids]}, {{"start", std::int64_t{-1}}});
        positions = steps.add("Range", {scalar(steps.list({0})), scalar(length), scalar(steps.list({1}))});
    }
    ValueId sum = steps.add("Gather", {inputs[Words], inputs[Ids]});
    sum = plus(steps, sum, steps.add("Gather", {inputs[Positions], positions}));
    if (inputs[Segments] != noValue)
        sum = plus(steps, sum, steps.add("Gather", {inputs[Segments], inputs[SegmentIds]}));
    steps.results[0] = steps.add("LayerNormalization", {sum, inputs[Scale], inputs[Shift]},
                                 {{"epsilon", steps.real("epsilon", usualEpsilon)}});
    steps.results[2] = sum;
    if (!steps.wants(1))
        return;
    // How many ones each row of the mask has, and zeros where there is no mask.
    const ValueId mask = inputs[Mask] != noValue ? inputs[Mask] : steps.add("Sub", {inputs[Ids], inputs[Ids]});
    const ValueId ones = steps.add("Cast", {steps.add("Equal", {mask, steps.scalarLike(1, mask)})}, {{"to", toI32}});
    steps.results[1] = steps.add("ReduceSum", {ones, steps.list({1})}, {{"keepdims", std::int64_t{0}}});
}

Kernels microsoftLayerKernels() {
    return {
        expanding("SimplifiedLayerNormalization", simplifiedNorm,
                  [](const GraphNode& node) { return lackedPort(node, {}, {{1, "inv_std_var"}}); }),
        expanding("com.microsoft.BiasGelu", gelu),
        expanding("com.microsoft.EmbedLayerNormalization", embeddingNorm),
        expanding("com.microsoft.FastGelu", gelu),
        expanding("com.microsoft.FusedConv", fusedConvolution, lacksActivation),
        expanding("com.microsoft.FusedGemm", fusedGemm, lacksActivation),
        expanding("com.microsoft.FusedMatMul", fusedMatMul),
        expanding("com.microsoft.Gelu", gelu),
        expanding("com.microsoft.QuickGelu", quickGelu),
        expanding("com.microsoft.SkipLayerNormalization", skipNorm),
        expanding("com.microsoft.SkipSimplifiedLayerNormalization", skipNorm,
                  [](const GraphNode& node) { return lackedPort(node, {}, {{1, "mean"}, {2, "inv_std_var"}}); }),
        expanding("com.microsoft.TransposeMatMul", fusedMatMul),
    };
}

}  // namespace ember::runtime
