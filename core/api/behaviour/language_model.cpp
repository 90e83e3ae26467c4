#include "core/api/behaviour/language_model.h"

#include "core/api/diffing/tokenizer_changes.h"
#include "core/api/generating/generation_config.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/frontends/sketch/residual_stream.h"
#include "core/graph/decoding.h"
#include "core/media/chat/chat_template.h"
#include "core/runtime/decoding/decoder.h"
#include "core/runtime/decoding/logits.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::api {
namespace {

using media::TokenId;
using media::TokenIds;

std::string spelled(const media::Tokenizer& tokenizer, TokenId id) {
    const std::optional<std::string> token = tokenAt(tokenizer, id);
    return token ? fmt::format("'{}'", shortened(*token)) : "unused";
}

}  // namespace

LanguageModel::LanguageModel(const Snapshot& opened, Progress& progress)
    : forwarded(forward(opened, {}, ForwardSearch::Needed, progress)), staged(*forwarded.model) {
    const auto refuse = [&](std::string cause) {
        fail({.code = ErrorCode::InvalidArgument,
              .file = opened->origin.file,
              .cause = std::move(cause),
              .remedy = "To compare the outputs of any two models, run one against the other."});
    };
    if (!forwarded.compiled || !staged.graph)
        refuse("only a Hugging Face folder, a GGUF or a checkpoint with a sketch can be compared on a text");
    Graph graph = *staged.graph;
    if (!forwarded.compiled->canDecode)
        refuse("this model does not predict a next token, so it cannot be compared on a text");
    if (std::ranges::count(graph.inputs, decoding::decoderIds, &Value::name) > 0)
        refuse("this model has an encoder, and only a decoder alone can be compared on a text");
    std::erase_if(graph.outputs, [](const Value& output) { return output.name != decoding::logits; });
    const auto shape = graph.outputs.empty() ? std::nullopt : graph.outputs.front().type.shape;
    if (!shape || shape->size() != 3 || shape->back().size.value_or(0) == 0)
        refuse("this model does not give logits for every position, so it cannot be compared on a text");
    vocabulary = shape->back().size.value_or(0);
    if (const auto stream = sketch::residualStreamOf(graph); stream.size() == forwarded.compiled->stages.size()) {
        stages = forwarded.compiled->stages;
        for (const std::string& name : stream)
            graph.outputs.push_back({name});
    }
    staged.graph = std::make_shared<const Graph>(std::move(graph));
    context = contextOf(forwarded.compiled->config.get()).value_or(limits::elements.most);
    if (media::hasTokenizer(*forwarded.checkpoint))
        tokenizer = media::tokenizerOf(*forwarded.checkpoint, progress);
}

media::TokenizerPtr sharedTokenizer(const LanguageModel& a, const LanguageModel& b, Diagnostics& notes) {
    const auto refuse = [&](const std::string& difference) {
        fail({.code = ErrorCode::InvalidArgument,
              .file = b.file(),
              .cause = fmt::format("the vocabularies differ: {} in {}", difference, a.file()),
              .remedy = "Compare models that have the same tokenizer."});
    };
    const auto shared = static_cast<TokenId>(std::min(a.vocabulary, b.vocabulary));
    for (TokenId id = 0; a.tokenizer && b.tokenizer && id < shared; ++id) {
        if (!isSameToken(*a.tokenizer, *b.tokenizer, id))
            refuse(
                fmt::format("token {} is {} here, and {}", id, spelled(*b.tokenizer, id), spelled(*a.tokenizer, id)));
    }
    if (a.vocabulary != b.vocabulary)
        refuse(
            fmt::format("there are {} here, and {}", counted(b.vocabulary, "token"), formatExactCount(a.vocabulary)));
    if (!a.tokenizer && !b.tokenizer)
        fail({.code = ErrorCode::NotFound,
              .file = a.file(),
              .cause = "neither model has a tokenizer to read the text with",
              .remedy = "Keep the model's tokenizer.json beside its weights."});
    if (!a.tokenizer || !b.tokenizer)
        notes.push_back(warningThat(fmt::format("{} has no tokenizer, so it is taken to have that of the other model.",
                                                (a.tokenizer ? b : a).file())));
    return a.tokenizer ? a.tokenizer : b.tokenizer;
}

TokenIds greedyReply(const LanguageModel& model, TokenIds prompt, std::size_t most, Progress& progress) {
    const Model& checkpoint = *model.forwarded.checkpoint;
    const std::optional<media::ChatTemplate> chat = media::chatTemplateOf(checkpoint);
    const TokenIds ends = generationConfigOf(checkpoint, model.forwarded.compiled->config.get(), model.tokenizer.get(),
                                             chat ? &*chat : nullptr)
                              .ends;
    ForwardPass pass = *model.forwarded.forwardPass;
    pass.options.decodes = true;
    const Runnable runnable = withForwardPass(checkpoint, pass, progress);
    runtime::Decoder decoder(*runnable.accepted(), {.restartsAfter = model.forwarded.compiled->restartsAfter});
    TokenIds reply;
    while (reply.size() < most && prompt.size() < model.context) {
        const auto best = runtime::highestScores(decoder.logitsAfter(prompt, progress), 1);
        if (reply.empty())
            progress.begin("Writing a reply", most);
        if (best.empty() || std::ranges::count(ends, best.front().id) > 0)
            break;
        prompt.push_back(reply.emplace_back(best.front().id));
        progress.advance(1);
    }
    return reply;
}

}  // namespace ember::api
