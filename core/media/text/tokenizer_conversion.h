#pragma once

#include "core/media/text/definition.h"

// Between the tokenizer of a folder and that of a GGUF. Both ways try the result on some texts, and other ids are a
// harm.
namespace ember::media::text {

/// The keys under "tokenizer.ggml." for the files beside a model whose embedding has `size` rows. `gguf` is that model
/// so far, and `config` has the ids of the tokens that the files do not name. Fails for a kind that GGUF lacks.
Children ggufKeysOfTokenizer(const Model& folder, const Model& gguf, const Node& config, std::uint64_t size,
                             Diagnostics& diagnostics, Progress& progress);

struct TokenizerFiles {
    std::string tokenizer;  ///< tokenizer.json
    Children config;        ///< The entries of tokenizer_config.json.
};
TokenizerFiles filesOfGgufTokenizer(const Model& gguf, Diagnostics& diagnostics, Progress& progress);

/// The value of tokenizer.ggml.pre for a byte-level tokenizer that cuts words by these patterns; empty without one.
std::string_view nameOfSplit(const std::vector<std::string>& patterns, bool prefersWholeWords);

/// The first of some varied texts for which the two give other ids.
std::optional<std::string> textThatDiffers(const Tokenizer& a, const Tokenizer& b, Progress& progress);

}  // namespace ember::media::text
