#include "core/media/text/pre_tokenizers.h"

#include "core/base/text.h"
#include "core/media/text/pattern.h"
#include "core/media/text/unicode.h"
#include "core/model/json_tree.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::media::text {

constexpr std::string_view gpt2Words = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr std::string_view qwen2Words = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
                                        R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view qwen35Words = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}|)"
                                         R"( ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view tekkenWords =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|)"
    R"(\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

namespace {

/// What becomes of a delimiter.
enum class Behavior { Removed, Isolated, MergedWithPrevious, MergedWithNext, Contiguous };

Behavior behaviorOf(const Step& step) {
    static constexpr std::string_view names[] = {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext",
                                                 "Contiguous"};
    const auto* name = std::ranges::find(names, step.text("behavior", "Isolated"));
    if (name == std::end(names))
        step.refuse("behavior");
    return static_cast<Behavior>(name - names);
}

/// Makes words of the stretches of a word, which come in their order.
class Cutter {
public:
    Cutter(Behavior behavior, std::vector<Range>& words) : m_behavior(behavior), m_words(words) {}

    void add(Range stretch, bool isDelimiter) {
        if (m_word && continuesWord(isDelimiter)) {
            m_word->end = stretch.end;
        } else {
            finish();
            if (!isDelimiter || m_behavior != Behavior::Removed)
                m_word = stretch;
        }
        m_wasDelimiter = isDelimiter;
    }
    void finish() {
        if (m_word && m_word->size() > 0)
            m_words.push_back(*m_word);
        m_word.reset();
    }

private:
    bool continuesWord(bool isDelimiter) const {
        switch (m_behavior) {
        case Behavior::MergedWithPrevious: return isDelimiter && !m_wasDelimiter;
        case Behavior::MergedWithNext: return !isDelimiter && m_wasDelimiter;
        case Behavior::Contiguous: return isDelimiter == m_wasDelimiter;
        default: return false;
        }
    }

    Behavior m_behavior;
    std::vector<Range>& m_words;
    std::optional<Range> m_word;
    bool m_wasDelimiter = false;
};

PreTokenizer splitting(Pattern pattern, Behavior behavior, bool isInverted = false) {
    return [pattern = std::move(pattern), behavior, isInverted](Words& words, Progress& progress) {
        std::vector<Range> result;
        std::vector<Range> matches;
        Cutter cutter(behavior, result);
        for (const Range word : words.ranges) {
            matches.clear();
            pattern(words.text.bytes(word), matches, progress);
            std::uint32_t done = word.begin;
            for (const Range match : matches) {
                if (word.begin + match.begin > done)
                    cutter.add({done, word.begin + match.begin}, isInverted);
                done = word.begin + match.end;
                cutter.add({word.begin + match.begin, done}, !isInverted);
            }
            if (done < word.end)
                cutter.add({done, word.end}, isInverted);
            cutter.finish();
        }
        words.ranges = std::move(result);
    };
}

/// Appends what becomes of one word.
using Rewrite = std::function<void(const AlignedText& text, Range word, AlignedText& result)>;

PreTokenizer rewriting(Rewrite rewrite) {
    return [rewrite = std::move(rewrite)](Words& words, Progress&) {
        Words result{words.text.successor()};
        for (const Range word : words.ranges) {
            const std::size_t begin = result.text.size();
            rewrite(words.text, word, result.text);
            if (result.text.size() > begin)
                result.ranges.push_back(Range::of(begin, result.text.size()));
        }
        words = std::move(result);
    };
}

PreTokenizer inTurn(std::vector<PreTokenizer> steps) {
    return [steps = std::move(steps)](Words& words, Progress& progress) {
        for (const PreTokenizer& step : steps)
            step(words, progress);
    };
}

PreTokenizer atWhitespace() {
    return splitting(characterPattern(isWhitespace), Behavior::Removed);
}

void prefixSpace(const AlignedText& text, Range word, AlignedText& result) {
    if (!text.bytes(word).starts_with(' '))
        result.append(" ", text.originOf(word.begin));
    result.append(text, word);
}

void spellBytes(const AlignedText& text, Range word, AlignedText& result) {
    for (std::size_t position = word.begin; position < word.end; ++position)
        result.append(spellingOfByte(text.bytes()[position]), text.originOf(position));
}

PreTokenizer byteLevel(const Step& step) {
    std::vector<PreTokenizer> steps;
    if (step.flag("add_prefix_space", true))
        steps.push_back(rewriting(prefixSpace));
    if (step.flag("use_regex", true))
        steps.push_back(splitting(regexPattern(std::string(gpt2Words)), Behavior::Isolated));
    steps.push_back(rewriting(spellBytes));
    return inTurn(std::move(steps));
}

/// Writes a sign in place of spaces, and before the text.
struct Metaspace {
    std::string sign;
    std::string prepends;  ///< "always", "first" or "never"
    bool joinsWhitespace = false;

    void operator()(const AlignedText& text, Range word, AlignedText& result) const {
        const std::string_view bytes = text.bytes();
        const std::size_t start = result.size();
        bool needsSign = prepends == "always" || (prepends == "first" && text.originOf(word.begin).begin == 0);
        for (std::size_t position = word.begin; position < word.end;) {
            const Range character = Range::of(position, position + characterSize(bytes[position]));
            position = character.end;
            if (joinsWhitespace && isWhitespace(characterAt(bytes, character.begin))) {
                needsSign = needsSign || result.size() > start;
                continue;
            }
            const std::string_view written = text.bytes(character) == " " ? sign : text.bytes(character);
            if (std::exchange(needsSign, false) && written != sign)
                result.append(sign, text.originOf(character.begin));
            result.append(written, text.originOf(character.begin));
        }
    }
};

PreTokenizer metaspace(const Step& step) {
    // Version 2.0 says "prepend", and leaves the splitting to another step.
    const bool onlyRewrites = step.find("prepend") != nullptr;
    const std::string_view key = onlyRewrites ? "prepend" : "prepend_scheme";
    const std::string whitespace = step.text("whitespace_match", "only_space");
    const Metaspace rewrite{step.character("replacement"),
                            step.flag("add_prefix_space", true) ? step.text(key, "always") : "never",
                            whitespace == "any_unicode"};
    if (!isOneOf(rewrite.prepends, {"always", "first", "never"}))
        step.refuse(key);
    if (!isOneOf(whitespace, {"only_space", "any_unicode"}))
        step.refuse("whitespace_match");
    if (!step.flag("split", !onlyRewrites))
        return rewriting(rewrite);
    return inTurn({rewriting(rewrite), splitting(literalPattern(rewrite.sign), Behavior::MergedWithNext)});
}

PreTokenizer fixedLength(const Step& step) {
    const std::uint64_t length = step.number("length", 5);
    if (length == 0)
        step.damaged("length", "above zero");
    const auto runs = [length](std::string_view text, std::vector<Range>& matches, Progress&) {
        for (std::size_t position = 0; position < text.size();) {
            const std::size_t begin = position;
            for (std::uint64_t count = 0; count < length && position < text.size(); ++count)
                position += characterSize(text[position]);
            matches.push_back(Range::of(begin, position));
        }
    };
    return splitting(runs, Behavior::Isolated);
}

}  // namespace

PreTokenizer preTokenizerOf(const Step& step) {
    using enum Behavior;
    const std::string_view type = step.type();
    if (type == "BertPreTokenizer")
        return inTurn({atWhitespace(), splitting(characterPattern(isPunctuation), Isolated)});
    if (type == "ByteLevel")
        return byteLevel(step);
    if (type == "CharDelimiterSplit")
        return splitting(literalPattern(step.character("delimiter")), Removed);
    if (type == "Digits")
        return splitting(characterPattern(isNumeric), step.flag("individual_digits", false) ? Isolated : Contiguous);
    if (type == "FixedLength")
        return fixedLength(step);
    if (type == "Metaspace")
        return metaspace(step);
    if (type == "PrefixSpace")
        return rewriting(prefixSpace);
    if (type == "Punctuation")
        return splitting(characterPattern(isPunctuation), behaviorOf(step));
    if (type == "Split")
        return splitting(patternOf(step), behaviorOf(step), step.flag("invert", false));
    if (type == "Whitespace")
        return inTurn({atWhitespace(), splitting(characterPattern(isOfWord), Contiguous)});
    if (type == "WhitespaceSplit")
        return atWhitespace();
    step.refuse();
}

Step isolating(std::string_view regex) {
    return Step::parse("pre-tokenizer",
                       fmt::format(R"({{"type": "Split", "pattern": {{"Regex": {}}}}})", jsonString(regex)));
}

}  // namespace ember::media::text
