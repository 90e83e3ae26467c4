// Edits of what is no tensor: metadata, and the scalars of the tree.
#include "core/edit/edit_kind.h"
#include "core/edit/flat_tree.h"
#include "core/edit/literal.h"
#include "core/edit/metadata_values.h"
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

void checkChatTemplate(Draft& draft, const std::string& text) {
    const Result<std::string> chat = attempt([&] { return sampleChat(draft.model, text, draft.progress); });
    draft.progress.checkCancelled();
    if (!chat && chat.error().code == ErrorCode::Unsupported)
        draft.warn(fmt::format("The template is not checked, as {}.", chat.error().cause));
    else if (!chat)
        refuse(fmt::format("{}{}{}", chat.error().place, chat.error().place.empty() ? "" : ": ", chat.error().cause),
               "The template has to render a sample chat.");
    else if (!hasSampleQuestion(*chat))
        draft.warn("In a sample chat, the template leaves out what the user says.");
}

void put(Draft& draft, const std::string& key, NodePtr value) {
    if (key.empty())
        refuse("the key is empty");
    if (const std::string* text = textOf(value.get()); text != nullptr && key == chatTemplateKey)
        checkChatTemplate(draft, *text);
    else if (const std::optional<std::string> mistake = mistakeInTemplate({key, value}, draft.progress))
        refuse(*mistake, "Give a chat template in Jinja.");
    Children& metadata = draft.model.metadata;
    const auto entry = std::ranges::find(metadata, key, &Child::name);
    (entry != metadata.end() ? *entry : metadata.emplace_back(Child{key})).node = std::move(value);
    warnIfNotKept(draft);
}

NodePtr valueOf(const Draft& draft, const std::string& key) {
    const auto entry = std::ranges::find(draft.model.metadata, key, &Child::name);
    if (entry == draft.model.metadata.end())
        refuse(fmt::format("the metadata has no key '{}'", key));
    return entry->node;
}

void requireTypes(const Draft& draft) {
    if (!hasTypedMetadata(draft.model))
        refuse("only the metadata of a GGUF has types and lists");
}

void warnOfType(Draft& draft, const std::string& key, const std::string& type) {
    const std::string usual = usualTypeOf(key);
    // Many counts may be given for each layer.
    if (!usual.empty() && type != usual && !(usual == "u32" && (type == "[u32]" || type == "[i32]")))
        draft.warn(fmt::format("llama.cpp expects {} as {}, and may not load the model with {}.", key, usual, type));
}

void setMetadata(Draft& draft, const Arguments& arguments) {
    const std::string& key = arguments.text("key");
    const std::string& text = arguments.text("value");
    const Node* old = findChild(draft.model.metadata, key);
    std::string type = arguments.text("type");
    if (!type.empty() || arguments.has("index"))
        requireTypes(draft);
    if (arguments.has("index")) {
        const NodePtr list = valueOf(draft, key);
        if (!list->isList() || !type.empty() || arguments.integer("index") < 0)
            refuse("an index is a place in a list, counts from 0, and keeps the list's type");
        put(draft, key, withElement(list, arguments.integer("index"), text));
    } else if (!hasTypedMetadata(draft.model)) {
        put(draft, key, scalarNode(old != nullptr && old->scalar ? parseScalarLike(*old->scalar, text) : Scalar(text)));
    } else {
        const std::string known = old != nullptr ? metadataTypeOf(*old) : usualTypeOf(key);
        if (type.empty() && known.empty()) {
            type = evidentTypeOf(text);
            draft.note(fmt::format("The new key {} has the type {}.", key, type));
        }
        put(draft, key, parseMetadata(type.empty() ? known : type, text));
        if (!type.empty() && type != known)
            warnOfType(draft, key, type);
    }
}

void retypeMetadata(Draft& draft, const Arguments& arguments) {
    const std::string& key = arguments.text("key");
    const std::string& type = arguments.text("type");
    requireTypes(draft);
    put(draft, key, retyped(*valueOf(draft, key), type));
    warnOfType(draft, key, type);
}

void setChatTemplate(Draft& draft, const Arguments& arguments) {
    if (!hasTypedMetadata(draft.model))
        refuse("only a GGUF has its chat template in its metadata", "For a folder, edit its chat_template.jinja.");
    if (arguments.text("text").empty())
        refuse("the template is empty", fmt::format("To remove it, delete the key {}.", chatTemplateKey));
    put(draft, std::string(chatTemplateKey), scalarNode(arguments.text("text")));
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
         {key,
          value,
          {.name = "type", .label = "Type", .fallback = std::string(), .help = "For a GGUF, such as u32 or [string]."},
          {.name = "index",
           .label = "Index",
           .type = Type::Integer,
           .optional = true,
           .help = "Sets only this item of a list."}},
         setMetadata,
         summary("Set the metadata {key}")},
        {"retype_metadata",
         "Retype Metadata",
         "Gives the value of a GGUF's key another type.",
         {key, {.name = "type", .label = "Type", .help = "Such as u32, f32, bool, string or [i32]."}},
         retypeMetadata,
         summary("Make the metadata {key} a {type}")},
        {"set_chat_template",
         "Set the Chat Template",
         "Replaces a GGUF's chat template, after trying it on a sample chat.",
         {{"text", "Template", Type::Document}},
         setChatTemplate,
         summary("Set the chat template")},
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
