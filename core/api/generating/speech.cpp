#include "core/api/generating/speech.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/media/sound/languages.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::api {
namespace {

using media::TokenId;

/// Of a timestamp, and of a position of the encoder.
constexpr double stepSeconds = 0.02;

TokenId languageToken(const SpeechConfig& speech, const std::string& language) {
    if (speech.languages.empty())
        fail(ErrorCode::InvalidArgument, "this model has no choice of languages", "Leave the language out.");
    const std::string name = toLowerAscii(language);
    std::vector<std::string> codes;
    for (const auto& [code, id] : speech.languages) {
        if (name == code || name == "<|" + code + "|>" || name == toLowerAscii(media::englishNameOfLanguage(code)))
            return id;
        codes.push_back(code);
    }
    fail(ErrorCode::InvalidArgument, fmt::format("this model has no language '{}'", language),
         fmt::format("Give one of these codes: {}.", join(codes, ", ")));
}

std::optional<TokenId> likeliestLanguage(const SpeechConfig& speech, std::span<const float> logits) {
    std::optional<TokenId> best;
    for (const auto& [code, id] : speech.languages) {
        if (id < std::ssize(logits) && (!best || logits[id] > logits[*best]))
            best = id;
    }
    return best;
}

}  // namespace

media::TokenIds speechPrompt(const GenerationConfig& config, TokenId first, const std::string& language,
                             bool hasTimestamps, const std::function<std::span<const float>()>& firstLogits) {
    const SpeechConfig& speech = config.speech;
    const std::string& named = language.empty() ? speech.language : language;
    std::vector<std::optional<TokenId>> rest;
    if (named.empty() && !speech.task)
        rest = speech.forced;
    if (rest.empty())
        rest.emplace_back();
    if (!named.empty())
        rest[0] = languageToken(speech, named);
    else if (!rest[0] && !speech.languages.empty())
        rest[0] = likeliestLanguage(speech, firstLogits());
    if (speech.task || !named.empty())
        rest.push_back(speech.task ? speech.task : speech.transcribe);
    if (rest.back() == speech.noTimestamps)
        rest.pop_back();
    if (!hasTimestamps)
        rest.push_back(speech.noTimestamps);

    media::TokenIds ids{first};
    for (const std::optional<TokenId>& id : rest) {
        if (id)
            ids.push_back(*id);
    }
    return ids;
}

Heard wholePhrases(std::span<const TokenId> ids, TokenId firstTimestamp) {
    const auto isStamp = [&](std::size_t position) { return ids[position] >= firstTimestamp; };
    // One timestamp at the end says that nothing is spoken after it.
    if (ids.size() < 2 || (isStamp(ids.size() - 1) && !isStamp(ids.size() - 2)))
        return {ids.size()};
    for (std::size_t second = ids.size() - 1; second > 0; --second) {
        if (isStamp(second) && isStamp(second - 1) && ids[second - 1] > firstTimestamp)
            return {second + 1, static_cast<double>(ids[second - 1] - firstTimestamp) * stepSeconds};
    }
    return {ids.size()};
}

double windowSeconds(const Node* config) {
    const Node* positions = config != nullptr ? config->find("max_source_positions") : nullptr;
    return static_cast<double>(std::max<std::uint64_t>(unsignedOf(positions).value_or(1500), 1)) * stepSeconds;
}

}  // namespace ember::api
