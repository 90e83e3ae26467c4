#pragma once

#include "core/media/text/aligned_text.h"
#include "core/media/text/definition.h"

namespace ember::media::text {

struct WordToken {
    Id id = noId;
    Range range;  ///< In the word; not empty.
};

/// Cuts a word into the tokens of a vocabulary.
class WordModel {
public:
    virtual ~WordModel() = default;
    /// Appends them. The word is not empty.
    virtual void encode(std::string_view word, std::vector<WordToken>& tokens, Progress& progress) const = 0;
};

// `definition.vocabulary` has to outlive these.
std::unique_ptr<WordModel> wordModelOf(const Definition& definition, Progress& progress);
std::unique_ptr<WordModel> bytePairModelOf(const Definition& definition, Progress& progress);

/// The tokens "<0x00>" to "<0xFF>", which spell what a vocabulary lacks.
class ByteTokens {
public:
    /// It has none unless the model has "byte_fallback".
    explicit ByteTokens(const Definition& definition);
    /// Appends those of a part of the word, unless one is missing.
    bool spell(std::string_view word, Range range, std::vector<WordToken>& tokens) const;

private:
    std::vector<Id> m_ids;
};

/// For a text that needs the unknown token, where the vocabulary has none.
[[noreturn]] void failWithoutUnknown(std::string_view text);

}  // namespace ember::media::text
