#pragma once

#include "core/tensor/tensor.h"

namespace ember::api {

/// Two models' predictions at one position.
struct Divergence {
    double kl = 0;    ///< KL(A‖B), in nats. NaN where a logit is.
    double logA = 0;  ///< The log of the probability of the token that does follow.
    double logB = 0;
    std::int64_t topA = -1;  ///< The likeliest token; -1 where a logit is NaN.
    std::int64_t topB = -1;
};

/// For the last positions of two tensors of logits, of which `next` has the tokens that follow. Computes in f64.
std::vector<Divergence> divergencesOf(const Tensor& a, const Tensor& b, std::span<const std::int64_t> next);

/// The root mean square, over the rows along the last axis, of ‖b − a‖ / ‖a‖. A single norm of everything would see
/// only the first token, whose activations are often a thousand times the others'.
double relativeErrorByRows(const Tensor& a, const Tensor& b);

}  // namespace ember::api
