#pragma once

#include "core/tensor/tensor.h"

// How one tensor of several models becomes one, as mergekit defines it.
namespace ember {

enum class MergeMethod { Linear, Slerp, Ties, Dare, DareTies };
/// In the order of MergeMethod.
inline constexpr std::string_view mergeMethodNames[] = {"linear", "slerp", "ties", "dare", "dare_ties"};

struct MergeSettings {
    MergeMethod method = MergeMethod::Linear;
    /// For Linear, one for each model with the base first, and their sum is 1. Else one for each other model.
    std::vector<float> weights;
    double t = 0.5;
    double density = 0.5;
    float lambda = 1;
    std::uint64_t seed = 0;
};

/// Lazy, in f32. The tensors have one shape, and the base's is first. DARE's draws depend on `name`.
Tensor mergedTensor(const std::vector<Tensor>& tensors, const MergeSettings& settings, std::string_view name);

}  // namespace ember
