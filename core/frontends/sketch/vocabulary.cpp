#include "core/frontends/sketch/vocabulary.h"

#include "core/base/text.h"
#include "core/frontends/sketch/rules/families.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace ember::sketch {
namespace {

Rules gathered(std::initializer_list<Rules> families) {
    Rules all;
    for (const Rules& family : families)
        all.insert(all.end(), family.begin(), family.end());
    return all;
}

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

const Rules& allFunctions() {
    static const Rules rules = gathered({activationFunctions(), arithmeticFunctions(), reductionFunctions(),
                                         tensorFunctions(), indexingFunctions(), creationFunctions(), layerFunctions(),
                                         spatialFunctions(), normFunctions(), positionFunctions()});
    return rules;
}

const Rules& allModules() {
    static const Rules rules =
        gathered({denseModules(), convolutionModules(), normModules(), attentionModules(), recurrentModules()});
    return rules;
}

const Rules& torchFunctions() {
    static const Rules rules = gathered(
        {transformerFunctions(), decoderFunctions(), encoderFunctions(), rotaryFunctions(), hybridFunctions()});
    return rules;
}

const Rules& torchModules() {
    static const Rules rules = torchLayerModules();
    return rules;
}

const Rule* findRule(const Rules& rules, std::string_view name) {
    const auto found = std::ranges::find(rules, name, &Rule::name);
    return found != rules.end() ? &*found : nullptr;
}

const Rule* functionFor(bool isForPyTorch, std::string_view name) {
    const Rule* own = isForPyTorch ? findRule(torchFunctions(), name) : nullptr;
    return own != nullptr ? own : findRule(allFunctions(), name);
}

bool takesWords(std::string_view setting) {
    return setting.ends_with("activation") || isInWordList(setting, "mode padding layout as dtype");
}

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
