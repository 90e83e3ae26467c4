#include "core/api/behaviour/behaviour.h"
#include "core/api/json/values.h"

namespace ember::api {
namespace {

Json layerJson(const LayerError& error) {
    return objectOf({{"name", error.name},
                     {"layer", error.layer ? Json(*error.layer) : Json()},
                     {"error", error.added},
                     {"accumulated", error.accumulated}});
}

Json tokenJson(const TokenDivergence& token) {
    if (!token.isPredicted)
        return objectOf({{"id", token.id}, {"text", token.text}, {"kl", Json()}});
    return objectOf({{"id", token.id},
                     {"text", token.text},
                     {"kl", token.kl},
                     {"probability_a", token.probabilityA},
                     {"probability_b", token.probabilityB},
                     {"agrees", token.agrees},
                     {"top_a", token.topA},
                     {"top_b", token.topB}});
}

Json repliesJson(const Replies& replies) {
    return objectOf(
        {{"prompt", replies.prompt}, {"a", replies.a}, {"b", replies.b}, {"shared_tokens", replies.sharedTokens}});
}

}  // namespace

Json toJson(const Behaviour& behaviour, OptionNames names) {
    return objectOf({{"kl", behaviour.kl},
                     {"top1", behaviour.top1},
                     {"perplexity_a", behaviour.perplexityA},
                     {"perplexity_b", behaviour.perplexityB},
                     {"layers", arrayOf(behaviour.layers, layerJson)},
                     {"max_kl", behaviour.maxKl},
                     {"positions", behaviour.positions},
                     {"window", behaviour.window},
                     {"tokens", arrayOf(behaviour.tokens, tokenJson)},
                     {"replies", behaviour.replies ? repliesJson(*behaviour.replies) : Json()},
                     {"notes", textsJson(behaviour.notes, names)}});
}

}  // namespace ember::api
