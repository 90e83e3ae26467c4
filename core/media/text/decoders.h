#pragma once

#include "core/media/text/step.h"

namespace ember::media::text {

/// Rewrites a row of tokens, towards the parts of their text.
using Decoder = std::function<void(std::vector<std::string>& parts)>;

/// Fails, naming it, for a step that we do not have.
Decoder decoderOf(const Step& step);

/// The byte that a token such as "<0x0A>" stands for.
std::optional<char> byteOf(std::string_view token);

/// transformers' clean_up_tokenization_spaces: no space before punctuation, or before the end of "don't".
std::string withSpacesCleaned(std::string text);
/// Where an end of the text begins that more text might have cleaned.
std::size_t uncleanedEndOf(std::string_view text);

}  // namespace ember::media::text
