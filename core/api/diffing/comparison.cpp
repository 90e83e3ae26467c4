#include "core/api/diffing/comparison.h"

#include "core/api/diffing/dequantised_graph.h"
#include "core/api/diffing/setting_changes.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/frontends/binding/graph_weights.h"
#include "core/graph/weights/module_names.h"
#include "core/mapping/adapters.h"
#include "core/mapping/twins.h"
#include "core/model/aliases.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ember::api {
namespace {

/// "matmul_3.weight", which is what GraphWeights calls a weight whose node has neither a scope nor a named bias.
bool isOnlyNumbered(std::string_view name) {
    const std::string_view module = name.substr(0, name.find('.'));
    const std::size_t digits = digitsAtEnd(module).size();
    return std::ranges::count(name, '.') == 1 && digits > 0 && module.substr(0, module.size() - digits).ends_with('_');
}

/// Against another graph, each tensor stays whole and only an exporter's numbers give way to names.
StoredWeights weightsOfGraph(const Model& model, bool isAgainstGraph, Progress& progress) {
    const DequantisedGraph plain = dequantisedGraphOf(model, progress);
    const GraphWeights modules(plain.model);
    const ModuleNames inModules = isAgainstGraph ? moduleNamesOf(*plain.model.graph) : ModuleNames();
    std::unordered_map<std::string, Tensor> given;
    for (const Child& entry : tensorsOf(plain.model.tree))
        given.emplace(entry.name, *entry.node->tensor);
    StoredWeights weights{.storage = StoredWeights::Storage::Graph};
    std::set<std::string> seen;
    for (const Child& entry : tensorsOf(modules.asModules().tree)) {
        const std::string& own = modules.initializerOf(entry.name);
        const Tensor& stored = given.at(own);
        if (!stored.hasValues() || (!seen.insert(own).second && isAgainstGraph))
            continue;
        const Tensor& shown = *entry.node->tensor;
        StoredWeight weight{.path = own, .name = entry.name, .tensor = stored, .isNameless = entry.name != own};
        if (weight.isNameless && (isOnlyNumbered(entry.name) || (isAgainstGraph && !own.starts_with("onnx::"))))
            weight.name = pathInModule(inModules, own);
        const bool isLinear = modules.roleOf(entry.name) == ModuleRole::Linear;
        weight.isTurned = isLinear && (shown.source() != stored.source() || shown.shape() != stored.shape());
        if (!isLinear && !isAgainstGraph)
            weight.tensor = withTypeOf(shown, stored);
        if (const auto codes = plain.codes.find(own); codes != plain.codes.end()) {
            weight.path = codes->second.path;
            weight.scales = codes->second.scales;
            weight.how = "is dequantised";
            if (codes->second.isTurned) {
                weight.tensor = codes->second.values;
                weight.isTurned = !weight.isTurned;
            }
        }
        weights.list.push_back(std::move(weight));
    }
    nameParts(weights.list);
    return weights;
}

/// Burn's models have rules of their own: ids, and the port.
bool needsOnlyPlainRules(const Model& a, const Model& b) {
    const auto isBurns = [](const Model& model) {
        return model.namesGuessed || (!model.graph && model.layout == Layout::Burn && !model.layoutGuessed) ||
               model.origin.format.isRecord;
    };
    if (isBurns(a) || isBurns(b))
        return true;
    if (a.graph || b.graph)
        return !(a.graph && b.graph) && loadedLayout(a.graph ? b : a) == Layout::Burn;
    if (std::ranges::equal(tensorsOf(a.tree), tensorsOf(b.tree), {}, &Child::name, &Child::name))
        return true;
    const auto isGguf = [](const Model& model) { return findChild(model.metadata, "general.architecture") != nullptr; };
    return !isGguf(a) && !isGguf(b) && differInLayout(a, b);
}

void noteFoldedNorms(const Model& graph, const Model& checkpoint, SameWeights& same) {
    const auto isStatistic = [](const Child& entry) { return entry.name.ends_with(".running_var"); };
    if (graph.graph && !checkpoint.graph && !same.pairs.empty() &&
        std::ranges::count(graph.graph->nodes, "BatchNormalization", &GraphNode::op) <
            std::ranges::count_if(tensorsOf(checkpoint.tree), isStatistic))
        same.notes.push_back(noteThat("The graph lacks some of the checkpoint's BatchNorms. An exporter folds each "
                                      "into the layer before it, whose weights then differ."));
}

SameWeights sameWeightsOf(const Model& a, const Model& b, Progress& progress) {
    if (needsOnlyPlainRules(a, b))
        return {};
    const auto weightsOf = [&](const Model& model) {
        return model.graph ? weightsOfGraph(model, a.graph && b.graph, progress) : storedWeightsOf(model);
    };
    // A graph that is too broken to tell what its weights are can still be compared as it is stored.
    Result<StoredWeights> ofA = attempt([&] { return weightsOf(a); });
    Result<StoredWeights> ofB = attempt([&] { return weightsOf(b); });
    progress.checkCancelled();
    if (!ofA || !ofB)
        return {.notes = {noteThat(fmt::format("The tensors are paired only as they are stored: in {}, {}.",
                                               ofA ? 'B' : 'A', (ofA ? ofB : ofA).error().cause))}};
    SameWeights same = pairSameWeights(std::move(*ofA), std::move(*ofB), progress);
    noteFoldedNorms(a, b, same);
    noteFoldedNorms(b, a, same);
    return same;
}

/// Not so for another adapter, or a copy of this one's tensors.
bool standsAgainstBase(const Model& adapter, const Model& other) {
    const auto isFactor = [](const Child& entry) { return entry.name.find("lora_") != std::string::npos; };
    return isAdapter(adapter) && std::ranges::none_of(tensorsOf(other.tree), isFactor);
}

/// In f32, as rounding to the base's type would bury a small change and its rank.
Snapshot applied(const Model& adapter, const Model& base, Diagnostics& notes, Progress& progress) {
    return std::make_shared<const Model>(withAdapter(base, adapter, notes, progress, {.savedAs = DType::F32}));
}

void labelByModules(WeightComparison& comparison) {
    const auto namesIn = [](const Model& model) { return model.graph ? moduleNamesOf(*model.graph) : ModuleNames(); };
    const ModuleNames inA = namesIn(*comparison.a);
    const ModuleNames inB = namesIn(*comparison.b);
    if (inA.empty() && inB.empty())
        return;
    const auto label = [](const ModuleNames& names, std::string& path) {
        // Views group by dots.
        if (const auto own = names.find(path); own != names.end())
            path = own->second.path + (path.find('.') == std::string::npos ? " (" + path + ")" : "");
    };
    std::vector<DiffRow>& rows = comparison.labelled.emplace(comparison.diff).rows;
    for (std::size_t index = 0; index < rows.size(); ++index) {
        DiffRow& row = rows[index];
        if (comparison.names[index] == row.path())
            comparison.names[index] = pathInModule(row.a ? inA : inB, row.path());
        label(inA, row.pathA);
        label(inB, row.pathB);
    }
}

}  // namespace

WeightComparison compareWeights(Snapshot a, Snapshot b, Tolerance tolerance, Progress& progress) {
    Diagnostics notes;
    if (standsAgainstBase(*b, *a)) {
        notes.push_back(noteThat("B is an adapter, so A is compared with itself after B is applied in f32."));
        b = applied(*b, *a, notes, progress);
    } else if (standsAgainstBase(*a, *b)) {
        notes.push_back(noteThat("A is an adapter, so it is applied to B in f32, and the result is compared with B."));
        a = applied(*a, *b, notes, progress);
    }
    const Model left = withAliasesAsTensors(*a);
    const Model right = withAliasesAsTensors(*b);
    WeightComparison comparison{diffModelsWith(left, right, sameWeightsOf(left, right, progress), tolerance, progress),
                                std::move(a), std::move(b)};
    append(comparison.diff.notes, notes);
    addSettingChanges(left, right, comparison.diff, progress);
    labelByModules(comparison);
    comparison.grid = layerGridOf(comparison.diff.rows, comparison.names);
    return comparison;
}

}  // namespace ember::api
