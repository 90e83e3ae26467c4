#pragma once

#include "core/model/burn_release.h"
#include "core/model/node.h"

namespace ember::burn {

/// Burn's quantisation schemes, whatever the release. A value is scale × (code − offset).
struct QuantScheme {
    BurnRelease spelling;       ///< The first release that spells the scheme so.
    std::string value = "Q8S";  ///< The type of the codes.
    Shape block;                ///< Block sizes for the last axes; empty for one scale per tensor.
    DType scaleType = DType::F32;
    bool hasGlobalScale = false;  ///< An f32 that multiplies the scales of the blocks.
    bool isAffine = false;
    std::size_t packedAxis = 0;                        ///< Counted from the innermost.
    std::optional<std::pair<float, int>> inlineScale;  ///< Burn 0.14 and 0.15 keep scale and offset in the dtype.

    /// From the `X` of `{"QFloat": X}`; nothing for a scheme that we do not know.
    static std::optional<QuantScheme> parse(const Node& scheme);
    /// The `X` that a release writes for one i8 per code and f32 scales; null where it has no such scheme.
    NodePtr spelledFor(BurnRelease release, float firstScale, int offset) const;

    int bits() const;
    bool hasIntegerCodes() const { return value.starts_with("Q"); }
    std::string description() const;
};

/// The first release that spells schemes as `release` does.
BurnRelease quantSpellingOf(BurnRelease release);

}  // namespace ember::burn
