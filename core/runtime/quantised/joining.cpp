#include "core/runtime/quantised/joining.h"

#include "core/base/error.h"
#include "core/graph/operators.h"
#include "core/runtime/quantised/kernels.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

namespace ember::runtime {
namespace {

using Parts = std::vector<const Step*>;

ValueId inputOf(const Step& step, std::size_t index) {
    return index < step.inputs.size() ? step.inputs[index] : noValue;
}

bool isEightBit(const Tensor& tensor) {
    return elementTypeOf(tensor) == ElementType::U8 || elementTypeOf(tensor) == ElementType::I8;
}

bool hasOneOutput(const Step& step) {
    return step.outputs.size() == 1 && step.outputs[0] != noValue;
}

/// A step like `model`, with another operator. A name with no dot is of the default domain.
Step stepLike(const Step& model, std::string_view op, std::vector<ValueId> inputs, std::vector<Attribute> attributes) {
    const std::size_t dot = op.rfind('.');
    GraphNode node{.name = model.node->name,
                   .op = std::string(op.substr(dot + 1)),
                   .domain = std::string(op.substr(0, dot == std::string_view::npos ? 0 : dot)),
                   .outputs = model.node->outputs,
                   .attributes = std::move(attributes)};
    Step step = model;
    step.kernel = findKernel(node, model.opset);
    step.node = std::make_shared<const GraphNode>(std::move(node));
    step.inputs = std::move(inputs);
    step.ofWeights = std::make_shared<Derived>();
    return step;
}

/// Codes with what gives them their values: the input of a DequantizeLinear, or the output of a QuantizeLinear.
struct Coded {
    const Step* step;
    ValueId codes;
    ValueId scale;
    ValueId zero;
    std::vector<double> scales;
    std::vector<double> zeros;  ///< Empty for none.
    DType dtype;
};

class Joiner {
public:
    Joiner(std::vector<Step>& steps, const std::map<ValueId, Tensor>& constants, const Plan& plan)
        : m_steps(steps), m_constants(constants), m_makers(plan.values.size()), m_reads(plan.values.size()) {
        for (const Step& step : steps) {
            for (const ValueId id : step.inputs)
                countRead(id);
            for (const ValueId id : step.outputs) {
                if (id != noValue)
                    m_makers[id] = &step;
            }
        }
        std::ranges::for_each(plan.outputs, [&](ValueId id) { countRead(id); });
    }

    void joinAll() {
        for (Step& step : m_steps) {
            const std::string_view op = step.kernel->op;
            if (!hasOneOutput(step) || (op != "QuantizeLinear" && op != "Mul" && op != "Add"))
                continue;
            // A node that is not valid stays, and fails in its own name when it runs.
            attempt([&] {
                Parts parts;
                std::optional<Step> joined = op == "Mul"   ? scaledProduct(step, parts)
                                             : op == "Add" ? biasedProduct(step)
                                                           : requantised(step, parts);
                if (!joined || joined->kernel == nullptr)
                    return;
                parts.push_back(&step);
                for (const Step* part : parts)
                    joined->origins.insert(joined->origins.end(), part->origins.begin(), part->origins.end());
                joined->outputs = step.outputs;
                step = std::move(*joined);
            });
        }
    }

private:
    void countRead(ValueId id) {
        if (id != noValue)
            ++m_reads[id];
    }

    const Step* maker(ValueId id, std::string_view op) const {
        const Step* step = id != noValue ? m_makers[id] : nullptr;
        return step != nullptr && step->kernel->op == op ? step : nullptr;
    }

    /// The step that gives just this value, which is read once.
    const Step* privateMaker(ValueId id) const {
        const Step* step = id != noValue && m_reads[id] == 1 ? m_makers[id] : nullptr;
        return step != nullptr && hasOneOutput(*step) ? step : nullptr;
    }

    std::optional<Tensor> constant(ValueId id) const {
        if (const auto found = m_constants.find(id); found != m_constants.end())
            return found->second;
        const Step* step = maker(id, "Constant");
        return step != nullptr ? constantOf(*step->node) : std::nullopt;
    }

    /// Whether it is a constant of f32 with one element, or a list of `count`.
    bool isList(ValueId id, std::uint64_t count) const {
        const std::optional<Tensor> tensor = constant(id);
        return tensor && tensor->dtype() == DType::F32 && tensor->rank() <= 1 &&
               (tensor->elementCount() == 1 || tensor->elementCount() == count);
    }

    static std::vector<double> valuesOf(const Tensor& tensor) {
        std::vector<double> values(tensor.elementCount());
        Scratch scratch;
        tensor.readValues(0, values, scratch);
        return values;
    }

    /// Nothing unless its scales are constant, positive and of f32, and are one or a list.
    std::optional<Coded> coded(const Step* step, ValueId codes) const {
        const std::optional<Tensor> scale = step != nullptr ? constant(inputOf(*step, 1)) : std::nullopt;
        if (!scale || scale->dtype() != DType::F32 || scale->rank() > 1)
            return std::nullopt;
        const Attributes attributes(*step->node);
        const ValueId zeroPoint = inputOf(*step, 2);
        const std::optional<Tensor> typed = constant(zeroPoint != noValue ? zeroPoint : codes);
        if (!typed || !(isEightBit(*typed) || typed->dtype() == DType::I32) || attributes.flag("block_size") ||
            attributes.flag("precision") || attributes.flag("output_dtype"))
            return std::nullopt;
        Coded found{step, codes, step->inputs[1], zeroPoint, valuesOf(*scale), {}, typed->dtype()};
        if (zeroPoint != noValue)
            found.zeros = valuesOf(*typed);
        const bool isSound = std::ranges::all_of(found.scales, [](double x) { return x > 0 && std::isfinite(x); }) &&
                             (zeroPoint == noValue || found.zeros.size() == found.scales.size());
        return isSound ? std::optional(std::move(found)) : std::nullopt;
    }

    std::optional<Coded> dequantised(ValueId id) const {
        const Step* step = maker(id, "DequantizeLinear");
        return coded(step, step != nullptr ? inputOf(*step, 0) : noValue);
    }

    static bool isPerTensor(const std::optional<Coded>& value) {
        return value && value->scales.size() == 1 && value->dtype != DType::I32;
    }

    /// Constant codes of at least `leastRank` axes, whose scales are one or run along `axis`.
    std::optional<Coded> weights(ValueId id, std::size_t leastRank, std::size_t mostRank, std::size_t axis) const {
        std::optional<Coded> found = dequantised(id);
        const std::optional<Tensor> codes = found ? constant(found->codes) : std::nullopt;
        if (!codes || !isEightBit(*codes) || codes->rank() < leastRank || codes->rank() > mostRank)
            return std::nullopt;
        const bool isAlongAxis = resolveAxis(Attributes(*found->step->node).integer("axis", 1), codes->rank()) == axis;
        return found->scales.size() == 1 || isAlongAxis ? found : std::nullopt;
    }

    /// The integers of a layer's bias, if they have the scale of its sums; `noValue` where it has none.
    std::optional<ValueId> bias(const Step& layer, const Coded& source, const Coded& filters) const {
        if (inputOf(layer, 2) == noValue)
            return noValue;
        const std::optional<Coded> found = dequantised(layer.inputs[2]);
        const std::optional<Tensor> codes = found ? constant(found->codes) : std::nullopt;
        if (!codes || codes->dtype() != DType::I32 || codes->rank() != 1 ||
            found->scales.size() != filters.scales.size() ||
            std::ranges::any_of(found->zeros, [](double zero) { return zero != 0; }))
            return std::nullopt;
        for (std::size_t index = 0; index < found->scales.size(); ++index) {
            if (std::abs(source.scales[0] * filters.scales[index] / found->scales[index] - 1) > 1e-6)
                return std::nullopt;
        }
        return found->codes;
    }

    /// Whether no input makes a sum wrap around.
    bool sumsFit(const Coded& filters, std::size_t outputAxis, ValueId bias, double mostOffset) const {
        const Tensor codes = *constant(filters.codes);
        const std::uint64_t outputs = codes.shape()[outputAxis];
        const std::vector<double> offsets = bias != noValue ? valuesOf(*constant(bias)) : std::vector<double>(outputs);
        if (outputs == 0 || offsets.size() != outputs ||
            (filters.scales.size() != 1 && filters.scales.size() != outputs))
            return false;
        const std::uint64_t depth = codes.elementCount() / outputs;
        std::vector<double> values;
        for (std::uint64_t output = 0; output < outputs; ++output) {
            const double room = (INT32_MAX - std::min(std::abs(offsets[output]), mostOffset)) / 255;
            if (255 * static_cast<double>(depth) <= room)
                continue;
            if (values.empty())
                values = valuesOf(codes);
            const double zero = filters.zeros.empty() ? 0 : filters.zeros[output % filters.zeros.size()];
            double sum = 0;
            for (std::uint64_t level = 0; level < depth; ++level)
                sum += std::abs(values[outputAxis == 0 ? output * depth + level : level * outputs + output] - zero);
            if (sum > room)
                return false;
        }
        return true;
    }

    std::optional<Step> layerOf(const Step& layer, const Coded& x, const Coded& y) const {
        const Attributes attributes(*layer.node);
        const std::string_view op = layer.kernel->op;
        const std::size_t axis = op == "Conv" || attributes.flag("transB") ? 0 : 1;
        const std::optional<Coded> w =
            weights(inputOf(layer, 1), op == "Conv" ? 3 : 2, op == "Conv" ? SIZE_MAX : 2, axis);
        const std::optional<ValueId> b = w ? bias(layer, x, *w) : std::nullopt;
        if (!b || !sumsFit(*w, axis, *b, op == "Conv" ? largestOffset : INFINITY) || attributes.real("alpha", 1) != 1 ||
            attributes.real("beta", 1) != 1)
            return std::nullopt;
        std::vector inputs{x.codes, x.scale, x.zero, w->codes, w->scale, w->zero, y.scale, y.zero};
        if (op == "MatMul")
            return stepLike(layer, "QLinearMatMul", inputs, {});
        std::vector<Attribute> kept = layer.node->attributes;
        std::erase_if(kept, [](const Attribute& each) { return each.name == "beta"; });
        inputs.insert(op == "Conv" ? inputs.end() : inputs.end() - 2, *b);
        return stepLike(layer, op == "Conv" ? "QLinearConv" : "com.microsoft.QGemm", inputs, kept);
    }

    std::optional<Step> onCodes(const Step& step, const Coded& x, const Coded& y) const {
        const std::string_view op = step.kernel->op;
        if (op == "Conv" || op == "Gemm" || op == "MatMul")
            return layerOf(step, x, y);
        if (x.dtype != y.dtype)
            return std::nullopt;
        if (op == "GlobalAveragePool")
            return stepLike(step, "com.microsoft.QLinearGlobalAveragePool", {x.codes, x.scale, x.zero, y.scale, y.zero},
                            {});
        if (const std::optional<Coded> b = op == "Add" ? dequantised(inputOf(step, 1)) : std::nullopt; isPerTensor(b))
            return stepLike(step, "com.microsoft.QLinearAdd",
                            {x.codes, x.scale, x.zero, b->codes, b->scale, b->zero, y.scale, y.zero}, {});
        constexpr std::string_view moves[] = {"Flatten", "MaxPool", "Reshape", "Squeeze", "Transpose", "Unsqueeze"};
        if (std::ranges::count(moves, op) == 0 || x.scales != y.scales || x.zeros != y.zeros)
            return std::nullopt;
        Step moved = step;
        moved.inputs[0] = x.codes;
        return moved;
    }

    /// QuantizeLinear(an operator of DequantizeLinear(…))
    std::optional<Step> requantised(const Step& last, Parts& parts) const {
        const std::optional<Coded> y = coded(&last, last.outputs[0]);
        const Step* step = isPerTensor(y) ? privateMaker(inputOf(last, 0)) : nullptr;
        // Where zero is the least code, rounding does the work of a Relu.
        if (step != nullptr && step->kernel->op == "Relu" && y->zeros[0] == (y->dtype == DType::I8 ? -128 : 0)) {
            parts.push_back(step);
            step = privateMaker(inputOf(*step, 0));
        }
        const std::optional<Coded> x = step != nullptr ? dequantised(inputOf(*step, 0)) : std::nullopt;
        if (!isPerTensor(x))
            return std::nullopt;
        std::optional<Step> joined = onCodes(*step, *x, *y);
        if (joined)
            joined->operation += (parts.empty() ? "" : " + Relu") + std::string(" + QuantizeLinear");
        return joined;
    }

    /// Cast(MatMulInteger(a, b)) · (the scale that DynamicQuantizeLinear gave a · that of b)
    std::optional<Step> scaledProduct(const Step& last, Parts& parts) {
        for (std::size_t side = 0; side < 4; ++side) {
            const Step* cast = privateMaker(inputOf(last, side % 2));
            const Step* scales = maker(inputOf(last, 1 - side % 2), "Mul");
            if (cast == nullptr || scales == nullptr || cast->kernel->op != "Cast" ||
                Attributes(*cast->node).elementType("to") != ElementType::F32)
                continue;
            const Step* product = privateMaker(inputOf(*cast, 0));
            const ValueId ofLeft = inputOf(*scales, side / 2);
            const ValueId ofRight = inputOf(*scales, 1 - side / 2);
            const Step* range = maker(ofLeft, "DynamicQuantizeLinear");
            if (product == nullptr || product->kernel->op != "MatMulInteger" || range == nullptr ||
                range->outputs.size() < 2 || range->outputs[1] != ofLeft)
                continue;
            const std::optional<Tensor> codes = constant(inputOf(*product, 1));
            if (!codes || codes->rank() != 2 || !isList(ofRight, codes->shape()[1]))
                continue;
            parts = {cast, scales};
            Step joined = stepLike(
                *product, "com.microsoft.MatMulIntegerToFloat",
                {product->inputs[0], product->inputs[1], ofLeft, ofRight, inputOf(*product, 2), inputOf(*product, 3)},
                {});
            joined.operation += " + Cast + Mul";
            // Layers that share their weights, as ALBERT's do, pack them once.
            joined.ofWeights =
                m_derived.emplace(std::pair(joined.inputs[1], joined.inputs[5]), joined.ofWeights).first->second;
            return joined;
        }
        return std::nullopt;
    }

    std::optional<Step> biasedProduct(const Step& last) const {
        for (std::size_t side = 0; side < 2; ++side) {
            const Step* product = privateMaker(inputOf(last, side));
            const std::optional<Tensor> added = constant(inputOf(last, 1 - side));
            if (product == nullptr || !added || added->dtype() != DType::F32 || added->rank() != 1)
                continue;
            const bool hasBlocks = product->kernel->op == "com.microsoft.MatMulNBits";
            const bool hasCodes = product->kernel->op == "com.microsoft.MatMulIntegerToFloat";
            const std::optional<Tensor> codes = hasBlocks || hasCodes ? constant(inputOf(*product, 1)) : std::nullopt;
            const std::size_t place = hasBlocks ? 5 : 6;
            if (!codes || codes->rank() < 2 || inputOf(*product, place) != noValue ||
                added->shape()[0] != (hasBlocks ? codes->shape().front() : codes->shape().back()))
                continue;
            Step joined = *product;
            joined.inputs.resize(place, noValue);
            joined.inputs.push_back(last.inputs[1 - side]);
            joined.operation += " + Add";
            return joined;
        }
        return std::nullopt;
    }

    std::vector<Step>& m_steps;
    const std::map<ValueId, Tensor>& m_constants;
    std::vector<const Step*> m_makers;
    std::vector<std::size_t> m_reads;
    std::map<std::pair<ValueId, ValueId>, std::shared_ptr<Derived>> m_derived;  ///< By weights and zero points.
};

/// Gives the result of each convolution a twin with its channels last, which the next steps read if they can. The
/// transposes that nothing reads are dropped later.
class ChannelsLast {
public:
    ChannelsLast(const std::map<ValueId, Tensor>& constants, Plan& plan) : m_constants(constants), m_plan(plan) {}

    std::vector<Step> steps;

    void add(const Step& step) {
        const std::string_view op = step.kernel->op;
        const std::size_t rank = rankOfTwin(inputOf(step, 0));
        const auto weights = m_constants.find(inputOf(step, 3));
        std::vector<Attribute> attributes = step.node->attributes;
        std::erase_if(attributes, [](const Attribute& each) { return each.name == "storage_order"; });
        const bool isFree = hasOneOutput(step) && inputOf(step, 0) != noValue && !step.node->find("channels_last");
        if (const auto zero = m_constants.find(inputOf(step, 2));
            isFree && op == "QuantizeLinear" && zero != m_constants.end() && isEightBit(zero->second))
            m_codes.insert(step.outputs[0]);
        if (isFree && op == "MaxPool" && (rank > 0 || m_codes.contains(step.inputs[0])))
            return addOnTwins(stepLike(step, "com.microsoft.NhwcMaxPool", step.inputs, attributes), {0},
                              Attributes(*step.node).integers("kernel_shape").size() + 2, step);
        if (isFree && op == "com.microsoft.QLinearAdd" && rank > 0 && rankOfTwin(inputOf(step, 3)) == rank)
            return addOnTwins(step, {0, 3}, rank, step);
        attributes.push_back({"channels_last", std::int64_t{1}});
        if (isFree && op == "com.microsoft.QLinearGlobalAveragePool" && rank > 0)
            return addOnTwins(stepLike(step, op, step.inputs, attributes), {0}, rank, step);
        if (isFree && op == "QLinearConv" && weights != m_constants.end() && weights->second.rank() > 2)
            return addOnTwins(stepLike(step, "com.microsoft.QLinearConv", step.inputs, attributes), {0},
                              weights->second.rank(), step);
        steps.push_back(step);
    }

private:
    struct Twin {
        ValueId id;
        std::size_t rank;
    };

    /// Zero where it has none.
    std::size_t rankOfTwin(ValueId id) const { return m_twins.contains(id) ? m_twins.at(id).rank : 0; }

    ValueId addTwin(ValueId id, std::size_t rank) {
        m_plan.values.emplace_back();
        return (m_twins[id] = {m_plan.values.size() - 1, rank}).id;
    }

    void transpose(const Step& model, ValueId from, ValueId to, Integers order) {
        Step& step = steps.emplace_back(stepLike(model, "Transpose", {from}, {{"perm", std::move(order)}}));
        step.outputs = {to};
        step.operation = "Transpose";
    }

    void addOnTwins(Step step, std::initializer_list<std::size_t> inputs, std::size_t rank, const Step& original) {
        if (step.kernel == nullptr)
            return steps.push_back(original);
        for (const std::size_t index : inputs) {
            const ValueId id = step.inputs[index];
            if (!m_twins.contains(id))
                transpose(original, id, addTwin(id, rank), channelsLastOrder(rank));
            step.inputs[index] = m_twins.at(id).id;
        }
        const ValueId twin = step.outputs[0] = addTwin(original.outputs[0], rank);
        steps.push_back(std::move(step));
        transpose(original, twin, original.outputs[0], channelsFirstOrder(rank));
    }

    const std::map<ValueId, Tensor>& m_constants;
    Plan& m_plan;
    std::unordered_map<ValueId, Twin> m_twins;
    std::unordered_set<ValueId> m_codes;  ///< Others that are known to have 8 bits.
};

}  // namespace

std::optional<std::vector<Step>> joinQuantised(const std::vector<Step>& steps,
                                               const std::map<ValueId, Tensor>& constants, Plan& plan) {
    constexpr std::string_view signs[] = {"MatMulInteger", "QLinearConv", "QuantizeLinear",
                                          "com.microsoft.MatMulIntegerToFloat", "com.microsoft.MatMulNBits"};
    if (std::ranges::none_of(steps, [&](const Step& step) { return std::ranges::count(signs, step.kernel->op) > 0; }))
        return std::nullopt;
    std::vector<Step> joined = steps;
    Joiner(joined, constants, plan).joinAll();
    ChannelsLast layout(constants, plan);
    for (const Step& step : joined)
        layout.add(step);
    Plan needed{.steps = std::move(layout.steps), .outputs = plan.outputs};
    dropUnneededSteps(needed);
    return std::move(needed.steps);
}

}  // namespace ember::runtime
