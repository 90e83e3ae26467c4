#include "core/edit/onnx_quantize.h"

#include "core/base/platform/spill.h"
#include "core/base/text.h"
#include "core/edit/flat_tree.h"
#include "core/edit/graph_draft.h"
#include "core/edit/onnx_opset.h"
#include "core/graph/attributes.h"
#include "core/graph/operators.h"
#include "core/graph/weights/graph_tensors.h"
#include "core/tensor/small_float.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace ember {
namespace {

constexpr std::uint64_t blockLength = 32;
/// A smaller weight would save less than its new node takes.
constexpr std::uint64_t fewestElements = 64;

/// A weight as some value shows it.
struct Alias {
    std::size_t weight = 0;
    bool isTransposed = false;
};

/// The axis of the channels and that of the sum, where the node reads a weight at that input.
std::optional<std::pair<std::size_t, std::size_t>> axesFor(const GraphNode& node, std::size_t input, std::size_t rank) {
    const Attributes attributes(node);
    const bool isRowWise = (node.op == "Conv" && input == 1 && rank > 2) ||
                           (node.op == "Gemm" && input == 1 && rank == 2 && attributes.flag("transB")) ||
                           (node.op == "MatMul" && input == 0 && rank == 2) ||
                           (node.op == "Gather" && input == 0 && rank == 2 && attributes.integer("axis", 0) == 0);
    if (isRowWise)
        return std::pair(0, 1);
    if (input == 1 && ((isOneOf(node.op, {"MatMul", "Gemm"}) && rank == 2) || (node.op == "ConvTranspose" && rank > 2)))
        return std::pair(1, 0);
    return std::nullopt;
}

/// The inputs of one DequantizeLinear.
struct Codes {
    Tensor values;
    Tensor scales;
    std::optional<Tensor> zeroPoints;
};

Tensor integersOf(const std::vector<std::int8_t>& codes, Shape shape, bool areNibbles) {
    Spill spill;
    if (!areNibbles) {
        spill.write(std::as_bytes(std::span(codes)));
        return {DType::I8, std::move(shape), spill.finish()};
    }
    std::vector<std::byte> packed((codes.size() + 1) / 2);
    for (std::size_t index = 0; index < codes.size(); ++index)
        packed[index / 2] |= static_cast<std::byte>((static_cast<std::uint8_t>(codes[index]) & 15U) << (index % 2 * 4));
    spill.write(packed);
    return packedTensor(Packed::I4, std::move(shape), spill.finish());
}

/// Eight bits are symmetric, with a scale for each channel. Four have a scale and a zero point for each block.
Codes codesOf(const QuantizableWeight& weight, bool isBlocked) {
    const Tensor& tensor = weight.tensor;
    std::vector<float> values(tensor.elementCount());
    Scratch scratch;
    for (std::uint64_t first = 0; first < values.size(); first += Tensor::chunkLength)
        tensor.readValues(first, std::span(values).subspan(first, std::min(Tensor::chunkLength, values.size() - first)),
                          scratch);
    tensor.verifyUnchanged();
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
        refuse(fmt::format("'{}' holds NaN or infinity, which no integer stands for", weight.name),
               "Repair it, or keep it in float.");

    const std::size_t axis = isBlocked ? weight.blockAxis : weight.channelAxis;
    const std::uint64_t length = tensor.shape()[axis];
    const std::uint64_t blocks = (length + blockLength - 1) / blockLength;
    const std::uint64_t inner =
        elementCount(Shape(tensor.shape().begin() + static_cast<std::ptrdiff_t>(axis) + 1, tensor.shape().end()));
    Shape groups = isBlocked ? tensor.shape() : Shape{length};
    if (isBlocked)
        groups[axis] = blocks;
    const auto forEachValue = [&](const auto& visit) {
        for (std::uint64_t line = 0; line < values.size() / inner; ++line) {
            const std::uint64_t along = line % length;
            const std::uint64_t first = (line / length * blocks + along / blockLength) * inner;
            for (std::uint64_t index = 0; index < inner; ++index)
                visit(line * inner + index, isBlocked ? first + index : along);
        }
    };

    std::vector<float> lows(elementCount(groups));
    std::vector<float> highs(lows.size());
    forEachValue([&](std::uint64_t position, std::uint64_t group) {
        lows[group] = std::min(lows[group], values[position]);
        highs[group] = std::max(highs[group], values[position]);
    });
    const double lowest = isBlocked ? -8 : -127;
    const double highest = isBlocked ? 7 : 127;
    std::vector<double> scales(lows.size());
    std::vector<std::int8_t> zeroPoints(lows.size());
    for (std::size_t group = 0; group < scales.size(); ++group) {
        const double low = lows[group];
        const double high = highs[group];
        const double exact = isBlocked ? (high - low) / (highest - lowest) : std::max(high, -low) / highest;
        // The codes are chosen for the scale as it is stored.
        scales[group] = tensor.dtype() == DType::F16
                            ? std::max(decodeSmallFloat(DType::F16, encodeSmallFloat(DType::F16, exact)), 0x1p-24)
                            : std::max(static_cast<float>(exact), std::numeric_limits<float>::min());
        if (isBlocked)
            zeroPoints[group] = static_cast<std::int8_t>(std::min(lowest - std::round(low / scales[group]), highest));
    }
    std::vector<std::int8_t> codes(values.size());
    forEachValue([&](std::uint64_t position, std::uint64_t group) {
        codes[position] = static_cast<std::int8_t>(
            std::clamp(std::rint(values[position] / scales[group]) + zeroPoints[group], lowest, highest));
    });
    return {integersOf(codes, tensor.shape(), isBlocked), tensorOf(tensor.dtype(), groups, scales),
            isBlocked ? std::optional(integersOf(zeroPoints, groups, true)) : std::nullopt};
}

/// Blocks along a short axis, as of a depthwise convolution, would take more than eight bits do.
bool takesBlocks(const QuantizableWeight& weight, const Arguments& given) {
    return given.text("type") == "int4" && weight.tensor.shape()[weight.blockAxis] >= blockLength / 2;
}

void raiseForQuantizing(Draft& draft, std::int64_t opset) {
    const std::int64_t before = draft.model.graph->opsetOf("").value_or(1);
    raiseOpset(draft.model, opset, draft.progress);
    if (before < opset)
        draft.note(
            fmt::format("The opset rises from {} to {}, which these DequantizeLinear nodes need.", before, opset));
}

std::vector<QuantizableWeight> chosenWeights(Draft& draft, const Arguments& given) {
    Draft unchanged{draft.model, draft.context, draft.progress};
    std::vector<QuantizableWeight> weights = quantizableWeights(GraphDraft(unchanged).graph);
    for (const std::string& name : given.texts("keep")) {
        if (std::ranges::count(weights, name, &QuantizableWeight::name) == 0)
            refuse(fmt::format("'{}' is not among the weights that would be quantised", name),
                   "Name float weights of MatMul, Gemm, Conv, ConvTranspose or Gather nodes.");
    }
    std::erase_if(weights,
                  [&](const auto& weight) { return std::ranges::count(given.texts("keep"), weight.name) > 0; });
    if (weights.empty())
        refuse("the graph has no weight to quantise",
               "Only weights of f32 or f16 that a MatMul, Gemm, Conv, ConvTranspose or Gather reads are quantised.");
    return weights;
}

void quantizeWeights(Draft& draft, const std::vector<QuantizableWeight>& weights, const Arguments& given) {
    std::int64_t opset = 13;
    for (const QuantizableWeight& weight : weights)
        opset = std::max<std::int64_t>(opset, takesBlocks(weight, given)            ? 21
                                              : weight.tensor.dtype() == DType::F16 ? 19
                                                                                    : 0);
    raiseForQuantizing(draft, opset);

    GraphDraft edit(draft);
    Graph& graph = edit.graph;
    std::set<std::string> taken = valueNames(graph);
    std::map<std::string, Leaves> successors;
    std::vector<GraphNode> nodes;
    std::size_t blocked = 0;
    draft.progress.begin("Quantising", weights.size());
    for (const QuantizableWeight& weight : weights) {
        const bool isBlocked = takesBlocks(weight, given);
        blocked += isBlocked ? 1 : 0;
        GraphNode& node = nodes.emplace_back(GraphNode{.op = "DequantizeLinear", .outputs = {weight.name}});
        node.name = weight.name + "_DequantizeLinear";
        node.attributes = {{"axis", static_cast<std::int64_t>(isBlocked ? weight.blockAxis : weight.channelAxis)}};
        if (isBlocked)
            node.attributes.push_back({"block_size", static_cast<std::int64_t>(blockLength)});
        const auto add = [&](std::string_view suffix, const Tensor& tensor, TensorRole role) {
            std::string name = weight.name + std::string(suffix);
            while (!taken.insert(name).second)
                name += '_';
            const NodePtr leaf = makeNode({.kind = NodeKind::Param, .tensor = tensor, .role = role});
            graph.initializers.push_back({name, tensor, leaf->tensorId});
            successors[weight.name].push_back({name, leaf});
            node.inputs.push_back(name);
        };
        const Codes codes = codesOf(weight, isBlocked);
        add("_quantized", codes.values, TensorRole::Weight);
        add("_scale", codes.scales, TensorRole::Scale);
        if (codes.zeroPoints)
            add("_zero_point", *codes.zeroPoints, TensorRole::Scale);
        draft.progress.advance(1);
    }

    const auto isReplaced = [&](const auto& value) { return successors.contains(value.name); };
    std::erase_if(graph.initializers, isReplaced);
    std::erase_if(graph.inputs, isReplaced);
    for (GraphNode& node : graph.nodes) {
        if (node.outputs.empty() || !successors.contains(node.outputs.front()))
            nodes.push_back(std::move(node));
    }
    graph.nodes = std::move(nodes);

    const NodePtr tree = draft.model.tree;
    Leaves leaves;
    for (Leaf& leaf : flatten(tree)) {
        if (const auto found = successors.find(leaf.path); found != successors.end())
            std::ranges::move(found->second, std::back_inserter(leaves));
        else
            leaves.push_back(std::move(leaf));
    }
    restructure(draft, leaves);
    edit.commitNames();
    if (blocked > 0)
        draft.note(fmt::format("Quantised to int4, in blocks of {}: {}.", blockLength, counted(blocked, "weight")));
    if (blocked < weights.size())
        draft.note(fmt::format("Quantised to int8, by channel: {}{}.", counted(weights.size() - blocked, "weight"),
                               given.text("type") == "int4" ? " with too few input channels for a block" : ""));
}

/// Of matrices that hold a hundredth of the weights or more.
void noteUnreached(Draft& draft) {
    Draft unchanged{draft.model, draft.context, draft.progress};
    const GraphDraft edit(unchanged);
    std::set<std::string> reached;
    std::uint64_t elements = 0;
    for (const QuantizableWeight& weight : quantizableWeights(edit.graph)) {
        reached.insert(weight.name);
        elements += weight.tensor.elementCount();
    }
    for (const GraphNode& node : edit.graph.nodes) {
        if (node.op == "DequantizeLinear")
            reached.insert(node.inputs.begin(), node.inputs.end());
    }
    Texts left;
    for (const GraphTensor& each : weightsOf(edit.graph)) {
        if (each.tensor.kind() == Kind::Float && each.tensor.rank() >= 2 && !reached.contains(each.name) &&
            each.tensor.elementCount() >= std::max(fewestElements, elements / 100))
            left.push_back(each.name);
    }
    if (!left.empty())
        draft.note(fmt::format("Left in float, as no product, convolution or embedding reads them as they are: {}.",
                               listSome(left)));
}

void quantize(Draft& draft, const Arguments& given) {
    std::vector<QuantizableWeight> weights = chosenWeights(draft, given);
    noteUnreached(draft);
    const Draft before = draft;
    quantizeWeights(draft, weights, given);
    if (!given.flag("measure"))
        return;
    const auto measure = draft.context.measureWeights;
    if (measure == nullptr)
        refuse("the layers cannot be measured here", "Set 'measure' to false.");
    Diagnostics measured;
    const Texts kept = measure(before.model, draft.model, weights, measured, draft.progress);
    if (std::erase_if(weights, [&](const auto& weight) { return std::ranges::count(kept, weight.name) > 0; }) > 0) {
        draft.model = before.model;
        draft.notes = before.notes;
        quantizeWeights(draft, weights, given);
    }
    append(draft.notes, measured);
}

}  // namespace

std::vector<QuantizableWeight> quantizableWeights(const Graph& graph) {
    std::vector<QuantizableWeight> weights;
    std::map<std::string, Alias> aliases;
    for (const GraphTensor& each : weightsOf(graph)) {
        const ElementType type = elementTypeOf(each.tensor);
        if (each.graph == &graph && each.tensor.hasValues() && each.tensor.elementCount() >= fewestElements &&
            (type == ElementType::F32 || type == ElementType::F16)) {
            aliases.emplace(each.name, Alias{weights.size()});
            weights.push_back({each.name, each.tensor});
        }
    }
    const auto visit = [&](const auto& self, const Graph& body) -> void {
        for (const GraphNode& node : body.nodes) {
            for (const GraphPtr& inner : node.subgraphs())
                self(self, *inner);
            for (std::size_t input = 0; input < node.inputs.size() && isDefaultDomain(node.domain); ++input) {
                const auto found = aliases.find(node.inputs[input]);
                if (found == aliases.end() || node.outputs.empty())
                    continue;
                const auto [index, isTransposed] = found->second;
                QuantizableWeight& weight = weights[index];
                const bool transposes = node.op == "Transpose" && weight.tensor.rank() == 2 &&
                                        Attributes(node).integers("perm", {1, 0}) == Integers{1, 0};
                if (transposes || isOneOf(node.op, {"Cast", "Identity"}))
                    aliases.emplace(node.outputs.front(), Alias{index, isTransposed != transposes});
                const auto axes = axesFor(node, input, weight.tensor.rank());
                if (axes && weight.channelAxis == weight.blockAxis) {
                    weight.channelAxis = isTransposed ? axes->second : axes->first;
                    weight.blockAxis = isTransposed ? axes->first : axes->second;
                }
            }
        }
    };
    visit(visit, graph);
    std::erase_if(weights, [](const QuantizableWeight& weight) { return weight.channelAxis == weight.blockAxis; });
    return weights;
}

EditKind onnxQuantizeEdit() {
    return {"graph_quantize",
            "Quantise the Graph's Weights",
            "Stores the weights of products, convolutions and embeddings as integers behind DequantizeLinear nodes. "
            "The opset rises where it has to.",
            {{.name = "type",
              .label = "Type",
              .fallback = std::string("int8"),
              .choices = {"int8", "int4"},
              .help = "int8 has a scale for each channel, and int4 one for each 32 values."},
             {.name = "measure",
              .label = "Keep the layers that hurt most in float",
              .type = Parameter::Type::Flag,
              .fallback = true,
              .help = "Runs the model once for each weight, on made-up inputs."},
             {.name = "keep",
              .label = "Also keep in float",
              .type = Parameter::Type::Texts,
              .fallback = Texts(),
              .help = "The names of weights."}},
            quantize,
            summary("Quantise the graph's weights to {type}")};
}

}  // namespace ember
