#pragma once

#include "core/runtime/engine/array.h"

namespace ember::runtime {

/// A function of one element that oneDNN has, alone and as the tail of a convolution or a product.
struct Eltwise {
    enum class Kind { Relu, Clip, Sigmoid, Tanh, GeluErf, GeluTanh, Swish, HardSwish, Elu, Exp, Sqrt };

    Kind kind = Kind::Relu;
    double alpha = 0;  ///< Relu's slope below zero, Clip's lower bound, the factor of Swish and Elu.
    double beta = 0;   ///< Clip's upper bound.

    double operator()(double x) const;
    /// Whether oneDNN's version turns NaN into a number.
    bool hidesNan() const;
};

/// Nothing for an operator that is not one, and for Clip.
std::optional<Eltwise> eltwiseOf(const GraphNode& node);
/// The bounds are the node's attributes, or those of its inputs that are not null.
Eltwise clipOf(const GraphNode& node, const Array* low, const Array* high);

}  // namespace ember::runtime
