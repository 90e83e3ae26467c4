#include "core/frontends/rust/tensors/traced.h"

#include "core/base/text.h"
#include "core/frontends/sketch/tokens.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <utility>

namespace ember::rust {

Traced tracedNumber(double value) {
    constexpr double largest = std::numeric_limits<float>::max();
    constexpr double roundsToInfinity = 0x1.ffffffp127;
    if (std::isnan(value))
        return {sketch::Number{value, false}, "nan()"};
    if (std::abs(value) >= roundsToInfinity)
        return {sketch::Number{std::copysign(HUGE_VAL, value), false}, value < 0 ? "-infinity()" : "infinity()"};
    if (std::abs(value) > largest)
        value = std::copysign(largest, value);
    std::string spelling = fmt::format("{}", value);
    if (spelling.find_first_of(".e") == std::string::npos)
        spelling += ".0";
    return {sketch::Number{value, false}, std::move(spelling)};
}

Traced tracedInteger(std::int64_t value) {
    constexpr std::int64_t largestExact = std::int64_t{1} << 53;
    if (value > largestExact || value < -largestExact)
        return tracedNumber(static_cast<double>(value));
    return {sketch::wholeNumber(value), std::to_string(value)};
}

Traced tracedFlag(bool value) {
    return {value, value ? "true" : "false"};
}

Traced tracedWord(std::string word) {
    std::string spelling = sketch::inQuotes(word);
    return {sketch::Word{std::move(word)}, std::move(spelling)};
}

Traced tracedList(const std::vector<Traced>& items) {
    std::vector<sketch::Item> values;
    std::vector<std::string> spellings;
    for (const Traced& item : items) {
        values.push_back(item.item.first());
        spellings.push_back(item.spelling);
    }
    return {sketch::listOf(std::move(values)), '[' + join(spellings, ", ") + ']'};
}

}  // namespace ember::rust
