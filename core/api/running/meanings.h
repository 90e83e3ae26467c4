#pragma once

#include "core/api/running/finished_run.h"
#include "core/media/scores.h"
#include "core/media/sound/sound.h"

// What a run's outputs say. A `row` counts in the batch, and so in `FinishedRun::texts` if there are any.
namespace ember::api {

/// A classifier's scores.
struct Labels {
    enum class Scale {
        Softmax,
        Sigmoid,  ///< Each label stands alone, or there is one score, as a reranker's.
        None,     ///< A regression: the probabilities are NaN.
    };

    Scale scale = Scale::Softmax;
    std::vector<std::vector<media::Score>> rows;  ///< The highest first. A label may be empty.
};

/// The likeliest tokens for some places. A score's index is the token's id, and its label the token's piece.
struct Predictions {
    struct Place {
        std::size_t row = 0;
        std::size_t position = 0;  ///< Of the mask, or of the token that the prediction follows.
        std::vector<media::Score> top;
    };

    bool fillsMasks = false;  ///< Else they are of the next token.
    std::vector<Place> places;
};

/// The likeliest label of each token, without padding and the tokens that the tokenizer adds.
struct TokenLabels {
    struct Token {
        std::size_t position = 0;
        std::string piece;
        media::TokenSpan span;  ///< Empty where the run had ids and no texts.
        media::Score score;
    };

    std::vector<std::vector<Token>> rows;
};

/// For each row, the stretch of the passage that answers the question.
struct Answers {
    struct Answer {
        std::string text;
        media::TokenSpan span;
        double probability = 0;
    };

    std::vector<Answer> rows;
};

/// The embeddings of one or more texts, and how alike they are.
struct Similarities {
    Tensor embeddings;                         ///< [rows, width]
    std::string pooling;                       ///< "mean", "cls"; empty where the graph pools by itself.
    std::vector<std::vector<double>> cosines;  ///< [rows][rows]
};

/// Greedy CTC decoding.
struct Transcripts {
    std::vector<std::string> rows;
};

struct Meaning {
    std::string output;  ///< The name of the one that it comes from; of an answer, the first.
    std::variant<Labels, Predictions, TokenLabels, Answers, Similarities, Transcripts, media::Sound> content;
};

struct MeaningOptions {
    std::size_t topCount = 5;
    std::vector<std::string> labels;  ///< By default the model's own.
};

struct Meanings {
    std::vector<Meaning> list;  ///< In the order of the outputs.
    /// The outputs that are known not to be scores of classes, though they may look so: hidden states, embeddings,
    /// logits of tokens, sound. Any other output with no Meaning is as `media::looksLikeScores` says.
    std::set<std::string> notScores;
    Diagnostics notes;
};

/// Takes time, and may read the tokenizer.
Meanings meaningsOf(const FinishedRun& run, const MeaningOptions& options, Progress& progress);

}  // namespace ember::api
