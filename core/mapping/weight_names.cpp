#include "core/mapping/weight_names.h"

#include "core/base/text.h"
#include "core/mapping/stored_weights.h"

#include <algorithm>
#include <map>
#include <unordered_set>

namespace ember {
namespace {

/// Those of up to three steps that an eighth of the names have, and the empty one.
std::vector<std::string_view> commonPrefixes(std::span<const std::string_view> names) {
    std::map<std::string_view, std::size_t> counts;
    for (const std::string_view name : names) {
        std::size_t start = 0;
        for (int step = 0; step < 3; ++step) {
            const std::size_t dot = name.find('.', start);
            if (dot == std::string_view::npos || parseIndex(name.substr(start, dot - start)))
                break;
            start = dot + 1;
            ++counts[name.substr(0, start)];
        }
    }
    std::vector<std::string_view> prefixes{""};
    for (const auto& [prefix, count] : counts) {
        if (count * 8 >= names.size())
            prefixes.push_back(prefix);
    }
    return prefixes;
}

/// Whether it only says that a whole model lies within, as "encoder." and "decoder." do not.
bool isWrapper(std::string_view prefix) {
    return std::ranges::all_of(split(prefix, '.'), [](std::string_view step) {
        return step.empty() || isInWordList(step, "model module _orig_mod base_model language_model text_model "
                                                  "transformer auto_model state_dict bert roberta distilbert vit");
    });
}

std::string_view lastStepOf(std::string_view prefix) {
    prefix.remove_suffix(prefix.empty() ? 0 : 1);
    return prefix.substr(prefix.rfind('.') + 1);
}

}  // namespace

std::string currentSpellingOf(std::string_view name) {
    std::string spelt;
    const std::vector<std::string_view> steps = split(name, '.');
    for (std::size_t at = 0; at < steps.size(); ++at) {
        std::string_view step = steps[at];
        if (at > 0 && at + 1 == steps.size() && isOneOf(step, {"gamma", "beta"})) {
            const std::string module = toLowerAscii(steps[at - 1]);
            if (module.find("norm") != std::string::npos || module.starts_with("ln"))
                step = step == "gamma" ? "weight" : "bias";
        } else if (step == "block_sparse_moe") {
            step = "mlp";
        } else if (at > 1 && steps[at - 2] == "experts" && isOneOf(step, {"w1", "w2", "w3"})) {
            step = step == "w1" ? "gate_proj" : step == "w2" ? "down_proj" : "up_proj";
        }
        spelt.append(at > 0 ? "." : "").append(step);
    }
    return spelt;
}

std::optional<Prefixes> prefixesBetween(std::span<const std::string_view> a, std::span<const std::string_view> b,
                                        std::size_t total) {
    constexpr std::size_t fewestMatches = 3;
    const std::vector<std::string_view> prefixesOfA = commonPrefixes(a);
    std::optional<Prefixes> found;
    for (const std::string_view ofB : commonPrefixes(b)) {
        std::unordered_set<std::string_view> rests;
        for (const std::string_view name : b) {
            if (name.starts_with(ofB))
                rests.insert(name.substr(ofB.size()));
        }
        for (const std::string_view ofA : prefixesOfA) {
            const bool mayPair = ofA.empty() || ofB.empty() || (isWrapper(ofA) && isWrapper(ofB));
            if (!mayPair || lastStepOf(ofA) == lastStepOf(ofB))
                continue;
            const auto matches = static_cast<std::size_t>(std::ranges::count_if(a, [&](std::string_view name) {
                return name.starts_with(ofA) && rests.contains(name.substr(ofA.size()));
            }));
            if (matches < fewestMatches || 2 * matches <= total)
                continue;
            if (found)
                return std::nullopt;
            found = Prefixes{std::string(ofA), std::string(ofB)};
        }
    }
    return found;
}

std::vector<std::vector<std::string>> partNamesOf(std::string_view name) {
    const std::string_view module = moduleNameOf(name);
    const std::string_view parent = name.substr(0, static_cast<std::size_t>(module.data() - name.data()));
    std::string field(name.substr(parent.size() + module.size()));
    std::vector<std::string_view> ways;
    if (isOneOf(module, {"in_proj_weight", "in_proj_bias"}))
        field = '.' + std::string(module.substr(module.rfind('_') + 1));
    if (isInWordList(module, "qkv_proj qkv Wqkv W_pack in_proj_weight in_proj_bias"))
        ways = {"q_proj k_proj v_proj", "query key value", "q k v"};
    else if (module == "gate_up_proj")
        ways = {"gate_proj up_proj"};
    std::vector<std::vector<std::string>> names;
    for (const std::string_view way : ways) {
        std::vector<std::string>& parts = names.emplace_back();
        for (const std::string_view part : split(way, ' '))
            parts.push_back(std::string(parent).append(part).append(field));
    }
    return names;
}

}  // namespace ember
