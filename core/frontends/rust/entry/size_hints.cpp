#include "core/frontends/rust/entry/size_hints.h"

#include "core/base/text.h"

#include <algorithm>
#include <map>

namespace ember::rust {
namespace {

using Votes = std::map<std::int64_t, int>;

constexpr std::size_t mostHints = 8;
constexpr std::int64_t smallest = 3;
constexpr std::int64_t largest = 2048;

bool hasAny(std::string_view text, std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

/// "28, 28", "28 * 28" and "28x28".
void addPairs(std::string_view line, Votes& votes) {
    for (std::size_t at = 0; (at = line.find_first_of("123456789", at)) != std::string_view::npos;) {
        const std::string_view number = line.substr(at, line.find_first_not_of("0123456789", at) - at);
        const bool isOwnWord = at == 0 || !isWordCharacter(line[at - 1]) || line[at - 1] == 'x';
        at += number.size();
        const std::string_view rest = line.substr(std::min(line.find_first_not_of(" ,*x", at), line.size()));
        if (isOwnWord && rest.substr(0, rest.find_first_not_of("0123456789")) == number)
            ++votes[parseNumber<std::int64_t>(number).value_or(0)];
    }
}

std::vector<std::int64_t> ranked(const Votes& votes) {
    std::vector<std::int64_t> sizes;
    for (const auto& [size, count] : votes) {
        if (size >= smallest && size <= largest)
            sizes.push_back(size);
    }
    std::ranges::sort(sizes, std::greater(), [&](std::int64_t size) { return std::pair(votes.at(size), size); });
    sizes.resize(std::min(sizes.size(), mostHints));
    return sizes;
}

}  // namespace

SizeHints sizeHintsOf(const Project& project) {
    Votes sides;
    Votes lengths;
    for (const Item* item : project.items()) {
        if (!project.isInReach(*item))
            continue;
        const std::string_view text = item->where.text();
        if (item->form == Item::Form::Constant) {
            const std::size_t end = text.find_last_not_of("; ") + 1;
            const auto size = parseNumber<std::int64_t>(digitsAtEnd(text.substr(0, end)));
            if (size && hasAny(item->name, {"WIDTH", "HEIGHT", "IMAGE_SIZE", "IMG_SIZE"}))
                sides[*size] += 2;
            else if (size && hasAny(item->name, {"SEQ_LEN", "SEQUENCE_LEN", "WINDOW_SIZE", "CONTEXT_LEN",
                                                 "CONTEXT_SIZE", "BLOCK_SIZE"}))
                ++lengths[*size];
            continue;
        }
        for (const std::string_view line : split(text, '\n')) {
            if (hasAny(line, {"shape", "Shape", "resize"}))
                addPairs(line, sides);
        }
    }
    return {ranked(sides), ranked(lengths)};
}

}  // namespace ember::rust
