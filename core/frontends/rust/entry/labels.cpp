#include "core/frontends/rust/entry/labels.h"

#include "core/base/text.h"
#include "core/base/transformed.h"

#include <algorithm>
#include <set>

namespace ember::rust {
namespace {

std::vector<std::string> stringsOf(const Expression& value) {
    if (value.form == Expression::Form::Unary)
        return stringsOf(value.operands.front());
    const auto isString = [](const Expression& each) { return each.form == Expression::Form::String; };
    if (value.form != Expression::Form::Array || !std::ranges::all_of(value.operands, isString))
        return {};
    return transformed(value.operands, [](const Expression& each) { return printable(each.text); });
}

bool namesLabels(std::string_view name) {
    return std::ranges::any_of(split(name, '_'),
                               [](std::string_view word) { return isInWordList(word, "LABELS LABEL CLASSES CLASS"); });
}

}  // namespace

std::vector<std::string> labelsFor(const Graph& graph, const Project& project) {
    if (graph.outputs.size() != 1)
        return {};
    const std::vector<Dimension> shape = graph.outputs.front().type.shape.value_or(std::vector<Dimension>());
    std::set<std::vector<std::string>> lists;
    for (const Item* item : project.items()) {
        if (item->form != Item::Form::Constant || !item->body || !namesLabels(item->name) || !project.isInReach(*item))
            continue;
        std::vector<std::string> list =
            attempt([&] { return stringsOf(item->body()); }).value_or(std::vector<std::string>());
        if (shape.size() == 2 && shape.back().size == list.size())
            lists.insert(std::move(list));
    }
    return lists.size() == 1 ? *lists.begin() : std::vector<std::string>();
}

}  // namespace ember::rust
