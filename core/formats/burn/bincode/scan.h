#pragma once

#include "core/formats/burn/bincode/skeleton.h"

namespace ember::burn {

/// Finds every id and tensor in the bytes from `itemBegin` on, with no schema. Fails where the file ends inside one.
BincodeSkeleton scanForTensors(const Bytes& file, std::uint64_t itemBegin, const std::optional<Envelope>& envelope,
                               Progress& progress);

/// The gaps that may hide data, each as "14 bytes at byte 96".
std::vector<std::string> unexplainedGaps(const BincodeSkeleton& skeleton);

/// A tree of modules guessed from the shapes and the order of the slots, whose paths it sets.
NodePtr guessModules(BincodeSkeleton& skeleton);

}  // namespace ember::burn
