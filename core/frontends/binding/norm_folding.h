#pragma once

#include "core/model/model.h"

#include <map>

namespace ember {

/// A BatchNorm, and the convolution before it.
struct FoldedNorm {
    std::string path;
    std::string weightPath;  ///< The convolution's.
    NodePtr norm;
    NodePtr convolution;
};

struct Folded {
    Model model;
    std::vector<FoldedNorm> norms;
};

/// By the path of each norm.
using Epsilons = std::map<std::string, double>;
/// Burn's, PyTorch's and ONNX's default.
inline constexpr double usualEpsilon = 1e-5;

/// Merges each BatchNorm into the convolution before it, as exporters do for inference. A norm belongs to the sibling
/// that has its number, or else to the one just before it, where the channels agree. One that `epsilons` lacks gets the
/// usual value.
Folded withNormsFolded(const Model& model, const Epsilons& epsilons);

/// The epsilon with which this very norm and convolution fold into `weight`. Nothing where there is none, as for the
/// weights of another epoch.
std::optional<double> epsilonBehind(const Tensor& weight, const FoldedNorm& folded);

// Where the epsilon of a BatchNorm is written down. Each gives nothing unless all that it finds agree.

/// In a field of the norm itself.
std::optional<double> epsilonOfNorm(const Node& norm);
/// In the config.json beside a checkpoint or, for an epoch of Burn's Learner, one folder up.
std::optional<double> epsilonInConfig(const Model& checkpoint);
/// In the BatchNormalization nodes that an exporter has left.
std::optional<double> epsilonInGraph(const Graph& graph);

}  // namespace ember
