#pragma once

#include "core/frontends/binding/binding.h"
#include "core/frontends/rust/source.h"
#include "core/frontends/sketch/sketch.h"

namespace ember {

/// What gives a checkpoint a graph: its Rust source, a sketch, or another model's graph. It serves any checkpoint of
/// the same model.
struct ForwardPass {
    /// Of the source, the sketch or the graph; empty for a sketch that has not been saved.
    std::filesystem::path file;
    std::string sketch;
    Snapshot graph;  ///< Null unless it is a graph.
    BindOptions binding;
    std::shared_ptr<const rust::Project> project;  ///< Null unless it is source that could be read.
    std::optional<Error> unreadable;               ///< Why the source could not be.
    rust::Choices choices;
    std::string architecture;  ///< The name of the sketch, if it is one that comes with the program: "llama.sketch".
    sketch::Options options;

    bool isSource() const { return project || unreadable; }
};

/// A checkpoint under a forward pass.
struct Runnable {
    Snapshot model;                ///< With a graph; null where there is a `refusal`.
    std::optional<Error> refusal;  ///< A mistake in the sketch, code that cannot be followed, or an open question.
    Diagnostics notes;             ///< What is guessed is in the model.
    std::optional<sketch::Compiled> compiled;
    std::optional<Binding> binding;
    std::optional<rust::Reading> reading;

    /// Fails with the refusal.
    const Snapshot& accepted() const;
};

Runnable withForwardPass(const Model& checkpoint, const ForwardPass& pass, Progress& progress);

/// `other` under the same forward pass, if it has no graph and shares tensors' names with `checkpoint`, as another
/// epoch does. Any other file comes back as it is.
Snapshot alongside(const Model& checkpoint, const ForwardPass& pass, Snapshot other, Progress& progress);

/// The sketch that we have for a Hugging Face folder or a GGUF; nothing for any other model. Fails for an architecture
/// that we do not know.
std::optional<ForwardPass> architectureFor(const Model& checkpoint);

/// The sketch beside a checkpoint, if there is one for its layout.
std::optional<ForwardPass> sketchFor(const Model& checkpoint);

ForwardPass readSketch(const std::filesystem::path& file);
/// Where a sketch serves this checkpoint and the other epochs of its run: "run/model.sketch" for
/// "run/checkpoint/model-9.mpk".
std::filesystem::path usualSketchFile(const std::filesystem::path& checkpoint);
/// The nearest sketch that exists, from "model-9.sketch" to the usual one; empty where there is none.
std::filesystem::path sketchBeside(const std::filesystem::path& checkpoint);
/// The checkpoint that has a sketch's name; empty where there is none.
std::filesystem::path checkpointBeside(const std::filesystem::path& sketch);

}  // namespace ember
