#pragma once

#include "core/formats/burn/bincode/skeleton.h"
#include "core/model/model.h"

namespace ember::burn {

/// Finds every id and tensor in the bytes from `itemBegin` on, with no schema. Fails where the file ends inside one.
BincodeSkeleton scanForTensors(const Bytes& file, std::uint64_t itemBegin, const std::optional<Envelope>& envelope,
                               Progress& progress);

/// The gaps that may hide data, each as "14 bytes at byte 96".
std::vector<std::string> unexplainedGaps(const BincodeSkeleton& skeleton);

/// A tree of modules guessed from the shapes and the order of the slots, whose paths it sets.
NodePtr guessModules(BincodeSkeleton& skeleton);

// Builds between Burn 0.6 and 0.7 wrote their State tree as bincode: with names, and with no metadata.

bool startsLikeState(std::string_view head);
/// Sets the model's tree, and in `skeleton` where its tensors lie.
void readState(const Bytes& file, Model& model, BincodeSkeleton& skeleton, Progress& progress);

}  // namespace ember::burn
