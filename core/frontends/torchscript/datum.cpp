#include "core/frontends/torchscript/datum.h"

#include "core/base/limits.h"

#include <algorithm>

namespace ember::torchscript {
namespace {

constexpr Limit itemCount{"items in a TorchScript list", 4096};
constexpr Limit textLength{"bytes in a TorchScript name or string", 4096};
constexpr Limit aliasCount{"tensors that one TorchScript variable may be", 4096};

}  // namespace

void refuseStaleRead() {
    refuse("a tensor is read after a write to another that may or may not share its memory");
}

bool Storage::isStale() const {
    return std::ranges::any_of(writesSeen, [](const auto& each) { return *each.first != each.second; });
}

void Storage::mayBe(const Storage& other) {
    for (const auto& [count, seen] : other.writesSeen)
        writesSeen[count] = *count;
    aliasCount.check(writesSeen.size());
    outlivesCall = outlivesCall || other.outlivesCall;
    isEntry = isEntry || other.isEntry;
}

const Wire& Cell::read() {
    if (view && (takenFrom != storage->value || !view->graph.isInside(takenIn))) {
        Wire again = view->of(*storage->value);
        if (!again.name.empty())
            again.info.shape = taken.shape();
        taken = std::move(again);
        takenFrom = storage->value;
        takenIn = view->graph.line;
    }
    return type();
}

Datum::Datum(Wire wire) : type(Type::Tensor), cell(std::make_shared<Cell>()) {
    cell->storage = std::make_shared<Storage>();
    cell->storage->value = std::make_shared<const Wire>(std::move(wire));
    cell->storage->writesSeen[std::make_shared<std::uint64_t>(0)] = 0;
}

Datum::Datum(Type kind, std::string name) : type(kind), text(std::move(name)) {
    textLength.check(text.size());
}

Datum::Datum(Type kind, std::vector<Datum> members)
    : type(kind), items(std::make_shared<std::vector<Datum>>(std::move(members))) {
    itemCount.check(items->size());
    for (const Datum& item : *items)
        depth = std::max(depth, item.depth + 1);
    limits::nesting.check(depth);
}

const Datum* Datum::sequence() const {
    return type == Type::List && !items->empty() && items->front().type == Type::Sequence ? &items->front() : nullptr;
}

const Wire& Datum::wire() const {
    if (!cell)
        refuse("a tensor or a number is expected");
    if (cell->storage->isStale())
        refuseStaleRead();
    return cell->read();
}

const std::vector<Datum>& Datum::list() const {
    if (type != Type::List)
        refuse("a list is expected");
    if (sequence() != nullptr)
        refuse("this needs a list whose length does not depend on the inputs");
    return *items;
}

void Datum::append(const Datum& item) const {
    if (!items || item.items)
        refuse("only tensors, numbers and strings can be added to a list or a dict");
    itemCount.check(items->size() + 1);
    items->push_back(item);
}

}  // namespace ember::torchscript
