#pragma once

#include <functional>
#include <iterator>
#include <type_traits>
#include <vector>

namespace ember {

/// What `function`, which may be a pointer to a member, gives for each element, in order.
template <typename Range, typename Function>
auto transformed(const Range& range, const Function& function) {
    std::vector<std::remove_cvref_t<decltype(std::invoke(function, *std::begin(range)))>> results;
    results.reserve(std::size(range));
    for (const auto& element : range)
        results.push_back(std::invoke(function, element));
    return results;
}

}  // namespace ember
