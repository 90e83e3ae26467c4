#include "core/model/aliases.h"

#include "core/model/package.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <algorithm>
#include <unordered_map>

namespace ember {
namespace {

/// Marks a tensor that the file lists only as another name of one that it stores.
struct Alias final : FormatDetails {};

bool isMarkedAlias(const Child& leaf) {
    return dynamic_cast<const Alias*>(leaf.node->details.get()) != nullptr;
}

}  // namespace

bool isAlias(const Child& entry, const NodePtr& tree) {
    const std::string* stored = textOf(entry.node.get());
    if (stored == nullptr || entry.name.find('.') == std::string::npos)
        return false;
    const NodePtr node = nodeAt(tree, *stored);
    return node && node->tensor && !nodeAt(tree, entry.name);
}

const void* identityOf(const Tensor& tensor) {
    return tensor.hasValues() ? static_cast<const void*>(beforeCasts(tensor).source().get()) : tensor.encoding().get();
}

Model withAliasesAsTensors(Model model) {
    const Origin& origin = model.package && model.package->inner ? model.package->inner->origin : model.origin;
    if (!origin.format.holds.aliases || !model.details)  // a port drops the details
        return model;
    Children aliases;
    Children metadata;
    for (const Child& entry : model.metadata) {
        if (!isAlias(entry, model.tree) || findChild(aliases, entry.name) != nullptr) {
            metadata.push_back(entry);
            continue;
        }
        Node alias = *nodeAt(model.tree, *textOf(entry.node.get()));
        alias.tensorId = TensorId::None;
        alias.details = std::make_shared<Alias>();
        aliases.push_back({entry.name, makeNode(std::move(alias))});
    }
    if (aliases.empty())
        return model;
    Children leaves = leavesOf(model.tree);
    leaves.insert(leaves.end(), aliases.begin(), aliases.end());
    model.tree = treeFromDottedNames(std::move(leaves));
    model.metadata = std::move(metadata);
    return model;
}

Model withAliasesInMetadata(Model model) {
    Children leaves = leavesOf(model.tree);
    if (std::ranges::none_of(leaves, isMarkedAlias))
        return model;
    std::unordered_map<const void*, std::string> stored;
    for (const Child& leaf : leaves) {
        if (leaf.node->tensor && !isMarkedAlias(leaf))
            stored.emplace(identityOf(*leaf.node->tensor), leaf.name);
    }
    Children kept;
    for (Child& leaf : leaves) {
        if (isMarkedAlias(leaf)) {
            // Where the stored name is gone, the first alias takes its place.
            const auto [known, isFirst] = stored.emplace(identityOf(*leaf.node->tensor), leaf.name);
            if (!isFirst && leaf.name.find('.') != std::string::npos) {
                model.metadata.push_back({leaf.name, scalarNode(known->second)});
                continue;
            }
            leaf.node =
                makeNode({.kind = NodeKind::Param, .tensor = leaf.node->tensor, .tensorId = leaf.node->tensorId});
        }
        kept.push_back(std::move(leaf));
    }
    model.tree = treeFromDottedNames(std::move(kept));
    return model;
}

}  // namespace ember
