#include "core/mapping/name_likeness.h"

#include "core/base/text.h"

#include <algorithm>
#include <map>

namespace ember {
namespace {

constexpr int largestNumber = 1'000'000;

/// Words end at punctuation, after a number, and where camel case starts another.
void appendWords(std::string_view step, NameWords& words) {
    const std::size_t first = words.size();
    char previous = '_';
    for (const char letter : step) {
        if (isDigit(letter)) {
            if (words.size() == first || (!isDigit(previous) && words.back().ordinal >= 0))
                words.emplace_back();
            int& number = words.back().ordinal;
            number = std::min(std::max(number, 0) * 10 + (letter - '0'), largestNumber);
        } else if (letter != '_' && letter != '-') {
            if (previous == '_' || previous == '-' || isDigit(previous) || (isUpper(letter) && !isUpper(previous)))
                words.emplace_back();
            words.back().text += toLowerAscii({&letter, 1});
        }
        previous = letter;
    }
}

/// transformers names a block's norms by what comes before them, and others by what comes after.
std::string_view usualStep(std::string_view step) {
    return step == "input_layernorm" ? "attention_norm" : step == "post_attention_layernorm" ? "mlp_norm" : step;
}

std::string_view usualWord(std::string_view word) {
    static const std::map<std::string_view, std::string_view> synonyms{
        {"attn", "attention"}, {"mha", "attention"}, {"bn", "norm"},  {"ln", "norm"},     {"fc", "linear"},
        {"dense", "linear"},   {"ffn", "mlp"},       {"pwff", "mlp"}, {"block", "layer"}, {"blocks", "layers"}};
    const auto found = synonyms.find(word);
    return found != synonyms.end() ? found->second : word;
}

int likeness(const NameWord& a, const NameWord& b) {
    if (a.text.empty() || b.text.empty())
        return a.text == b.text && a.ordinal == b.ordinal ? 4 : 0;
    // An abbreviation, such as "q" or "emb", counts for less than the word.
    if (!a.text.starts_with(b.text) && !b.text.starts_with(a.text))
        return 0;
    return (a.text == b.text ? 2 : 1) + (a.ordinal >= 0 && a.ordinal == b.ordinal ? 2 : 0);
}

}  // namespace

std::vector<NameWords> wordsOfPaths(std::span<const std::string> paths) {
    std::vector<NameWords> all;
    std::map<std::string, std::map<int, int>> ordinals;
    for (const std::string& path : paths) {
        NameWords& words = all.emplace_back();
        for (const std::string_view step : split(path, '.'))
            appendWords(usualStep(step), words);
        for (NameWord& word : words) {
            word.text = std::string(usualWord(word.text));
            if (word.ordinal >= 0 && !word.text.empty())
                ordinals[word.text][word.ordinal] = 0;
        }
    }
    for (auto& [text, numbers] : ordinals) {
        int next = 0;
        for (auto& [number, ordinal] : numbers)
            ordinal = next++;
    }
    for (NameWords& words : all) {
        for (NameWord& word : words) {
            if (word.ordinal >= 0 && !word.text.empty())
                word.ordinal = ordinals[word.text][word.ordinal];
        }
    }
    return all;
}

int likeness(const NameWords& a, const NameWords& b) {
    // The heaviest common subsequence, a row at a time.
    std::vector<int> best(b.size() + 1);
    for (const NameWord& word : a) {
        int diagonal = 0;
        for (std::size_t column = 0; column < b.size(); ++column) {
            const int withBoth = diagonal + likeness(word, b[column]);
            diagonal = best[column + 1];
            best[column + 1] = std::max({withBoth, best[column], diagonal});
        }
    }
    return best.back();
}

bool endAlike(const NameWords& a, const NameWords& b) {
    const auto [restOfA, restOfB] = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend());
    return !a.empty() && !b.empty() && (restOfA == a.rend() || restOfB == b.rend());
}

}  // namespace ember
