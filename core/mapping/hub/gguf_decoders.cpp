// The GGUFs of dense decoders.
#include "core/base/text.h"
#include "core/mapping/hub/gguf_family.h"
#include "core/mapping/hub/sentence_steps.h"
#include "core/model/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember::hub {
namespace {

using enum Conversion;
constexpr bool withBias = true;
constexpr bool optional = false;

std::int64_t countOf(const GgufView& view, std::string_view setting) {
    return static_cast<std::int64_t>(
        std::min<std::uint64_t>(unsignedOf(view.config.find(setting)).value_or(0), INT32_MAX));
}

/// Accepts a key only with the value that changes nothing.
void expect(GgufView& view, std::string_view key, double usual) {
    if (const double value = view.real(key, usual); value != usual)
        view.refuse(key, fmt::format("is {}, and only {} is implemented", formatExact(value), formatExact(usual)));
}

void setReal(ConfigObject& object, std::string_view setting, GgufView& view, std::string_view key) {
    if (view.peek(key) != nullptr)
        object.set(setting, view.real(key));
}

void configureYarn(GgufView& view, ConfigObject& rope) {
    setReal(rope, "beta_fast", view, "rope.scaling.yarn_beta_fast");
    setReal(rope, "beta_slow", view, "rope.scaling.yarn_beta_slow");
    expect(view, "rope.scaling.yarn_ext_factor", 1);
    if (const std::optional<bool> truncates = truthOf(view.peek("rope.scaling.yarn_truncate"))) {
        view.read("rope.scaling.yarn_truncate");
        rope.set("truncate", *truncates);
    }
    // yarn_attn_factor stays unread: the converter writes it for two settings, one of which replaces the usual factor
    // while the other multiplies it.
}

void configureWithRope(GgufView& view) {
    configureDecoder(view);
    view.config.set("rope_parameters", ropeParameters(view, countOf(view, "head_dim")).node());
}

void configureLlama(GgufView& view) {
    configureWithRope(view);
    expect(view, "expert_count", 0);
    expect(view, "expert_used_count", 0);
    const auto hasAny = [&](std::string_view stem) {
        return std::ranges::any_of(view.tensors(), [&](const auto& entry) {
            return entry.first.ends_with(".bias") && entry.first.find(stem) != std::string::npos;
        });
    };
    view.config.set("attention_bias", hasAny(".attn_"));
    view.config.set("mlp_bias", hasAny(".ffn_"));
}

void configureQwen3(GgufView& view) {
    configureWithRope(view);
    view.config.set("attention_bias", view.has("blk.0.attn_q.bias"));
}

/// No GGUF states it. Like llama.cpp, this knows the models of 27B by their depth.
void setQueryScalar(GgufView& view, std::int64_t layersOf27B) {
    const bool is27B = countOf(view, "num_hidden_layers") == layersOf27B;
    view.config.set("query_pre_attn_scalar", is27B ? countOf(view, "hidden_size") / countOf(view, "num_attention_heads")
                                                   : countOf(view, "head_dim"));
}

void configureGemma2(GgufView& view) {
    configureWithRope(view);
    expect(view, "rope.freq_base_swa", view.real("rope.freq_base", 1e4));
    setQueryScalar(view, 46);
    view.config.set("layer_types", slidingLayerTypes(view, 2));
}

void configureGemma3(GgufView& view) {
    configureDecoder(view);
    setQueryScalar(view, 62);
    const std::int64_t window = view.count("attention.sliding_window", 0);
    view.config.set("sliding_window", window > 0 ? scalarNode(window) : noneNode());
    view.config.set("layer_types", slidingLayerTypes(view, window > 0 ? 6 : 1));
    ConfigObject sliding;
    sliding.set("rope_type", std::string("default"));
    sliding.set("rope_theta", view.real("rope.freq_base_swa", 1e4));
    ConfigObject types;
    types.set("full_attention", ropeParameters(view, countOf(view, "head_dim")).node());
    types.set("sliding_attention", sliding.node());
    view.config.set("rope_parameters", types.node());
}

void configurePhi3(GgufView& view) {
    configureWithRope(view);
    const std::int64_t window = view.count("attention.sliding_window", 0);
    view.config.set("sliding_window", window > 0 ? scalarNode(window) : noneNode());
}

std::vector<TensorRow> attentionWithBiases(Conversion queries, Conversion keys, std::vector<TensorRow> own = {}) {
    own.insert(own.end(), {{"blk.#.attn_q", "model.layers.#.self_attn.q_proj", queries, withBias},
                           {"blk.#.attn_k", "model.layers.#.self_attn.k_proj", keys, withBias},
                           {"blk.#.attn_v", "model.layers.#.self_attn.v_proj", None, withBias}});
    return decoderTensors(std::move(own));
}

std::vector<TensorRow> gemmaTensors(std::vector<TensorRow> own) {
    own.insert(own.end(), {{"blk.#.attn_norm", "model.layers.#.input_layernorm", AddsOne},
                           {"output_norm", "model.norm", AddsOne}});
    return decoderTensors(std::move(own));
}

std::vector<TensorRow> gemma2Tensors(std::vector<TensorRow> own = {}) {
    own.insert(own.end(), {{"blk.#.post_attention_norm", "model.layers.#.post_attention_layernorm", AddsOne},
                           {"blk.#.ffn_norm", "model.layers.#.pre_feedforward_layernorm", AddsOne},
                           {"blk.#.post_ffw_norm", "model.layers.#.post_feedforward_layernorm", AddsOne}});
    return gemmaTensors(std::move(own));
}

GgufFamily gpt2() {
    return {"gpt2",
            "gpt2",
            "GPT2LMHeadModel",
            {{"block_count", "n_layer"},
             {"context_length", "n_positions"},
             {"embedding_length", "n_embd"},
             {"attention.head_count", "n_head"},
             {"attention.layer_norm_epsilon", "layer_norm_epsilon"},
             {"vocab_size", "", optional},
             // The converter states four times the width, whatever the weights have.
             {"feed_forward_length", ""}},
            {{"token_embd", "transformer.wte"},
             {"position_embd", "transformer.wpe"},
             {"blk.#.attn_norm", "transformer.h.#.ln_1", None, withBias},
             {"blk.#.attn_qkv", "transformer.h.#.attn.c_attn", Transposes, withBias},
             {"blk.#.attn_output", "transformer.h.#.attn.c_proj", Transposes, withBias},
             {"blk.#.ffn_norm", "transformer.h.#.ln_2", None, withBias},
             {"blk.#.ffn_up", "transformer.h.#.mlp.c_fc", Transposes, withBias},
             {"blk.#.ffn_down", "transformer.h.#.mlp.c_proj", Transposes, withBias},
             {"output_norm", "transformer.ln_f", None, withBias},
             {"output", "lm_head"}},
            [](GgufView& view) { view.config.set("tie_word_embeddings", !view.has("output.weight")); }};
}

}  // namespace

std::vector<KeyRow> decoderKeys(std::vector<KeyRow> own) {
    own.insert(own.end(), {{"block_count", "num_hidden_layers"},
                           {"context_length", "max_position_embeddings"},
                           {"embedding_length", "hidden_size"},
                           {"feed_forward_length", "intermediate_size", optional},
                           {"vocab_size", "vocab_size", optional},
                           {"attention.head_count", "num_attention_heads"},
                           {"attention.head_count_kv", "num_key_value_heads", optional},
                           {"attention.key_length", "head_dim", optional},
                           {"attention.layer_norm_rms_epsilon", "rms_norm_eps"},
                           {"attention.causal", "is_causal", optional}});
    return own;
}

std::vector<TensorRow> decoderTensors(std::vector<TensorRow> own) {
    own.insert(own.end(), {{"token_embd", "model.embed_tokens"},
                           {"blk.#.attn_norm", "model.layers.#.input_layernorm"},
                           {"blk.#.attn_q", "model.layers.#.self_attn.q_proj"},
                           {"blk.#.attn_k", "model.layers.#.self_attn.k_proj"},
                           {"blk.#.attn_v", "model.layers.#.self_attn.v_proj"},
                           {"blk.#.attn_output", "model.layers.#.self_attn.o_proj"},
                           {"blk.#.ffn_norm", "model.layers.#.post_attention_layernorm"},
                           {"blk.#.ffn_gate", "model.layers.#.mlp.gate_proj"},
                           {"blk.#.ffn_up", "model.layers.#.mlp.up_proj"},
                           {"blk.#.ffn_down", "model.layers.#.mlp.down_proj"},
                           {"output_norm", "model.norm"},
                           {"output", "lm_head"}});
    return own;
}

void configureDecoder(GgufView& view) {
    ConfigObject& config = view.config;
    const std::int64_t heads = countOf(view, "num_attention_heads");
    if (heads == 0)
        view.refuse("attention.head_count", "has to be a whole number of 1 or more");
    config.setDefault("num_key_value_heads", scalarNode(heads));
    config.setDefault("head_dim", scalarNode(countOf(view, "hidden_size") / heads));
    expect(view, "attention.value_length", static_cast<double>(countOf(view, "head_dim")));
    if (truthOf(config.find("is_causal")) == true)
        config.take("is_causal");
    if (const auto table = view.tensors().find("token_embd.weight"); table != view.tensors().end()) {
        if (const Shape& shape = table->second->tensor.value().shape(); !shape.empty())
            config.set("vocab_size", shape.front());
    }
    config.set("tie_word_embeddings", !view.has("output.weight"));
    if (view.peek("pooling_type") != nullptr)
        config.set("pooling", poolingOfGguf(view.count("pooling_type")));
}

ConfigObject ropeParameters(GgufView& view, std::int64_t width, double usualTheta) {
    const Node* stated = view.read("rope.scaling.type");
    const std::string type = stated == nullptr ? "linear" : textOf(stated) != nullptr ? *textOf(stated) : "";
    if (!isOneOf(type, {"none", "linear", "yarn", "longrope"}))
        view.refuse("rope.scaling.type",
                    fmt::format("is '{}', which is not implemented", printable(shortened(formatValue(*stated)))));
    const double factor = view.real("rope.scaling.factor", view.real("rope.scale_linear", 0));
    const bool scales = type != "none" && factor != 0 && factor != 1;
    const bool isLong = type == "longrope" || view.has("rope_factors_long.weight");
    if (isLong && scales)
        view.refuse("rope.scaling.factor", "is not implemented together with LongRoPE");
    const std::int64_t original = view.count("rope.scaling.original_context_length", view.count("context_length"));
    view.read("rope.scaling.finetuned");

    ConfigObject rope;
    rope.set("rope_type", isLong ? "longrope" : scales ? type : "default");
    rope.set("rope_theta", view.real("rope.freq_base", usualTheta));
    if (const std::int64_t rotated = view.count("rope.dimension_count", width); rotated != width) {
        if (rotated > width)
            view.refuse("rope.dimension_count", fmt::format("is {}, and a head has only {} features", rotated, width));
        // The share is multiplied by the width again, and rounded down.
        const double share = static_cast<double>(rotated) / static_cast<double>(width);
        const bool fallsShort = share * static_cast<double>(width) < static_cast<double>(rotated);
        rope.set("partial_rotary_factor", fallsShort ? std::nextafter(share, 1.0) : share);
    }
    if (scales)
        rope.set("factor", factor);
    if (isLong || (scales && type == "yarn"))
        rope.set("original_max_position_embeddings", original);
    if (type == "yarn") {
        ConfigObject unused;
        configureYarn(view, scales ? rope : unused);
    }
    if (isLong) {
        rope.set("attention_factor", view.real("rope.scaling.attn_factor", 1));
        rope.set("long_factor", view.takeValues("rope_factors_long.weight"));
        rope.set("short_factor", view.takeValues("rope_factors_short.weight"));
        return rope;
    }
    expect(view, "rope.scaling.attn_factor", 1);
    if (view.has("rope_freqs.weight"))
        rope.set("rope_freqs", view.takeValues("rope_freqs.weight"));
    return rope;
}

NodePtr slidingLayerTypes(GgufView& view, std::int64_t period) {
    constexpr std::string_view key = "attention.sliding_window_pattern";
    const Node* stated = view.peek(key);
    std::vector<NodePtr> types;
    for (const std::int64_t value : view.perLayer(stated != nullptr ? key : "block_count")) {
        const std::int64_t every = stated != nullptr ? value : period;
        const bool slides =
            stated != nullptr && stated->isList() ? value != 0 : every == 0 || (std::ssize(types) + 1) % every != 0;
        types.push_back(scalarNode(std::string(slides ? "sliding_attention" : "full_attention")));
    }
    return listNode(NodeKind::Vec, std::move(types));
}

GgufFamilies decoderFamilies() {
    const TensorRow outputWithBias{"blk.#.attn_output", "model.layers.#.self_attn.o_proj", None, withBias};
    const auto headNorms = [](Conversion conversion) -> std::vector<TensorRow> {
        return {{"blk.#.attn_q_norm", "model.layers.#.self_attn.q_norm", conversion},
                {"blk.#.attn_k_norm", "model.layers.#.self_attn.k_norm", conversion}};
    };
    std::vector<TensorRow> qwen3 = headNorms(None);
    qwen3.push_back(outputWithBias);
    return {
        {"llama", "llama", "LlamaForCausalLM", decoderKeys(),
         attentionWithBiases(InterleavesQueries, InterleavesKeys,
                             {outputWithBias,
                              {"blk.#.ffn_gate", "model.layers.#.mlp.gate_proj", None, withBias},
                              {"blk.#.ffn_up", "model.layers.#.mlp.up_proj", None, withBias},
                              {"blk.#.ffn_down", "model.layers.#.mlp.down_proj", None, withBias}}),
         configureLlama},
        // Only a window tells Mistral from Llama, and llama.cpp's own converter leaves it out.
        {"llama", "mistral", "MistralForCausalLM", decoderKeys({{"attention.sliding_window", "sliding_window"}}),
         decoderTensors({{"blk.#.attn_q", "model.layers.#.self_attn.q_proj", InterleavesQueries},
                         {"blk.#.attn_k", "model.layers.#.self_attn.k_proj", InterleavesKeys}}),
         configureWithRope,
         [](const GgufView& view) {
             return view.peek("attention.sliding_window") != nullptr && view.peek("expert_count") == nullptr;
         }},
        {"qwen2", "qwen2", "Qwen2ForCausalLM", decoderKeys(), attentionWithBiases(None, None), configureWithRope},
        {"qwen3", "qwen3", "Qwen3ForCausalLM", decoderKeys(), attentionWithBiases(None, None, qwen3), configureQwen3},
        {"gemma", "gemma", "GemmaForCausalLM", decoderKeys(),
         gemmaTensors({{"blk.#.ffn_norm", "model.layers.#.post_attention_layernorm", AddsOne}}), configureWithRope},
        {"gemma2", "gemma2", "Gemma2ForCausalLM",
         decoderKeys({{"attention.sliding_window", "sliding_window", optional},
                      {"attn_logit_softcapping", "attn_logit_softcapping", optional},
                      {"final_logit_softcapping", "final_logit_softcapping", optional}}),
         gemma2Tensors(), configureGemma2},
        {"gemma3", "gemma3_text", "Gemma3ForCausalLM",
         decoderKeys({{"final_logit_softcapping", "final_logit_softcapping", optional}}),
         gemma2Tensors(headNorms(AddsOne)), configureGemma3},
        {"phi3", "phi3", "Phi3ForCausalLM", decoderKeys(),
         decoderTensors({{"blk.#.attn_qkv", "model.layers.#.self_attn.qkv_proj"},
                         {"blk.#.ffn_up", "model.layers.#.mlp.gate_up_proj"}}),
         configurePhi3},
        gpt2(),
    };
}

}  // namespace ember::hub
