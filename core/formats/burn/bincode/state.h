#pragma once

#include "core/formats/burn/bincode/skeleton.h"
#include "core/model/model.h"

namespace ember::burn {

// Builds between Burn 0.6 and 0.7 wrote their State tree as bincode: with names, and with no metadata.

bool startsLikeState(std::string_view head);
/// Sets the model's tree, and in `skeleton` where its tensors lie.
void readState(const Bytes& file, Model& model, BincodeSkeleton& skeleton, Progress& progress);

}  // namespace ember::burn
