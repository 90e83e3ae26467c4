#pragma once

#include "core/model/model.h"

namespace ember::media {

struct ChatMessage {
    std::string role;  ///< "system", "user" or "assistant"
    std::string content;

    bool operator==(const ChatMessage&) const = default;
};

struct ChatTemplate {
    std::string text;
    std::filesystem::path file;
};

/// From chat_template.jinja, tokenizer_config.json or the GGUF's metadata; nothing where the model has none.
std::optional<ChatTemplate> chatTemplateOf(const Model& model);

/// As transformers' apply_chat_template renders it. `variables` is a Struct with "messages", "add_generation_prompt",
/// "bos_token" and whatever else the template may read.
std::string renderChat(const ChatTemplate& chat, const Node& variables, Progress& progress);
/// With the start of the assistant's turn at its end.
std::string renderChat(const ChatTemplate& chat, std::span<const ChatMessage> messages,
                       std::span<const std::pair<std::string, std::string>> namedTokens, Progress& progress);

}  // namespace ember::media
