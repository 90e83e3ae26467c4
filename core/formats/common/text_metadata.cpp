#include "core/formats/common/text_metadata.h"

#include "core/base/text.h"

#include <unordered_set>

namespace ember {

TextEntries metadataAsText(const Children& metadata, Diagnostics& losses) {
    TextEntries entries;
    std::unordered_set<std::string_view> keys;
    std::vector<std::string> dropped;
    for (const auto& [key, node] : metadata) {
        if (node->scalar && !std::holds_alternative<Bytes>(*node->scalar) && keys.insert(key).second)
            entries.emplace_back(key, formatScalar(*node->scalar));
        else
            dropped.push_back(key);
    }
    if (!dropped.empty())
        losses.push_back(noteThat("Metadata is kept as one text per key, so this drops " + listSome(dropped) + "."));
    return entries;
}

}  // namespace ember
