#pragma once

#include "core/media/text/tokenizer.h"
#include "core/model/model.h"

#include <nlohmann/json_fwd.hpp>

// What there is to read in a Hugging Face folder or a GGUF.
namespace ember::api {

struct ModelCard {
    std::string fields;  ///< The YAML at its head.
    std::string markdown;
};
/// From the README.md of a model that has a config.json beside it.
std::optional<ModelCard> cardOf(const Model& model);

struct ModelText {
    std::string id;     ///< "config", "generation", "tokenizer", "preprocessor", "template" or "card"
    std::string title;  ///< "config.json"
    std::string text;
};
/// Those that the model has. A GGUF's config is what its metadata amounts to, in transformers' keys.
std::vector<ModelText> textsOf(const Model& model);
/// Fails where it has none of that id.
ModelText textWithId(const Model& model, std::string_view id);
nlohmann::ordered_json toJson(const ModelText& text);
nlohmann::ordered_json vocabularyJson(const media::Tokenizer& tokenizer);
/// Whether it has one of those, or a vocabulary. It reads no file.
bool hasTexts(const Model& model);

/// Whether the tensor at this path has a row for each token, as an embedding and an output head do.
bool hasRowsOfTokens(std::string_view path, const Tensor& tensor);

}  // namespace ember::api
