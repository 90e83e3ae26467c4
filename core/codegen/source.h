#pragma once

#include "core/graph/passes/constant_folding.h"
#include "core/model/burn_release.h"
#include "core/model/format_info.h"
#include "core/model/model.h"

namespace ember::codegen {

/// The releases of Burn whose API can be written, the default first.
inline constexpr BurnRelease targetReleases[] = {{22}, {21}, {14}};
/// Fails with InvalidArgument unless "X.Y" is one of them.
BurnRelease targetRelease(std::string_view version);

struct Target {
    BurnRelease release = targetReleases[0];
    Precision precision = Precision::Full;  ///< Of the record; any but BF16.

    /// Whether this is Burn 0.21 or later.
    bool isModern() const { return release >= BurnRelease{21}; }
    /// Up to Burn 0.21, tensors and modules are generic over their backend.
    bool hasBackendParameter() const { return release < BurnRelease{22}; }
    std::string recordName() const { return isModern() ? "model.bpk" : "model.mpk"; }
};

/// Why a node, an input or an output cannot be generated.
struct Obstacle {
    std::optional<std::size_t> node;  ///< A position in `Source::graph`.
    std::string subject;              ///< The node's label, or the value's name.
    std::string op;
    std::string reason;  ///< A lower-case clause.
};

/// An argument or a result of `forward`.
struct Port {
    std::string name;  ///< In the graph.
    std::string identifier;
    ValueType type;
    Kind kind = Kind::Float;
    std::size_t rank = 1;   ///< In Burn, where a scalar is a vector of one element.
    bool isRandom = false;  ///< Its values differ from run to run.
};

struct Line {
    std::string text;
    std::vector<std::size_t> nodes;  ///< Those that it stands for, sorted. A repeated block's line has one from each.
    std::string module;              ///< The dotted path of the block that it declares or calls, if any.
};

/// A model as one file of Rust, and the record that it loads.
struct Source {
    Target target;
    GraphPtr graph;  ///< The model's, with its current weights.
    std::vector<Line> lines;
    NodePtr record;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    /// With any of these the lines are only a preview, with `todo!` in their places.
    std::vector<Obstacle> obstacles;
    Diagnostics diagnostics;  ///< Where the code differs from the graph. With a harm it may compute something else.

    std::string text() const;
    /// Many outputs come in a struct, and a few in a tuple.
    bool returnsStruct() const { return outputs.size() > 3; }
};

/// Fails only for a model without a graph; whatever else is in the way becomes an obstacle.
Source generateSource(const Model& model, const Target& target, folding::Evaluator evaluate, Progress& progress);

}  // namespace ember::codegen
