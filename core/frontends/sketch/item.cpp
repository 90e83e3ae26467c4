#include "core/frontends/sketch/item.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/hub.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <cmath>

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
        return word->setting.empty() ? fmt::format("the word '{}'", printable(word->text))
                                     : fmt::format("the config's {} '{}'", word->setting, printable(word->text));
    if (const Settings* settings = as<Settings>())
        return settings->path.empty() ? "the config" : "the config's " + settings->path;
    if (const Part* part = as<Part>())
        return fmt::format("the checkpoint's '{}'", part->path);
    if (const List* list = as<List>())
        return list->isResults ? first().describe() : fmt::format("a list of {}", list->items->size());
    return isNone() ? "none" : *as<bool>() ? "true" : "false";
}

Item itemOfSetting(const Node* node, const std::string& path) {
    if (node == nullptr)
        return {};
    if (const std::optional<bool> truth = truthOf(node))
        return *truth;
    if (const std::optional<double> value = realOf(node))
        return Number{*value, *value == std::trunc(*value) && std::abs(*value) <= 0x1p53};
    if (const std::string* text = textOf(node))
        return Word{*text, path};
    if (!node->isList())
        return node->kind == NodeKind::None ? Item() : Settings{path, node};
    std::vector<Item> items;
    items.reserve(node->children.size());
    for (const Child& child : node->children)
        items.push_back(itemOfSetting(child.node.get(), path));
    return listOf(std::move(items));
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
