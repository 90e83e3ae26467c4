#pragma once

#include "core/media/text/aligned_text.h"
#include "core/media/text/step.h"

namespace ember::media::text {

using Normalizer = std::function<AlignedText(const AlignedText& text, Progress& progress)>;

/// Fails, naming it, for a step that we do not have.
Normalizer normalizerOf(const Step& step);

AlignedText decomposed(const AlignedText& text, bool isCompatible);  ///< NFD or NFKD
AlignedText composed(const AlignedText& text, bool isCompatible);    ///< NFC or NFKC

/// SentencePiece's precompiled rules. Empty ones change nothing.
Normalizer charsmapNormalizer(std::string charsmap);

}  // namespace ember::media::text
