#include "core/formats/burn/templates/field_conventions.h"

#include "core/base/text.h"

#include <algorithm>

namespace ember::burn {
namespace {

bool isAmong(std::string_view word, std::string_view words) {
    return std::ranges::count(split(words, ' '), word) > 0;
}

}  // namespace

std::vector<std::string> wordsOfField(std::string_view name) {
    std::vector<std::string> words;
    char previous = '_';
    for (const char letter : name) {
        if (letter != '_' && !isDigit(letter)) {
            if (previous == '_' || isDigit(previous) || (isUpper(letter) && !isUpper(previous)))
                words.emplace_back();
            words.back() += toLowerAscii(std::string_view(&letter, 1));
        }
        previous = letter;
    }
    return words;
}

bool namesOneConstant(std::string_view name) {
    std::vector<std::string> words = wordsOfField(name);
    if (words.size() > 1 && words.back() == "d")  // of "pool2d"
        words.pop_back();
    if (words.empty())
        return false;
    const std::string& last = words.back();
    if (words.size() > 1 && last == "size")
        return isAmong(words[words.size() - 2], "hidden vocab batch embedding embed head intermediate block state");
    return (words.size() > 1 && isAmong(words.front(), "n num d is has use dropout activation")) ||
           isAmong(last, "activation act relu gelu silu elu selu tanh sigmoid swish mish softmax softplus hardswish "
                         "dropout drop pool maxpool avgpool pooling flatten upsample identity "
                         "eps epsilon rate prob probability momentum temperature ratio factor threshold "
                         "dim width height depth len length count id token phantom marker backend device");
}

bool namesAnOption(std::string_view name) {
    const std::vector<std::string> words = wordsOfField(name);
    return !words.empty() && isAmong(words.back(), "bias downsample shortcut skip residual");
}

}  // namespace ember::burn
