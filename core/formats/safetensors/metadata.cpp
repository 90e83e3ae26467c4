// What the metadata says of the tensors: their layout, and the names of those that are tied.

#include "core/base/text.h"
#include "core/formats/burn/details.h"
#include "core/formats/common/flat_models.h"
#include "core/formats/safetensors/safetensors.h"
#include "core/formats/safetensors/source.h"
#include "core/model/layout.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_map>

namespace ember::safetensors {
namespace {

/// Hugging Face's loaders refuse a `format` that is not a framework they know, so Burn's layout has a key of ours.
/// The second serves where the first is taken for something else.
constexpr std::array layoutKeys{"layout", "emberscope.layout"};

bool says(const Children& metadata, std::string_view key, std::string_view value) {
    const std::string* text = textOf(findChild(metadata, key));
    return text != nullptr && *text == value;
}

std::optional<Layout> layoutIn(const Child& entry) {
    const std::string* text = std::ranges::count(layoutKeys, entry.name) > 0 ? textOf(entry.node.get()) : nullptr;
    if (text == nullptr || (*text != "burn" && *text != "pytorch"))
        return std::nullopt;
    return *text == "burn" ? Layout::Burn : Layout::PyTorch;
}

bool hasOnlyStoredTensors(const Model& model, const Source& source) {
    return std::ranges::equal(tensorsOf(model.tree), tensorsOf(source.tree), [](const Child& now, const Child& old) {
        return now.name == old.name && identityOf(*now.node->tensor) == identityOf(*old.node->tensor);
    });
}

/// Whether the tensors lie as they did in the file, whose word or silence then still holds. A guess may have been
/// corrected since, without a tensor being moved.
bool keepsItsLayout(const Model& model) {
    const Source* source = sourceOf(model);
    return source != nullptr &&
           (model.layout == source->layout || (!source->statesLayout && hasOnlyStoredTensors(model, *source)));
}

void recordLayout(const Model& model, Children& metadata, Diagnostics& losses) {
    const auto drop = [&metadata](auto keys) {
        return std::erase_if(metadata, [&](const Child& entry) { return std::ranges::count(keys, entry.name) > 0; });
    };
    const bool statesTorch = !model.layoutGuessed && model.layout == Layout::PyTorch;
    const std::string* format = textOf(findChild(model.metadata, "format"));
    if (burn::isRecord(model)) {
        if (drop(std::array{"float", "int", "format", "version", "settings"}) > 0)
            losses.push_back({Severity::Note, "The metadata that describes Burn's recorder is dropped."});
    } else if (model.origin.format != "safetensors" || statesTorch || says(metadata, "format", "pt")) {
        if (drop(std::array{"format"}) > 0 && format != nullptr && *format != "pt")
            losses.push_back(
                {Severity::Note,
                 fmt::format("The metadata 'format = {}' is dropped, as loaders would refuse it.", *format)});
    }
    std::erase_if(metadata, [](const Child& entry) { return layoutIn(entry).has_value(); });
    if (statesTorch)
        metadata.insert(metadata.begin(), {"format", scalarNode(std::string("pt"))});
    else if (!model.layoutGuessed)
        metadata.insert(metadata.begin(), {layoutKeys[findChild(metadata, layoutKeys[0]) != nullptr ? 1 : 0],
                                           scalarNode(std::string("burn"))});
}

/// Marks a tensor that the file lists only as another name of one that it stores.
struct Alias final : FormatDetails {};

bool isMarkedAlias(const Child& leaf) {
    return dynamic_cast<const Alias*>(leaf.node->details.get()) != nullptr;
}

}  // namespace

const void* identityOf(const Tensor& tensor) {
    return tensor.hasValues() ? static_cast<const void*>(beforeCasts(tensor).source().get()) : tensor.encoding().get();
}

void readLayout(Model& model) {
    guessModelLayout(model);
    // burn-store signs its files whether or not an adapter has given them PyTorch's layout.
    if (says(model.metadata, "producer", "burn"))
        model.layout = evidentLayout(model).value_or(Layout::Burn);
    std::optional<Layout> stated;
    for (const Child& entry : model.metadata)
        stated = stated ? stated : layoutIn(entry);
    if (!stated && says(model.metadata, "format", "pt"))
        stated = Layout::PyTorch;
    model.layout = stated.value_or(model.layout);
    model.layoutGuessed = !stated;
}

bool isAlias(const Child& entry, const NodePtr& tree) {
    const std::string* stored = textOf(entry.node.get());
    if (stored == nullptr || entry.name.find('.') == std::string::npos)
        return false;
    const NodePtr node = nodeAt(tree, *stored);
    return node && node->tensor && !nodeAt(tree, entry.name);
}

Children metadataFor(const Model& model, Diagnostics& losses) {
    Children metadata = model.metadata;
    if (!keepsItsLayout(model))
        recordLayout(model, metadata, losses);
    return metadata;
}

}  // namespace ember::safetensors

namespace ember {

Model withAliasesAsTensors(Model model) {
    if (safetensors::sourceOf(model) == nullptr)
        return model;
    Children aliases;
    Children metadata;
    for (const Child& entry : model.metadata) {
        if (!safetensors::isAlias(entry, model.tree) || findChild(aliases, entry.name) != nullptr) {
            metadata.push_back(entry);
            continue;
        }
        Node alias = *nodeAt(model.tree, *textOf(entry.node.get()));
        alias.details = std::make_shared<safetensors::Alias>();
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
    if (std::ranges::none_of(leaves, safetensors::isMarkedAlias))
        return model;
    std::unordered_map<const void*, std::string> stored;
    for (const Child& leaf : leaves) {
        if (leaf.node->tensor && !safetensors::isMarkedAlias(leaf))
            stored.emplace(safetensors::identityOf(*leaf.node->tensor), leaf.name);
    }
    Children kept;
    for (Child& leaf : leaves) {
        if (safetensors::isMarkedAlias(leaf)) {
            // Where the stored name is gone, the first alias takes its place.
            const auto [known, isFirst] = stored.emplace(safetensors::identityOf(*leaf.node->tensor), leaf.name);
            if (!isFirst && leaf.name.find('.') != std::string::npos) {
                model.metadata.push_back({leaf.name, scalarNode(known->second)});
                continue;
            }
            leaf.node = paramNode(*leaf.node->tensor);
        }
        kept.push_back(std::move(leaf));
    }
    model.tree = treeFromDottedNames(std::move(kept));
    return model;
}

}  // namespace ember
