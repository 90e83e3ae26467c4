#pragma once

#include "core/frontends/sketch/item.h"

namespace ember::rust {

/// A value of the sketch that a tracer writes.
struct Traced {
    sketch::Item item;
    /// How that sketch spells it, before its variables have names: "$12", "self.conv1.weight", "[1, 2]".
    std::string spelling;
};

/// What is beyond f32 becomes infinite, as it does in a tensor.
Traced tracedNumber(double value);
Traced tracedInteger(std::int64_t value);
Traced tracedFlag(bool value);
Traced tracedWord(std::string word);
Traced tracedList(const std::vector<Traced>& items);

}  // namespace ember::rust
