#pragma once

#include "core/api/diffing/setting_list.h"
#include "core/media/text/tokenizer.h"

namespace ember::api {

/// Nothing for a row of the embedding that has no token, even where llama.cpp's converter has made one up.
std::optional<std::string> tokenAt(const media::Tokenizer& tokenizer, media::TokenId id);
/// A GGUF may spell a token in its own way.
bool isSameToken(const media::Tokenizer& a, const media::Tokenizer& b, media::TokenId id);

/// Of two models that have a tokenizer each. Compares what the files mean, and their bytes where we cannot read them.
void addTokenizerChanges(const Model& a, const Model& b, SettingList& list, Progress& progress);

}  // namespace ember::api
