#include "core/api/porting.h"

#include "core/api/edit_context.h"
#include "core/base/text.h"
#include "core/edit/port_edits.h"
#include "core/mapping/field_names.h"
#include "core/mapping/layout_rules.h"
#include "core/mapping/model_part.h"
#include "core/model/burn_release.h"
#include "core/model/foreign_layout.h"
#include "core/model/tree.h"

#include <fmt/format.h>

namespace ember::api {
namespace {

Ported portAsAsked(const Model& model, Layout to, const PortRequest& request, Progress& progress) {
    Edit edit{"port",
              {{"to", std::string(nameOf(to))},
               {"modules", request.modules},
               {"variants", request.variants},
               {"force", true}}};
    if (request.normFirst)
        edit.arguments["norm_first"] = std::string(*request.normFirst ? "true" : "false");
    if (!request.templateFile.empty())
        edit.arguments["template"] = request.templateFile.string();
    return portFor(model, Arguments(editKind(edit.op), edit), editContext(), progress,
                   burn::releaseToWrite(request.burnVersion));
}

/// A module loads only its own tensors, under its own paths.
void unwrap(Model& model, Diagnostics& notes) {
    const ModelPart part = modelPartOf(model.tree);
    if (!part.rivals.empty())
        model.guesses.push_back(harmThat(
            fmt::format("The checkpoint holds several models, and a loader expects one: {}.", listSome(part.rivals)),
            "Extract one of them first.", Option::Extract));
    if (part.path.empty())
        return;
    model.tree = part.tree;
    notes.push_back(noteThat(fmt::format("The model is taken from '{}', without that prefix.", part.path)));
    if (!part.others.empty())
        notes.push_back(warningThat(fmt::format("The training state is left behind: {}.", listSome(part.others))));
}

void respell(Model& model, Diagnostics& notes) {
    const Respelt respelt = withFieldNamesFor(model.tree, model.layout);
    model.tree = respelt.tree;
    if (!respelt.changes.empty())
        notes.push_back(
            noteThat(fmt::format("Names are spelt for {}: {}.", model.layout == Layout::Burn ? "Rust" : "Python",
                                 listSome(respelt.changes))));
}

/// A graph may hold each Linear either way round.
void turnToLayout(Model& model, Layout layout, Diagnostics& notes) {
    const auto uses = matrixUses(*model.graph);
    std::vector<std::string> turned;
    model.tree = mapTensors(model.tree, [&](const std::string& path, const Tensor& tensor) {
        const auto use = uses.find(path);
        if (use == uses.end() || use->second != opposite(layout) || tensor.rank() != 2 || !path.ends_with("weight"))
            return tensor;
        turned.push_back(path);
        return transposedMatrix(tensor);
    });
    if (turned.empty())
        return;
    model.graph = nullptr;
    model = withLayoutStated(std::move(model), layout);
    notes.push_back(warningThat("The graph is dropped; only the weights are kept."));
    notes.push_back(noteThat(fmt::format("The graph has these matrices the other way round, so they are "
                                         "transposed: {}.",
                                         listSome(turned))));
}

Snapshot portedFor(Snapshot source, const FormatInfo& format, const PortRequest& request, Diagnostics& notes,
                   Progress& progress) {
    const std::optional<Layout> to = request.to ? request.to : format.framework;
    if (!to && format.holds.graph)
        return source;
    Model model = request.from ? withLayoutStated(*source, *request.from) : *source;
    const bool isForeign = !foreignLayoutOf(model).empty();
    if (to && isForeign && !request.keepsLayout)
        model.guesses.push_back(obstacleToPort(model));
    if (!to || isForeign || !hasLayers(*model.tree))
        return std::make_shared<const Model>(std::move(model));

    // A PyTorch file that is saved again is still for whatever loaded it, however its tensors look.
    const bool staysInTorch = !request.to && to == Layout::PyTorch && model.origin.format.framework == Layout::PyTorch;
    const std::optional<Layout> from = staysInTorch ? model.layout : evidentLayout(model);
    // Where a person has asked for a port and the file does not tell, it is taken to need one.
    const bool ports = !request.keepsLayout && (from ? from != to : request.to.has_value());
    if (ports) {
        Ported ported = portAsAsked(model, *to, request, progress);
        model = std::move(ported.model);
        notes.push_back(noteThat(
            fmt::format("The weights are ported from {}'s layout to {}'s.", titleOf(opposite(*to)), titleOf(*to))));
        append(notes, ported.notes);
    } else if (!from && !request.keepsLayout && format != model.origin.format) {
        model.guesses.push_back(questionOnLayout(model));
    } else if (request.to) {
        notes.push_back(noteThat("The model has that layout already, so nothing is ported."));
    }

    if (from == to && model.graph && !request.keepsLayout && !format.holds.graph)
        turnToLayout(model, *to, notes);

    const bool comesFromBurn = model.origin.format.framework == Layout::Burn;
    if (*to == Layout::Burn && (ports || (from == to && !comesFromBurn && !request.keepsLayout))) {
        model.layout = Layout::Burn;
        if (format.framework == Layout::Burn && (ports || model.origin.format.framework == Layout::PyTorch))
            unwrap(model, notes);
        respell(model, notes);
    } else if (ports) {
        respell(model, notes);
    }
    return std::make_shared<const Model>(std::move(model));
}

}  // namespace

Snapshot inLayoutFor(Snapshot model, const Format& format, const PortRequest& request, Diagnostics& notes,
                     Progress& progress) {
    Snapshot ported = portedFor(std::move(model), format.info(), request, notes, progress);
    if (!request.weightsAlone)
        return ported;
    auto weights = std::make_shared<Model>(*ported);
    unwrap(*weights, notes);
    return weights;
}

}  // namespace ember::api
