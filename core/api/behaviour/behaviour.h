#pragma once

#include "core/base/progress.h"
#include "core/model/model.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

struct BehaviourOptions {
    /// How many tokens the models see at a time; less where a model's context is shorter.
    std::size_t window = 512;
    /// The figures cover the whole text, and so many of its first tokens are listed.
    std::size_t listedTokens = 4096;
    std::size_t replyTokens = 32;  ///< Zero for no replies.
    /// What the replies answer, as a chat where both models have a template. By default they continue the text's start.
    std::string prompt;
};

/// One token of the text, and what the two models expected in its place.
struct TokenDivergence {
    std::int64_t id = 0;
    std::string text;          ///< What it adds to the text; empty while a character is incomplete.
    bool isPredicted = false;  ///< False for the first token, which has none of the rest.
    double kl = 0;
    double probabilityA = 0;  ///< Of this token.
    double probabilityB = 0;
    bool agrees = true;  ///< Both have the same likeliest token.
    std::string topA;    ///< The likeliest token, as Tokenizer::piece gives it.
    std::string topB;
};

/// Errors are the root mean square, over positions, of ‖B − A‖ / ‖A‖ at the layer's output.
struct LayerError {
    std::string name;                  ///< "embedding", "layer 3", "head"
    std::optional<std::size_t> layer;  ///< Nothing for the embedding and the head.
    double added = 0;                  ///< When B's layer is given A's input.
    double accumulated = 0;            ///< When B runs by itself.
};

struct Replies {
    std::string prompt;
    std::string a;
    std::string b;
    std::size_t sharedTokens = 0;  ///< How many tokens they start with in common.
    std::size_t sharedBytes = 0;
};

/// How two language models differ on a text. A is the reference.
struct Behaviour {
    std::uint64_t positions = 0;  ///< The tokens that were predicted: all but the first.
    std::size_t window = 0;
    double kl = 0;  ///< The mean of KL(A‖B), in nats.
    double maxKl = 0;
    double top1 = 0;  ///< The share of the positions at which both have the same likeliest token.
    double perplexityA = 0;
    double perplexityB = 0;
    std::vector<TokenDivergence> tokens;
    std::vector<LayerError> layers;  ///< From windows all over the text; the one that adds most is first.
    std::optional<Replies> replies;
    Diagnostics notes;
};

/// Fails, naming the file, for one that is not text.
std::string readBehaviourText(const std::filesystem::path& file);

/// Runs both models over the text, a window at a time. They are folders or GGUFs as they were opened or edited. Fails
/// for a model that predicts no next token, and with the first difference for vocabularies that differ.
Behaviour compareBehaviour(const Snapshot& a, const Snapshot& b, std::string_view text, const BehaviourOptions& options,
                           Progress& progress);

nlohmann::ordered_json toJson(const Behaviour& behaviour, OptionNames names);

}  // namespace ember::api
