#pragma once

#include "core/model/model.h"

// Metadata whose values have types, as a GGUF's do. A type is spelt "u32", "f32", "bool", "string" or "[string]".
namespace ember {

inline constexpr std::string_view chatTemplateKey = "tokenizer.chat_template";

bool hasTypedMetadata(const Model& model);
/// Those of single values, and of lists of them.
std::vector<std::string> metadataTypes();
std::string metadataTypeOf(const Node& value);
/// The type that llama.cpp expects of a key with this name; empty where we do not know.
std::string usualTypeOf(std::string_view key);
/// The narrowest usual type that the text reads as.
std::string evidentTypeOf(const std::string& text);

/// A string is the text itself, and a list is JSON. Refuses what does not fit the type.
NodePtr parseMetadata(std::string_view type, const std::string& text);
/// What `parseMetadata` reads back.
std::string metadataText(const Node& value);
/// The same value in another type. Refuses where it does not fit.
NodePtr retyped(const Node& value, std::string_view type);
/// The list with one element replaced, or with one more where `index` is its length.
NodePtr withElement(const NodePtr& list, std::uint64_t index, const std::string& text);

/// A short conversation as the template writes it with this model's tokens. Fails as the template does.
std::string sampleChat(const Model& model, const std::string& chatTemplate, Progress& progress);
/// Why the value of this key is no chat template; nothing for another key, or for what only we do not implement.
std::optional<std::string> mistakeInTemplate(const Child& key, Progress& progress);
/// Whether such a text has what the user said last.
bool hasSampleQuestion(std::string_view chat);

}  // namespace ember
