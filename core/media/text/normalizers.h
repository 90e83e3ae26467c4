#pragma once

#include "core/media/text/aligned_text.h"
#include "core/media/text/step.h"

namespace ember::media::text {

using Normalizer = std::function<AlignedText(const AlignedText& text, Progress& progress)>;

/// Fails, naming it, for a step that we do not have.
Normalizer normalizerOf(const Step& step);

AlignedText decomposed(const AlignedText& text, bool isCompatible);  ///< NFD or NFKD
AlignedText composed(const AlignedText& text, bool isCompatible);    ///< NFC or NFKC

/// SentencePiece's precompiled rules. Empty ones change nothing. SentencePiece and llama.cpp take the longest rule at
/// each place. Hugging Face's tokenizers goes `byClusters`: a short grapheme cluster, or else each of its characters,
/// is replaced as a whole by the shortest rule that it starts with.
Normalizer charsmapNormalizer(std::string charsmap, bool byClusters);

}  // namespace ember::media::text
