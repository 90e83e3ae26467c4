// The GGUFs of BERT and its relatives, and of T5.
#include "core/base/limits.h"
#include "core/mapping/hub/gguf_family.h"
#include "core/mapping/hub/sentence_steps.h"
#include "core/model/hub.h"

#include <algorithm>

namespace ember::hub {
namespace {

constexpr bool optional = false;
constexpr Limit labelCount{"labels in a GGUF", 1'000'000};

std::uint64_t rowsOf(const GgufView& view, std::string_view tensor) {
    const auto found = view.tensors().find(tensor);
    const Shape shape = found != view.tensors().end() ? found->second->tensor.value().shape() : Shape();
    return shape.empty() ? 0 : shape.front();
}

void setTask(GgufView& view, std::string task) {
    view.config.set("architectures", listNode(NodeKind::Vec, {scalarNode(std::move(task))}));
}

void setLabels(GgufView& view) {
    const Node* list = view.read("classifier.output_labels");
    if (list == nullptr || !list->isList())
        return;
    labelCount.check(lengthOf(*list));
    Children labels;
    for (const LongList::Cursor next = cursorOn(*list); labels.size() < lengthOf(*list);)
        labels.push_back({std::to_string(labels.size()), next()});
    view.config.set("id2label", groupNode(NodeKind::Struct, std::move(labels)));
}

/// `name` starts the names of transformers' classes.
void configureEncoder(GgufView& view, const std::string& name) {
    if (truthOf(view.read("attention.causal")) == true)
        view.refuse("attention.causal", "is true, which is not implemented");
    view.read("vocab_size");
    view.config.set("vocab_size", rowsOf(view, "token_embd.weight"));
    setLabels(view);
    if (view.has("cls.weight") != view.has("cls.output.weight"))
        fail(ErrorCode::Unsupported,
             "the file has only one of the two layers of its classifier, 'cls' and 'cls.output'",
             "llama.cpp's converter leaves out BERT's pooler. Open the folder that the GGUF was made from.");
    constexpr std::int64_t ranks = 4;
    const std::int64_t pooling = view.count("pooling_type", 0);
    if (view.has("cls.weight") && (pooling == 0 || pooling == ranks))
        setTask(view, name + "ForSequenceClassification");
    else
        view.config.set("pooling", poolingOfGguf(pooling));
}

std::vector<TensorRow> withBiases(std::vector<TensorRow> rows) {
    for (TensorRow& row : rows)
        row.mayHaveBias = true;
    rows.insert(rows.end(), {{"token_embd", "embeddings.word_embeddings"},
                             {"token_types", "embeddings.token_type_embeddings"},
                             {"position_embd", "embeddings.position_embeddings"}});
    return rows;
}

/// The converter cuts off the positions that RoBERTa and XLM-R skip, which leaves BERT. Their classifier is BERT's too,
/// with its first layer as the pooler.
GgufFamily bert() {
    return {"bert",
            "bert",
            "BertModel",
            {{"block_count", "num_hidden_layers"},
             {"context_length", "max_position_embeddings"},
             {"embedding_length", "hidden_size"},
             {"feed_forward_length", "intermediate_size"},
             {"attention.head_count", "num_attention_heads"},
             {"attention.layer_norm_epsilon", "layer_norm_eps"}},
            withBiases({{"token_embd_norm", "embeddings.LayerNorm"},
                        {"blk.#.attn_q", "encoder.layer.#.attention.self.query"},
                        {"blk.#.attn_k", "encoder.layer.#.attention.self.key"},
                        {"blk.#.attn_v", "encoder.layer.#.attention.self.value"},
                        {"blk.#.attn_output", "encoder.layer.#.attention.output.dense"},
                        {"blk.#.attn_output_norm", "encoder.layer.#.attention.output.LayerNorm"},
                        {"blk.#.ffn_up", "encoder.layer.#.intermediate.dense"},
                        {"blk.#.ffn_down", "encoder.layer.#.output.dense"},
                        {"blk.#.layer_output_norm", "encoder.layer.#.output.LayerNorm"},
                        {"cls", "pooler.dense"},
                        {"cls.output", "classifier"}}),
            [](GgufView& view) {
                view.config.set("type_vocab_size", rowsOf(view, "token_types.weight"));
                configureEncoder(view, "Bert");
            }};
}

/// Only the lack of token types tells it from BERT.
GgufFamily distilBert() {
    return {"bert",
            "distilbert",
            "DistilBertModel",
            {{"block_count", "n_layers"},
             {"context_length", "max_position_embeddings"},
             {"embedding_length", "dim"},
             {"feed_forward_length", "hidden_dim"},
             {"attention.head_count", "n_heads"}},
            withBiases({{"token_embd_norm", "embeddings.LayerNorm"},
                        {"blk.#.attn_q", "transformer.layer.#.attention.q_lin"},
                        {"blk.#.attn_k", "transformer.layer.#.attention.k_lin"},
                        {"blk.#.attn_v", "transformer.layer.#.attention.v_lin"},
                        {"blk.#.attn_output", "transformer.layer.#.attention.out_lin"},
                        {"blk.#.attn_output_norm", "transformer.layer.#.sa_layer_norm"},
                        {"blk.#.ffn_up", "transformer.layer.#.ffn.lin1"},
                        {"blk.#.ffn_down", "transformer.layer.#.ffn.lin2"},
                        {"blk.#.layer_output_norm", "transformer.layer.#.output_layer_norm"},
                        {"cls", "pre_classifier"},
                        {"cls.output", "classifier"}}),
            [](GgufView& view) {
                if (view.real("attention.layer_norm_epsilon", 1e-12) != 1e-12)
                    view.refuse("attention.layer_norm_epsilon", "has to be 1e-12 in a model without token types");
                configureEncoder(view, "DistilBert");
            },
            [](const GgufView& view) { return !view.has("token_types.weight"); }};
}

bool isGated(const GgufView& view) {
    return view.has("enc.blk.0.ffn_gate.weight");
}

/// Some checkpoints store a tied head once more, and the two may then be quantised in different ways.
bool hasOwnHead(const GgufView& view) {
    if (!view.has("output.weight") || !view.has("token_embd.weight"))
        return view.has("output.weight");
    const auto startOf = [&](const char* name) {
        const Tensor& tensor = view.tensors().at(name)->tensor.value();
        std::vector<float> values(std::min<std::uint64_t>(tensor.elementCount(), 4096));
        Scratch scratch;
        tensor.readValues(0, values, scratch);
        return values;
    };
    const std::vector<float> head = startOf("output.weight");
    const std::vector<float> tokens = startOf("token_embd.weight");
    double difference = 0;
    double size = 0;
    for (std::size_t at = 0; at < std::min(head.size(), tokens.size()); ++at) {
        difference += (head[at] - tokens[at]) * (head[at] - tokens[at]);
        size += tokens[at] * tokens[at];
    }
    // Two bits a value lose about a tenth of the squares, and unrelated matrices differ by more than all of them.
    return difference > size / 4;
}

void configureT5(GgufView& view) {
    view.config.set("vocab_size", rowsOf(view, "token_embd.weight"));
    // No key states these two. llama.cpp has the first built in, and like it this takes any gate for GELU's.
    view.config.set("relative_attention_max_distance", std::int64_t{128});
    view.config.set("feed_forward_proj", std::string(isGated(view) ? "gated-gelu" : "relu"));
    view.config.set("tie_word_embeddings", !hasOwnHead(view));
}

GgufFamily t5(std::string_view architecture, std::string_view task, bool gated) {
    return {architecture,
            "t5",
            task,
            {{"block_count", "num_layers"},
             {"decoder_block_count", "num_decoder_layers", optional},
             {"context_length", "n_positions"},
             {"embedding_length", "d_model"},
             {"feed_forward_length", "d_ff"},
             {"attention.head_count", "num_heads"},
             {"attention.key_length", "d_kv"},
             {"attention.value_length", ""},
             {"attention.layer_norm_epsilon", ""},
             {"attention.layer_norm_rms_epsilon", "layer_norm_epsilon"},
             {"attention.relative_buckets_count", "relative_attention_num_buckets"},
             {"decoder_start_token_id", "decoder_start_token_id", optional}},
            // UMT5 has biases by distance in every layer, and is refused for those.
            {{"token_embd", "shared"},
             {"enc.blk.0.attn_rel_b", "encoder.block.0.layer.0.SelfAttention.relative_attention_bias"},
             {"enc.blk.#.attn_norm", "encoder.block.#.layer.0.layer_norm"},
             {"enc.blk.#.attn_q", "encoder.block.#.layer.0.SelfAttention.q"},
             {"enc.blk.#.attn_k", "encoder.block.#.layer.0.SelfAttention.k"},
             {"enc.blk.#.attn_v", "encoder.block.#.layer.0.SelfAttention.v"},
             {"enc.blk.#.attn_o", "encoder.block.#.layer.0.SelfAttention.o"},
             {"enc.blk.#.ffn_norm", "encoder.block.#.layer.1.layer_norm"},
             {"enc.blk.#.ffn_gate", "encoder.block.#.layer.1.DenseReluDense.wi_0"},
             {"enc.blk.#.ffn_up",
              gated ? "encoder.block.#.layer.1.DenseReluDense.wi_1" : "encoder.block.#.layer.1.DenseReluDense.wi"},
             {"enc.blk.#.ffn_down", "encoder.block.#.layer.1.DenseReluDense.wo"},
             {"enc.output_norm", "encoder.final_layer_norm"},
             {"dec.blk.0.attn_rel_b", "decoder.block.0.layer.0.SelfAttention.relative_attention_bias"},
             {"dec.blk.#.attn_norm", "decoder.block.#.layer.0.layer_norm"},
             {"dec.blk.#.attn_q", "decoder.block.#.layer.0.SelfAttention.q"},
             {"dec.blk.#.attn_k", "decoder.block.#.layer.0.SelfAttention.k"},
             {"dec.blk.#.attn_v", "decoder.block.#.layer.0.SelfAttention.v"},
             {"dec.blk.#.attn_o", "decoder.block.#.layer.0.SelfAttention.o"},
             {"dec.blk.0.cross_attn_rel_b", "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias"},
             {"dec.blk.#.cross_attn_norm", "decoder.block.#.layer.1.layer_norm"},
             {"dec.blk.#.cross_attn_q", "decoder.block.#.layer.1.EncDecAttention.q"},
             {"dec.blk.#.cross_attn_k", "decoder.block.#.layer.1.EncDecAttention.k"},
             {"dec.blk.#.cross_attn_v", "decoder.block.#.layer.1.EncDecAttention.v"},
             {"dec.blk.#.cross_attn_o", "decoder.block.#.layer.1.EncDecAttention.o"},
             {"dec.blk.#.ffn_norm", "decoder.block.#.layer.2.layer_norm"},
             {"dec.blk.#.ffn_gate", "decoder.block.#.layer.2.DenseReluDense.wi_0"},
             {"dec.blk.#.ffn_up",
              gated ? "decoder.block.#.layer.2.DenseReluDense.wi_1" : "decoder.block.#.layer.2.DenseReluDense.wi"},
             {"dec.blk.#.ffn_down", "decoder.block.#.layer.2.DenseReluDense.wo"},
             {"dec.output_norm", "decoder.final_layer_norm"},
             {"output", "lm_head"}},
            configureT5,
            gated ? isGated : nullptr};
}

}  // namespace

GgufFamilies encoderFamilies() {
    GgufFamilies families{distilBert(), bert()};
    for (const bool gated : {true, false}) {
        families.push_back(t5("t5", "T5ForConditionalGeneration", gated));
        families.push_back(t5("t5encoder", "T5EncoderModel", gated));
    }
    return families;
}

}  // namespace ember::hub
