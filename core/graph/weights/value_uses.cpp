#include "core/graph/weights/value_uses.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/graph/topology.h"
#include "core/model/role.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace ember {
namespace {

/// Operators, and a letter for each of their inputs; the last letter stands for all further ones.
///   p passed on     g looked up       a arithmetic    w learnt    t statistic    q scale or zero point
///   s setting       b bound or fill   c condition     l logits    r angle        n not read      - anything else
constexpr std::pair<std::string_view, std::string_view> signatures[] = {
    {"Identity Cast Concat Transpose Flatten Neg Floor Ceil Round", "p"},
    {"Reshape Squeeze Unsqueeze Slice Expand Tile Split Trilu Dropout", "ps"},
    {"CastLike", "pn"},
    {"Shape Size", "n"},
    {"Gather GatherElements GatherND", "gc"},
    {"Add Sub Mul Div Mod Sum Mean Sqrt Reciprocal", "a"},
    {"Pow", "as"},
    {"Min Max Equal Less LessOrEqual Greater GreaterOrEqual", "b"},
    {"Where", "cb"},
    {"And Or Xor Not If", "c"},
    {"Softmax LogSoftmax", "l"},
    {"Sin Cos", "r"},
    {"Range ConstantOfShape HannWindow HammingWindow BlackmanWindow MelWeightMatrix", "s"},
    {"Resize Upsample Clip Pad TopK OneHot CumSum DFT CenterCropPad Col2Im AffineGrid SplitToSequence ReduceSum "
     "ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare",
     "-s"},
    {"NonMaxSuppression MaxUnpool", "--s"},
    {"STFT", "-scs"},
    {"GridSample RoiAlign MaxRoiPool Compress", "-c"},
    {"ScatterND ScatterElements", "-cb"},
    {"Loop", "ss-"},
    {"MatMul Gemm Einsum FusedMatMul FusedGemm", "w"},
    {"Conv ConvTranspose FusedConv PRelu LayerNormalization RMSNormalization InstanceNormalization GroupNormalization "
     "SimplifiedLayerNormalization",
     "-w"},
    {"BatchNormalization", "-wwt"},
    {"RNN GRU LSTM", "-wwws--w"},
    {"RotaryEmbedding", "-c"},
    {"Attention", "---l-"},
    {"GroupQueryAttention", "-----c"},
    {"QuantizeLinear DequantizeLinear", "wq"},
    {"MatMulInteger ConvInteger", "wwq"},
    {"QLinearMatMul QLinearAdd QLinearMul", "wqqwq"},
    {"QLinearConv", "-qqwqqqqw"},
    {"QGemm", "wqqwqqwq"},
    {"QLinearSigmoid QLinearLeakyRelu QLinearSoftmax QLinearAveragePool QLinearGlobalAveragePool", "-q"},
    {"MatMulNBits", "-wqqcw"},
    {"MatMulIntegerToFloat", "-wqqqqw"},
    {"DynamicQuantizeMatMul", "-wqqw"},
    {"GatherBlockQuantized", "wcq"},
};

char letterOf(std::string_view op, std::size_t input) {
    static const auto byOperator = [] {
        std::unordered_map<std::string_view, std::string_view> all;
        for (const auto& [names, letters] : signatures) {
            for (const std::string_view name : split(names, ' '))
                all.emplace(name, letters);
        }
        return all;
    }();
    const auto found = byOperator.find(op);
    return found != byOperator.end() ? found->second[std::min(input, found->second.size() - 1)] : '-';
}

/// `other` is the operator that gives the node's other input, where there is one.
Use useInArithmetic(std::string_view op, std::string_view other, Use result) {
    if (result == Use::Setting || result == Use::Sizing)
        return Use::Sizing;
    if ((result == Use::Logits && op == "Add") || (result == Use::Angle && (op == "Mul" || op == "Div")))
        return result;
    if (op == "Mul" && other == "DynamicQuantizeLinear")
        return Use::Scale;
    return op == "Add" && (other.starts_with("MatMul") || other.starts_with("Conv") || other == "Gemm") ? Use::Bias
                                                                                                        : Use::Operand;
}

Use useOfTable(Use result) {
    if (result == Use::Setting || result == Use::Sizing)
        return Use::Sizing;
    return result == Use::Condition || result == Use::Logits || result == Use::Scale ? result : Use::Learnt;
}

Use useOfInput(const GraphNode& node, std::size_t input, std::string_view other, Use result) {
    switch (letterOf(node.op, input)) {
    case 'p': return result;
    case 'g': return useOfTable(result);
    case 'a': return useInArithmetic(node.op, other, result);
    case 'w': return result == Use::Angle ? result : Use::Learnt;
    case 't': return Use::Statistic;
    case 'q': return Use::Scale;
    case 's': return Use::Setting;
    case 'b': return Use::Bound;
    case 'c': return Use::Condition;
    case 'l': return Use::Logits;
    case 'r': return Use::Angle;
    case 'n': return Use::None;
    default: return Use::Other;
    }
}

void raise(Use& use, Use other) {
    use = std::max(use, other);
}

/// An additive mask holds only zeros and values that a Softmax turns into zero. Its two ends are enough to tell.
bool isAdditiveMask(const Tensor& tensor) {
    constexpr double masked = -100;
    if (!tensor.hasValues())
        return false;
    const std::uint64_t half = std::min<std::uint64_t>(tensor.elementCount(), 4096);
    std::vector<double> values(2 * half);
    Scratch scratch;
    tensor.readValues(0, std::span(values).first(half), scratch);
    tensor.readValues(tensor.elementCount() - half, std::span(values).last(half), scratch);
    return std::ranges::all_of(values, [](double value) { return value == 0 || value <= masked; }) &&
           std::ranges::any_of(values, [](double value) { return value <= masked; });
}

std::optional<TensorRole> roleOfIntegers(const Tensor& tensor, Use use) {
    constexpr std::uint64_t mostInASetting = 64;
    const bool mayBeCodes = tensor.kind() == Kind::Int && sizeOf(tensor.dtype()) < 8;
    const bool isNarrow = sizeOf(tensor.dtype()) == 1 && tensor.elementCount() > 1 && use != Use::Condition;
    if (mayBeCodes && (isNarrow || use == Use::Learnt || use == Use::Bias || use == Use::None))
        return std::nullopt;
    return tensor.elementCount() <= mostInASetting ? TensorRole::Setting : TensorRole::Buffer;
}

std::optional<TensorRole> roleOfFloats(const Tensor& tensor, Use use) {
    constexpr std::uint64_t mostSizes = 8;
    const std::uint64_t count = tensor.elementCount();
    if (use == Use::Learnt || use == Use::None || (use == Use::Bias && tensor.rank() > 0))
        return std::nullopt;
    if (count <= 1 || (use == Use::Sizing && count <= mostSizes))
        return TensorRole::Setting;
    const bool isFrequencies = use == Use::Angle && std::ranges::count(tensor.shape(), count) > 0;
    if (use == Use::Condition || isFrequencies || (use == Use::Logits && isAdditiveMask(tensor)))
        return TensorRole::Buffer;
    return std::nullopt;
}

}  // namespace

bool isParameterName(std::string_view name) {
    const std::string_view field = name.substr(name.rfind('.') + 1);
    return field.ends_with("weight") || field.ends_with("bias") || field == "gamma" || field == "beta";
}

ValueUses::ValueUses(const Graph& main) {
    for (const Function& function : main.functions)
        m_functions[{function.domain, function.body->name, function.overload}] = function.body.get();
    visit(main, {}, 0);
    for (const Function& function : main.functions)
        visit(*function.body, {}, 0);
}

const ValueUses::Uses& ValueUses::visit(const Graph& graph, std::span<const Use> outputs, std::size_t depth) {
    static const Uses unknown;
    if (depth > limits::nesting.most)
        return unknown;
    const auto [entry, isNew] = m_uses.try_emplace(&graph);
    Uses& uses = entry->second;
    if (!isNew)
        return uses;
    for (std::size_t index = 0; index < graph.outputs.size(); ++index)
        raise(uses[graph.outputs[index].name], index < outputs.size() ? outputs[index] : Use::Other);
    std::unordered_map<std::string_view, std::string_view> producers;
    for (const GraphNode& node : graph.nodes) {
        for (const std::string& output : node.outputs)
            producers.emplace(output, node.op);
    }
    for (const GraphNode& node : std::views::reverse(graph.nodes)) {
        Use result = Use::None;
        for (const std::string& output : node.outputs)
            raise(result, output.empty() ? Use::None : uses[output]);
        const auto function = m_functions.find({node.domain, node.op, node.overload});
        const Graph* called = function != m_functions.end() ? function->second : nullptr;
        for (std::size_t input = 0; input < node.inputs.size(); ++input) {
            Use use = Use::None;
            if (called == nullptr) {
                use = useOfInput(node, input, node.inputs.size() == 2 ? producers[node.inputs[1 - input]] : "", result);
            } else if (input < called->inputs.size()) {
                const Uses& inner = visit(*called, {}, depth + 1);
                const auto found = inner.find(called->inputs[input].name);
                use = found != inner.end() ? found->second : Use::None;
            }
            raise(uses[node.inputs[input]], use);
        }
        for (const GraphPtr& body : node.subgraphs())
            visitBody(node, *body, uses, depth);
    }
    return uses;
}

void ValueUses::visitBody(const GraphNode& node, const Graph& body, Uses& uses, std::size_t depth) {
    std::vector<Use> results;
    for (std::size_t index = 0; node.op == "If" && index < node.outputs.size(); ++index)
        results.push_back(uses[node.outputs[index]]);
    const Uses& inner = visit(body, results, depth + 1);
    for (std::size_t index = 0; node.inputs.size() == body.inputs.size() && index < body.inputs.size(); ++index) {
        if (const auto found = inner.find(body.inputs[index].name); found != inner.end())
            raise(uses[node.inputs[index]], found->second);
    }
    const std::unordered_set<std::string_view> own = valuesDeclaredIn(body);
    for (const auto& [name, use] : inner) {
        if (!own.contains(name))
            raise(uses[name], use);
    }
}

Use ValueUses::of(const GraphTensor& tensor) const {
    const auto uses = m_uses.find(tensor.graph);
    if (uses == m_uses.end())
        return Use::Other;
    const auto found = uses->second.find(tensor.name);
    return found != uses->second.end() ? found->second : Use::None;
}

std::optional<TensorRole> ValueUses::roleOf(const GraphTensor& tensor) const {
    const Use use = of(tensor);
    switch (use) {
    case Use::Setting: return TensorRole::Setting;
    case Use::Scale: return TensorRole::Scale;
    case Use::Statistic: return TensorRole::Statistic;
    default: break;
    }
    if (elementTypeOf(tensor.tensor) == ElementType::String)
        return TensorRole::Setting;
    // The other uses are weaker evidence than a conventional name.
    if (const TensorRole named = ember::roleOf(tensor.name, {.tensor = tensor.tensor});
        named != TensorRole::Weight && tensor.tensor.kind() == Kind::Float)
        return named;
    if (tensor.tensor.kind() != Kind::Float && tensor.tensor.hasValues())
        return roleOfIntegers(tensor.tensor, use);
    return isParameterName(tensor.name) && use != Use::Logits ? std::nullopt : roleOfFloats(tensor.tensor, use);
}

}  // namespace ember
