#include "core/formats/pytorch/module_versions.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/json_tree.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

namespace ember::pytorch {
namespace {

using pickle::Object;
using Prefixes = std::multimap<std::string_view, std::string_view>;

constexpr auto attribute = "_metadata";
constexpr auto metadataKey = "pytorch_module_versions";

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

void setVersions(Object& dict, const Object* versions, pickle::ObjectPool& pool) {
    if (dict.type == Object::Type::Dict) {  // which cannot have attributes
        pickle::Entries entries = std::move(dict.entries);
        dict = *pool.call(std::string(pickle::orderedDict), {});
        dict.entries = std::move(entries);
    }
    Object* state = pool.dict(dict.state != nullptr ? dict.state->entries : pickle::Entries());
    const auto place =
        std::ranges::find(state->entries, attribute, [](const auto& entry) { return entry.first->text; });
    if (place != state->entries.end())
        place->second = versions;
    else
        state->entries.emplace_back(pool.text(attribute), versions);
    dict.state = state;
}

/// PyTorch's norms have version 2, and load as well without it.
bool isNorm(const Node& module) {
    constexpr std::string_view fields[] = {"weight", "bias", "running_mean", "running_var", "num_batches_tracked"};
    return std::ranges::all_of(module.children, [&](const Child& child) {
        return child.node->tensor && child.node->tensor->rank() <= 1 && std::ranges::count(fields, child.name) > 0;
    });
}

/// As fields of a JSON object, by the paths of the modules.
void collectVersions(const Provenance& provenance, const NodePtr& node, const std::string& path,
                     std::vector<std::string>& fields) {
    const auto container = provenance.containerOf.find(node.get());
    const Object* versions =
        container != provenance.containerOf.end() ? versionsOf(*container->second->object) : nullptr;
    if (versions == nullptr) {
        for (const Child& child : node->children) {
            if (!child.node->children.empty())
                collectVersions(provenance, child.node, childPath(path, child.name), fields);
        }
        return;
    }
    for (const auto& [key, value] : versions->allEntries()) {
        const Object* version = value->find("version");
        if (version == nullptr || version->type != Object::Type::Int || version->integer <= 1)
            continue;
        if (const NodePtr module = nodeAt(node, key->text); module && (version->integer > 2 || !isNorm(*module)))
            fields.push_back(fmt::format("{}: {}", jsonString(key->text.empty() ? path : childPath(path, key->text)),
                                         version->integer));
    }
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

    setVersions(dict, moved, pool);
}

Children metadataOfVersions(const Provenance& provenance) {
    std::vector<std::string> fields;
    collectVersions(provenance, provenance.tree, {}, fields);
    if (fields.empty())
        return {};
    return {{metadataKey, scalarNode("{" + join(fields, ", ") + "}")}};
}

void restoreModuleVersions(Object& dict, const Model& model, pickle::ObjectPool& pool) {
    const std::string* text = textOf(findChild(model.metadata, metadataKey));
    const NodePtr stated = text != nullptr ? attempt([&] { return parseJsonTree(*text); }).value_or(nullptr) : nullptr;
    if (!stated)
        return;
    Object* versions = pool.call(std::string(pickle::orderedDict), {});
    for (const Child& module : stated->children) {
        if (const auto version = unsignedOf(module.node.get()); version && nodeAt(model.tree, module.name))
            versions->entries.emplace_back(pool.text(module.name),
                                           pool.dict({{pool.text("version"), pool.unsignedInteger(*version)}}));
    }
    if (!versions->entries.empty())
        setVersions(dict, versions, pool);
}

}  // namespace ember::pytorch
