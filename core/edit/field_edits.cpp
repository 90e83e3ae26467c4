// Edits of what is no tensor: metadata, and the scalars of the tree.
#include "core/edit/edit_kind.h"
#include "core/edit/flat_tree.h"
#include "core/edit/literal.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

using Type = Parameter::Type;

void warnIfNotKept(Draft& draft) {
    if (draft.model.origin.format.isRecord)
        draft.warn("A Burn record's metadata only describes its encoding, and is written anew on saving. A burnpack "
                   "or safetensors keeps keys of your own.");
}

void setMetadata(Draft& draft, const Arguments& arguments) {
    const std::string& key = arguments.text("key");
    const std::string& text = arguments.text("value");
    Children& metadata = draft.model.metadata;
    const auto entry = std::ranges::find(metadata, key, &Child::name);
    if (key.empty())
        refuse("the key is empty");
    if (entry == metadata.end())
        metadata.push_back({key, scalarNode(text)});
    else
        entry->node = scalarNode(entry->node->scalar ? parseScalarLike(*entry->node->scalar, text) : Scalar(text));
    warnIfNotKept(draft);
}

void deleteMetadata(Draft& draft, const Arguments& arguments) {
    const std::string& key = arguments.text("key");
    if (std::erase_if(draft.model.metadata, [&](const Child& entry) { return entry.name == key; }) == 0)
        refuse(fmt::format("the metadata has no key '{}'", key));
    warnIfNotKept(draft);
}

/// Unlike a rebuilt tree, this keeps all that is known of a bincode file's type.
NodePtr withReplaced(const NodePtr& node, const std::string& at, const std::string& path, const NodePtr& value) {
    if (at == path)
        return value;
    if (!at.empty() && !path.starts_with(at + '.'))
        return node;
    Node copy = *node;
    for (Child& child : copy.children)
        child.node = withReplaced(child.node, childPath(at, child.name), path, value);
    return makeNode(std::move(copy));
}

void setScalar(Draft& draft, const Arguments& arguments) {
    const std::string& path = draft.focus = arguments.text("path");
    const std::string& text = arguments.text("value");
    if (const NodePtr node = nodeAt(draft.model.tree, path); node && node->scalar) {
        Node changed = *node;
        changed.scalar = parseScalarLike(*node->scalar, text);
        draft.model.tree = withReplaced(draft.model.tree, {}, path, makeNode(std::move(changed)));
        return;
    }
    if (!arguments.flag("add"))
        refuse(fmt::format("there is no number, flag or string at '{}'", path), "Check the path, or ask to add it.");
    Leaves leaves = flattenAround(draft.model.tree, {path});
    leaves.push_back({path, scalarNode(parseScalar(text))});
    restructure(draft, leaves);
}

}  // namespace

std::vector<EditKind> fieldEdits() {
    const Parameter key{"key", "Key"};
    const Parameter value{"value", "Value", Type::Literal};
    return {
        {"set_metadata",
         "Set Metadata",
         "Adds a key to the file's metadata, or changes its value.",
         {key, value},
         setMetadata,
         summary("Set the metadata {key}")},
        {"delete_metadata",
         "Delete Metadata",
         "Removes a key from the file's metadata.",
         {key},
         deleteMetadata,
         summary("Delete the metadata {key}")},
        {"set_scalar",
         "Set a Scalar",
         "Changes a number, a flag or a string of the tree, such as an epoch. It keeps its type.",
         {{"path", "Field", Type::Path}, value, {"add", "Add the field if it is absent", Type::Flag, false}},
         setScalar,
         summary("Set {path} to {value}")},
    };
}

}  // namespace ember
