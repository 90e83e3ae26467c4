#pragma once

#include "core/api/open.h"
#include "core/api/running/text_inputs.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

/// It has texts, a conversation or ids.
struct TokenizeRequest {
    ModelSource model;  ///< May also be a tokenizer's file, or a folder that holds no more than those.
    std::vector<TextInput> texts;
    bool addsSpecial = true;
    NodePtr conversation;                ///< For `media::renderChat`.
    std::filesystem::path chatTemplate;  ///< By default the model's own.
    std::optional<media::TokenIds> ids;  ///< To be turned into text.
};

struct TokenizedText {
    TextInput input;
    media::Tokenized tokens;
};

struct TokenizeReport {
    media::TokenizerPtr tokenizer;
    std::vector<TokenizedText> rows;
};

TokenizeReport tokenize(const TokenizeRequest& request, Progress& progress);
/// The keys of the only row, or else a list "rows". Offsets count characters, as Python's strings do.
nlohmann::ordered_json toJson(const TokenizeReport& report, OptionNames names);

/// The whole of a file, in UTF-8.
std::string readText(const std::filesystem::path& file);

}  // namespace ember::api
