#include "core/model/long_list.h"

namespace ember {

std::uint64_t lengthOf(const Node& list) {
    const auto* stored = dynamic_cast<const LongList*>(list.details.get());
    return stored != nullptr ? stored->length : list.children.size();
}

LongList::Cursor cursorOn(const Node& list) {
    if (const auto* stored = dynamic_cast<const LongList*>(list.details.get()))
        return stored->start();
    return [child = list.children.begin()]() mutable { return (child++)->node; };
}

}  // namespace ember
