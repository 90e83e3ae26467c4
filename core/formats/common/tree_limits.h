#pragma once

#include "core/base/limits.h"
#include "core/model/node.h"

namespace ember {

/// A file states a name once, and every path below repeats it. Without this bound the paths could grow as the square
/// of the file's size.
inline constexpr Limit pathBytes{"bytes in the paths of all tree entries", std::uint64_t{1} << 30};

/// Holds a finished tree against the limits, whichever format it came from. A shared node counts each time.
void checkLimits(const Node& root);

}  // namespace ember
