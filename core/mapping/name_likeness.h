#pragma once

#include <span>
#include <string>
#include <vector>

namespace ember {

/// A word of a path with the number after it, as in "conv2"; or, with no text, an index into a list.
struct NameWord {
    std::string text;
    int ordinal = -1;  ///< Counted from zero among the numbers that follow this text in the model; -1 for none.

    bool operator==(const NameWord&) const = default;
};
using NameWords = std::vector<NameWord>;

/// The words of all of one model's paths. "conv1, conv2" and "conv_0, conv_1" come out alike.
std::vector<NameWords> wordsOfPaths(std::span<const std::string> paths);
/// How much two paths have in common, in order; zero for nothing.
int likeness(const NameWords& a, const NameWords& b);
/// Whether two paths say the same, word for word, but for a prefix of one such as "bert.".
bool endAlike(const NameWords& a, const NameWords& b);

}  // namespace ember
