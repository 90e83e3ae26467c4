#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

// The spellings that one weight has in the releases and task heads of transformers.
namespace ember {

/// With weight and bias for a norm's gamma and beta, and with today's names for Mixtral's experts.
std::string currentSpellingOf(std::string_view name);

/// What stands before the same names in two models, such as "bert." and "". Each ends in a dot, or is empty.
struct Prefixes {
    std::string a;
    std::string b;
};
/// The one pair of prefixes that gives partners to more than half of `total` names; nothing for none or several.
std::optional<Prefixes> prefixesBetween(std::span<const std::string_view> a, std::span<const std::string_view> b,
                                        std::size_t total);

/// Each way of naming the blocks of rows of a fused tensor, in their order. Empty for any other tensor, and for those
/// whose parts alternate, as in `query_key_value`.
std::vector<std::vector<std::string>> partNamesOf(std::string_view name);

}  // namespace ember
