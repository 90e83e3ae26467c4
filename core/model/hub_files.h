#pragma once

#include "core/model/model.h"

// Which files of a Hugging Face folder belong to its model. Names are those for `hubFile`.
namespace ember {

/// Those that a loader looks for, with spaces between them.
inline constexpr std::string_view loadedHubFiles =
    "config.json generation_config.json tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json "
    "vocab.txt vocab.json merges.txt tokenizer.model spiece.model sentencepiece.bpe.model normalizer.json "
    "chat_template.jinja chat_template.json additional_chat_templates/tool_use.jinja preprocessor_config.json "
    "processor_config.json video_preprocessor_config.json modules.json sentence_bert_config.json "
    "config_sentence_transformers.json";

/// The ordinary files in a folder. None where it cannot be read.
std::vector<std::string> fileNamesIn(const std::filesystem::path& folder);
/// The files of sentence-transformers' steps after the first, such as "1_Pooling/config.json".
std::vector<std::string> stepFilesOf(const Model& model);
/// Those of them that hold weights, which the model's tree does not list.
std::vector<std::string> stepWeightsOf(const Model& model);

}  // namespace ember
