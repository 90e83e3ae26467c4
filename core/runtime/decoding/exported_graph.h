#pragma once

#include "core/model/graph.h"
#include "core/model/model.h"

// Language models as exporters write them: the cache comes in as "past_key_values.0.key", and leaves, longer, as
// "present.0.key".
namespace ember::runtime {

inline constexpr std::string_view branchInput = "use_cache_branch";

/// Whether its graph takes token ids, and gives the logits of the next token.
bool isExportedDecoder(const Model& model);
/// The output with the next value of an input; null for an input that is no cache.
const Value* presentOf(const Graph& graph, std::string_view input);

/// The graph with the model's current weights, computing in f32 where it says f16, and with caches that only grow.
Graph graphForSteps(const Model& model);
/// Gives the logits of the last token alone. In a merged decoder it has only the branch for a run that `hasPast`.
Graph stepOf(Graph graph, bool hasPast);
/// A step as core/graph/decoding.h describes it, with the logits as its lens. Nothing unless GroupQueryAttention keeps
/// all of the cache, and nothing else depends on the cache's length.
std::optional<Graph> withCacheInPlace(Graph step);
/// A model of that graph and its initializers.
Model modelOfStep(const Model& original, Graph step);

}  // namespace ember::runtime
