#include "core/frontends/sketch/vocabulary.h"

#include "core/frontends/sketch/rules/families.h"

#include <algorithm>

namespace ember::sketch {
namespace {

Rules gathered(std::initializer_list<Rules> families) {
    Rules all;
    for (const Rules& family : families)
        all.insert(all.end(), family.begin(), family.end());
    return all;
}

}  // namespace

const Rules& allFunctions() {
    static const Rules rules =
        gathered({activationFunctions(), tensorFunctions(), spatialFunctions(), normFunctions(), positionFunctions()});
    return rules;
}

const Rules& allModules() {
    static const Rules rules =
        gathered({denseModules(), convolutionModules(), normModules(), attentionModules(), recurrentModules()});
    return rules;
}

const Rule* findRule(const Rules& rules, std::string_view name) {
    const auto found = std::ranges::find(rules, name, &Rule::name);
    return found != rules.end() ? &*found : nullptr;
}

}  // namespace ember::sketch
