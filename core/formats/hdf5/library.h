#pragma once

#include "core/base/output.h"
#include "core/base/progress.h"

namespace ember::hdf5 {

// All that calls libhdf5. Damaged files are known to crash it, so it only ever runs in a second process. Nothing
// outside the bytes is opened: no external link or storage, no source of a virtual dataset, and no filter's plugin.

/// A line of JSON for each object, depth first and starting with the root. Each has "depth", "name" and "kind":
/// "group", "dataset", "alias" (a soft link, or a group that was met before), or "outside" with "why". Groups and
/// datasets have "attributes", of which those that cannot be read are null. A dataset has "type" and "shape", and
/// either "text", "why" it has no values, or a dtype as its type, "big" for its byte order and perhaps an "offset".
Bytes describe(const Bytes& file, Progress& progress);

/// The `size` bytes of a dataset that has no offset, in its stored type.
Bytes unpack(const Bytes& file, const std::string& path, std::uint64_t size);

}  // namespace ember::hdf5
