#include "core/base/error.h"
#include "core/base/text.h"
#include "core/media/text/unicode.h"
#include "core/media/text/word_models.h"
#include "core/model/hub.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::media::text {
namespace {

struct Merge {
    double rank = 0;  ///< The lowest is made first.
    Id id = noId;     ///< Of the result; `noId` where the two do not merge.
};

/// Merges neighbours while `mergeOf(left, right)` has a result: by rank, and then from the left. A heap keeps the time
/// at n log n, since some tokenizers take a whole text for one word.
template <typename MergeOf>
void mergeAll(std::vector<WordToken>& symbols, MergeOf mergeOf, Progress& progress) {
    struct Candidate {
        Merge merge;
        std::uint32_t left = 0;
    };
    struct Links {
        std::uint32_t previous = 0;
        std::uint32_t next = 0;
    };
    const auto count = static_cast<std::uint32_t>(symbols.size());
    const auto isLater = [](const Candidate& a, const Candidate& b) {
        return std::tie(a.merge.rank, a.left) > std::tie(b.merge.rank, b.left);
    };
    std::vector<Links> links(count);
    std::vector<Candidate> heap;
    heap.reserve(count);
    const auto mergeAt = [&](std::uint32_t left) {
        return left < count && links[left].next < count ? mergeOf(symbols[left], symbols[links[left].next]) : Merge();
    };
    const auto consider = [&](std::uint32_t left) {
        if (const Merge merge = mergeAt(left); merge.id != noId) {
            heap.push_back({merge, left});
            std::ranges::push_heap(heap, isLater);
        }
    };
    for (std::uint32_t index = 0; index < count; ++index) {
        links[index] = {index > 0 ? index - 1 : count, index + 1};
        consider(index);
    }
    while (!heap.empty()) {
        progress.checkCancelled();
        std::ranges::pop_heap(heap, isLater);
        const auto [merge, left] = heap.back();
        heap.pop_back();
        // Either symbol may have merged with another meanwhile.
        if (mergeAt(left).id != merge.id)
            continue;
        const std::uint32_t right = links[left].next;
        symbols[left] = {merge.id, {symbols[left].range.begin, symbols[right].range.end}};
        symbols[right].range = {};
        links[left].next = std::exchange(links[right].next, count);
        if (links[left].next < count)
            links[links[left].next].previous = left;
        consider(links[left].previous);
        consider(left);
    }
    std::erase_if(symbols, [](const WordToken& symbol) { return symbol.range.size() == 0; });
}

/// What the two kinds of BPE share: the tokens for a character that the vocabulary lacks.
class BytePairModel : public WordModel {
protected:
    explicit BytePairModel(const Definition& definition)
        : m_vocabulary(definition.vocabulary), m_bytes(definition),
          m_hasUnknown(definition.model.find("unk_token") != nullptr),
          m_unknown(m_vocabulary.find(definition.model.text("unk_token", ""))),
          m_fusesUnknown(definition.model.flag("fuse_unk", false)) {}

    const Vocabulary& vocabulary() const { return m_vocabulary; }

    /// A model with no unknown token drops what it cannot spell.
    void addMissing(std::string_view word, Range range, std::size_t first, std::vector<WordToken>& tokens) const {
        if (m_bytes.spell(word, range, tokens) || !m_hasUnknown)
            return;
        if (m_unknown == noId)
            failWithoutUnknown(word.substr(range.begin, range.size()));
        if (m_fusesUnknown && tokens.size() > first && tokens.back().id == m_unknown)
            tokens.back().range.end = range.end;
        else
            tokens.push_back({m_unknown, range});
    }

private:
    const Vocabulary& m_vocabulary;
    ByteTokens m_bytes;
    bool m_hasUnknown;
    Id m_unknown;
    bool m_fusesUnknown;
};

/// Follows a list of merges.
class ListedMerges final : public BytePairModel {
public:
    ListedMerges(const Definition& definition, Progress& progress)
        : BytePairModel(definition), m_prefix(definition.model.text("continuing_subword_prefix", "")),
          m_suffix(definition.model.text("end_of_word_suffix", "")),
          m_prefersWholeWords(definition.model.flag("ignore_merges", false)) {
        tokenBytes.check(m_prefix.size() + m_suffix.size());
        const StringList& halves = definition.merges;
        m_ranks.reserve(halves.size() / 2);
        m_results.reserve(halves.size() / 2);
        std::string joined;
        for (std::size_t index = 0; index + 1 < halves.size(); index += 2) {
            progress.checkCancelled();
            const std::string_view right = halves[index + 1];
            joined.assign(halves[index]).append(right.substr(std::min(m_prefix.size(), right.size())));
            const Id leftId = vocabulary().find(halves[index]);
            const Id rightId = vocabulary().find(right);
            // Training numbers the tokens in the order of their merges, which spares most lookups.
            const Id next = m_results.empty() ? 0 : m_results.back() + 1;
            const Id result = !joined.empty() && vocabulary().token(next) == joined ? next : vocabulary().find(joined);
            if (leftId != noId && rightId != noId && result != noId) {
                m_ranks.set(leftId, rightId, static_cast<Id>(m_results.size()));
                m_results.push_back(result);
            } else if (!definition.skipsStrayMerges) {
                const std::string_view missing = leftId == noId ? halves[index] : rightId == noId ? right : joined;
                fail(ErrorCode::Corrupt,
                     fmt::format("merge {} needs the token '{}', which the vocabulary lacks", index / 2 + 1,
                                 shortened(std::string(missing))),
                     "Take the vocabulary and the merges from the same model.");
            }
        }
    }

    void encode(std::string_view word, std::vector<WordToken>& tokens, Progress& progress) const override {
        if (const Id whole = m_prefersWholeWords ? vocabulary().find(word) : noId; whole != noId) {
            tokens.push_back({whole, Range::of(0, word.size())});
            return;
        }
        std::vector<WordToken> symbols;
        symbols.reserve(word.size());
        std::string spelled;
        for (std::size_t position = 0; position < word.size(); position += characterSize(word[position])) {
            const Range range = Range::of(position, position + characterSize(word[position]));
            spelled.assign(position > 0 ? m_prefix : std::string_view()).append(word.substr(position, range.size()));
            if (range.end == word.size())
                spelled += m_suffix;
            if (const Id id = vocabulary().find(spelled); id != noId)
                symbols.push_back({id, range});
            else
                addMissing(word, range, 0, symbols);
        }
        const auto mergeOf = [&](const WordToken& left, const WordToken& right) {
            const Id rank = m_ranks.find(left.id, right.id);
            return rank != noId ? Merge{static_cast<double>(rank), m_results[rank]} : Merge();
        };
        mergeAll(symbols, mergeOf, progress);
        tokens.insert(tokens.end(), symbols.begin(), symbols.end());
    }

private:
    std::string m_prefix;
    std::string m_suffix;
    bool m_prefersWholeWords;
    PairTable m_ranks;
    std::vector<Id> m_results;  ///< By rank.
};

/// SentencePiece's way: any two neighbours that spell a token merge, the one with the highest score first.
class ScoredMerges final : public BytePairModel {
public:
    explicit ScoredMerges(const Definition& definition) : BytePairModel(definition), m_scores(definition.scores) {}

    void encode(std::string_view word, std::vector<WordToken>& tokens, Progress& progress) const override {
        std::vector<WordToken> symbols;
        for (std::size_t position = 0; position < word.size(); position += characterSize(word[position])) {
            const std::string_view character = word.substr(position, characterSize(word[position]));
            symbols.push_back({vocabulary().find(character), Range::of(position, position + character.size())});
        }
        const auto mergeOf = [&](const WordToken& left, const WordToken& right) {
            const Id id = vocabulary().find(word.substr(left.range.begin, right.range.end - left.range.begin));
            return id < m_scores.size() ? Merge{-m_scores[id], id} : Merge();
        };
        mergeAll(symbols, mergeOf, progress);
        const std::size_t first = tokens.size();
        for (const WordToken& symbol : symbols) {
            if (symbol.id != noId)
                tokens.push_back(symbol);
            else
                addMissing(word, symbol.range, first, tokens);
        }
    }

private:
    std::vector<double> m_scores;
};

}  // namespace

std::unique_ptr<WordModel> bytePairModelOf(const Definition& definition, Progress& progress) {
    if (const Node* dropout = definition.model.find("dropout"); dropout != nullptr && realOf(dropout) != 0)
        definition.model.refuse("dropout");
    if (!definition.scores.empty() && definition.merges.size() == 0)
        return std::make_unique<ScoredMerges>(definition);
    return std::make_unique<ListedMerges>(definition, progress);
}

}  // namespace ember::media::text
