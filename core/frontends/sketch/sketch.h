#pragma once

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/progress.h"
#include "core/frontends/sketch/options.h"
#include "core/model/graph.h"
#include "core/model/model.h"

namespace ember::sketch {

inline constexpr Limit sketchBytes{"bytes in a sketch", 1 << 20};

/// What a sketch makes of one checkpoint. docs/sketches.md describes the language.
struct Compiled {
    GraphPtr graph;                ///< After a mistake, the steps before it.
    std::optional<Error> mistake;  ///< Has a span.
    std::vector<std::size_t> lineOfNode;
    /// What each line gives: "f32 batch × 10". One that runs several times has its first and last results.
    std::map<std::size_t, std::string> results;
    std::vector<std::size_t> guesses;  ///< The lines that are still marked as guesses.
    std::vector<std::string> labels;
    std::vector<std::string> unread;  ///< The checkpoint's tensors that no output depends on.
    /// For completion: the path in the checkpoint that each variable last stood for; empty for any other value.
    std::map<std::string, std::string> variables;

    // What an architecture tells besides.
    std::map<std::string, std::string> types;  ///< The class of each module, by its path in the checkpoint.
    NodePtr config;                            ///< With the sketch's defaults filled in; null where there is none.
    Diagnostics notes;
    bool canDecode = false;  ///< It calls a function `predict`, and no token sees a later one.
    /// The layer after which each entry of the residual stream is taken; -1 for the embedding.
    std::vector<std::int64_t> stages;
    std::uint64_t restartsAfter = 0;  ///< See runtime::DecoderOptions.
};

/// Reads no values of tensors. Fails only for a text that is too long, or when it is cancelled.
Compiled compile(std::string_view text, const Model& checkpoint, Progress& progress, const Options& options = {});

/// The checkpoint with the graph, the labels and the open guesses of a sketch that has no mistake.
Model withSketch(Model checkpoint, const Compiled& compiled);

/// A first sketch from the checkpoint's modules, with a "# guess" comment on whatever the file does not say.
std::string draft(const Model& checkpoint, Progress& progress);

/// Why this sketch, or a draft, cannot describe the model; nothing where it can.
std::optional<Error> whyNoSketch(const Model& model, std::string_view text = {});

}  // namespace ember::sketch
