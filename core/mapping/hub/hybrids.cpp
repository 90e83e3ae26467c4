#include "core/mapping/hub/hybrids.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/model/hub.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace ember::hub {
namespace {

using enum Conversion;
using Order = std::vector<std::int64_t>;
constexpr bool withBias = true;
constexpr bool optional = false;
constexpr Limit layerCount{"layers", 10'000};
constexpr Limit reorderedRows{"rows of a GGUF's linear attention, over all layers", 1 << 23};

std::vector<TensorRow> joined(std::initializer_list<std::vector<TensorRow>> lists) {
    std::vector<TensorRow> rows;
    for (const std::vector<TensorRow>& list : lists)
        rows.insert(rows.end(), list.begin(), list.end());
    return decoderTensors(std::move(rows));
}

std::vector<TensorRow> expertTensors() {
    return {{"blk.#.ffn_gate_inp", "model.layers.#.mlp.gate"},
            {"blk.#.ffn_gate_exps.weight", "model.layers.#.mlp.experts.gate_proj"},
            {"blk.#.ffn_up_exps.weight", "model.layers.#.mlp.experts.up_proj"},
            {"blk.#.ffn_gate_up_exps.weight", "model.layers.#.mlp.experts.gate_up_proj"},
            {"blk.#.ffn_down_exps.weight", "model.layers.#.mlp.experts.down_proj"}};
}

std::vector<TensorRow> attentionTensors(Conversion ofNorms) {
    return {{"blk.#.attn_q", "model.layers.#.self_attn.q_proj", None, withBias},
            {"blk.#.attn_k", "model.layers.#.self_attn.k_proj", None, withBias},
            {"blk.#.attn_v", "model.layers.#.self_attn.v_proj", None, withBias},
            {"blk.#.attn_output", "model.layers.#.self_attn.o_proj", None, withBias},
            {"blk.#.attn_q_norm", "model.layers.#.self_attn.q_norm", ofNorms},
            {"blk.#.attn_k_norm", "model.layers.#.self_attn.k_norm", ofNorms}};
}

std::int64_t headWidthOf(GgufView& view) {
    return view.count("attention.key_length", view.count("embedding_length") / view.count("attention.head_count"));
}

void configureAttention(GgufView& view) {
    configureDecoder(view);
    view.config.set("rope_parameters", ropeParameters(view, headWidthOf(view)).node());
}

void noteBiases(GgufView& view) {
    view.config.set("attention_bias", std::ranges::any_of(view.tensors(), [](const auto& entry) {
                        return entry.first.ends_with(".attn_q.bias");
                    }));
}

std::string nameIn(std::int64_t layer, std::string_view tensor) {
    return fmt::format("blk.{}.{}", layer, tensor);
}

/// Early files have a tensor for each expert: "blk.0.ffn_gate.7.weight".
void configureMixtral(GgufView& view) {
    configureAttention(view);
    for (const Child& entry : tensorsOf(view.model.tree)) {
        const auto parts = split(entry.name, '.');
        if (parts.size() == 5 && parts[0] == "blk" && parseIndex(parts[1]) &&
            isOneOf(parts[2], {"ffn_gate", "ffn_up", "ffn_down"}) && parseIndex(parts[3]) && parts[4] == "weight")
            view.add(
                fmt::format("model.layers.{}.mlp.experts.{}.{}_proj.weight", parts[1], parts[3], parts[2].substr(4)),
                view.take(entry.name));
    }
}

void configureQwen3Moe(GgufView& view) {
    configureAttention(view);
    noteBiases(view);
    // No GGUF states it. Every released model has it, and llama.cpp assumes it.
    view.config.set("norm_topk_prob", true);
}

/// Where the file has each feature of the value heads. transformers has the value heads of one key head side by side,
/// and llama.cpp has the first of each key head, then the second of each, and so on.
Order valueHeadsInGguf(std::int64_t heads, std::int64_t keyHeads, std::int64_t width, std::int64_t start) {
    const std::int64_t group = heads / keyHeads;
    Order order(heads * width);
    for (std::int64_t feature = 0; feature < std::ssize(order); ++feature) {
        const std::int64_t head = feature / width;
        order[feature] = start + (head % group * keyHeads + head / group) * width + feature % width;
    }
    return order;
}

/// The linear attention of Qwen3.5.
class DeltaNet {
public:
    explicit DeltaNet(GgufView& view)
        : m_view(view), m_keyHeads(view.count("ssm.group_count")), m_heads(view.count("ssm.time_step_rank")),
          m_values(view.count("ssm.inner_size")) {
        if (m_heads == 0 || m_keyHeads == 0 || m_heads % m_keyHeads != 0)
            view.refuse("ssm.time_step_rank", "has to be a multiple of ssm.group_count");
        if (m_values == 0 || m_values % m_heads != 0)
            view.refuse("ssm.inner_size", "has to be a multiple of ssm.time_step_rank");
        m_queriesAndKeys = 2 * m_keyHeads * view.count("ssm.state_size");
        view.config.set("linear_value_head_dim", m_values / m_heads);
    }

    void addLayer(std::int64_t layer) {
        reorderedRows.check(m_rowsSoFar += m_queriesAndKeys + m_values);
        const auto take = [&](std::string_view tensor) { return m_view.take(nameIn(layer, tensor)); };
        const auto add = [&](std::string_view name, StoredAs stored, Order rows,
                             const std::optional<Shape>& shape = {}) {
            stored.rows = std::move(rows);
            m_view.add(fmt::format("model.layers.{}.linear_attn.{}", layer, name), std::move(stored), shape);
        };
        // The converter may join two projections.
        const auto takePair = [&](std::string_view both, std::string_view first, std::int64_t firstRows,
                                  std::string_view second, std::int64_t secondRows) {
            if (!m_view.has(nameIn(layer, both)))
                return std::tuple(sized(take(first), 0, firstRows), sized(take(second), 0, secondRows),
                                  std::int64_t{0});
            const StoredAs whole = sized(take(both), 0, firstRows + secondRows);
            return std::tuple(whole, whole, firstRows);
        };
        const std::int64_t width = m_values / m_heads;
        const std::int64_t channels = m_queriesAndKeys + m_values;
        Order mixed(m_queriesAndKeys);
        std::iota(mixed.begin(), mixed.end(), 0);
        std::ranges::copy(valueHeads(width, m_queriesAndKeys), std::back_inserter(mixed));

        const auto [qkv, z, startOfZ] =
            takePair("attn_qkv_gate.weight", "attn_qkv.weight", channels, "attn_gate.weight", m_values);
        add("in_proj_qkv.weight", qkv, unlessWhole(qkv, mixed));
        add("in_proj_z.weight", z, unlessWhole(z, valueHeads(width, startOfZ)));
        const auto [b, a, startOfA] =
            takePair("ssm_beta_alpha.weight", "ssm_beta.weight", m_heads, "ssm_alpha.weight", m_heads);
        add("in_proj_b.weight", b, unlessWhole(b, valueHeads(1)));
        add("in_proj_a.weight", a, unlessWhole(a, valueHeads(1, startOfA)));

        const StoredAs filters = sized(take("ssm_conv1d.weight"), 0, channels);
        const Shape shape{static_cast<std::uint64_t>(channels), 1,
                          static_cast<std::uint64_t>(m_view.count("ssm.conv_kernel"))};
        add("conv1d.weight", filters, unlessWhole(filters, mixed), shape);
        const StoredAs bias = sized(take("ssm_dt.bias"), 0, m_heads);
        add("dt_bias", bias, unlessWhole(bias, valueHeads(1)));
        StoredAs rates = sized(take("ssm_a"), 0, m_heads);
        rates.isLogOfNegated = true;
        add("A_log", rates, unlessWhole(rates, valueHeads(1)));
        add("norm.weight", take("ssm_norm.weight"), {});
        StoredAs output = sized(take("ssm_out.weight"), 1, m_values);
        if (m_heads != m_keyHeads)
            output.columns = valueHeads(width);
        add("out_proj.weight", std::move(output), {});
    }

private:
    Order valueHeads(std::int64_t width, std::int64_t start = 0) const {
        return valueHeadsInGguf(m_heads, m_keyHeads, width, start);
    }

    /// No rows where these are all of them, in order.
    static Order unlessWhole(const StoredAs& stored, Order rows) {
        const bool isWhole = rows.size() == stored.node->tensor.value().shape().front() && std::ranges::is_sorted(rows);
        return isWhole ? Order() : std::move(rows);
    }

    static StoredAs sized(StoredAs stored, std::size_t axis, std::int64_t size) {
        const Shape& shape = stored.node->tensor.value().shape();
        if (axis >= shape.size() || std::cmp_not_equal(shape[axis], size))
            fail(ErrorCode::Unsupported,
                 fmt::format("the tensor '{}' is {}, and the file's settings need {} {}", stored.path,
                             formatShape(shape), size, axis == 0 ? "rows" : "columns"),
                 "Convert the model again, or open the folder that it was made from.");
        return stored;
    }

    GgufView& m_view;
    std::int64_t m_keyHeads;
    std::int64_t m_heads;
    std::int64_t m_values;
    std::int64_t m_queriesAndKeys = 0;
    std::uint64_t m_rowsSoFar = 0;
};

/// The last blocks may serve to predict several tokens at once, which transformers leaves out too.
std::int64_t takeExtraBlocks(GgufView& view) {
    const std::int64_t blocks = std::ssize(view.perLayer("block_count"));
    const std::int64_t layers = blocks - view.count("nextn_predict_layers", 0);
    if (layers < 0)
        view.refuse("nextn_predict_layers", "is more than block_count");
    for (std::int64_t block = layers; block < blocks; ++block) {
        const std::string prefix = nameIn(block, "");
        for (auto next = view.tensors().lower_bound(prefix);
             next != view.tensors().end() && next->first.starts_with(prefix);)
            view.take(std::string((next++)->first));
    }
    return layers;
}

void configureQwen35(GgufView& view) {
    configureAttention(view);
    const std::int64_t layers = takeExtraBlocks(view);
    view.config.set("num_hidden_layers", layers);
    noteBiases(view);
    constexpr std::string_view key = "attention.recurrent_layers";
    const Order stated = view.peek(key) != nullptr ? view.perLayer(key) : Order();
    const std::int64_t interval = view.count("full_attention_interval", 4);
    if (interval == 0)
        view.refuse("full_attention_interval", "has to be 1 or more");
    DeltaNet net(view);
    std::vector<NodePtr> types;
    for (std::int64_t layer = 0; layer < layers; ++layer) {
        const bool isLinear = stated.empty() ? (layer + 1) % interval != 0 : stated[layer] != 0;
        types.push_back(scalarNode(std::string(isLinear ? "linear_attention" : "full_attention")));
        // The sketch tells of a layer that is missing, unless the user has deleted it.
        if (isLinear && view.has(nameIn(layer, "attn_norm.weight")))
            net.addLayer(layer);
        if (const std::string name = nameIn(layer, "ffn_gate_inp_shexp.weight"); view.has(name)) {
            StoredAs gate = view.take(name);
            const Shape row{1, gate.node->tensor.value().elementCount()};
            view.add(fmt::format("model.layers.{}.mlp.shared_expert_gate.weight", layer), std::move(gate), row);
        }
    }
    view.config.set("layer_types", listNode(NodeKind::Vec, std::move(types)));
}

GgufFamily qwen35(std::string_view architecture, std::string_view modelType, std::string_view task,
                  std::vector<KeyRow> keys) {
    keys.insert(keys.end(), {{"ssm.conv_kernel", "linear_conv_kernel_dim"},
                             {"ssm.state_size", "linear_key_head_dim"},
                             {"ssm.group_count", "linear_num_key_heads"},
                             {"ssm.time_step_rank", "linear_num_value_heads"},
                             // Text has the same position in all sections.
                             {"rope.dimension_sections", ""}});
    return {architecture,
            modelType,
            task,
            decoderKeys(std::move(keys)),
            joined({attentionTensors(AddsOne),
                    expertTensors(),
                    {{"blk.#.attn_norm", "model.layers.#.input_layernorm", AddsOne},
                     {"blk.#.post_attention_norm", "model.layers.#.post_attention_layernorm", AddsOne},
                     {"blk.#.ffn_gate_shexp", "model.layers.#.mlp.shared_expert.gate_proj"},
                     {"blk.#.ffn_up_shexp", "model.layers.#.mlp.shared_expert.up_proj"},
                     {"blk.#.ffn_down_shexp", "model.layers.#.mlp.shared_expert.down_proj"},
                     {"output_norm", "model.norm", AddsOne}}}),
            configureQwen35};
}

/// What all of the sliding layers, or all of the others, have for a key; nothing where there is no such layer.
std::optional<std::int64_t> commonValue(GgufView& view, std::string_view key, const Node& types,
                                        std::string_view type) {
    const Order values = view.perLayer(key);
    std::optional<std::int64_t> common;
    for (std::size_t layer = 0; layer < values.size(); ++layer) {
        if (*textOf(types.children.at(layer).node.get()) == type &&
            std::exchange(common, values[layer]).value_or(values[layer]) != values[layer])
            view.refuse(key, "differs between layers of one kind, which is not implemented");
    }
    return common;
}

void configureGemma4(GgufView& view) {
    ConfigObject& config = view.config;
    const std::int64_t localWidth = view.count("attention.key_length_swa");
    const std::int64_t globalWidth = view.count("attention.key_length");
    configureDecoder(view);
    config.set("head_dim", localWidth);
    config.set("global_head_dim", globalWidth);
    for (const char* key : {"attention.value_length_swa", "rope.dimension_count_swa"}) {
        if (view.count(key, localWidth) != localWidth)
            view.refuse(key, "differs from attention.key_length_swa, which is not implemented");
    }
    noteBiases(view);
    if (truthOf(config.find("is_causal")) == false)
        config.set("use_bidirectional_attention", std::string("all"));

    const NodePtr types = slidingLayerTypes(view, 6);
    const Children& kinds = types->children;
    const auto isFull = [&](std::int64_t layer) { return *textOf(kinds[layer].node.get()) == "full_attention"; };
    if (kinds.empty() || !isFull(std::ssize(kinds) - 1))
        view.refuse("attention.sliding_window_pattern", "has to end with a layer of full attention");
    config.set("layer_types", types);
    const std::int64_t globalHeads = commonValue(view, "attention.head_count_kv", *types, "full_attention").value_or(0);
    config.set("num_global_key_value_heads", globalHeads);
    config.set("num_key_value_heads",
               commonValue(view, "attention.head_count_kv", *types, "sliding_attention").value_or(globalHeads));
    const Order widths = view.perLayer("feed_forward_length");
    config.set("intermediate_size", widths.front());
    config.set("use_double_wide_mlp", widths.back() == 2 * widths.front());
    bool lacksValues = false;
    bool hasValues = false;
    for (std::int64_t layer = 0; layer < std::ssize(kinds); ++layer) {
        if (isFull(layer) && view.has(nameIn(layer, "attn_k.weight")))
            (view.has(nameIn(layer, "attn_v.weight")) ? hasValues : lacksValues) = true;
    }
    config.set("attention_k_eq_v", lacksValues && !hasValues);
    config.set("enable_moe_block", std::ranges::any_of(view.tensors(), [](const auto& entry) {
                   return entry.first.ends_with(".ffn_gate_inp.weight");
               }));

    ConfigObject sliding;
    sliding.set("rope_type", std::string("default"));
    sliding.set("rope_theta", view.real("rope.freq_base_swa", 1e4));
    ConfigObject rope;
    rope.set("full_attention", ropeParameters(view, globalWidth).node());
    rope.set("sliding_attention", sliding.node());
    config.set("rope_parameters", rope.node());
}

GgufFamily gemma4() {
    return {"gemma4",
            "gemma4_text",
            "Gemma4ForCausalLM",
            decoderKeys({{"attention.head_count_kv", ""},
                         {"feed_forward_length", ""},
                         {"attention.sliding_window", "sliding_window"},
                         {"attention.shared_kv_layers", "num_kv_shared_layers", optional},
                         {"embedding_length_per_layer_input", "hidden_size_per_layer_input"},
                         {"final_logit_softcapping", "final_logit_softcapping", optional},
                         {"expert_count", "num_experts", optional},
                         {"expert_used_count", "top_k_experts", optional},
                         {"expert_feed_forward_length", "moe_intermediate_size", optional}}),
            joined({attentionTensors(None),
                    {{"per_layer_token_embd", "model.embed_tokens_per_layer"},
                     {"per_layer_model_proj", "model.per_layer_model_projection"},
                     {"per_layer_proj_norm", "model.per_layer_projection_norm"},
                     {"blk.#.post_attention_norm", "model.layers.#.post_attention_layernorm"},
                     {"blk.#.ffn_norm", "model.layers.#.pre_feedforward_layernorm"},
                     {"blk.#.post_ffw_norm", "model.layers.#.post_feedforward_layernorm"},
                     {"blk.#.pre_ffw_norm_2", "model.layers.#.pre_feedforward_layernorm_2"},
                     {"blk.#.post_ffw_norm_1", "model.layers.#.post_feedforward_layernorm_1"},
                     {"blk.#.post_ffw_norm_2", "model.layers.#.post_feedforward_layernorm_2"},
                     {"blk.#.ffn_gate_inp", "model.layers.#.router.proj"},
                     {"blk.#.ffn_gate_inp.scale", "model.layers.#.router.scale"},
                     {"blk.#.ffn_down_exps.scale", "model.layers.#.router.per_expert_scale"},
                     {"blk.#.ffn_gate_exps.weight", "model.layers.#.experts.gate_proj"},
                     {"blk.#.ffn_up_exps.weight", "model.layers.#.experts.up_proj"},
                     {"blk.#.ffn_gate_up_exps.weight", "model.layers.#.experts.gate_up_proj"},
                     {"blk.#.ffn_down_exps.weight", "model.layers.#.experts.down_proj"},
                     {"blk.#.inp_gate", "model.layers.#.per_layer_input_gate"},
                     {"blk.#.proj", "model.layers.#.per_layer_projection"},
                     {"blk.#.post_norm", "model.layers.#.post_per_layer_input_norm"},
                     {"blk.#.layer_output_scale.weight", "model.layers.#.layer_scalar"}}}),
            configureGemma4};
}

[[noreturn]] void refuseLayers(std::string_view problem) {
    fail(ErrorCode::Unsupported, fmt::format("per_layer_config {}, which is not implemented", problem),
         "It may give one head_dim and one num_key_value_heads to all layers of full attention.");
}

}  // namespace

GgufFamilies hybridFamilies() {
    const std::vector<KeyRow> qwenExperts{{"expert_count", "num_experts"},
                                          {"expert_used_count", "num_experts_per_tok"},
                                          {"expert_feed_forward_length", "moe_intermediate_size", optional}};
    std::vector<KeyRow> withShared = qwenExperts;
    withShared.push_back({"expert_shared_feed_forward_length", "shared_expert_intermediate_size", optional});
    return {
        {"llama", "mixtral", "MixtralForCausalLM",
         decoderKeys({{"expert_count", "num_local_experts"},
                      {"expert_used_count", "num_experts_per_tok"},
                      {"attention.sliding_window", "sliding_window", optional}}),
         joined({expertTensors(),
                 {{"blk.#.attn_q", "model.layers.#.self_attn.q_proj", InterleavesQueries},
                  {"blk.#.attn_k", "model.layers.#.self_attn.k_proj", InterleavesKeys}}}),
         configureMixtral, [](const GgufView& view) { return unsignedOf(view.peek("expert_count")) > 0U; }},
        {"qwen3moe", "qwen3_moe", "Qwen3MoeForCausalLM", decoderKeys(qwenExperts),
         joined({attentionTensors(None), expertTensors()}), configureQwen3Moe},
        qwen35("qwen35", "qwen3_5_text", "Qwen3_5ForCausalLM", {}),
        qwen35("qwen35moe", "qwen3_5_moe_text", "Qwen3_5MoeForCausalLM", withShared),
        gemma4(),
    };
}

std::optional<Child> qwen35TensorInGguf(std::string_view name, const Tensor& tensor, const ConfigObject& config) {
    if (const auto gate = match("layers.#.mlp.shared_expert_gate.weight", name))
        return Child{fmt::format("blk.{}.ffn_gate_inp_shexp.weight", gate->second), paramNode(tensor)};
    constexpr std::pair<std::string_view, std::string_view> names[] = {{"in_proj_qkv.weight", "attn_qkv.weight"},
                                                                       {"in_proj_z.weight", "attn_gate.weight"},
                                                                       {"in_proj_b.weight", "ssm_beta.weight"},
                                                                       {"in_proj_a.weight", "ssm_alpha.weight"},
                                                                       {"conv1d.weight", "ssm_conv1d.weight"},
                                                                       {"dt_bias", "ssm_dt.bias"},
                                                                       {"A_log", "ssm_a"},
                                                                       {"norm.weight", "ssm_norm.weight"},
                                                                       {"out_proj.weight", "ssm_out.weight"}};
    const auto found = match("layers.#.linear_attn.", name);
    const std::string_view part = found ? found->first : "";
    const auto* row = std::ranges::find(names, part, [](const auto& each) { return each.first; });
    if (row == std::end(names))
        return std::nullopt;

    const auto count = [&](std::string_view key) {
        return static_cast<std::int64_t>(std::min<std::uint64_t>(unsignedOf(config.find(key)).value_or(0), INT32_MAX));
    };
    const std::int64_t heads = count("linear_num_value_heads");
    const std::int64_t keyHeads = count("linear_num_key_heads");
    const std::int64_t width = isOneOf(part, {"in_proj_b.weight", "in_proj_a.weight", "dt_bias", "A_log"})
                                   ? 1
                                   : count("linear_value_head_dim");
    StoredAs steps;
    steps.path = name;
    steps.node = paramNode(tensor);
    if (part != "norm.weight" && heads != keyHeads) {
        // The value heads come last along their axis, after any queries and keys.
        const bool isOutput = part == "out_proj.weight";
        const std::uint64_t length = tensor.shape().at(isOutput ? 1 : 0);
        reorderedRows.check(length);
        const std::int64_t start = static_cast<std::int64_t>(length) - heads * width;
        if (start < 0 || keyHeads == 0 || heads % keyHeads != 0)
            fail(ErrorCode::Corrupt, fmt::format("'{}' does not fit linear_num_value_heads", name),
                 "Correct the config.");
        Order& order = isOutput ? steps.columns : steps.rows;
        order.resize(length);
        std::iota(order.begin(), order.end(), 0);
        for (std::int64_t feature = start; const std::int64_t place : valueHeadsInGguf(heads, keyHeads, width, start))
            order[place] = feature++;
    }
    Tensor stored = restored(steps);
    if (part == "conv1d.weight")
        stored = reshaped(stored, {stored.shape().front(), stored.shape().back()});
    if (part == "A_log") {
        std::vector<double> rates(stored.elementCount());
        Scratch scratch;
        stored.readValues(0, rates, scratch);
        stored.verifyUnchanged();
        std::ranges::transform(rates, rates.begin(), [](double rate) { return -std::exp(rate); });
        stored = tensorOf(DType::F32, stored.shape(), rates);
    }
    return Child{fmt::format("blk.{}.{}", found.value().second, row->second), paramNode(std::move(stored))};
}

void settleGlobalHeads(ConfigObject& config) {
    if (findChild(config.entries(), "per_layer_config") == nullptr) {
        if (truthOf(config.find("attention_k_eq_v")) != true)
            config.take("num_global_key_value_heads");
        return;
    }
    const NodePtr stated = config.take("per_layer_config");
    const std::uint64_t layers = unsignedOf(config.find("num_hidden_layers")).value_or(30);
    layerCount.check(layers);
    using Heads = std::pair<std::uint64_t, std::uint64_t>;  // their width, and how many have keys
    const Heads usual{unsignedOf(config.find("head_dim")).value_or(256),
                      unsignedOf(config.find("num_key_value_heads")).value_or(4)};
    std::vector<Heads> heads(layers, usual);
    if (stated && stated->kind != NodeKind::Struct)
        refuseLayers("is no object");
    for (const auto& [number, overrides] : stated ? stated->children : Children()) {
        const std::uint64_t layer = parseNumber<std::uint64_t>(number).value_or(layers);
        if (layer >= layers || overrides->kind != NodeKind::Struct)
            refuseLayers(fmt::format("has the entry '{}'", printable(shortened(number))));
        for (const auto& [key, node] : overrides->children) {
            const std::optional<std::uint64_t> value = unsignedOf(node.get());
            if (!value || !isOneOf(key, {"head_dim", "num_key_value_heads"}))
                refuseLayers(
                    fmt::format("sets {} to {}", printable(shortened(key)), printable(shortened(formatValue(*node)))));
            (key == "head_dim" ? heads[layer].first : heads[layer].second) = *value;
        }
    }
    const Node* types = config.find("layer_types");
    const Heads global = heads.empty() ? usual : heads.back();
    for (std::size_t layer = 0; layer + 1 < layers; ++layer) {
        const bool isFull =
            types != nullptr ? hasText(types->children, std::to_string(layer), "full_attention") : layer % 6 == 5;
        if (heads[layer] != (isFull ? global : usual))
            refuseLayers(fmt::format("gives layer {} heads of its own", layer));
    }
    config.set("global_head_dim", global.first);
    config.set("num_global_key_value_heads", global.second);
}

}  // namespace ember::hub
