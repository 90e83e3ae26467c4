#include "core/api/diffing/tokenizer_changes.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/media/text/definition.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace ember::api {
namespace {

using media::TokenId;
using media::text::Definition;
using Text = std::optional<std::string>;

constexpr std::size_t mostEntries = 20;

struct Side {
    Side(const Model& model, Progress& progress)
        : definition(media::text::hasGgufVocabulary(model) ? media::text::definitionInGguf(model, progress)
                                                           : media::text::definitionInFiles(model, progress)),
          tokenizer(media::text::tokenizerFrom(definition, progress)) {}

    Definition definition;
    media::TokenizerPtr tokenizer;
};

class TokenizerComparison {
public:
    TokenizerComparison(const Side& a, const Side& b, SettingList& list) : m_a(a), m_b(b), m_list(list) {}

    void run() {
        const std::size_t size = std::max(m_a.tokenizer->size(), m_b.tokenizer->size());
        addEntries("vocabulary", size, [&](const Side& side, std::size_t at) {
            const auto id = static_cast<TokenId>(at);
            return isSameToken(*m_a.tokenizer, *m_b.tokenizer, id) ? std::nullopt : tokenAt(*side.tokenizer, id);
        });
        addMerges();
        addNamedTokens();
        // A GGUF only names its steps, and llama.cpp's converter has its own rules for scores and flags.
        if (m_list.crossesGguf)
            return;
        addEntries("scores", size, [](const Side& side, std::size_t id) {
            const std::vector<double>& scores = side.definition.scores;
            return id < scores.size() ? Text(formatExact(scores[id])) : std::nullopt;
        });
        m_list.addTrees("tokenizer", stepsOf(m_a).get(), stepsOf(m_b).get());
    }

private:
    /// Two unrelated vocabularies differ in nearly every entry, so only the first few are listed.
    void addEntries(std::string_view name, std::size_t count,
                    const std::function<Text(const Side&, std::size_t)>& entryOf) {
        std::size_t differing = 0;
        for (std::size_t at = 0; at < count; ++at) {
            Text a = entryOf(m_a, at);
            Text b = entryOf(m_b, at);
            if (a != b && ++differing <= mostEntries)
                m_list.add(fmt::format("tokenizer.{}.{}", name, at), std::move(a), std::move(b));
        }
        if (differing > mostEntries)
            m_list.note(fmt::format("{} entries of the tokenizers' {} differ, and the first {} are listed.",
                                    formatExactCount(differing), name, mostEntries));
    }

    void addMerges() {
        const auto isByteLevel = [](const Side& side) { return side.tokenizer->kind() == "byte-level BPE"; };
        if (m_list.crossesGguf && !(isByteLevel(m_a) && isByteLevel(m_b)))
            return;
        addEntries("merges", std::max(m_a.definition.merges.size(), m_b.definition.merges.size()) / 2,
                   [](const Side& side, std::size_t rank) {
                       const media::text::StringList& halves = side.definition.merges;
                       return 2 * rank + 1 < halves.size()
                                  ? Text(fmt::format("{} {}", halves[2 * rank], halves[2 * rank + 1]))
                                  : std::nullopt;
                   });
    }

    void addNamedTokens() {
        const auto namedIn = [&](const Side& side) {
            Children named;
            for (const auto& [role, token] : side.tokenizer->namedTokens()) {
                if (!m_list.crossesGguf || isOneOf(role, {"bos_token", "eos_token"}))
                    named.push_back({role, scalarNode(token)});
            }
            return groupNode(NodeKind::Struct, std::move(named));
        };
        m_list.addTrees("tokenizer", namedIn(m_a).get(), namedIn(m_b).get(), m_list.crossesGguf);
    }

    static NodePtr nodeOf(const media::text::Steps& steps) {
        std::vector<NodePtr> nodes;
        for (const media::text::Step& step : steps)
            nodes.push_back(groupNode(NodeKind::Struct, step.settings()));
        return nodes.empty() ? noneNode() : listNode(NodeKind::Vec, std::move(nodes));
    }

    /// As a template of the `tokenizers` package is written: "[CLS] $A [SEP] $B:1 [SEP]:1".
    static NodePtr nodeOf(const std::vector<media::text::Wrapping::Part>& parts, const Side& side) {
        std::vector<std::string> words;
        for (const media::text::Wrapping::Part& part : parts) {
            words.emplace_back(!part.text ? side.tokenizer->token(part.id) : *part.text == 0 ? "$A" : "$B");
            if (part.type != 0)
                words.back() += fmt::format(":{}", part.type);
        }
        return scalarNode(join(words, " "));
    }

    static NodePtr addedTokensOf(const Side& side) {
        std::map<std::string, std::string> flags;
        for (const media::text::AddedToken& token : side.definition.added)
            flags[token.content] =
                fmt::format("{}{}{}{}{}", token.isSpecial ? "special" : "plain",
                            token.isNormalized ? ", normalized" : "", token.isSingleWord ? ", single_word" : "",
                            token.stripsLeft ? ", lstrip" : "", token.stripsRight ? ", rstrip" : "");
        Children added;
        for (const auto& [content, text] : flags)
            added.push_back({'\'' + content + '\'', scalarNode(text)});
        return groupNode(NodeKind::Struct, std::move(added));
    }

    static NodePtr stepsOf(const Side& side) {
        const Definition& own = side.definition;
        return groupNode(NodeKind::Struct,
                         {{"model", groupNode(NodeKind::Struct, own.model.with("type", noneNode()).settings())},
                          {"kind", scalarNode(std::string(side.tokenizer->kind()))},
                          {"added_tokens", addedTokensOf(side)},
                          {"normalizer", nodeOf(own.normalizers)},
                          {"pre_tokenizer", nodeOf(own.preTokenizers)},
                          {"single", nodeOf(own.wrapping.single, side)},
                          {"pair", nodeOf(own.wrapping.pair, side)},
                          {"decoder", nodeOf(own.decoders)},
                          {"split_special_tokens", scalarNode(own.splitsSpecial)},
                          {"clean_up_tokenization_spaces", scalarNode(own.cleansSpaces)}});
    }

    const Side& m_a;
    const Side& m_b;
    SettingList& m_list;
};

}  // namespace

Text tokenAt(const media::Tokenizer& tokenizer, TokenId id) {
    const std::string_view token = static_cast<std::size_t>(id) < tokenizer.size() ? tokenizer.token(id) : "";
    const bool isMadeUp = token.starts_with("[PAD") && token == fmt::format("[PAD{}]", id);
    return token.empty() || isMadeUp ? std::nullopt : Text(token);
}

bool isSameToken(const media::Tokenizer& a, const media::Tokenizer& b, TokenId id) {
    const Text left = tokenAt(a, id);
    const Text right = tokenAt(b, id);
    return left == right || (left && right && a.piece(id) == b.piece(id));
}

void addTokenizerChanges(const Model& a, const Model& b, SettingList& list, Progress& progress) {
    const Result<> outcome = attempt([&] {
        const Side left(a, progress);
        const Side right(b, progress);
        TokenizerComparison(left, right, list).run();
    });
    progress.checkCancelled();
    if (outcome)
        return;
    if (media::text::hasGgufVocabulary(a) || media::text::hasGgufVocabulary(b)) {
        list.note(fmt::format("The tokenizers are not compared: {}.", outcome.error().cause));
        return;
    }
    for (const std::string_view name : media::tokenizerFiles)
        list.addFiles(a, b, name);
    for (const char* name : {"merges.txt", "added_tokens.json", "special_tokens_map.json", "tokenizer_config.json"})
        list.addFiles(a, b, name);
}

}  // namespace ember::api
