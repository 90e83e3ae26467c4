#include "core/mapping/port_steps.h"

#include "core/mapping/fingerprint.h"
#include "core/mapping/layout_rules.h"
#include "core/model/module_fields.h"
#include "core/model/summary.h"
#include "core/tensor/joined.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <set>

namespace ember {
namespace {

using recognition::Fields;
using Names = std::vector<std::string>;

/// Burn's gates, in the order in which PyTorch stacks them.
const std::vector<Names>& gateSets() {
    static const std::vector<Names> sets{
        {"input_gate", "forget_gate", "cell_gate", "output_gate"}, {"reset_gate", "update_gate", "new_gate"}, {"gate"}};
    return sets;
}

/// Each of a gate's two Linears, with PyTorch's abbreviation of it.
constexpr std::pair<const char*, const char*> transforms[] = {{"input_transform", "ih"}, {"hidden_transform", "hh"}};

NodePtr structOf(Children children) {
    return groupNode(NodeKind::Struct, std::move(children));
}

bool isMatrix(const Tensor* tensor) {
    return tensor != nullptr && tensor->rank() == 2 && tensor->hasValues();
}

/// Whether `bias` is absent or has one entry for each of `outputs`.
bool fitsAsBias(const Tensor* bias, std::uint64_t outputs) {
    return bias == nullptr || (bias->shape() == Shape{outputs} && bias->hasValues());
}

/// Part `index` of `count` of PyTorch's stacked matrix, transposed. One view does both, so nothing is copied.
Tensor transposedPart(const Tensor& stacked, std::size_t index, std::size_t count) {
    const std::uint64_t rows = stacked.shape()[0] / count;
    const std::uint64_t columns = stacked.shape()[1];
    return strided(stacked, {columns, rows}, {1, columns}, index * rows * columns);
}

NodePtr burnLinear(Tensor weight, const Tensor* biases, std::size_t index) {
    const std::uint64_t outputs = weight.shape()[1];
    Children fields{{"weight", paramNode(std::move(weight))}};
    if (biases != nullptr)
        fields.push_back({"bias", paramNode(sliced(*biases, 0, index * outputs, outputs))});
    return structOf(std::move(fields));
}

/// Parts of one tensor need one dtype, and none of them may lose digits to it.
void widenAlike(std::vector<Tensor>& parts) {
    const auto is = [](DType dtype) { return [dtype](const Tensor& part) { return part.dtype() == dtype; }; };
    if (std::ranges::all_of(parts, is(parts[0].dtype())))
        return;
    const DType wide = std::ranges::any_of(parts, is(DType::F64)) ? DType::F64 : DType::F32;
    for (Tensor& part : parts)
        part = cast(part, wide);
}

/// Burn's Linears that PyTorch keeps in one matrix and one bias.
class LinearStack {
public:
    /// False where `linear` is no Linear, or does not go with the earlier ones.
    bool add(const Node* linear) {
        const Tensor* weight = linear != nullptr ? linear->findTensor("weight") : nullptr;
        if (!isMatrix(weight) || !Fields(*linear).are({"weight"}, {"bias"}))
            return false;
        const Tensor* bias = linear->findTensor("bias");
        if (!fitsAsBias(bias, weight->shape()[1]) || (!weights.empty() && weights[0].shape()[0] != weight->shape()[1]))
            return false;
        weights.push_back(transposedMatrix(*weight));
        biases.push_back(bias != nullptr ? *bias : filledTensor(weight->dtype(), {weight->shape()[1]}, 0));
        for (std::vector<Tensor>* parts : {&weights, &biases})
            widenAlike(*parts);
        hasBias = hasBias || bias != nullptr;
        return true;
    }
    bool haveOneShape() const {
        return std::ranges::all_of(weights, [this](const Tensor& each) { return each.shape() == weights[0].shape(); });
    }

    std::vector<Tensor> weights;  ///< As PyTorch has them.
    std::vector<Tensor> biases;   ///< Zeros for a Linear without one.
    bool hasBias = false;
};

/// One direction of one layer. `used` counts the tensors that were taken.
NodePtr splitDirection(const Node& node, const std::string& suffix, std::size_t& used) {
    const Tensor* hidden = node.findTensor("weight_hh" + suffix);
    if (!isMatrix(hidden))
        return nullptr;
    const std::uint64_t rows = hidden->shape()[0];
    const auto gates =
        std::ranges::find_if(gateSets(), [&](const Names& set) { return set.size() * hidden->shape()[1] == rows; });
    if (gates == gateSets().end())
        return nullptr;
    std::vector<Children> linears(gates->size());
    for (const auto& [name, letters] : transforms) {
        const Tensor* weight = node.findTensor(fmt::format("weight_{}{}", letters, suffix));
        const Tensor* bias = node.findTensor(fmt::format("bias_{}{}", letters, suffix));
        if (!isMatrix(weight) || weight->shape()[0] != rows || !fitsAsBias(bias, rows))
            return nullptr;
        used += bias != nullptr ? 2 : 1;
        for (std::size_t gate = 0; gate < gates->size(); ++gate)
            linears[gate].push_back({name, burnLinear(transposedPart(*weight, gate, gates->size()), bias, gate)});
    }
    Children children;
    for (std::size_t gate = 0; gate < gates->size(); ++gate)
        children.push_back({(*gates)[gate], structOf(std::move(linears[gate]))});
    return structOf(std::move(children));
}

/// Appends PyTorch's tensors for one direction of one layer.
bool joinDirection(const Node& node, const std::string& suffix, Children& joined) {
    const auto gates = std::ranges::find_if(gateSets(), [&](const Names& set) {
        return std::ranges::all_of(set, [&](const std::string& gate) { return node.find(gate) != nullptr; });
    });
    if (gates == gateSets().end())
        return false;
    LinearStack stacks[2];
    std::size_t used = 0;
    for (std::size_t side = 0; side < 2; ++side) {
        for (const std::string& gate : *gates) {
            const Node* linear = node.find(gate)->find(transforms[side].first);
            if (!stacks[side].add(linear) || !stacks[side].haveOneShape())
                return false;
            used += totalsOf(*linear).tensors;
        }
    }
    if (used != totalsOf(node).tensors)
        return false;
    const auto append = [&](std::string_view field, std::vector<Tensor> LinearStack::* parts) {
        for (std::size_t side = 0; side < 2; ++side)
            joined.push_back({fmt::format("{}_{}{}", field, transforms[side].second, suffix),
                              paramNode(concatenated(stacks[side].*parts, 0))});
    };
    append("weight", &LinearStack::weights);
    if (stacks[0].hasBias || stacks[1].hasBias)
        append("bias", &LinearStack::biases);
    return true;
}

bool joinLayer(const Node& node, std::size_t layer, Children& joined) {
    const std::string suffix = fmt::format("_l{}", layer);
    if (!Fields(node).are({"forward", "reverse"}))
        return joinDirection(node, suffix, joined);
    return joinDirection(*node.find("forward"), suffix, joined) &&
           joinDirection(*node.find("reverse"), suffix + "_reverse", joined);
}

/// Whether each layer takes what the one before gives, and is otherwise like it.
bool isStack(const Node& joined, std::size_t layers) {
    const Shape hidden = joined.findTensor("weight_hh_l0")->shape();
    const bool twoWay = joined.find("weight_hh_l0_reverse") != nullptr;
    for (std::size_t layer = 1; layer < layers; ++layer) {
        if (joined.findTensor(fmt::format("weight_hh_l{}", layer))->shape() != hidden ||
            joined.findTensor(fmt::format("weight_ih_l{}", layer))->shape()[1] != hidden[1] * (twoWay ? 2 : 1) ||
            twoWay != (joined.find(fmt::format("weight_hh_l{}_reverse", layer)) != nullptr))
            return false;
    }
    return true;
}

}  // namespace

NodePtr splitAttention(const Node& node) {
    const Fields fields(node);
    const bool isPacked = fields.are({"in_proj_weight", "out_proj"}, {"in_proj_bias"});
    if (!isPacked && !fields.are({"q_proj_weight", "k_proj_weight", "v_proj_weight", "out_proj"}, {"in_proj_bias"}))
        return nullptr;
    const Node& output = fields.at("out_proj");
    const Tensor* outputWeight = output.findTensor("weight");
    const Tensor* biases = node.findTensor("in_proj_bias");
    if (!isMatrix(outputWeight) || !Fields(output).are({"weight"}, {"bias"}))
        return nullptr;
    const std::uint64_t width = outputWeight->shape()[0];
    if (!fitsAsBias(biases, 3 * width) || !fitsAsBias(output.findTensor("bias"), width))
        return nullptr;
    Children children;
    for (const std::string name : {"query", "key", "value"}) {
        const std::size_t index = children.size();
        const Tensor* weight = node.findTensor(isPacked ? "in_proj_weight" : name.substr(0, 1) + "_proj_weight");
        if (!isMatrix(weight) || weight->shape()[0] != (isPacked ? 3 * width : width))
            return nullptr;
        children.push_back({name, burnLinear(isPacked ? transposedPart(*weight, index, 3) : transposedMatrix(*weight),
                                             biases, index)});
    }
    children.push_back({"output", burnLinear(transposedMatrix(*outputWeight), output.findTensor("bias"), 0)});
    return structOf(std::move(children));
}

NodePtr joinAttention(const Node& node) {
    LinearStack inputs;
    LinearStack output;
    if (!Fields(node).are({"query", "key", "value", "output"}) || !inputs.add(node.find("query")) ||
        !inputs.add(node.find("key")) || !inputs.add(node.find("value")) || !output.add(node.find("output")))
        return nullptr;
    const Shape square(2, inputs.weights[0].shape()[0]);
    if (inputs.weights[0].shape() != square || output.weights[0].shape() != square)
        return nullptr;
    Children children;
    if (inputs.haveOneShape())
        children.push_back({"in_proj_weight", paramNode(concatenated(inputs.weights, 0))});
    for (std::size_t index = 0; index < 3 && !inputs.haveOneShape(); ++index)
        children.push_back({fmt::format("{}_proj_weight", "qkv"[index]), paramNode(inputs.weights[index])});
    Children projection{{"weight", paramNode(output.weights[0])}};
    if (inputs.hasBias || output.hasBias) {
        children.push_back({"in_proj_bias", paramNode(concatenated(inputs.biases, 0))});
        projection.push_back({"bias", paramNode(output.biases[0])});
    }
    children.push_back({"out_proj", structOf(std::move(projection))});
    return structOf(std::move(children));
}

NodePtr splitRecurrent(const Node& node) {
    std::size_t used = 0;
    std::vector<NodePtr> layers;
    if (NodePtr cell = splitDirection(node, "", used))
        layers.push_back(std::move(cell));
    while (const NodePtr forward = splitDirection(node, fmt::format("_l{}", layers.size()), used)) {
        const NodePtr reverse = splitDirection(node, fmt::format("_l{}_reverse", layers.size()), used);
        layers.push_back(reverse ? structOf({{"forward", forward}, {"reverse", reverse}}) : forward);
    }
    if (layers.empty() || used != totalsOf(node).tensors)
        return nullptr;
    return layers.size() == 1 ? layers.front() : listNode(NodeKind::Vec, std::move(layers));
}

NodePtr joinRecurrent(const Node& node) {
    Children joined;
    if (!node.isList())
        return joinLayer(node, 0, joined) ? structOf(std::move(joined)) : nullptr;
    for (std::size_t layer = 0; layer < node.children.size(); ++layer) {
        if (!joinLayer(*node.children[layer].node, layer, joined))
            return nullptr;
    }
    NodePtr stack = structOf(std::move(joined));
    return !node.children.empty() && isStack(*stack, node.children.size()) ? stack : nullptr;
}

NodePtr joinRecurrentCell(const Node& node) {
    Children joined;
    return joinDirection(node, "", joined) ? structOf(std::move(joined)) : nullptr;
}

NodePtr respellTransformerLayer(const Node& node, Layout to, bool normFirst) {
    using Spellings = std::vector<std::pair<std::string, std::string>>;  // PyTorch's, then Burn's
    static const Spellings common{{"linear1", "pwff.linear_inner"}, {"linear2", "pwff.linear_outer"}};
    static const Spellings layers[] = {{{"self_attn", "mha"}},
                                       {{"multihead_attn", "cross_attn"}, {"self_attn", "self_attn"}}};
    if (node.find(to == Layout::Burn ? "linear1" : "pwff") == nullptr)
        return nullptr;
    const NodePtr root = makeNode(node);
    for (Spellings spellings : layers) {
        const std::size_t norms = spellings.size() + 1;
        spellings.insert(spellings.end(), common.begin(), common.end());
        // With norm_first Burn applies its last norm first, and then the others in order.
        for (std::size_t index = 0; index < norms; ++index) {
            const std::size_t inTorch = normFirst ? (index + 1) % norms : index;
            spellings.emplace_back(fmt::format("norm{}", inTorch + 1), fmt::format("norm_{}", index + 1));
        }
        Children parts;
        std::size_t used = 0;
        for (const auto& [torch, burn] : spellings) {
            if (NodePtr part = nodeAt(root, to == Layout::Burn ? torch : burn)) {
                used += totalsOf(*part).tensors;
                parts.push_back({to == Layout::Burn ? burn : torch, std::move(part)});
            }
        }
        if (parts.size() == spellings.size() && used == totalsOf(node).tensors)
            return treeFromDottedNames(std::move(parts));
    }
    return nullptr;
}

bool hasEqualNorms(const Node& layer) {
    Progress unwatched;
    std::set<std::vector<std::uint64_t>> contents;
    for (const Child& norm : layer.children) {
        if (!norm.name.starts_with("norm") || !holdsTensors(*norm.node))
            continue;
        std::vector<std::uint64_t> fingerprints;
        for (const Child& field : tensorsOf(norm.node)) {
            if (!field.node->tensor->hasValues())
                return false;
            fingerprints.push_back(fingerprintOf(*field.node->tensor, unwatched));
        }
        contents.insert(std::move(fingerprints));
    }
    return contents.size() == 1;
}

}  // namespace ember
