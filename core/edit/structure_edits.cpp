#include "core/edit/flat_tree.h"

#include "core/base/text.h"
#include "core/edit/edit_kind.h"
#include "core/edit/scope.h"
#include "core/mapping/matrix_roles.h"
#include "core/model/aliases.h"
#include "core/model/graph.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace ember {
namespace {

using Type = Parameter::Type;

Leaves leavesAt(const Leaves& leaves, const std::string& path, std::string_view owner = "the model") {
    Leaves found;
    std::ranges::copy_if(leaves, std::back_inserter(found), [&](const Leaf& leaf) { return leaf.isAtOrBelow(path); });
    if (found.empty())
        refuse(fmt::format("{} has nothing at '{}'", owner, path), "Check the path against the module tree.");
    return found;
}

void moveFromTo(Leaf& leaf, const std::string& from, const std::string& to) {
    const std::string rest = leaf.path.substr(std::min(from.empty() ? 0 : from.size() + 1, leaf.path.size()));
    leaf.path = rest.empty() ? to : childPath(to, rest);
}

/// The same outcome on every replay, which a random id would not give.
void deriveId(Leaf& leaf, std::string_view salt) {
    Node param = *leaf.node;
    const ParamId hashed(fmt::format("{}/{}/{}", param.id ? param.id->text() : "", leaf.path, salt));
    param.id = ParamId::fromNumber(hashed.number());
    leaf.node = makeNode(std::move(param));
}

/// Makes copies into tensors of their own.
void renewIdsOfCopies(Leaves& added, const Leaves& present) {
    std::unordered_set<std::uint64_t> taken;
    for (const Leaf& leaf : present) {
        if (leaf.node->id)
            taken.insert(leaf.node->id->number());
    }
    for (Leaf& leaf : added) {
        if (leaf.node->tensor) {
            Node copy = *leaf.node;
            copy.tensorId = TensorId::None;
            leaf.node = makeNode(std::move(copy));
        }
        while (leaf.node->id && !taken.insert(leaf.node->id->number()).second)
            deriveId(leaf, "copy");
    }
}

void warnOfGaps(Draft& draft, const Node& node, const std::string& path) {
    if (node.isList() && !node.children.empty() &&
        node.children.back().name != std::to_string(node.children.size() - 1))
        draft.note(fmt::format("The list '{}' has a gap, which Burn's Vec cannot have; Renumber closes it.", path),
                   path);
}

std::string parentOf(const std::string& path) {
    return path.substr(0, path.rfind('.') == std::string::npos ? 0 : path.rfind('.'));
}

void rename(Draft& draft, const Arguments& arguments) {
    const std::string& from = arguments.text("path");
    const std::string& to = arguments.text("to");
    Leaves leaves = flattenAround(draft.model.tree, {from, to});
    leavesAt(leaves, from);
    if (from == to)
        refuse("the new path is the old one");
    for (Leaf& leaf : leaves) {
        if (leaf.isAtOrBelow(from))
            moveFromTo(leaf, from, to);
    }
    restructure(draft, leaves);
    draft.focus = to;
}

void renameMatching(Draft& draft, const Arguments& arguments) {
    const Leaves leaves = withMatchesRenamed(draft.model.tree, arguments.text("match"), arguments.text("to"));
    const Scope scope(arguments);
    if (std::ranges::none_of(leaves, [&](const Leaf& leaf) { return scope.has(leaf.formerPath()); }))
        scope.refuseAsEmpty("path");
    restructure(draft, leaves);
}

/// The group without what is in scope; null where nothing of it is left.
NodePtr without(const NodePtr& group, const std::string& path, const Scope& scope, bool spellsAbsentBias) {
    const auto survives = [&](const Child& child) {
        return child.node->tensor && !scope.has(childPath(path, child.name));
    };
    std::map<std::size_t, NodePtr> changes;
    for (std::size_t index = 0; index < group->children.size(); ++index) {
        const Child& child = group->children[index];
        const std::string inner = childPath(path, child.name);
        if (!scope.mayHold(inner))
            continue;
        if (!child.node->children.empty()) {
            if (NodePtr rest = without(child.node, inner, scope, spellsAbsentBias); rest != child.node)
                changes[index] = std::move(rest);
        } else if (scope.has(inner)) {
            // A record spells an absent bias out, and that is how a Linear is told from an Embedding.
            const bool becomesNone = spellsAbsentBias && child.node->tensor && inner.ends_with(".bias") &&
                                     std::ranges::any_of(group->children, survives);
            changes[index] = becomesNone ? noneNode() : nullptr;
        }
    }
    if (changes.empty())
        return group;
    Children kept = group->children;
    for (auto& [index, node] : changes)
        kept[index].node = std::move(node);
    std::erase_if(kept, [](const Child& child) { return !child.node; });
    return kept.empty() ? nullptr : groupLike(group.get(), std::move(kept));
}

void erase(Draft& draft, const Arguments& arguments) {
    const Scope scope(arguments);
    const NodePtr& tree = draft.model.tree;
    const bool isOneValue = (tree->tensor || tree->scalar) && scope.has({});
    const NodePtr rest = isOneValue ? nullptr : without(tree, {}, scope, draft.model.origin.fieldsOf.has_value());
    if (rest == tree)
        scope.refuseAsEmpty("tensor or field");
    replaceTree(draft, rest ? rest : groupNode(NodeKind::Struct, {}));
    if (const std::string parent = arguments.has("path") ? parentOf(arguments.text("path")) : ""; !parent.empty()) {
        if (const NodePtr list = nodeAt(draft.model.tree, parent))
            warnOfGaps(draft, *list, parent);
    }
}

/// Puts `added` after the last leaf at or below `after`, or else at the end.
void insert(Draft& draft, Leaves leaves, Leaves added, const std::string& after) {
    renewIdsOfCopies(added, leaves);
    const auto last = std::find_if(leaves.rbegin(), leaves.rend(), [&](auto& leaf) { return leaf.isAtOrBelow(after); });
    leaves.insert(last == leaves.rend() ? leaves.end() : last.base(), added.begin(), added.end());
    restructure(draft, leaves);
}

void refuseTaken(const Leaves& leaves, const std::string& path, std::string remedy) {
    if (std::ranges::any_of(leaves, [&](const Leaf& leaf) { return leaf.isAtOrBelow(path) && !leaf.isPlaceholder(); }))
        refuse(fmt::format("'{}' is taken", path), std::move(remedy));
}

void duplicate(Draft& draft, const Arguments& arguments) {
    const std::string& from = arguments.text("path");
    const Leaves leaves = flatten(draft.model.tree);
    Leaves copies = leavesAt(leaves, from);
    refuseTaken(leaves, draft.focus = arguments.text("to"), "Choose another path for the copy.");
    for (Leaf& copy : copies)
        moveFromTo(copy, from, draft.focus);
    insert(draft, leaves, std::move(copies), from);
}

/// What a port would take the module for by its name and its neighbours, if its own tensors do not say.
std::string typeInContext(const Model& model, const std::string& path) {
    const NodePtr module = nodeAt(model.tree, path);
    if (!module || matrixOf(*module) == nullptr || model.origin.format.isRecord)
        return {};
    const auto roles = matrixRolesOf(model, evidentLayout(model).value_or(model.layout));
    const auto found = roles.find(path);
    if (found == roles.end() || found->second.grounds > Grounds::Convention)
        return {};
    if (found->second.role == ModuleRole::Keep)
        return "Conv1D";
    return module->findTensor("bias") == nullptr ? std::string(nameOf(found->second.role)) : "";
}

void extract(Draft& draft, const Arguments& arguments) {
    const std::string& path = arguments.text("path");
    const std::string type = typeInContext(draft.model, path);
    Leaves kept = leavesAt(flatten(draft.model.tree), path);
    for (Leaf& leaf : kept)
        moveFromTo(leaf, leaf.path == path ? parentOf(path) : path, {});
    if (std::exchange(draft.model.graph, nullptr))
        draft.note("The graph is left behind.");
    restructure(draft, kept);
    if (!type.empty() && draft.model.tree->typeName.empty()) {
        Node root = *draft.model.tree;
        root.typeName = type;
        draft.model.tree = makeNode(std::move(root));
    }
}

/// Lets an edit of names reach those of tied tensors that a file keeps in its metadata.
template <void (*Apply)(Draft&, const Arguments&)>
void withAliases(Draft& draft, const Arguments& arguments) {
    const NodePtr before = draft.model.tree;
    draft.model = withAliasesAsTensors(std::move(draft.model));
    const bool hasAliases = draft.model.tree != before;
    Apply(draft, arguments);
    if (hasAliases)
        draft.model = withAliasesInMetadata(std::move(draft.model));
}

/// A tensor that takes the place of another has its role there, and its id for the graph.
void takePlaces(Leaves& added, const Leaves& present) {
    std::unordered_map<std::string_view, const Node*> replaced;
    for (const Leaf& leaf : present)
        replaced.emplace(leaf.path, leaf.node.get());
    for (Leaf& leaf : added) {
        const auto old = replaced.find(leaf.path);
        if (old == replaced.end() || !leaf.node->tensor)
            continue;
        Node node = *leaf.node;
        node.role = old->second->role ? old->second->role : node.role;
        node.tensorId = old->second->tensorId;
        leaf.node = makeNode(std::move(node));
    }
}

Snapshot portedForCopying(Draft& draft, const Snapshot& other, const std::string& from) {
    const NodePtr node = nodeAt(other->tree, from);
    if (node && node->tensor && node->tensor->rank() != 2)
        return other;  // both layouts have it the same way round
    Snapshot ported = inLayoutOf(draft, other, from);
    if (node && !nodeAt(ported->tree, from))
        refuse(fmt::format("'{}' has another name or form in this model's layout", from),
               "Copy the module around it, or port the other file first.");
    return ported;
}

void copyIn(Draft& draft, const Arguments& arguments) {
    const std::string& from = arguments.text("from");
    Snapshot other = openOther(draft, arguments, arguments.text("file"));
    if (arguments.text("layout") == "port")
        other = portedForCopying(draft, other, from);
    const std::string to = draft.focus = arguments.has("to") ? arguments.text("to") : from;
    Leaves copies = leavesAt(flatten(other->tree), from, other->origin.file);
    for (Leaf& copy : copies) {
        moveFromTo(copy, from, to);
        // Only its own format's writer knows an encoding.
        if (const auto& tensor = copy.node->tensor; tensor && other->origin.format != draft.model.origin.format)
            copy.node = makeNode({.kind = copy.node->kind,
                                  .tensor = cast(*tensor, tensor->dtype()),
                                  .id = copy.node->id,
                                  .role = copy.node->role});
    }
    if (const NodePtr copied = nodeAt(other->tree, from); other->namesGuessed && !(copied && copied->tensor))
        draft.model.guesses.push_back(
            harmThat(fmt::format("{} stores no names, so the copied ones are guesses.", fileNameIn(arguments, "file")),
                     "Convert that file with its template first, or copy its tensors one by one."));

    Leaves leaves = flatten(draft.model.tree);
    if (!arguments.flag("replace"))
        refuseTaken(leaves, to, "Choose another path, or ask to replace it.");
    const auto isReplaced = [&](const Leaf& leaf) { return leaf.isAtOrBelow(to); };
    const auto place = std::ranges::find_if(leaves, isReplaced) - leaves.begin();
    const Leaves before = leaves;
    std::erase_if(leaves, isReplaced);
    renewIdsOfCopies(copies, leaves);
    takePlaces(copies, before);
    leaves.insert(leaves.begin() + place, copies.begin(), copies.end());
    // The other file's names are none of this graph's.
    const GraphPtr graph = std::exchange(draft.model.graph, nullptr);
    restructure(draft, leaves);
    draft.model.graph = graph;
}

void renumber(Draft& draft, const Arguments& arguments) {
    const std::string& path = arguments.text("path");
    const NodePtr list = nodeAt(draft.model.tree, path);
    if (!list || !list->isList())
        refuse(fmt::format("there is no list at '{}'", path), "Choose a module whose entries are numbered.");
    std::map<std::string_view, std::uint64_t> numbers;
    std::uint64_t next = sizeFrom(arguments.integer("start"), "start");
    for (const Child& child : list->children)
        next += numbers.emplace(child.name, next).second ? 1 : 0;
    Leaves leaves = flattenAround(draft.model.tree, {path});
    for (Leaf& leaf : leaves) {
        const auto step = std::ranges::find(leaf.steps, list.get(), &Leaf::Step::group);
        if (step != leaf.steps.end() && leaf.isAtOrBelow(path))
            moveFromTo(leaf, childPath(path, step->name), childPath(path, std::to_string(numbers.at(step->name))));
    }
    restructure(draft, leaves);
    draft.focus = path;
}

NodePtr withNewIds(const NodePtr& node, const std::string& path, const Scope& scope, std::int64_t seed) {
    if (node->kind == NodeKind::Param && scope.has(path)) {
        Leaf leaf{path, node};
        deriveId(leaf, std::to_string(seed));
        return leaf.node;
    }
    Node copy = *node;
    for (Child& child : copy.children)
        child.node = withNewIds(child.node, childPath(path, child.name), scope, seed);
    return std::ranges::equal(copy.children, node->children, {}, &Child::node, &Child::node)
               ? node
               : makeNode(std::move(copy));
}

void renewIds(Draft& draft, const Arguments& arguments) {
    const Scope scope(arguments, Scope::Default::Everything);
    const NodePtr tree = withNewIds(draft.model.tree, {}, scope, arguments.integer("seed"));
    if (std::exchange(draft.model.tree, tree) == tree)
        scope.refuseAsEmpty("parameter");
    draft.note("Optimizer state that was saved for the old ids no longer belongs to these weights.");
}

}  // namespace

Leaves withMatchesRenamed(const NodePtr& tree, const std::string& expression, const std::string& replacement) {
    const Pattern pattern(expression);
    Leaves leaves = flatten(tree);
    for (Leaf& leaf : leaves)
        leaf.path = pattern.replaceIn(std::move(leaf.path), replacement);
    return leaves;
}

std::vector<EditKind> structureEdits() {
    const Parameter path{"path", "Tensor or module", Type::Path};
    return {
        {"rename",
         "Rename or Move",
         "Gives a tensor or a module another path. Modules on the way to it are made as needed.",
         {path, {"to", "New path", Type::Path}},
         withAliases<rename>,
         summary("Rename {path} to {to}")},
        {"rename_matching",
         "Rename by Pattern",
         "Replaces what a regular expression matches in each path.",
         {{"match", "Find", Type::Pattern},
          {.name = "to", .label = "Replace with", .fallback = "", .help = "$1 stands for the first group."}},
         withAliases<renameMatching>,
         summary("Rename /{match}/ to '{to}'")},
        {"delete", "Delete", "Removes tensors, modules or fields.", Scope::parametersWith({}), withAliases<erase>,
         summary("Delete {scope}")},
        {"duplicate",
         "Duplicate",
         "Copies a tensor or a module. The copy gets param ids of its own.",
         {path, {"to", "Path of the copy", Type::Path}},
         duplicate,
         summary("Duplicate {path} as {to}")},
        {"extract",
         "Keep Only",
         "Makes one module the whole model.",
         {path},
         withAliases<extract>,
         summary("Keep only {path}")},
        {"copy_in",
         "Copy In from a File",
         "Copies a tensor or a module from another file.",
         {{"file", "File", Type::File},
          {.name = "from", .label = "Path there", .type = Type::Path, .fallback = "", .help = "Empty for all of it."},
          {.name = "to", .label = "Path here", .optional = true, .help = "The same, when empty."},
          {"replace", "Replace what is there", Type::Flag, false},
          {.name = "layout",
           .label = "The other framework's layout",
           .fallback = "port",
           .choices = {"port", "keep"},
           .help = "Whether tensors in it are ported to this model's, or copied as they are."},
          unsavedParameter()},
         copyIn,
         [](const Arguments& given) {
             return fmt::format("Copy {} from {}", given.text("from").empty() ? "all" : given.text("from"),
                                fileNameIn(given, "file"));
         }},
        {"renumber",
         "Renumber a List",
         "Numbers a list's entries one after the other, so that a Sequential's 0, 2, 4 become 0, 1, 2.",
         {{"path", "List", Type::Path, ""}, {"start", "First number", Type::Integer, std::int64_t{0}}},
         withAliases<renumber>,
         summary("Renumber {scope}")},
        {"renew_ids", "Renew Param Ids", "Gives parameters new ids, which follow from the old ones and the seed.",
         Scope::parametersWith({{"seed", "Seed", Type::Integer, std::int64_t{0}}}), renewIds,
         summary("Renew the ids of {scope}")},
    };
}

}  // namespace ember
