#include "core/formats/burn/bincode/skeleton.h"

#include "core/base/error.h"
#include "core/formats/burn/bincode/bincode.h"

namespace ember::burn {
namespace {

bool isSameTensor(const Tensor& one, const Tensor& other) {
    return one.source() == other.source() && one.encoding() == other.encoding() && one.dtype() == other.dtype() &&
           one.shape() == other.shape();
}

}  // namespace

std::string_view BincodeSkeleton::gapBefore(std::size_t slot) const {
    const std::uint64_t begin = slot == 0 ? itemBegin : slots[slot - 1].end;
    return file.text().substr(begin, (slot < slots.size() ? slots[slot].begin : file.size()) - begin);
}

FileLayout BincodeSkeleton::filledWith(const std::vector<NodePtr>& nodes, const Dialect& newDialect) const {
    FileLayout item;
    Schema schema(dialect.release);
    BincodeEncoder encoder(item, schema, newDialect);
    const auto addGap = [&](std::size_t slot) {
        const std::string_view gap = gapBefore(slot);
        item.addShared(file.slice(gap.data() - file.text().data(), gap.size()));
    };
    for (std::size_t index = 0; index < slots.size(); ++index) {
        const Slot& slot = slots[index];
        const Node& node = *nodes[index];
        addGap(index);
        if (slot.begin != slot.tensorBegin)
            addString(item, (node.id ? node.id : slot.node->id)->text());
        if (isSameTensor(*node.tensor, *slot.node->tensor))
            item.addShared(file.slice(slot.tensorBegin, slot.end - slot.tensorBegin));
        else
            encoder.tensor(*node.tensor);
    }
    addGap(slots.size());
    return item;
}

void BincodeSkeleton::settleKind(std::size_t slot, Kind kind, Progress& progress) {
    Slot& found = slots[slot];
    if (!dialect.hasValueLists())
        return;
    Schema schema(dialect.release);
    ByteReader reader(file, found.tensorBegin);
    const Result<NodePtr> again =
        attempt([&] { return BincodeDecoder(reader, schema, dialect, progress).tensor(kind); });
    if (again && reader.position() == found.end)
        found.node = makeNode({.kind = found.node->kind, .tensor = (*again)->tensor, .id = found.node->id});
}

}  // namespace ember::burn
