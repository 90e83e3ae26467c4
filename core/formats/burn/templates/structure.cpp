#include "core/formats/burn/templates/structure.h"

#include "core/base/error.h"
#include "core/formats/burn/schema/adapt.h"
#include "core/formats/burn/schema/conform.h"
#include "core/formats/burn/details.h"
#include "core/formats/burn/doubts.h"
#include "core/formats/burn/templates/matching.h"
#include "core/formats/burn/record/optimizer.h"
#include "core/formats/burn/templates/template_choice.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::burn {
namespace {

/// Muon came with Burn 0.20, and trains only matrices.
bool mayBeMuon(const Model& model, const std::vector<ParamState>& states, Release target) {
    const Details& details = detailsOf(model);
    return details.rootType.empty() && std::min(details.release.value_or(newestKnown), target) >= Release{20} &&
           std::ranges::all_of(states, [](const ParamState& each) { return each.rank == 2; });
}

/// Whether a model that lacks the stateless fields had a Rust type, as opposed to one that is new to Burn.
bool wasSavedByBurn(const Model& model) {
    const std::string* producer = textOf(findChild(model.metadata, "producer"));
    return producer != nullptr ? *producer == "burn" : model.origin.format == "burnpack";
}

Structured optimizerStructure(const Model& model, const std::vector<ParamState>& states, Schema& schema, Needs needs,
                              Diagnostics& losses) {
    const NodePtr tree = recordFormOf(states);
    // Sgd and Muon have the same fields and differ only in bincode, so the type that the file was read by goes first.
    std::vector<std::string_view> names(optimizerTypes().begin(), optimizerTypes().end());
    std::ranges::stable_partition(names, [&](std::string_view name) { return name == detailsOf(model).rootType; });
    for (const std::string_view name : names) {
        const Type& type = schema.burnType("Optimizer", std::string(name));
        const Result<NodePtr> conformed = attempt([&] { return conform(tree, type); });
        if (!conformed)
            continue;
        if (name == "Sgd" && needs == Needs::Type && mayBeMuon(model, states, schema.release()))
            losses.push_back(
                {.severity = Severity::Error,
                 .message = "The state may be Sgd's or Muon's, whose bincode differs; it is written as Sgd's.",
                 .remedy = "Write a .mpk file, which both load."});
        return {*conformed, &type};
    }
    const std::string cause = fmt::format("no optimizer of Burn {} has this state", schema.release().text());
    if (needs == Needs::Type)
        fail(ErrorCode::NeedsTemplate, cause + ", so its bincode layout is not known", "Write a .mpk file instead.");
    if (detailsOf(model).release != schema.release())
        losses.push_back({.severity = Severity::Error,
                          .message = "Training would not resume as it was, since " + cause + ".",
                          .remedy = "Write it for the release that saved it (--burn-version)."});
    return {tree};
}

bool holdsScalars(const NodePtr& tree) {
    return std::ranges::any_of(leavesOf(tree), [](const Child& leaf) { return leaf.node->scalar.has_value(); });
}

}  // namespace

Structured structureFor(const Model& model, const Template& pattern, Schema& schema, Needs needs,
                        Diagnostics& losses) {
    if (const auto states = optimizerStates(model))
        return optimizerStructure(model, *states, schema, needs, losses);
    if (model.tree->kind == NodeKind::None && needs == Needs::Type)  // the record of a constant learning rate
        return {model.tree, &schema.add({.form = Type::Form::Unit})};
    if (model.namesGuessed && needs == Needs::Type)
        fail(ErrorCode::NeedsTemplate,
             "the source has no names, so its bytes can only be kept in their places, for its own release",
             fmt::format("Give the model's Rust source, or a .bin of the model that Burn {} saved, as the template.",
                         schema.release().text()));
    if (pattern.source && (holdsTensors(*model.tree) || needs == Needs::Type)) {
        const auto [type, tree] = conformToSource(model.tree, pattern, schema);
        return {tree, type};
    }

    NodePtr tree = model.tree;
    Provenance provenance{detailsOf(model).fieldsOf, wasSavedByBurn(model)};
    if (pattern.hasNames() && holdsTensors(*tree) && !holdsScalars(tree)) {
        const NodePtr grafted = inStructureOf(pattern.model->tree, tree);
        // A template without stateless fields has nothing to add to a record, once it is known to fit.
        if (detailsOf(*pattern.model).fieldsOf || !provenance.record) {
            tree = grafted;
            provenance.record = detailsOf(*pattern.model).fieldsOf;
        }
    }
    if (provenance.record == schema.release() && needs == Needs::Names)
        return {tree};

    ModuleAdapter adapter(schema, provenance);
    Structured structured{adapter.adapt(tree)};
    if (needs == Needs::Type)
        structured.type = &adapter.typeOf(structured.tree);
    if (!model.namesGuessed)  // the guessed names are a harm of their own, and say nothing of the fields
        std::ranges::move(adapter.harms(needs), std::back_inserter(losses));
    return structured;
}

NodePtr treeForStore(const Model& model, const ExportOptions& options, Diagnostics& losses, Progress& progress) {
    Template pattern = givenTemplate(model, options, progress);
    if (pattern.empty() && movesResetGate(model, newestKnown))
        pattern = sourceAtHand(model, {}, lastWithRecorders, Needs::Names, losses, progress);
    doubtResetGate(model, pattern, newestKnown, losses);
    doubtRivalNames(model, losses);
    if (!pattern.hasNames() && !isRecord(model))
        return model.tree;
    // Of the stateless fields and the doubts about them, none ends up in a store; a changed nesting does.
    Schema schema(lastWithRecorders, pattern.source);
    Diagnostics doubts;
    const Result<Structured> structured =
        attempt([&] { return structureFor(model, pattern, schema, Needs::Names, doubts); });
    return !structured && structured.error().code == ErrorCode::NeedsTemplate ? model.tree : orThrow(structured).tree;
}

}  // namespace ember::burn
