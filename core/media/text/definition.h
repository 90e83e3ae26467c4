#pragma once

#include "core/media/text/step.h"
#include "core/media/text/tables.h"
#include "core/media/text/tokenizer.h"
#include "core/media/text/wrapping.h"

namespace ember::media::text {

/// A token that is found in the text before the rest is cut into words.
struct AddedToken {
    std::string content;
    Id id = noId;  ///< What the file says. The vocabulary's own id of the content wins.
    bool isSpecial = false;
    bool isNormalized = false;  ///< It is looked for in the normalised text.
    bool isSingleWord = false;
    bool stripsLeft = false;
    bool stripsRight = false;
};

/// A tokenizer as its files describe it.
struct Definition {
    Step model = Step::parse("model", "{}");  ///< Without its lists.
    Vocabulary vocabulary;
    StringList merges;              ///< The two halves of each, in turn.
    std::vector<double> scores;     ///< By id, for Unigram and for SentencePiece's BPE, which has no merges.
    bool skipsStrayMerges = false;  ///< Else a merge of what the vocabulary lacks is an error.

    std::vector<AddedToken> added;  ///< One that comes again takes its later flags.
    Steps normalizers;
    Steps preTokenizers;
    Wrapping wrapping;
    Steps decoders;

    std::vector<std::pair<std::string, std::string>> named;
    bool splitsSpecial = false;  ///< A special token in a text is text like any other.
    bool cleansSpaces = false;

    void name(const std::string& role, std::string token);
    /// Null without one.
    const std::string* tokenNamed(std::string_view role) const;
};

/// Versions 1.0 and 2.0.
Definition readTokenizerJson(std::string_view text, Progress& progress);
/// An object of tokens and their ids.
Vocabulary readVocabularyJson(std::string_view text, Progress& progress);
/// An object with "content" and the flags, as all of Hugging Face's files have it.
AddedToken addedTokenOf(const Step& stated, bool isSpecial);
/// Adds a merge that is written as its halves with a space between them. False where it has no space.
bool addMerge(std::string_view line, StringList& merges);

// The ways in which SentencePiece's BPE and GPT-2's turn tokens into text.
Steps sentencePieceDecoders(bool stripsPrefix);
Steps byteLevelDecoders();

/// The tokenizer's main file among those beside the model; empty without one.
std::string_view tokenizerFileOf(const Model& model);
/// From that file, with what tokenizer_config.json and its older companions add.
Definition definitionInFiles(const Model& model, Progress& progress);

bool hasGgufVocabulary(const Model& model);
Definition definitionInGguf(const Model& model, Progress& progress);

/// Fails, naming it, for a step that we do not have.
TokenizerPtr tokenizerFrom(Definition definition, Progress& progress);

}  // namespace ember::media::text
