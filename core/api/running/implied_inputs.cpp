#include "core/api/running/inputs.h"
#include "core/api/running/model_settings.h"
#include "core/api/running/text_inputs.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/hub.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace ember::api {
namespace {

using runtime::Inputs;

enum class Filling { Ones, OnesAfterPast, PixelMask, Zeros, Positions, FirstToken, NoPast, HasPast, Lengths, Scales };

/// An input that follows from the first of `sources` that the graph has.
struct Rule {
    std::string_view name;
    Filling filling;
    std::size_t rank;
    std::string_view sources;
};

constexpr std::string_view tokenSources = "input_ids inputs_embeds";
constexpr std::string_view pastPrefix = "past_key_values.";

constexpr Rule rules[] = {
    {"attention_mask", Filling::OnesAfterPast, 2, "input_ids inputs_embeds input_values"},
    {"input_mask", Filling::Ones, 2, tokenSources},
    {"decoder_attention_mask", Filling::Ones, 2, "decoder_input_ids"},
    {"encoder_attention_mask", Filling::Ones, 2, "encoder_hidden_states"},
    {"pixel_mask", Filling::PixelMask, 3, "pixel_values"},
    {"token_type_ids", Filling::Zeros, 2, tokenSources},
    {"segment_ids", Filling::Zeros, 2, tokenSources},
    {"position_ids", Filling::Positions, 2, tokenSources},
    {"cache_position", Filling::Positions, 1, tokenSources},
    {"decoder_input_ids", Filling::FirstToken, 2, "input_ids input_features pixel_values"},
    {pastPrefix, Filling::NoPast, 4, tokenSources},
    {"use_cache_branch", Filling::HasPast, 1, tokenSources},
    {"input_lengths", Filling::Lengths, 1, "input"},
    {"scales", Filling::Scales, 1, "input"},
};

const Value* sourceOf(const Rule& rule, const Model& model) {
    for (const std::string_view name : split(rule.sources, ' ')) {
        if (const Value* source = inputNamed(model, name))
            return source;
    }
    return nullptr;
}

std::optional<std::uint64_t> firstTokenOf(const Model& model) {
    constexpr std::string_view key = "decoder_start_token_id";
    const NodePtr generation = attempt([&] { return hubJson(model, "generation_config.json"); }).value_or(nullptr);
    if (const std::optional<std::uint64_t> id = generation ? unsignedOf(generation->find(key)) : std::nullopt)
        return id;
    const ModelSettings settings(model);
    // T5 starts with its padding, and old configs do not say so.
    return settings.number(key) || settings.text("model_type") != "t5" ? settings.number(key)
                                                                       : settings.number("pad_token_id").value_or(0);
}

/// The axis along which a key-value cache grows: its only open one besides the batch, and besides the size of a head,
/// which onnxruntime-genai leaves open.
std::optional<std::size_t> growingAxisOf(const Value& past) {
    if (!past.type.shape || past.type.shape->empty())
        return std::nullopt;
    const std::vector<Dimension>& axes = *past.type.shape;
    const auto isOpen = [](const Dimension& axis) { return !axis.size && axis.symbol != "kv_cache_dim"; };
    if (std::count_if(axes.begin() + 1, axes.end(), isOpen) != 1)
        return std::nullopt;
    return std::find_if(axes.begin() + 1, axes.end(), isOpen) - axes.begin();
}

bool isEncodersPast(std::string_view name) {
    return name.find(".encoder.") != std::string_view::npos;
}

/// A model for multiple choice has ids, a mask and types of [batch, choices, sequence].
bool hasChoices(const Rule& rule, const Value& input, const Model& model) {
    const auto hasThreeAxes = [](const Value* value) {
        return value != nullptr && value->type.shape && value->type.shape->size() == 3;
    };
    return (rule.filling == Filling::OnesAfterPast || rule.filling == Filling::Zeros) && hasThreeAxes(&input) &&
           hasThreeAxes(inputNamed(model, "input_ids"));
}

bool applies(const Rule& rule, const Value& input, const Model& model) {
    const bool hasRank = !input.type.shape || input.type.shape->size() == rule.rank || hasChoices(rule, input, model);
    if (!hasRank || sourceOf(rule, model) == nullptr)
        return false;
    switch (rule.filling) {
    case Filling::FirstToken: return firstTokenOf(model).has_value();
    // A graph with no branch for the first step cannot do without the encoder's keys.
    case Filling::NoPast:
        return growingAxisOf(input) &&
               (!isEncodersPast(input.name) || inputNamed(model, "use_cache_branch") != nullptr);
    case Filling::Lengths:
    case Filling::Scales:
        return inputNamed(model, "input_lengths") != nullptr && inputNamed(model, "scales") != nullptr;
    default: return true;
    }
}

const Rule* ruleFor(const Value& input, const Model& model) {
    const std::string_view name = input.name.starts_with(pastPrefix) ? pastPrefix : input.name;
    const Rule* rule = std::ranges::find(rules, name, &Rule::name);
    return rule != std::end(rules) && applies(*rule, input, model) ? rule : nullptr;
}

/// How many tokens the given key-value cache holds.
std::uint64_t pastLengthOf(const Inputs& inputs, const Model& model) {
    for (const auto& [name, tensor] : inputs) {
        const Value* past = name.starts_with(pastPrefix) && !isEncodersPast(name) ? inputNamed(model, name) : nullptr;
        if (const auto axis = past != nullptr ? growingAxisOf(*past) : std::nullopt; axis && *axis < tensor.rank())
            return tensor.shape()[*axis];
    }
    return 0;
}

/// Those of the voice's own settings, in MODEL.onnx.json, or else Piper's defaults.
Tensor scalesOf(const Value& input, const Model& model) {
    const NodePtr settings = hubJson(model, std::filesystem::path(model.origin.file).filename().string() + ".json");
    const auto scale = [&](const std::string& key, double usual) {
        return realOf(settings ? nodeAt(settings, "inference." + key).get() : nullptr).value_or(usual);
    };
    return inputFromText(
        fmt::format("{} {} {}", scale("noise_scale", 0.667), scale("length_scale", 1), scale("noise_w", 0.8)), input);
}

Tensor filled(Value input, const Shape& shape, std::uint64_t value) {
    input.type.shape.emplace();
    for (const std::uint64_t size : shape)
        input.type.shape->push_back({size});
    return inputFromText(std::to_string(value), input);
}

/// The declared shape, with `sizes` on its open axes.
Shape openAxesAs(const Value& input, Shape sizes) {
    for (std::size_t axis = 0; input.type.shape && axis < sizes.size(); ++axis)
        sizes[axis] = (*input.type.shape)[axis].size.value_or(sizes[axis]);
    return sizes;
}

/// `source` has at least two axes.
Tensor madeBy(const Rule& rule, const Value& input, const Shape& source, std::uint64_t past, const Model& model) {
    if (hasChoices(rule, input, model))
        return filled(input, source, rule.filling == Filling::Zeros ? 0 : 1);
    const std::uint64_t batch = source[0];
    const std::uint64_t length = source[1];
    switch (rule.filling) {
    case Filling::Ones: return filled(input, {batch, length}, 1);
    case Filling::OnesAfterPast: return filled(input, openAxesAs(input, {batch, past + length}), 1);
    case Filling::PixelMask:
        return filled(input, openAxesAs(input, {batch, source[source.size() - 2], source.back()}), 1);
    case Filling::Zeros: return filled(input, {batch, length}, 0);
    case Filling::FirstToken: return filled(input, {batch, 1}, firstTokenOf(model).value_or(0));
    case Filling::NoPast: return filled(input, openAxesAs(input, {batch, 0, 0, 0}), 0);
    case Filling::HasPast: return filled(input, {1}, past > 0 ? 1 : 0);
    case Filling::Lengths: return filled(input, {batch}, length);
    case Filling::Scales: return scalesOf(input, model);
    case Filling::Positions: break;
    }
    const Shape shape = rule.rank == 1 ? Shape{length} : Shape{batch, length};
    const std::uint64_t first = past + ModelSettings(model).firstPosition();
    std::vector<std::int64_t> positions(elementCount(shape));
    for (std::size_t index = 0; index < positions.size(); ++index)
        positions[index] = static_cast<std::int64_t>(first + index % length);
    return integersFor(input, shape, positions);
}

/// ONNX's Gather counts a negative index from the end, where PyTorch's embedding refuses it.
void checkTokenIds(const Inputs& inputs, const Model& model) {
    for (const char* name : {"input_ids", "decoder_input_ids"}) {
        const Value* input = inputNamed(model, name);
        if (input == nullptr || !inputs.contains(name) || model.origin.format.holds.graph ||
            inputs.at(name).dtype() != DType::I64)
            continue;
        const std::optional<std::uint64_t> count = ModelSettings(model).number("vocab_size");
        Progress brief;
        const Bytes bytes = inputs.at(name).contiguous(brief);
        for (std::size_t place = 0; count && place < bytes.size(); place += sizeof(std::int64_t)) {
            std::int64_t id = 0;
            std::memcpy(&id, bytes.data() + place, sizeof id);
            if (id < 0 || static_cast<std::uint64_t>(id) >= *count)
                fail(ErrorCode::InvalidArgument,
                     fmt::format("the input '{}' has the id {}, and the vocabulary has those from 0 to {}", name, id,
                                 *count - 1),
                     "Use the ids of this model's own tokenizer.");
        }
    }
}

}  // namespace

bool isImplied(const Value& input, const Model& model) {
    return ruleFor(input, model) != nullptr;
}

Inputs withImpliedInputs(Inputs inputs, const Model& model) {
    checkTokenIds(inputs, model);
    const std::uint64_t past = pastLengthOf(inputs, model);
    std::vector<Value> required = model.graph->requiredInputs();
    // The decoder's mask follows from its ids, which may be implied themselves.
    std::ranges::stable_partition(required, [](const Value& input) { return input.name == "decoder_input_ids"; });
    for (const Value& input : required) {
        const Rule* rule = inputs.contains(input.name) ? nullptr : ruleFor(input, model);
        // The session tells of a source that is missing or has too few axes.
        const auto source = rule != nullptr ? inputs.find(sourceOf(*rule, model)->name) : inputs.end();
        if (source != inputs.end() && source->second.rank() >= 2)
            inputs.emplace(input.name, madeBy(*rule, input, source->second.shape(), past, model));
    }
    return inputs;
}

}  // namespace ember::api
