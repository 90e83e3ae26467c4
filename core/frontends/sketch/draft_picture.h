#pragma once

#include "core/frontends/sketch/draft_order.h"

namespace ember::sketch {

/// What a record does not say about the convolutions at the start of a model.
struct PictureGuess {
    std::uint64_t side = 0;  ///< Of the input.
    bool padsSame = false;
    std::set<const Stage*> pooled;  ///< The convolutions after which the picture is halved.
    std::uint64_t sideAtEnd = 0;    ///< Zero where no usual choice leads to the size that the next Linear needs.
};

/// Tries the usual sizes, paddings and pools for one that gives `cells` positions after `convolutions`.
PictureGuess guessPicture(const std::vector<const Stage*>& convolutions, std::uint64_t cells);

}  // namespace ember::sketch
