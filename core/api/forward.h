#pragma once

#include "core/api/open.h"
#include "core/frontends/forward_pass.h"

namespace ember::api {

/// Where a task that needs a graph finds one for a checkpoint. All of it may be left out.
struct ForwardRequest {
    std::filesystem::path sketch;
    std::filesystem::path source;  ///< The Rust source, where it does not lie around the checkpoint.
    rust::Choices choices;
    /// A checkpoint whose tensors take the place of the graph's own. It and the model may be given either way round.
    std::optional<ModelSource> weights;
    BindOptions binding;
    /// Is told how the weights pair up, also where the task then refuses them.
    std::function<void(const Match&)> onMatch;
};

/// A model under the forward pass that was asked for, if any was.
struct Forwarded {
    Snapshot model;
    Snapshot checkpoint;  ///< What `model` was made from, where it has a forward pass.
    std::shared_ptr<const ForwardPass> forwardPass;
    std::shared_ptr<const sketch::Compiled> compiled;  ///< Where that is a sketch.
    Diagnostics notes;
    std::optional<Binding> binding;
    std::vector<rust::OpenSetting> settings;  ///< Of Rust source.

    /// Another checkpoint of the same model under the same forward pass; any other file as it is.
    Snapshot applyTo(Snapshot other, Progress& progress) const;
};

/// Whether a model with no graph gets the sketch that lies beside it, its architecture, or the forward pass of its
/// Rust source.
enum class ForwardSearch {
    No,
    Optional,  ///< The task can do without, so source that cannot be followed leaves only a warning.
    Needed,
};

/// The source of a checkpoint, with the request's choices; nothing where it has none.
std::optional<ForwardPass> sourceFor(const Model& checkpoint, const ForwardRequest& request, Progress& progress);

/// The sketch that the request names, or else the one beside the checkpoint, or else its architecture; nothing where it
/// has none. Fails for an architecture that is not known.
std::optional<ForwardPass> sketchFor(const Model& checkpoint, const ForwardRequest& request, Diagnostics& notes);

/// For a task that goes on without a graph.
Diagnostic warningOnRefusedSource(const Error& refusal);

/// Fails where the forward pass is refused.
Forwarded forward(Snapshot model, const ForwardRequest& request, ForwardSearch search, Progress& progress);

}  // namespace ember::api
