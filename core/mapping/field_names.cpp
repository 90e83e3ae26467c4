#include "core/mapping/field_names.h"

#include "core/base/text.h"
#include "core/model/rust_names.h"
#include "core/model/tree.h"

#include <algorithm>
#include <set>
#include <utility>

namespace ember {
namespace {

std::string rustName(std::string name) {
    // Rust takes letters beyond ASCII, and a dot only parts the steps of a path.
    const auto isForeign = [](char letter) {
        return letter >= 0 && letter != '.' && !isDigit(letter) && !isUpper(letter) && (letter < 'a' || letter > 'z');
    };
    std::ranges::replace_if(name, isForeign, '_');
    if (name.empty() || isDigit(name.front()))
        name.insert(0, "_");
    return isRustKeyword(name) || name == "_" ? name + "_" : name;
}

std::string pythonName(std::string name) {
    if (name.ends_with('_') && isRustKeyword(name.substr(0, name.size() - 1)))
        name.pop_back();
    return name;
}

NodePtr respell(const NodePtr& node, Layout layout, std::set<std::string>& changes) {
    if (node->tensor || !holdsTensors(*node))
        return node;
    Node copy = *node;
    std::set<std::string> taken;
    for (Child& child : copy.children) {
        child.node = respell(child.node, layout, changes);
        std::string name = layout == Layout::Burn ? rustName(child.name) : pythonName(child.name);
        if (node->kind != NodeKind::Struct || name == child.name)
            continue;
        if (taken.empty())
            std::ranges::transform(node->children, std::inserter(taken, taken.end()), &Child::name);
        while (name != child.name && !taken.insert(name).second)
            name += '_';
        if (name != child.name)
            changes.insert(std::exchange(child.name, name) + " as " + name);
    }
    return makeNode(std::move(copy));
}

}  // namespace

Respelt withFieldNamesFor(const NodePtr& root, Layout layout) {
    std::set<std::string> changes;
    const NodePtr tree = respell(root, layout, changes);
    return {changes.empty() ? root : tree, {changes.begin(), changes.end()}};
}

}  // namespace ember
