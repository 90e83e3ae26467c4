#include "core/formats/burn/templates/structure.h"

#include "core/base/error.h"
#include "core/formats/burn/details.h"
#include "core/formats/burn/harms.h"
#include "core/formats/burn/record/optimizer.h"
#include "core/formats/burn/schema/conform.h"
#include "core/formats/burn/templates/matching.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::burn {
namespace {

/// Muon came with Burn 0.20, and trains only matrices.
bool mayBeMuon(const Model& model, const std::vector<ParamState>& states, BurnRelease target) {
    return detailsOf(model).rootType.empty() &&
           std::min(model.origin.release.value_or(newestKnown), target) >= BurnRelease{20} &&
           std::ranges::all_of(states, [](const ParamState& each) { return each.rank == 2; });
}

/// Whether a model that lacks the stateless fields had a Rust type, as opposed to one that is new to Burn.
bool wasSavedByBurn(const Model& model) {
    const std::string* producer = textOf(findChild(model.metadata, "producer"));
    return producer != nullptr ? *producer == "burn" : model.origin.format.id == "burnpack";
}

Structured optimizerStructure(const Model& model, const std::vector<ParamState>& states, Schema& schema, Needs needs,
                              Diagnostics& diagnostics) {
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
            diagnostics.push_back(
                harmThat("The state may be Sgd's or Muon's, whose bincode differs; it is written as Sgd's.",
                         "Write a .mpk file, which both load."));
        return {*conformed, &type};
    }
    const std::string cause = fmt::format("no optimizer of Burn {} has this state", schema.release().text());
    if (needs == Needs::Type)
        fail(ErrorCode::NeedsTemplate, cause + ", so its bincode layout is not known", "Write a .mpk file instead.");
    if (model.origin.release != schema.release())
        diagnostics.push_back(harmThat("Training would not resume as it was, since " + cause + ".",
                                       "Write it for the Burn release that saved it.", Option::BurnVersion));
    return {tree};
}

}  // namespace

Structured structureFor(const Model& model, const Template& pattern, Schema& schema, Needs needs,
                        Diagnostics& diagnostics) {
    if (const auto states = optimizerStates(model))
        return optimizerStructure(model, *states, schema, needs, diagnostics);
    if (model.tree->kind == NodeKind::None && needs == Needs::Type)  // the record of a constant learning rate
        return {model.tree, &schema.add({.form = Type::Form::Unit})};
    if (model.namesGuessed && needs == Needs::Type)
        fail(ErrorCode::NeedsTemplate,
             "the file has no names, so as bincode it can only be written for the Burn release that saved it",
             fmt::format("Give the model's Rust source, or a .bin of the model that Burn {} saved, as the template.",
                         schema.release().text()),
             Option::Template);
    if (pattern.source && (holdsTensors(*model.tree) || needs == Needs::Type)) {
        const auto [type, tree] = conformToSource(model.tree, pattern, schema);
        return {tree, type};
    }

    NodePtr tree = model.tree;
    Provenance provenance{model.origin.fieldsOf, wasSavedByBurn(model)};
    if (pattern.hasNames() && holdsTensors(*tree) && !holdsScalars(tree)) {
        const NodePtr grafted = inStructureOf(pattern.model->tree, tree);
        // A template without stateless fields has nothing to add to a record, once it is known to fit.
        if (pattern.model->origin.fieldsOf || !provenance.record) {
            tree = grafted;
            provenance.record = pattern.model->origin.fieldsOf;
        }
    }
    if (provenance.record == schema.release() && needs == Needs::Names)
        return {tree};

    // Guessed names are a harm of their own, and say nothing of the fields.
    Diagnostics ignored;
    return adaptModules(tree, schema, provenance, needs, model.namesGuessed ? ignored : diagnostics);
}

NodePtr treeForStore(const Model& model, const ExportOptions& options, Diagnostics& diagnostics, Progress& progress) {
    Template pattern = givenTemplate(model, options, progress);
    if (pattern.empty() && movesResetGate(model, newestKnown))
        pattern = nearbySource(model, {}, lastWithRecorders, Needs::Names, diagnostics, progress);
    reportResetGate(model, pattern, newestKnown, diagnostics);
    reportRivalNames(model, diagnostics);
    if (!pattern.hasNames() && !model.origin.format.isRecord)
        return model.tree;
    // A store has no stateless fields, so what is unknown about them does no harm. A changed nesting matters.
    Schema schema(lastWithRecorders, pattern.source);
    Diagnostics ignored;
    const Result<Structured> structured =
        attempt([&] { return structureFor(model, pattern, schema, Needs::Names, ignored); });
    return !structured && structured.error().code == ErrorCode::NeedsTemplate ? model.tree : orThrow(structured).tree;
}

}  // namespace ember::burn
