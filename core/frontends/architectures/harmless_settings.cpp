#include "core/frontends/architectures/harmless_settings.h"

#include "core/base/text.h"

#include <algorithm>
#include <array>

namespace ember {

bool isHarmlessSetting(std::string_view key) {
    constexpr std::string_view provenance =
        "architectures auto_map model_type name_or_path transformers_version transformers.js_config is_llama_config "
        "unsloth_version unsloth_fixed tokenizer_class torchscript use_bfloat16 tf_legacy_loss dtype torch_dtype";
    constexpr std::string_view training =
        "initializer_range initializer_factor init_std gradient_checkpointing finetuning_task drop_path_rate "
        "chunk_size_feed_forward router_aux_loss_coef";
    // The shapes of the weights state these again.
    constexpr std::string_view sizes = "vocab_size hidden_size intermediate_size num_labels";
    constexpr std::string_view presentation =
        "id2label label2id problem_type return_dict output_attentions output_hidden_states output_past output_scores "
        "output_router_logits return_dict_in_generate use_cache cache_implementation attn_implementation "
        "task_specific_params prefix sbert_ce_default_activation_function sentence_transformers";
    constexpr std::string_view generation =
        "max_length min_length do_sample early_stopping num_beams num_beam_groups diversity_penalty temperature top_k "
        "top_p typical_p repetition_penalty length_penalty no_repeat_ngram_size encoder_no_repeat_ngram_size "
        "bad_words_ids num_return_sequences remove_invalid_values exponential_decay_length_penalty suppress_tokens "
        "begin_suppress_tokens forced_decoder_ids";
    const auto has = [&](std::string_view list) { return isInWordList(key, list); };
    return key.starts_with('_') || key.ends_with("_token_id") || key.ends_with("pdrop") || key.ends_with("layerdrop") ||
           key.find("dropout") != std::string_view::npos ||
           std::ranges::any_of(std::array{provenance, training, sizes, presentation, generation}, has);
}

}  // namespace ember
