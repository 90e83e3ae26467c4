#pragma once

#include "core/runtime/session.h"

#include <cmath>

namespace ember::api {

/// A model whose nodes read given tensors in place of some of its values. The nodes keep their positions and still
/// compute those values, so each now shows only the error that was added since the given ones.
struct Isolated {
    Model model;
    runtime::Inputs inputs;
};

/// `given` has tensors by the names of values, each of that value's dtype and shape.
Isolated isolated(Model model, runtime::Inputs inputs, const runtime::Inputs& given);

/// The order of a ranking: NaN, and then from the largest down.
inline bool isWorse(double error, double other) {
    return std::isnan(error) ? !std::isnan(other) : error > other;
}

}  // namespace ember::api
