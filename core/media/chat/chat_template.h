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
    /// The model's template named "tool_use", which serves a conversation with tools; null where it has none.
    std::shared_ptr<const ChatTemplate> forTools;
};

using NamedTokens = std::span<const std::pair<std::string, std::string>>;

/// From chat_template.jinja, tokenizer_config.json, chat_template.json or the GGUF's metadata; nothing where the model
/// has none.
std::optional<ChatTemplate> chatTemplateOf(const Model& model);
/// The same, but fails where there is none.
ChatTemplate chatTemplateFor(const Model& model);
ChatTemplate readChatTemplate(const std::filesystem::path& file);

/// A file of JSON with a conversation for `renderChat`.
NodePtr readConversation(const std::filesystem::path& file);
NodePtr conversationOf(std::span<const ChatMessage> messages);

/// As transformers' apply_chat_template renders it. `conversation` is a list of messages, or a Struct with "messages"
/// and any other variables, such as "tools". "add_generation_prompt" is true unless it says otherwise. The text has its
/// special tokens, so the tokenizer must add none.
std::string renderChat(const ChatTemplate& chat, const Node& conversation, NamedTokens namedTokens, Progress& progress);
std::string renderChat(const ChatTemplate& chat, std::span<const ChatMessage> messages, NamedTokens namedTokens,
                       Progress& progress);

}  // namespace ember::media
