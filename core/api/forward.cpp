#include "core/api/forward.h"

#include <fmt/format.h>

namespace ember::api {

Snapshot Forwarded::applyTo(Snapshot other, Progress& progress) const {
    return forwardPass ? alongside(*checkpoint, *forwardPass, std::move(other), progress) : other;
}

Forwarded forward(Snapshot model, const ForwardRequest& request, SketchSearch search, Progress& progress) {
    if (!request.sketch.empty() && (request.weights || model->graph))
        fail(ErrorCode::InvalidArgument, "a sketch is for a checkpoint that has no graph",
             "Name the checkpoint as the model, and give no other weights.", Option::Weights);

    Forwarded result{.model = model, .checkpoint = model};
    ForwardPass pass;
    if (request.weights) {
        result.checkpoint = request.weights->load(progress);
        if (!model->graph && result.checkpoint->graph)
            std::swap(model, result.checkpoint);
        pass = {model->origin.file, {}, model, request.binding};
    } else if (!request.sketch.empty()) {
        pass = readSketch(request.sketch);
    } else if (const std::filesystem::path found = sketchBeside(model->origin.file);
               search == SketchSearch::Beside && !found.empty() && !model->graph && !sketch::whyNoSketch(*model)) {
        pass = readSketch(found);
        result.notes.push_back(noteThat(fmt::format("The forward pass is that of {}.", found.string())));
    } else {
        return result;
    }
    Runnable runnable = withForwardPass(*result.checkpoint, pass, progress);
    if (runnable.binding && request.onMatch)
        request.onMatch(runnable.binding->match);
    result.model = runnable.accepted();
    result.forwardPass = std::make_shared<const ForwardPass>(std::move(pass));
    result.binding = std::move(runnable.binding);
    append(result.notes, runnable.notes);
    return result;
}

}  // namespace ember::api
