#pragma once

#include "core/model/node.h"

namespace ember {

/// As `parseJsonTree` for an object, but hands over each of its members in turn, so only one is in memory at a time.
void parseJsonMembers(std::string_view text, std::uint64_t offset, const std::function<void(Child)>& take);

}  // namespace ember
