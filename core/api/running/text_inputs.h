#pragma once

#include "core/media/text/tokenizer.h"
#include "core/runtime/session.h"

// Texts as a graph's inputs, and the inputs that follow from others. Each `model` has a graph.
namespace ember::api {

struct TextInput {
    std::string text;
    std::optional<std::string> pair;  ///< A question's passage, or the document for a reranker's query.
};

struct EncodedTexts {
    media::TokenizerPtr tokenizer;  ///< Null where there are no texts.
    std::vector<TextInput> texts;
    std::vector<media::Tokenized> rows;  ///< One for each text, without padding.
    runtime::Inputs inputs;              ///< The ids, and the mask and the types if the graph has them.
    Diagnostics notes;                   ///< A warning for the texts that were cut.
};

/// The input that takes the ids of a text, where the model has one and a tokenizer; else null. Reads little.
const Value* textInputOf(const Model& model);
/// Whether the model is made for two texts, as one that answers questions and a reranker are.
bool wantsPair(const Model& model);
/// A batch that is padded at the end. A text that is too long for the model is refused, or cut where
/// sentence-transformers would cut it. `tokenizer` spares reading it again.
EncodedTexts encodeTexts(std::vector<TextInput> texts, const Model& model, Progress& progress,
                         media::TokenizerPtr tokenizer = nullptr);

/// Whether an input takes a recording, through `media::inputFromSound`.
bool takesSound(const Value& input, const Model& model);

/// Whether `withImpliedInputs` makes this input: a mask, token types, positions, a decoder's first token, an empty
/// key-value cache, or a Piper voice's length and scales. It is never given random values unasked.
bool isImplied(const Value& input, const Model& model);
/// Adds those that are missing, to fit the others.
runtime::Inputs withImpliedInputs(runtime::Inputs inputs, const Model& model);

}  // namespace ember::api
