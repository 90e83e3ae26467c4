#pragma once

#include "core/frontends/rust/source.h"
#include "core/frontends/rust/tensors/tracer.h"

namespace ember::rust {

/// Fills in a reading's graph, its files, and what ties the lines of those to the nodes. `start` is the method's name.
void addListing(Reading& reading, const Tracer& tracer, const Trace& trace, Location start);

/// Adds the file that the refusal points into, where it is one of the project's and the listing lacks it.
void addFileOfRefusal(Reading& reading, const Project& project);

}  // namespace ember::rust
