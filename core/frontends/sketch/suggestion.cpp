#include "core/frontends/sketch/suggestion.h"

#include "core/base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace ember::sketch {
namespace {

std::size_t editDistance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t at = 1; at < row.size(); ++at)
            diagonal =
                std::exchange(row[at], std::min({row[at] + 1, row[at - 1] + 1, diagonal + (letter != b[at - 1])}));
    }
    return row.back();
}

}  // namespace

std::string didYouMean(std::string_view typed, std::span<const std::string> names) {
    constexpr std::size_t longest = 64;
    const std::string* nearest = nullptr;
    std::size_t least = 1 + (typed.size() + 1) / 3;
    for (const std::string& name : names) {
        if (std::max(name.size(), typed.size()) > longest)
            continue;
        // Letters in the wrong order are one slip.
        const std::size_t distance =
            std::ranges::is_permutation(typed, name) ? 1 : editDistance(toLowerAscii(typed), toLowerAscii(name));
        if (distance < least) {
            least = distance;
            nearest = &name;
        }
    }
    return nearest != nullptr ? fmt::format("Did you mean '{}'?", *nearest) : "";
}

}  // namespace ember::sketch
