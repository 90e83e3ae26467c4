#include "core/model/summary.h"

#include "core/model/role.h"

#include <algorithm>
#include <map>
#include <set>

namespace ember {
namespace {

struct Stored {
    ByteSpan range;
    const ParamEntry* entry;
};

void discountSharing(std::vector<Stored> stored, Summary& summary) {
    std::ranges::stable_sort(stored, {}, [](const Stored& each) { return each.range.data(); });
    for (auto first = stored.begin(); first != stored.end();) {
        std::vector<const ParamEntry*> group;
        const std::byte* begin = first->range.data();
        const std::byte* end = begin + first->range.size();
        std::uint64_t separately = 0;
        for (; first != stored.end() && std::less()(first->range.data(), end); ++first) {
            end = std::max(end, first->range.data() + first->range.size());
            separately += first->entry->tensor().storedSize();
            group.push_back(first->entry);
        }
        if (group.size() == 1)
            continue;
        summary.totals.bytes -= separately - std::min<std::uint64_t>(separately, end - begin);
        std::ranges::sort(group);
        auto& paths = summary.sharedStorage.emplace_back();
        for (const ParamEntry* entry : group)
            paths.push_back(entry->path);
    }
}

}  // namespace

void Totals::add(const Totals& more) {
    tensors += more.tensors;
    elements += more.elements;
    bytes += more.bytes;
}

void Totals::add(const Tensor& tensor) {
    add(Totals{1, tensor.elementCount(), tensor.storedSize()});
}

TieKey tieKeyOf(const Node& node) {
    const Tensor& tensor = *node.tensor;
    if (node.id)
        return {node.id->number(), nullptr, 0, tensor.elementCount()};
    if (!tensor.hasValues())
        return {0, &node, 0, 0};
    const Bytes storage = tensor.source()->storage();
    const void* place = storage.empty() ? static_cast<const void*>(tensor.source().get()) : storage.data();
    return {0, place, storage.size(), tensor.elementCount()};
}

Summary summarise(const ParamMap& params) {
    Summary summary;
    std::map<std::string_view, Totals> byType;
    std::vector<Stored> stored;
    std::set<TieKey> weights;
    for (const ParamEntry& entry : params.entries()) {
        const Tensor& tensor = entry.tensor();
        if (roleOf(entry.path, *entry.node) == TensorRole::Weight && weights.insert(tieKeyOf(*entry.node)).second)
            summary.parameters += tensor.elementCount();
        summary.totals.add(tensor);
        byType[tensor.typeName()].add(tensor);
        if (const Bytes storage = tensor.hasValues() ? tensor.source()->storage() : Bytes(); !storage.empty())
            stored.push_back({storage.span(), &entry});
    }
    discountSharing(std::move(stored), summary);
    summary.byType = {byType.begin(), byType.end()};
    std::ranges::stable_sort(summary.byType, std::greater(), [](const auto& each) { return each.second.bytes; });
    return summary;
}

Totals totalsOf(const Node& node) {
    Totals totals;
    if (node.tensor)
        totals.add(*node.tensor);
    for (const Child& child : node.children)
        totals.add(totalsOf(*child.node));
    return totals;
}

}  // namespace ember
