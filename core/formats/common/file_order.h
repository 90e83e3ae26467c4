#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

namespace ember {

/// Restores the order of a file, which a tree loses by grouping names. `indexOf` gives an item's place in that file,
/// or nothing for a new item, which then stays behind the one before it.
template <typename Item, typename IndexOf>
void sortInFileOrder(std::vector<Item>& items, IndexOf indexOf) {
    std::vector<std::pair<std::optional<std::size_t>, Item>> ranked;
    ranked.reserve(items.size());
    std::optional<std::size_t> rank;
    for (Item& item : items) {
        if (const std::optional<std::size_t> index = std::invoke(indexOf, item))
            rank = index;
        ranked.emplace_back(rank, std::move(item));
    }
    std::ranges::stable_sort(ranked, {}, [](const auto& each) { return each.first; });
    std::ranges::transform(ranked, items.begin(), [](auto& each) { return std::move(each.second); });
}

}  // namespace ember
