#include "core/frontends/torchscript/datum.h"

#include "core/base/limits.h"

namespace ember::torchscript {
namespace {

constexpr Limit itemCount{"items in a TorchScript list", 4096};
constexpr Limit textLength{"bytes in a TorchScript name or string", 4096};

}  // namespace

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

const Wire& Datum::wire() const {
    if (type != Type::Tensor)
        refuse("a tensor or a number is expected");
    if (cell->writesSeen != cell->storage->writes)
        refuse("a tensor is read after it was changed in place through another view");
    return cell->wire;
}

const std::vector<Datum>& Datum::list() const {
    if (type != Type::List)
        refuse("a list is expected");
    return *items;
}

void Datum::append(const Datum& item) const {
    if (!items || item.items)
        refuse("only tensors, numbers and strings can be added to a list or a dict");
    itemCount.check(items->size() + 1);
    items->push_back(item);
}

}  // namespace ember::torchscript
