#pragma once

#include "core/mapping/port.h"

namespace ember {

// What a port to Burn leaves in the metadata, so that a port back gives the file that the PyTorch model loads: the
// indices of each Sequential, and the Linears that it stores the other way round.

void recordForRoundTrip(Model& ported, const NodePtr& source, std::span<const PortChoice> choices);
/// Takes the record out of the metadata. A part of it that no longer fits the tree is passed over.
void completeRoundTrip(Model& ported);

}  // namespace ember
