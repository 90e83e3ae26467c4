#pragma once

#include "core/frontends/sketch/item.h"

namespace ember::rust {

/// A value of the sketch that a tracer writes.
struct Traced {
    sketch::Item item;
    /// How that sketch spells it: "x12", "conv1.weight", "[1, 2]".
    std::string spelling;
};

Traced tracedNumber(double value);
Traced tracedInteger(std::int64_t value);
Traced tracedFlag(bool value);
Traced tracedWord(std::string word);
Traced tracedList(const std::vector<Traced>& items);

}  // namespace ember::rust
