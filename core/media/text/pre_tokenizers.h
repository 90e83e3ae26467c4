#pragma once

#include "core/media/text/aligned_text.h"
#include "core/media/text/step.h"

namespace ember::media::text {

/// The stretches of a text that become tokens, each by itself. None is empty.
struct Words {
    AlignedText text;
    std::vector<Range> ranges;
};

using PreTokenizer = std::function<void(Words& words, Progress& progress)>;

/// Also for the "piece_normalizer" of version 2.0. Fails, naming it, for a step that we do not have.
PreTokenizer preTokenizerOf(const Step& step);

// The patterns by which the usual byte-level tokenizers cut their words.
extern const std::string_view gpt2Words;
extern const std::string_view qwen2Words;
extern const std::string_view qwen35Words;
extern const std::string_view tekkenWords;

/// The step that makes each match of a pattern a word.
Step isolating(std::string_view regex);

}  // namespace ember::media::text
