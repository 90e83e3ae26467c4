#pragma once

#include "core/frontends/rust/source.h"
#include "core/frontends/rust/tensors/tracer.h"

namespace ember::rust {

/// Fills in a reading's graph, its files, and what ties the lines of those to the nodes. `start` is the method's name.
void addListing(Reading& reading, const Tracer& tracer, const Trace& trace, Location start);

}  // namespace ember::rust
