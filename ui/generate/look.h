#pragma once

#include "core/api/generate.h"

namespace ember::ui {

/// A head of self-attention or of cross-attention.
struct Head {
    std::size_t layer = 0;
    std::size_t index = 0;
    bool isCross = false;

    auto operator<=>(const Head&) const = default;
};

/// What the model does at one position, with what the overview of its heads needs.
struct Look : api::Insight {
    /// Takes time in proportion to the weights, so it belongs in a job.
    explicit Look(api::Insight insight);

    /// Empty for a head that the model does not have.
    std::span<const float> weightsOf(const Head& head) const;

    /// Each head's strongest weight. That of the first token is left out, as most heads of self-attention rest there.
    std::map<Head, float> peaks;
    /// One to start with: the head that looks most firmly at something besides the first token and the nearest two.
    std::optional<Head> telling;
};
using LookPtr = std::shared_ptr<const Look>;

}  // namespace ember::ui
