#include "core/formats/pytorch/module_versions.h"

#include "core/model/tree.h"

#include <algorithm>

namespace ember::pytorch {
namespace {

using pickle::Object;
using Prefixes = std::multimap<std::string_view, std::string_view>;

constexpr auto attribute = "_metadata";

const Object* versionsOf(const Object& dict) {
    return dict.state != nullptr ? dict.state->find(attribute) : nullptr;
}

struct Version {
    std::string module;
    const Object* value;
    bool hasTensors;
};

/// A module without tensors is not in the tree, so it goes where the nearest one around it went.
void follow(std::string_view module, const Object* value, const Prefixes& moves, std::vector<Version>& versions) {
    std::string_view around = module;
    while (!around.empty() && !moves.contains(around))
        around = around.substr(0, around.rfind('.') == std::string::npos ? 0 : around.rfind('.'));
    const std::string_view rest = module.substr(std::min(module.size(), around.empty() ? 0 : around.size() + 1));
    for (auto [move, end] = moves.equal_range(around); move != end; ++move)
        versions.push_back(
            {rest.empty() ? std::string(move->second) : childPath(move->second, rest), value, rest.empty()});
}

}  // namespace

void moveModuleVersions(Object& dict, const std::vector<ModuleMove>& moves, pickle::ObjectPool& pool) {
    std::vector<const Object*> sources;
    std::unordered_map<const Object*, Prefixes> movesFrom;
    for (const ModuleMove& move : moves) {
        const Object* source = move.from.container != nullptr ? versionsOf(*move.from.container->object) : nullptr;
        if (source == nullptr)
            continue;
        if (!movesFrom.contains(source))
            sources.push_back(source);
        movesFrom[source].emplace(move.from.prefix, move.to);
    }
    if (sources.empty())
        return;
    std::vector<Version> versions;
    for (const Object* source : sources) {
        for (const auto& [key, value] : source->allEntries()) {
            if (key->type != Object::Type::Text)
                return;  // not PyTorch's, then
            follow(key->text, value, movesFrom[source], versions);
        }
    }

    std::unordered_map<std::string_view, const Version*> chosen;
    for (const Version& version : versions) {
        if (const Version*& best = chosen[version.module]; best == nullptr || version.hasTensors)
            best = &version;
    }
    Object* moved = pool.call(std::string(pickle::orderedDict), {});
    for (const Version& version : versions) {
        if (chosen[version.module] == &version)
            moved->entries.emplace_back(pool.text(version.module), version.value);
    }

    if (dict.type == Object::Type::Dict) {  // which cannot have attributes
        pickle::Entries entries = std::move(dict.entries);
        dict = *pool.call(std::string(pickle::orderedDict), {});
        dict.entries = std::move(entries);
    }
    Object* state = pool.dict(dict.state != nullptr ? dict.state->entries : pickle::Entries());
    const auto place =
        std::ranges::find(state->entries, attribute, [](const auto& entry) { return entry.first->text; });
    if (place != state->entries.end())
        place->second = moved;
    else
        state->entries.emplace_back(pool.text(attribute), moved);
    dict.state = state;
}

}  // namespace ember::pytorch
