#include "core/frontends/sketch/item.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/tree.h"

#include <fmt/format.h>

namespace ember::sketch {

Part Part::operator/(std::string_view field) const {
    return {childPath(path, field), node != nullptr ? node->find(field) : nullptr, std::string(field)};
}

bool Part::exists() const {
    return node != nullptr && holdsTensors(*node);
}

std::vector<Part> Part::parts() const {
    std::vector<Part> found;
    if (node == nullptr)
        return found;
    for (const Child& child : node->children) {
        if (holdsTensors(*child.node))
            found.push_back({childPath(path, child.name), child.node.get(), child.name});
    }
    return found;
}

Part Part::unwrapped() const {
    const std::vector<Part> inner = parts();
    if (inner.size() != 1 || node->isList() || inner.front().node->isList())
        return *this;
    const bool wraps = node->kind == NodeKind::Enum || (!type() && !inner.front().node->tensor);
    return wraps ? inner.front().unwrapped() : *this;
}

std::optional<ModuleType> Part::type() const {
    return node != nullptr ? recogniseBurnModule(*node) : std::nullopt;
}

const Tensor& Part::tensor() const {
    if (node == nullptr || !node->tensor)
        fail(ErrorCode::InvalidArgument, fmt::format("the checkpoint has no tensor '{}'", path));
    return *node->tensor;
}

const Item& Item::first() const {
    const List* list = as<List>();
    return list != nullptr && list->isResults ? list->items->front() : *this;
}

std::string Item::describe() const {
    if (const Wire* wire = as<Wire>())
        return wire->isNumber ? "the size " + wire->integer().text() : formatType(typeOf(wire->info));
    if (const Number* number = as<Number>())
        return "the number " + formatExact(number->value);
    if (const Word* word = as<Word>())
        return fmt::format("the word '{}'", word->text);
    if (const Part* part = as<Part>())
        return fmt::format("the checkpoint's '{}'", part->path);
    if (const List* list = as<List>())
        return list->isResults ? first().describe() : fmt::format("a list of {}", list->items->size());
    return isNone() ? "none" : *as<bool>() ? "true" : "false";
}

Item wholeNumber(std::int64_t value) {
    return Number{static_cast<double>(value)};
}

Item listOf(std::vector<Item> items) {
    return List{std::make_shared<const std::vector<Item>>(std::move(items))};
}

Item resultsOf(std::vector<Item> items) {
    return List{std::make_shared<const std::vector<Item>>(std::move(items)), true};
}

}  // namespace ember::sketch
