#include "core/model/modules.h"

#include "core/base/text.h"
#include "core/model/module_fields.h"

#include <fmt/format.h>

namespace ember {
namespace {

using namespace recognition;

Candidates allOf(Names names, const std::string& summary) {
    Candidates candidates;
    candidates.reserve(names.size());
    for (const std::string_view name : names)
        candidates.push_back({std::string(name), summary});
    return candidates;
}

Candidates matrices(const Shape& weight, const Shape& bias) {
    const ModuleType linear{"Linear", arrow(weight[1], weight[0])};
    const ModuleType transposed{"Conv1D", arrow(weight[0], weight[1])};  // GPT-2's Linear, stored [in, out]
    if (bias.empty()) {
        // Tables of tokens are much longer than they are wide, and projections seldom are.
        const ModuleType embedding{"Embedding", formatShape(weight)};
        return weight[0] > 8 * weight[1] ? Candidates{embedding, linear} : Candidates{linear, embedding};
    }
    if (bias == Shape{weight[0]})
        return {linear};
    if (bias == Shape{weight[1]})
        return {transposed};
    return bias == weight ? allOf({"LayerNorm"}, formatShape(weight)) : Candidates{};
}

Candidates convolutions(const Shape& weight, const Shape& bias) {
    if (bias == weight)
        return allOf({"LayerNorm"}, formatShape(weight));
    const std::size_t axes = weight.size() - 2;
    const std::string kernel = ", kernel " + formatShape({weight.begin() + 2, weight.end()});
    Candidates candidates;
    if (bias.empty() || bias == Shape{weight[0]})
        candidates.push_back({fmt::format("Conv{}d", axes), arrow(weight[1], weight[0]) + kernel});
    if (bias.empty() || bias == Shape{weight[1]})
        candidates.push_back({fmt::format("ConvTranspose{}d", axes), arrow(weight[0], weight[1]) + kernel});
    return candidates;
}

Candidates weightAndBias(const Shape& weight, const Shape& bias) {
    if (weight.size() == 1 && bias == weight)
        return allOf({"LayerNorm", "GroupNorm"}, formatShape(weight));
    if (weight == Shape{1} && bias.empty())
        return allOf({"PReLU"}, "1");
    if (weight.size() == 1 && bias.empty())
        return allOf({"RMSNorm", "LayerNorm", "PReLU"}, formatShape(weight));
    if (weight.size() == 2)
        return matrices(weight, bias);
    return weight.size() >= 3 && weight.size() <= 5 ? convolutions(weight, bias) : Candidates{};
}

/// `layer` is "_l0" for the stacked modules and empty for the cells.
Candidates recurrent(const Fields& fields, const std::string& layer) {
    const Shape input = fields.shape({"weight_ih" + layer});
    const Shape hidden = fields.shape({"weight_hh" + layer});
    const Shape projection = fields.shape({"weight_hr" + layer});
    if (input.size() != 2 || hidden.size() != 2 || input[0] != hidden[0])
        return {};
    const std::uint64_t size = projection.size() == 2 ? projection[1] : hidden[1];
    const char* name = input[0] == 4 * size   ? "LSTM"
                       : input[0] == 3 * size ? "GRU"
                       : input[0] == size     ? "RNN"
                                              : nullptr;
    if (name == nullptr)
        return {};
    std::uint64_t layers = 1;
    while (fields.has(fmt::format("weight_ih_l{}", layers)))
        ++layers;
    return {{std::string(name) + (layer.empty() ? "Cell" : ""),
             arrow(input[1], size) + (layers > 1 ? ", " + counted(layers, "layer") : "") +
                 (fields.has("weight_ih_l0_reverse") ? ", bidirectional" : "")}};
}

Candidates stacks(const Fields& fields) {
    if (fields.are({"layers"}, {"norm"}) && fields.at("layers").isList()) {
        const Children& layers = fields.at("layers").children;
        const auto layer = recogniseTorchModule(*layers.front().node);
        if (layer && layer->name.starts_with("Transformer") && layer->name.ends_with("Layer"))
            return {{layer->name.substr(0, layer->name.rfind("Layer")),
                     fmt::format("{} of {}", counted(layers.size(), "layer"), layer->summary)}};
    }
    if (fields.are({"encoder", "decoder"})) {
        const auto encoder = recogniseTorchModule(fields.at("encoder"));
        if (encoder && encoder->name == "TransformerEncoder")
            return {{"Transformer"}};
    }
    return {};
}

Candidates transformers(const Fields& fields) {
    if (const Shape output = fields.shape({"out_proj", "weight"});
        output.size() == 2 && (fields.has("in_proj_weight") || fields.has("q_proj_weight")))
        return allOf({"MultiheadAttention"}, std::to_string(output[0]));
    const Shape hidden = fields.shape({"linear1", "weight"});
    if (hidden.size() != 2)
        return stacks(fields);
    const std::string widths = fmt::format("{}, feed-forward {}", hidden[1], hidden[0]);
    if (fields.are({"self_attn", "linear1", "linear2", "norm1", "norm2"}))
        return allOf({"TransformerEncoderLayer"}, widths);
    if (fields.are({"self_attn", "multihead_attn", "linear1", "linear2", "norm1", "norm2", "norm3"}))
        return allOf({"TransformerDecoderLayer"}, widths);
    return {};
}

Candidates candidatesFor(const Fields& fields) {
    if (fields.are({"weight"}, {"bias"}))
        return weightAndBias(fields.shape({"weight"}), fields.shape({"bias"}));
    if (fields.are({"weight_g", "weight_v"}, {"bias"}))  // under weight_norm
        return weightAndBias(fields.shape({"weight_v"}), fields.shape({"bias"}));
    if (fields.are({"running_mean", "running_var"}, {"weight", "bias", "num_batches_tracked"}))
        return allOf({"BatchNorm"}, formatShape(fields.shape({"running_mean"})));
    if (fields.has("weight_ih_l0") || fields.has("weight_ih"))
        return recurrent(fields, fields.has("weight_ih") ? "" : "_l0");
    return transformers(fields);
}

}  // namespace

std::optional<ModuleType> recogniseTorchModule(const Node& node) {
    if (node.kind != NodeKind::Struct)
        return std::nullopt;
    Candidates candidates = candidatesFor(Fields(node));
    // The tensors do not tell BatchNorm1d from BatchNorm2d; a saved module does.
    if (!candidates.empty() && candidates.front().name == "BatchNorm" &&
        node.typeName.find("Norm") != std::string::npos)
        candidates.front().name = node.typeName;
    return choose(candidates, node.typeName);
}

}  // namespace ember
