#pragma once

#include "core/base/progress.h"
#include "core/model/graph.h"

#include <unordered_map>

namespace ember {

/// For each node of A the position of its counterpart in B, if it has one.
using NodePartners = std::vector<std::optional<std::size_t>>;

/// Matches by name. The rest is matched by its weights, and by spreading along the edges from what has a partner.
NodePartners matchNodes(const Graph& a, const Graph& b, Progress& progress);

/// B's name for each input and each node output of A that has a counterpart. The views point into the graphs.
using ValuePartners = std::unordered_map<std::string_view, std::string_view>;
ValuePartners matchValues(const Graph& a, const Graph& b, const NodePartners& partners);

using TensorsByName = std::unordered_map<std::string_view, const Tensor*>;
TensorsByName initializersOf(const Graph& graph);

}  // namespace ember
