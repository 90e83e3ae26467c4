#include "core/api/forward.h"

#include "core/base/text.h"
#include "core/frontends/source_search.h"
#include "core/mapping/hub/folder_config.h"
#include "core/mapping/hub/hub_view.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember::api {
namespace {

std::optional<ForwardPass> sketchAtHand(const Model& checkpoint, ForwardSearch search, Diagnostics& notes) {
    Result<std::optional<ForwardPass>> found = attempt([&] { return sketchFor(checkpoint, {}, notes); });
    if (found || search == ForwardSearch::Needed || found.error().code != ErrorCode::Unsupported)
        return orThrow(std::move(found));
    notes.push_back(warningOnRefusedSource(found.error()));
    return std::nullopt;
}

}  // namespace

std::optional<ForwardPass> sketchFor(const Model& checkpoint, const ForwardRequest& request, Diagnostics& notes) {
    if (!request.sketch.empty())
        return readSketch(request.sketch);
    std::optional<ForwardPass> pass = ember::sketchFor(checkpoint);
    if (!pass)
        return architectureFor(checkpoint);
    notes.push_back(noteThat(fmt::format("The forward pass is that of {}.", pass->file.string())));
    return pass;
}

Snapshot Forwarded::applyTo(Snapshot other, Progress& progress) const {
    // Saved activations may lie beside a config too.
    const auto isWeight = [](const Child& tensor) { return tensor.name.ends_with(".weight"); };
    const bool hasWeights = std::ranges::any_of(tensorsOf(other->tree), isWeight);
    const bool hasArchitecture = hasWeights && hubViewOf(*other);
    // The user's own forward pass comes before the other model's architecture, and that before this model's.
    if (forwardPass && (forwardPass->architecture.empty() || (hasWeights && !hasArchitecture)))
        other = alongside(*checkpoint, *forwardPass, std::move(other), progress);
    return hasArchitecture && !other->graph ? forward(other, {}, ForwardSearch::Needed, progress).model : other;
}

std::optional<ForwardPass> sourceFor(const Model& checkpoint, const ForwardRequest& request, Progress& progress) {
    std::optional<ForwardPass> pass = ember::sourceFor(checkpoint, request.source, progress);
    if (pass) {
        const std::string type = std::exchange(pass->choices, request.choices).method;
        std::string& method = pass->choices.method;
        if (!type.empty() && !isCapitalised(method))
            method = method.empty() ? type : type + "::" + method;
    }
    return pass;
}

Diagnostic warningOnRefusedSource(const Error& refusal) {
    Error cause = refusal;
    cause.remedy.clear();
    return {.severity = Severity::Warning,
            .message = "The weights go without a graph, as their source gives none: " + cause.message(),
            .remedy = refusal.remedy,
            .option = refusal.option};
}

Forwarded forward(Snapshot model, const ForwardRequest& request, ForwardSearch search, Progress& progress) {
    if (!request.sketch.empty() && (request.weights || model->graph))
        fail(ErrorCode::InvalidArgument, "a sketch is for a checkpoint that has no graph",
             "Name the checkpoint as the model, and give no other weights.", Option::Weights);

    Forwarded result{.model = model, .checkpoint = model};
    const bool hasChoices = !request.choices.method.empty() || !request.choices.settings.empty();
    ForwardPass pass;
    if (request.weights) {
        result.checkpoint = request.weights->load(progress);
        if (!model->graph && result.checkpoint->graph)
            std::swap(model, result.checkpoint);
        pass = {model->origin.file, {}, model, request.binding};
    } else if (!request.sketch.empty()) {
        pass = readSketch(request.sketch);
    } else if (auto found = search != ForwardSearch::No && !hasChoices ? sketchAtHand(*model, search, result.notes)
                                                                       : std::nullopt) {
        pass = std::move(*found);
    } else if (auto source =
                   search != ForwardSearch::No || hasChoices ? sourceFor(*model, request, progress) : std::nullopt) {
        pass = std::move(*source);
    } else if (!hasChoices) {
        if (search == ForwardSearch::Needed)
            hub::refuseIncomplete(*model);
        return result;
    }
    if (hasChoices && !pass.isSource())
        fail(ErrorCode::InvalidArgument, "methods and settings belong to a forward pass that is read from Rust source",
             "Leave them out, or name the checkpoint's source.", Option::Template);
    Runnable runnable = withForwardPass(*result.checkpoint, pass, progress);
    if ((runnable.reading || !pass.architecture.empty()) && runnable.refusal && search == ForwardSearch::Optional &&
        !hasChoices) {
        result.notes.push_back(warningOnRefusedSource(*runnable.refusal));
        return result;
    }
    if (runnable.reading && !runnable.refusal)
        result.notes.push_back(noteThat(fmt::format("The forward pass is {} of {}.", runnable.reading->method,
                                                    runnable.reading->files.front().path.string())));
    if (runnable.binding && request.onMatch)
        request.onMatch(runnable.binding->match);
    result.model = runnable.accepted();
    result.forwardPass = std::make_shared<const ForwardPass>(std::move(pass));
    if (runnable.compiled)
        result.compiled = std::make_shared<const sketch::Compiled>(std::move(*runnable.compiled));
    result.binding = std::move(runnable.binding);
    if (runnable.reading)
        result.settings = runnable.reading->settings;
    append(result.notes, runnable.notes);
    return result;
}

}  // namespace ember::api
