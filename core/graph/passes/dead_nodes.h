#pragma once

#include "core/model/graph.h"

#include <unordered_set>

namespace ember {

/// Flags the nodes that the outputs depend on, and `alsoKept` with what those need. The graph may be unsorted.
std::vector<bool> neededNodes(const Graph& graph, std::vector<std::size_t> alsoKept = {});
/// Removes all others, and gives the same flags.
std::vector<bool> removeDeadNodes(Graph& graph, std::vector<std::size_t> alsoKept = {});

/// The same for steps in running order that are no longer a Graph. `needed` starts as the outputs, and ends as all that
/// is read. `isNeeded(step)` looks its outputs up there, and `inputsOf(step)` gives what it reads.
template <typename Step, typename Value>
void removeDeadSteps(std::vector<Step>& steps, std::unordered_set<Value>& needed, auto isNeeded, auto inputsOf) {
    auto kept = steps.rbegin();
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
        if (!isNeeded(*step))
            continue;
        for (const auto& input : inputsOf(*step))
            needed.insert(Value(input));
        if (kept != step)
            *kept = std::move(*step);
        ++kept;
    }
    steps.erase(steps.begin(), kept.base());
}

}  // namespace ember
