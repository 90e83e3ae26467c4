#include "core/model/modules.h"

#include "core/base/text.h"
#include "core/model/module_fields.h"

#include <fmt/format.h>

namespace ember {
namespace {

using namespace recognition;

Candidates ifMatrix(std::string name, const Shape& weight) {
    return weight.size() == 2 ? Candidates{{std::move(name), arrow(weight[0], weight[1])}} : Candidates{};
}

Candidates matrixModules(const Fields& fields, const Shape& weight) {
    const Shape bias = fields.shape({"bias"});
    // Burn's column layout saves the weight as [out, in].
    if (bias == Shape{weight[0]} && weight[0] != weight[1])
        return {{"Linear", arrow(weight[1], weight[0]) + ", column layout"}};
    const ModuleType linear{"Linear", arrow(weight[0], weight[1])};
    if (fields.has("bias"))
        return bias.empty() || bias == Shape{weight[1]} ? Candidates{linear} : Candidates{};
    return {{"Embedding", formatShape(weight)}, linear};
}

Candidates convolutions(const Fields& fields, const Shape& weight) {
    const std::size_t axes = weight.size() - 2;
    const Shape bias = fields.shape({"bias"});
    const std::string kernel = ", kernel " + formatShape({weight.begin() + 2, weight.end()});
    const ModuleType plain{fmt::format("Conv{}d", axes), arrow(weight[1], weight[0]) + kernel};
    const ModuleType transposed{fmt::format("ConvTranspose{}d", axes),
                                arrow(weight[0], bias.size() == 1 ? bias[0] : weight[1]) + kernel};
    const ModuleType deformable{"DeformConv2d", plain.summary};
    if (fields.has("offset_groups"))
        return {deformable};
    if (fields.has("stride") && !fields.has(eitherConvolutionMark))
        return {fields.has("padding_out") ? transposed : plain};
    Candidates candidates;
    if (bias.empty() || bias == Shape{weight[0]})
        candidates.push_back(plain);
    if (bias.empty() || (weight[1] != 0 && bias[0] % weight[1] == 0))
        candidates.push_back(transposed);
    return candidates;
}

Candidates norms(const Fields& fields) {
    const std::string size = formatShape(fields.shape({"gamma"}));
    if (fields.shape({"gamma"}).size() != 1)
        return {};
    if (fields.are({"gamma", "beta", "running_mean", "running_var"}))
        return {{"BatchNorm", size}};
    if (!fields.are({"gamma"}, {"beta"}))
        return {};
    if (fields.has("num_channels"))
        return {{fields.has("num_groups") ? "GroupNorm" : "InstanceNorm", size}};
    if (fields.hasStateless())
        return {{fields.has("beta") ? "LayerNorm" : "RmsNorm", size}};
    if (fields.has("beta"))
        return {{"LayerNorm", size}, {"GroupNorm", size}, {"InstanceNorm", size}};
    return {{"RmsNorm", size}, {"LayerNorm", size}};
}

Candidates recurrent(const Fields& fields) {
    if (fields.are({"input_transform", "hidden_transform"}))
        return ifMatrix("GateController", fields.shape({"input_transform", "weight"}));
    if (fields.are({"input_gate", "forget_gate", "output_gate", "cell_gate"}))
        return ifMatrix("Lstm", fields.shape({"input_gate", "input_transform", "weight"}));
    if (fields.are({"update_gate", "reset_gate", "new_gate"}))
        return ifMatrix("Gru", fields.shape({"update_gate", "input_transform", "weight"}));
    if (fields.are({"gate"}))
        return ifMatrix("Rnn", fields.shape({"gate", "input_transform", "weight"}));
    if (fields.are({"forward", "reverse"})) {
        const auto inner = recogniseBurnModule(fields.at("forward"));
        if (inner && (inner->name == "Lstm" || inner->name == "Gru" || inner->name == "Rnn"))
            return {{"Bi" + inner->name, inner->summary}};
    }
    return {};
}

Candidates attention(const Fields& fields) {
    const Shape query = fields.shape({"query", "weight"});
    if (query.size() != 2)
        return {};
    const ModuleType self{"MultiHeadAttention", std::to_string(query[0])};
    const ModuleType cross{"CrossAttention", self.summary};
    if (fields.has("n_heads_kv") || fields.shape({"key", "weight"}) != query)
        return {cross};
    return fields.hasStateless() ? Candidates{self} : Candidates{self, cross};
}

Candidates feedForward(const Fields& fields) {
    const Shape inner = fields.shape({"linear_inner", "weight"});
    const Shape outer = fields.shape({"linear_outer", "weight"});
    if (inner.size() != 2)
        return {};
    Candidates candidates;
    if (outer == Shape{inner[1], inner[0]})
        candidates.push_back({"PositionWiseFeedForward", fmt::format("{0} → {1} → {0}", inner[0], inner[1])});
    if (outer == inner && !fields.has("dropout"))
        candidates.push_back({"SwiGlu", arrow(inner[0], inner[1])});
    return candidates;
}

Candidates transformers(const Fields& fields) {
    if (fields.are({"query", "key", "value", "output"}))
        return attention(fields);
    if (fields.are({"linear_inner", "linear_outer"}))
        return feedForward(fields);
    const Shape hidden = fields.shape({"pwff", "linear_inner", "weight"});
    const std::string widths = hidden.size() == 2 ? fmt::format("{}, feed-forward {}", hidden[0], hidden[1]) : "";
    if (fields.are({"mha", "pwff", "norm_1", "norm_2"}))
        return {{"TransformerEncoderLayer", widths}};
    if (fields.are({"cross_attn", "self_attn", "pwff", "norm_1", "norm_2", "norm_3"}))
        return {{"TransformerDecoderLayer", widths}};
    if (fields.are({"layers"}) && fields.at("layers").isList()) {
        const Children& layers = fields.at("layers").children;
        const auto layer = recogniseBurnModule(*layers.front().node);
        if (layer && (layer->name == "TransformerEncoderLayer" || layer->name == "TransformerDecoderLayer"))
            return {{layer->name.substr(0, layer->name.rfind("Layer")),
                     fmt::format("{} of {}", counted(layers.size(), "layer"), layer->summary)}};
    }
    return {};
}

Candidates candidatesFor(const Fields& fields) {
    if (fields.are({})) {
        if (fields.has("sinusoids"))
            return {{"PositionalEncoding"}};
        return fields.has("freq_complex") ? Candidates{{"RotaryEncoding"}} : Candidates{};
    }
    if (fields.are({"weight"}, {"bias"})) {
        const Shape weight = fields.shape({"weight"});
        if (weight.size() == 2)
            return matrixModules(fields, weight);
        return weight.size() >= 3 && weight.size() <= 5 ? convolutions(fields, weight) : Candidates{};
    }
    if (fields.has("gamma"))
        return norms(fields);
    if (fields.are({"alpha"}) && fields.shape({"alpha"}).size() == 1)
        return {{"PRelu", formatShape(fields.shape({"alpha"}))}};
    if (fields.are({"group_norm"}) && !fields.hasStateless() && fields.at("group_norm").find("num_groups") != nullptr)
        return {{"InstanceNorm", formatShape(fields.shape({"group_norm", "gamma"}))}};  // as Burn 0.13 had it
    const Candidates found = recurrent(fields);
    return found.empty() ? transformers(fields) : found;
}

}  // namespace

std::optional<ModuleType> recogniseBurnModule(const Node& node) {
    if (node.kind != NodeKind::Struct)
        return std::nullopt;
    return choose(candidatesFor(Fields(node)), node.typeName);
}

}  // namespace ember
