#include "core/edit/module_paths.h"

#include "core/base/text.h"
#include "core/edit/flat_tree.h"
#include "core/graph/weights/module_names.h"
#include "core/model/tree.h"

namespace ember {
namespace {

void moveTensors(Draft& draft, const Renames& moves) {
    const NodePtr tree = draft.model.tree;
    Leaves leaves = flatten(tree);
    for (Leaf& leaf : leaves) {
        if (const auto move = moves.find(leaf.path); move != moves.end() && leaf.node->tensor)
            leaf.path = move->second;
    }
    restructure(draft, leaves);
}

void nameWeights(Draft& draft, const Arguments& /*given*/) {
    Renames moves;
    Texts turned;
    for (const auto& [name, own] : draft.model.graph ? moduleNamesOf(*draft.model.graph) : ModuleNames()) {
        moves[name] = own.path;
        if (own.isTurned)
            turned.push_back(own.path);
    }
    if (moves.empty())
        refuse("no weight has an exporter's name and a module that the graph shows");
    moveTensors(draft, moves);
    if (!turned.empty())
        draft.note("These stay transposed against PyTorch's, as the graph reads them: " + listSome(turned) + ".");
}

}  // namespace

void applyWithModulePaths(const EditKind& kind, Draft& draft, const Arguments& given) {
    const bool hasPath = draft.model.graph && given.has("path") && !given.text("path").empty();
    const std::string path = hasPath ? given.text("path") : "";
    Renames moves;
    // A module that the tree has is renamed as it is stored, and the names that are only shown follow its biases.
    if (hasPath && (kind.op != "rename" || !nodeAt(draft.model.tree, path))) {
        for (const auto& [name, own] : moduleNamesOf(*draft.model.graph)) {
            // One that leaves with its module must not pass for PyTorch's, whose transpose it may be.
            const bool leaves = own.path != path && isOneOf(kind.op, {"extract", "duplicate"}) && own.isTurned;
            if (liesAtOrBelow(own.path, path))
                moves[name] = leaves ? own.path + "_transposed" : own.path;
        }
    }
    if (moves.empty())
        return kind.apply(draft, given);
    moveTensors(draft, moves);
    kind.apply(draft, given);
    Renames back;
    for (const auto& [name, shown] : moves)
        back[shown] = name;
    moveTensors(draft, back);
    if (const auto focus = back.find(draft.focus); focus != back.end())
        draft.focus = focus->second;
}

EditKind nameWeightsEdit() {
    return {"graph_name_weights",
            "Name the Weights",
            "Writes the names that weights such as val_76 are shown under into the file.",
            {},
            nameWeights,
            summary("Name the weights after their modules")};
}

}  // namespace ember
