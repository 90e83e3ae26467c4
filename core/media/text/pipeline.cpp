#include "core/base/error.h"
#include "core/base/text.h"
#include "core/media/text/decoders.h"
#include "core/media/text/definition.h"
#include "core/media/text/normalizers.h"
#include "core/media/text/pre_tokenizers.h"
#include "core/media/text/unicode.h"
#include "core/media/text/word_models.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace ember::media::text {
namespace {

bool hasStep(const Steps& steps, std::string_view type) {
    return std::ranges::count(steps, type, &Step::type) > 0;
}

void checkText(std::string_view text) {
    textBytes.check(text.size());
    if (isValidUtf8(text))
        return;
    const std::string marked = withBytesEscaped(text);
    fail(ErrorCode::InvalidArgument,
         fmt::format("the text is not UTF-8, from byte {} on", std::ranges::mismatch(text, marked).in1 - text.begin()),
         "Save it as UTF-8.");
}

/// The tokens of one text, without those that the wrapping adds.
struct Row {
    std::string_view text;
    TokenIds ids;
    std::vector<Range> spans;
};

class Pipeline final : public Tokenizer {
public:
    Pipeline(Definition definition, Progress& progress)
        : m_definition(std::move(definition)), m_model(wordModelOf(m_definition, progress)),
          m_spellsBytes(hasStep(m_definition.decoders, "ByteLevel")),
          m_hasByteTokens(hasStep(m_definition.decoders, "ByteFallback")) {
        std::ranges::transform(m_definition.normalizers, std::back_inserter(m_normalizers), normalizerOf);
        std::ranges::transform(m_definition.preTokenizers, std::back_inserter(m_preTokenizers), preTokenizerOf);
        std::ranges::transform(m_definition.decoders, std::back_inserter(m_decoders), decoderOf);
        m_definition.merges = {};
        addTokens(progress);
    }

    Tokenized encode(std::string_view text, bool addsSpecial, Progress& progress) const override {
        return wrapped(m_definition.wrapping.single, std::array{rowOf(text, progress)}, addsSpecial);
    }

    Tokenized encodePair(std::string_view first, std::string_view second, Progress& progress) const override {
        return wrapped(m_definition.wrapping.pair, std::array{rowOf(first, progress), rowOf(second, progress)}, true);
    }

    std::string decode(std::span<const TokenId> ids, bool skipsSpecial) const override {
        std::vector<std::string> parts;
        for (const TokenId id : ids) {
            if (!token(id).empty() && !(skipsSpecial && isSpecial(id)))
                parts.emplace_back(spellingOf(id));
        }
        std::string text = joined(std::move(parts));
        return m_definition.cleansSpaces ? withSpacesCleaned(std::move(text)) : text;
    }

    std::size_t settledSize(std::string_view text) const override {
        while (text.ends_with(replacementCharacter))
            text.remove_suffix(replacementCharacter.size());
        return m_definition.cleansSpaces ? uncleanedEndOf(text) : text.size();
    }

    std::string_view kind() const override {
        const std::string_view type = m_definition.model.type();
        if (type == "BPE" && hasStep(m_definition.preTokenizers, "ByteLevel"))
            return "byte-level BPE";
        return type == "BPE" && m_hasByteTokens ? "BPE with byte fallback" : type;
    }

    std::size_t size() const override {
        return std::max<std::size_t>(m_definition.vocabulary.size(), m_added.empty() ? 0 : m_added.rbegin()->first + 1);
    }

    std::string_view token(TokenId id) const override {
        if (const auto index = static_cast<std::uint64_t>(id); m_definition.vocabulary.has(index))
            return m_definition.vocabulary.token(index);
        const auto added = m_added.find(id);
        return added != m_added.end() ? added->second.content : std::string_view();
    }

    std::string piece(TokenId id) const override {
        if (token(id).empty() || isSpecial(id))
            return std::string(token(id));
        const std::string_view spelling = spellingOf(id);
        if (m_spellsBytes)
            return withBytesEscaped(bytesSpelledBy(spelling));
        if (const std::optional<char> byte = m_hasByteTokens ? byteOf(spelling) : std::nullopt)
            return withBytesEscaped({&*byte, 1});
        // Decoders treat a text's first token in their own way, so another goes before it.
        const std::string before = "\x01";
        const std::string text = joined({before, std::string(spelling)});
        return text.starts_with(before) ? text.substr(before.size()) : text;
    }

    std::optional<TokenId> idOf(std::string_view token) const override {
        const Id id = find(token);
        return id != noId ? std::optional<TokenId>(id) : std::nullopt;
    }

    bool isSpecial(TokenId id) const override {
        const auto added = m_added.find(id);
        return added != m_added.end() && added->second.isSpecial;
    }

    const std::vector<std::pair<std::string, std::string>>& namedTokens() const override { return m_definition.named; }

private:
    Id find(std::string_view token) const {
        const Id id = m_definition.vocabulary.find(token);
        return id != noId ? id : m_beyondVocabulary.find(token);
    }

    /// As the decoders get it. They undo the normalizers, so a token that has been through those keeps that form.
    std::string_view spellingOf(TokenId id) const {
        const auto form = m_normalizedForms.find(id);
        return form != m_normalizedForms.end() ? form->second : token(id);
    }

    void addTokens(Progress& progress) {
        for (AddedToken& added : std::exchange(m_definition.added, {})) {
            if (added.content.empty())
                continue;
            tokenBytes.check(added.content.size());
            Id id = find(added.content);
            if (id == noId) {
                const bool isFree =
                    added.id != noId && !m_definition.vocabulary.has(added.id) && !m_added.contains(added.id);
                id = isFree ? added.id : static_cast<Id>(size());
                m_beyondVocabulary.add(added.content, id);
            }
            added.isSpecial = added.isSpecial || isSpecial(id);
            m_added[id] = std::move(added);
        }
        for (const auto& [id, added] : m_added) {
            progress.checkCancelled();
            if (!added.isNormalized) {
                m_rawTokens.add(added.content, static_cast<Id>(id));
                continue;
            }
            const AlignedText form = normalized({added.content, Range::of(0, added.content.size())}, progress);
            tokenBytes.check(form.size());
            m_normalizedTokens.add(form.bytes(), static_cast<Id>(id));
            m_normalizedForms[id] = form.bytes();
        }
    }

    AlignedText normalized(AlignedText text, Progress& progress) const {
        for (const Normalizer& normalizer : m_normalizers) {
            progress.checkCancelled();
            text = normalizer(text, progress);
        }
        return text;
    }

    /// Calls `found(id, range)` for each added token, and with `noId` for each stretch between them.
    template <typename Found>
    void splitAtAdded(std::string_view text, const Trie& tokens, Found found, Progress& progress) const {
        const auto before = [&](std::size_t position) { return characterAt(text, previousCharacter(text, position)); };
        std::size_t done = 0;
        for (std::size_t position = 0; position < text.size() && !tokens.empty();) {
            progress.checkCancelled();
            const auto [id, size] = tokens.longestPrefix(text.substr(position));
            std::size_t begin = position;
            position += size > 0 ? size : characterSize(text[position]);
            if (size == 0)
                continue;
            const AddedToken& added = m_added.at(id);
            if (added.isSpecial && m_definition.splitsSpecial)
                continue;
            if (added.isSingleWord && ((begin > 0 && isOfWord(before(begin))) ||
                                       (position < text.size() && isOfWord(characterAt(text, position)))))
                continue;
            while (added.stripsLeft && begin > done && isWhitespace(before(begin)))
                begin = previousCharacter(text, begin);
            if (begin > done)
                found(noId, Range::of(done, begin));
            done = added.stripsRight ? std::max(done, position) : position;
            while (added.stripsRight && done < text.size() && isWhitespace(characterAt(text, done)))
                done += characterSize(text[done]);
            found(id, Range::of(begin, done));
        }
        if (done < text.size())
            found(noId, Range::of(done, text.size()));
    }

    Row rowOf(std::string_view text, Progress& progress) const {
        checkText(text);
        Row row{text};
        const auto addRaw = [&](Id id, Range range) {
            if (id != noId)
                return add(id, text.substr(range.begin, range.size()), range, row);
            const AlignedText part = normalized({text, range}, progress);
            const auto addNormalized = [&](Id innerId, Range inner) {
                if (innerId != noId)
                    add(innerId, part.bytes(inner), part.originOf(inner), row);
                else
                    addWords(part, inner, row, progress);
            };
            splitAtAdded(part.bytes(), m_normalizedTokens, addNormalized, progress);
        };
        splitAtAdded(text, m_rawTokens, addRaw, progress);
        return row;
    }

    void addWords(const AlignedText& text, Range range, Row& row, Progress& progress) const {
        Words words{text.successor(), {Range::of(0, range.size())}};
        words.text.append(text, range);
        for (const PreTokenizer& preTokenizer : m_preTokenizers) {
            progress.checkCancelled();
            preTokenizer(words, progress);
        }
        std::vector<WordToken> tokens;
        for (const Range word : words.ranges) {
            progress.checkCancelled();
            tokens.clear();
            m_model->encode(words.text.bytes(word), tokens, progress);
            for (const auto& [id, part] : tokens)
                add(id, token(id), words.text.originOf(Range{word.begin + part.begin, word.begin + part.end}), row);
            growthOf(row.text.size()).check(row.ids.size());
        }
    }

    void add(Id id, std::string_view spelling, Range span, Row& row) const {
        row.spans.push_back(m_definition.wrapping.trimsSpans ? trimmed(span, spelling, row) : span);
        row.ids.push_back(id);
    }

    /// Leaves out a character for each space at an end of the token.
    Range trimmed(Range span, std::string_view spelling, const Row& row) const {
        const auto isSpace = [&](std::size_t position) {
            return spelling.substr(position).starts_with(spellingOfByte(' ')) ||
                   isWhitespace(characterAt(spelling, position));
        };
        std::size_t leading = 0;
        for (std::size_t position = 0; position < spelling.size() && isSpace(position); ++leading)
            position += characterSize(spelling[position]);
        if (leading == 1 && m_definition.wrapping.keepsPrefixSpace && (row.ids.empty() || span.begin == 0))
            leading = 0;
        for (; leading > 0 && span.size() > 0; --leading)
            span = Range::of(span.begin + characterSize(row.text[span.begin]), span.end);
        for (std::size_t end = spelling.size(); end > 0 && span.size() > 0;) {
            end = previousCharacter(spelling, end);
            if (!isSpace(end))
                break;
            span = Range::of(span.begin, previousCharacter(row.text, span.end));
        }
        return span;
    }

    static Tokenized wrapped(const std::vector<Wrapping::Part>& parts, std::span<const Row> rows, bool addsSpecial) {
        Tokenized result;
        for (const Wrapping::Part& part : parts) {
            if (part.text) {
                const Row& row = rows[*part.text];
                result.ids.insert(result.ids.end(), row.ids.begin(), row.ids.end());
                for (const Range span : row.spans)
                    result.spans.push_back({span.begin, span.end, part.text});
            } else if (addsSpecial) {
                result.ids.push_back(part.id);
                result.spans.emplace_back();
            }
            result.types.resize(result.ids.size(), part.type);
        }
        return result;
    }

    std::string joined(std::vector<std::string> parts) const {
        const auto sizeOfParts = [&] {
            std::size_t size = parts.size();
            for (const std::string& part : parts)
                size += part.size();
            return size;
        };
        const Limit growth = growthOf(sizeOfParts());
        for (const Decoder& decoder : m_decoders) {
            decoder(parts);
            growth.check(sizeOfParts());
        }
        return join(parts, m_decoders.empty() ? " " : "");
    }

    Definition m_definition;
    std::unique_ptr<WordModel> m_model;
    bool m_spellsBytes;
    bool m_hasByteTokens;
    std::vector<Normalizer> m_normalizers;
    std::vector<PreTokenizer> m_preTokenizers;
    std::vector<Decoder> m_decoders;
    std::map<TokenId, AddedToken> m_added;
    Vocabulary m_beyondVocabulary;  ///< The added tokens that the model does not have.
    std::map<TokenId, std::string> m_normalizedForms;
    Trie m_rawTokens;
    Trie m_normalizedTokens;
};

}  // namespace

TokenizerPtr tokenizerFrom(Definition definition, Progress& progress) {
    return std::make_shared<const Pipeline>(std::move(definition), progress);
}

}  // namespace ember::media::text
