#pragma once

#include "core/model/model.h"

namespace ember::media {

using TokenId = std::int64_t;
using TokenIds = std::vector<TokenId>;

/// Where a token comes from.
struct TokenSpan {
    std::uint32_t begin = 0;  ///< In bytes, of whole characters.
    std::uint32_t end = 0;
    std::optional<std::uint8_t> text;  ///< 1 for the second text of a pair; nothing for a token that is in neither.
};

/// The three lists have one length.
struct Tokenized {
    TokenIds ids;
    std::vector<std::int64_t> types;  ///< BERT's token types: 1 for the second text of a pair.
    std::vector<TokenSpan> spans;
};

/// A model's own tokenizer. It is immutable, and any thread may use it.
class Tokenizer {
public:
    virtual ~Tokenizer() = default;

    /// Never cuts or pads. With `addsSpecial`, it has the special tokens that the tokenizer adds by default. Special
    /// tokens that the text spells out become their ids either way.
    virtual Tokenized encode(std::string_view text, bool addsSpecial, Progress& progress) const = 0;
    virtual Tokenized encodePair(std::string_view first, std::string_view second, Progress& progress) const = 0;
    /// Valid UTF-8. Ids beyond the vocabulary give nothing.
    virtual std::string decode(std::span<const TokenId> ids, bool skipsSpecial) const = 0;
    /// How many bytes of a decoded text stay as they are, whatever tokens follow.
    virtual std::size_t settledSize(std::string_view text) const = 0;

    virtual std::string_view kind() const = 0;  ///< "byte-level BPE", "WordPiece", "Unigram"
    /// One more than the highest id.
    virtual std::size_t size() const = 0;
    /// As the vocabulary spells it: "Ġworld". Empty for an id that has no token.
    virtual std::string_view token(TokenId id) const = 0;
    /// As it reads in the middle of a text: " world". A byte that is only a part of a character is "\xE2".
    virtual std::string piece(TokenId id) const = 0;
    virtual std::optional<TokenId> idOf(std::string_view token) const = 0;
    virtual bool isSpecial(TokenId id) const = 0;
    /// By transformers' names for them: "bos_token", "eos_token", "pad_token", "mask_token" and so on.
    virtual const std::vector<std::pair<std::string, std::string>>& namedTokens() const = 0;
};
using TokenizerPtr = std::shared_ptr<const Tokenizer>;

/// The files that may hold a tokenizer's vocabulary, of which the first that exists counts.
inline constexpr std::string_view tokenizerFiles[] = {"tokenizer.json",  "vocab.txt",    "vocab.json",
                                                      "tokenizer.model", "spiece.model", "sentencepiece.bpe.model"};

/// Whether the GGUF's metadata or the files beside the model hold a tokenizer. Reads none of it.
bool hasTokenizer(const Model& model);
/// Fails where there is none, and names any step that we do not have.
TokenizerPtr tokenizerOf(const Model& model, Progress& progress);

/// Decodes a reply as it grows, in time that does not depend on its length.
class TextStream {
public:
    /// `before` are the ids that the reply continues. Special tokens are skipped.
    TextStream(TokenizerPtr tokenizer, std::span<const TokenId> before);
    /// The text that this id adds. It is empty while a character is incomplete.
    std::string add(TokenId id);
    /// What is left of an incomplete character.
    std::string finish();

private:
    void restartFrom(std::size_t first);

    TokenizerPtr m_tokenizer;
    TokenIds m_ids;
    std::string m_given;        ///< What has been given out of the text of `m_ids`.
    std::size_t m_context = 0;  ///< How many of the first ids are there only for what they do to the next.
};

}  // namespace ember::media
