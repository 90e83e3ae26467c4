#pragma once

#include "core/base/progress.h"
#include "core/diagram/geometry.h"
#include "core/graph/topology.h"

#include <string>
#include <vector>

namespace ember::diagram {

/// What grouping needs to know of a node.
struct Step {
    std::vector<Index> needs;         ///< Earlier steps.
    std::vector<std::string> scopes;  ///< As from `scopesOf`.
    std::uint64_t signature = 0;      ///< Equal for nodes that do the same with constants of the same shapes.
    bool computesShape = false;       ///< Or a mask, or positions: it is folded out of the way.
    std::vector<Index> outerReads;    ///< The values that it reads and no step gives, such as the inputs.
};

/// One step, or a block of them that no path leaves and enters again.
struct Group {
    enum class Kind {
        Step,
        Scope,
        Shapes,   ///< Arithmetic on shapes.
        Section,  ///< Found from the structure alone.
        Repeat,   ///< Its children are alike.
    };

    Kind kind = Kind::Step;
    Index step = noIndex;
    std::string path;             ///< Of the module.
    std::vector<Group> children;  ///< Each after those that it needs.
    Index first = 0;              ///< Its range in the order of all steps.
    Index end = 0;
    std::uint64_t signature = 0;
};

/// The steps in an order in which every group is one run.
struct Sequence {
    const std::vector<Step>& steps;
    std::vector<Index> order;
    std::vector<Index> position;  ///< Of each step in `order`.

    /// Two groups get the same signature if their steps, their wiring and their inner groups are alike.
    Group enclose(Group::Kind kind, std::vector<Group> children, std::string path = {}) const;
};

/// An order in which the nodes can run, with those that depend on constants alone just before their first reader.
/// Files often list all the casts and dequantisations of weights first, far from the layers that they belong to.
std::vector<std::size_t> readingOrder(const Graph& graph, const Topology& topology);

std::uint64_t mixed(std::uint64_t hash, std::uint64_t value);

/// Groups by scope, and by structure where scopes leave too many side by side.
std::vector<Group> groupSteps(const std::vector<Step>& steps, const Progress& progress);
/// Folds neighbours that repeat, and cuts a long row into sections where few values pass.
std::vector<Group> foldByStructure(std::vector<Group> row, const Sequence& sequence, const Progress& progress);

}  // namespace ember::diagram
