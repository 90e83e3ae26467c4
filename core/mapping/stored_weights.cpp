#include "core/mapping/stored_weights.h"

#include "core/base/text.h"
#include "core/mapping/hub/hub_view.h"
#include "core/model/hub.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <unordered_map>

namespace ember {
namespace {

StoredWeight restoredWeight(const Child& entry, const StoredAs& as) {
    const Tensor& stored = *as.node->tensor;
    StoredWeight weight{.path = as.path, .name = entry.name, .tensor = withTypeOf(*entry.node->tensor, stored)};
    std::vector<std::string> steps;
    if (!as.rows.empty() || !as.columns.empty())
        steps.emplace_back("is put back in transformers' order");
    if (as.offset != 0)
        steps.push_back(fmt::format("is taken less the {} that llama.cpp adds", formatExact(-as.offset)));
    if (as.isLogOfNegated)
        steps.emplace_back("is taken as log(−x)");
    weight.how = join(steps, " and ");
    weight.isRounded = as.offset != 0 || as.isLogOfNegated;
    if (as.isTransposed && steps.empty()) {
        weight.tensor = stored;
        weight.isTurned = true;
    }
    return weight;
}

}  // namespace

Tensor withTypeOf(const Tensor& view, const Tensor& stored) {
    if (view.typeName() == stored.typeName())
        return view;
    auto encoding = std::make_shared<Encoding>();
    encoding->name = stored.typeName();
    return {view.dtype(), view.shape(), view.source(), std::move(encoding)};
}

std::string_view moduleNameOf(std::string_view name) {
    if (name.ends_with(".weight") || name.ends_with(".bias"))
        name = name.substr(0, name.rfind('.'));
    return name.substr(name.rfind('.') + 1);
}

void nameParts(std::vector<StoredWeight>& weights) {
    std::unordered_map<std::string_view, std::size_t> uses;
    for (const StoredWeight& weight : weights)
        ++uses[weight.path];
    for (StoredWeight& weight : weights) {
        if (uses[weight.path] > 1)
            weight.part = fmt::format("[{}]", moduleNameOf(weight.name));
    }
}

StoredWeights storedWeightsOf(const Model& model) {
    StoredWeights weights;
    const std::optional<HubView> view = hubViewOf(model);
    const bool isGguf = view && findChild(model.metadata, "general.architecture") != nullptr;
    if (isGguf)
        weights.storage = StoredWeights::Storage::Gguf;
    if (isGguf && view->refusal)
        weights.obstacle = view->refusal->cause;
    if (view && view->config) {
        weights.tiesHead = truthOf(view->config->find("tie_word_embeddings"));
        const bool skips = isInWordList(view->modelType, "roberta xlm-roberta camembert");
        weights.skippedPositions = skips ? unsignedOf(view->config->find("pad_token_id")).value_or(1) + 1 : 0;
    }
    for (const Child& entry : tensorsOf(isGguf ? view->tree : model.tree)) {
        const auto* as = isGguf ? dynamic_cast<const StoredAs*>(entry.node->details.get()) : nullptr;
        if (!(as != nullptr ? as->node : entry.node)->tensor->hasValues())
            continue;
        if (as != nullptr)
            weights.list.push_back(restoredWeight(entry, *as));
        else
            weights.list.push_back({.path = entry.name, .name = entry.name, .tensor = *entry.node->tensor});
    }
    nameParts(weights.list);
    return weights;
}

}  // namespace ember
