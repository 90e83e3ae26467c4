#include "core/media/text/word_models.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/media/text/unicode.h"
#include "core/model/hub.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::media::text {
namespace {

Trie trieOf(const Vocabulary& vocabulary, Progress& progress) {
    Trie trie;
    for (Id id = 0; id < vocabulary.size(); ++id) {
        progress.checkCancelled();
        if (vocabulary.has(id))
            trie.add(vocabulary.token(id), id);
    }
    return trie;
}

WordToken unknownWord(std::string_view word, Id unknown) {
    if (unknown == noId)
        failWithoutUnknown(word);
    return {unknown, Range::of(0, word.size())};
}

class WordLevel final : public WordModel {
public:
    explicit WordLevel(const Definition& definition)
        : m_vocabulary(definition.vocabulary),
          m_unknown(m_vocabulary.find(definition.model.text("unk_token", "<unk>"))) {}

    void encode(std::string_view word, std::vector<WordToken>& tokens, Progress& /*progress*/) const override {
        const Id id = m_vocabulary.find(word);
        tokens.push_back(id != noId ? WordToken{id, Range::of(0, word.size())} : unknownWord(word, m_unknown));
    }

private:
    const Vocabulary& m_vocabulary;
    Id m_unknown;
};

/// Takes the longest token, again and again. A word that cannot be spelled so is unknown as a whole.
class WordPiece final : public WordModel {
public:
    WordPiece(const Definition& definition, Progress& progress)
        : m_trie(trieOf(definition.vocabulary, progress)),
          m_continuations(m_trie.follow(definition.model.text("continuing_subword_prefix", "##"))),
          m_unknown(definition.vocabulary.find(definition.model.text("unk_token", "[UNK]"))),
          m_mostCharacters(definition.model.number("max_input_chars_per_word", UINT64_MAX)) {}

    void encode(std::string_view word, std::vector<WordToken>& tokens, Progress& progress) const override {
        const std::size_t before = tokens.size();
        const bool fits = word.size() - std::ranges::count_if(word, continuesCharacter) <= m_mostCharacters;
        std::size_t position = 0;
        while (fits && position < word.size()) {
            progress.checkCancelled();
            const auto [id, size] =
                m_trie.longestPrefix(word.substr(position), position > 0 ? m_continuations : Trie::root);
            if (size == 0)
                break;
            tokens.push_back({id, Range::of(position, position + size)});
            position += size;
        }
        if (position < word.size()) {
            tokens.resize(before);
            tokens.push_back(unknownWord(word, m_unknown));
        }
    }

private:
    Trie m_trie;
    Id m_continuations;  ///< The node of their prefix.
    Id m_unknown;
    std::uint64_t m_mostCharacters;
};

/// Finds the tokens with the highest sum of scores, by Viterbi's method.
class Unigram final : public WordModel {
public:
    Unigram(const Definition& definition, Progress& progress)
        : m_vocabulary(definition.vocabulary), m_trie(trieOf(m_vocabulary, progress)), m_scores(definition.scores),
          m_bytes(definition) {
        const Step& model = definition.model;
        if (m_scores.empty() || m_scores.size() != m_vocabulary.size())
            model.damaged("vocab", "a list of tokens with their scores");
        if (model.find("unk_id") != nullptr && model.number("unk_id") >= m_scores.size())
            model.damaged("unk_id", "the id of a token");
        if (model.find("alpha") != nullptr && realOf(model.find("alpha")) != 0)
            model.refuse("alpha");
        constexpr double unknownPenalty = 10;
        m_unknown = static_cast<Id>(model.number("unk_id", noId));
        m_unknownScore = std::ranges::min(m_scores) - unknownPenalty;
    }

    void encode(std::string_view word, std::vector<WordToken>& tokens, Progress& progress) const override {
        for (const WordToken& token : bestPath(word, progress)) {
            const std::string_view text = word.substr(token.range.begin, token.range.size());
            const std::size_t first = tokens.size();
            if (const Id id = token.id != m_unknown ? token.id : m_vocabulary.find(text); id != noId) {
                tokens.push_back({id, token.range});
            } else if (m_bytes.spell(word, token.range, tokens)) {
                for (std::size_t index = first; index < tokens.size(); ++index)
                    tokens[index].range = token.range;
            } else {
                tokens.push_back({unknownWord(text, m_unknown).id, token.range});
            }
        }
    }

private:
    /// Unknown characters in a row are one token.
    std::vector<WordToken> bestPath(std::string_view word, Progress& progress) const {
        struct Arrival {
            double score = 0;
            Id id = noId;
            std::uint32_t size = 0;  ///< Of the last token; zero where none leads here.
        };
        std::vector<Arrival> best(word.size() + 1);
        for (std::size_t position = 0; position < word.size(); position += characterSize(word[position])) {
            progress.checkCancelled();
            const auto offer = [&](Id id, std::size_t size, double score) {
                Arrival& arrival = best[position + size];
                if (const double sum = best[position].score + score; arrival.size == 0 || sum > arrival.score)
                    arrival = {sum, id, static_cast<std::uint32_t>(size)};
            };
            bool isKnown = false;
            m_trie.forEachPrefix(word.substr(position), Trie::root, [&](Id id, std::size_t size) {
                offer(id, size, m_scores[id]);
                isKnown = isKnown || size == characterSize(word[position]);
            });
            if (!isKnown)
                offer(m_unknown, characterSize(word[position]), m_unknownScore);
        }
        std::vector<WordToken> path;
        for (std::size_t end = word.size(); end > 0; end -= best[end].size) {
            const Range range = Range::of(end - best[end].size, end);
            if (best[end].id == m_unknown && !path.empty() && path.back().id == m_unknown)
                path.back().range.begin = range.begin;
            else
                path.push_back({best[end].id, range});
        }
        std::ranges::reverse(path);
        return path;
    }

    const Vocabulary& m_vocabulary;
    Trie m_trie;
    std::vector<double> m_scores;
    ByteTokens m_bytes;
    Id m_unknown = noId;
    double m_unknownScore = 0;
};

}  // namespace

std::unique_ptr<WordModel> wordModelOf(const Definition& definition, Progress& progress) {
    const std::string_view type = definition.model.type();
    if (type == "BPE")
        return bytePairModelOf(definition, progress);
    if (type == "WordPiece")
        return std::make_unique<WordPiece>(definition, progress);
    if (type == "Unigram")
        return std::make_unique<Unigram>(definition, progress);
    if (type == "WordLevel")
        return std::make_unique<WordLevel>(definition);
    definition.model.refuse();
}

ByteTokens::ByteTokens(const Definition& definition) : m_ids(256, noId) {
    const bool fallsBack = definition.model.flag("byte_fallback", false);
    for (std::size_t byte = 0; fallsBack && byte < m_ids.size(); ++byte)
        m_ids[byte] = definition.vocabulary.find(fmt::format("<0x{:02X}>", byte));
}

bool ByteTokens::spell(std::string_view word, Range range, std::vector<WordToken>& tokens) const {
    const auto idOf = [&](char byte) { return m_ids[static_cast<unsigned char>(byte)]; };
    if (std::ranges::count(word.substr(range.begin, range.size()), noId, idOf) > 0)
        return false;
    for (std::size_t position = range.begin; position < range.end; ++position)
        tokens.push_back({idOf(word[position]), Range::of(position, position + 1)});
    return true;
}

void failWithoutUnknown(std::string_view text) {
    fail(
        ErrorCode::InvalidArgument,
        fmt::format("the vocabulary has no token for '{}', and none for what is unknown", shortened(std::string(text))),
        "Leave that out of the text.");
}

}  // namespace ember::media::text
