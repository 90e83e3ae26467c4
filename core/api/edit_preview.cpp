#include "core/api/edit_preview.h"

#include "core/analysis/diff/graph_changes.h"
#include "core/api/edit_context.h"
#include "core/base/progress.h"
#include "core/edit/flat_tree.h"
#include "core/model/tree.h"

#include <algorithm>
#include <unordered_map>

namespace ember::api {
namespace {

std::vector<ChangeRow> renameRows(const Model& model, const Edit& edit) {
    const Arguments arguments(editKind(edit.op), edit);
    const Leaves leaves = withMatchesRenamed(model.tree, arguments.text("match"), arguments.text("to"));
    const std::vector<std::string> clashes = clashesAmong(leaves);
    std::vector<ChangeRow> rows;
    for (std::size_t index = 0; index < leaves.size(); ++index) {
        const Leaf& leaf = leaves[index];
        const bool isShown = !leaf.isPlaceholder() || !clashes[index].empty();
        if (std::string former = leaf.formerPath(); isShown && former != leaf.path)
            rows.push_back(
                {std::move(former), leaf.path, clashes[index].empty() ? "" : "collides", !clashes[index].empty()});
    }
    std::ranges::stable_partition(rows, &ChangeRow::clashes);
    return rows;
}

std::string changeBetween(const Node& before, const Node& after) {
    if (const std::string was = formatValue(before), is = formatValue(after); was != is)
        return was + " → " + is;
    if (before.tensor && before.tensor->source() != after.tensor->source())
        return "new values";
    return before.id == after.id ? "" : "new id";
}

Children valuesOf(const Model& model) {
    Children values = leavesOf(model.tree);
    std::erase_if(values, [](const Child& leaf) { return !leaf.node->tensor && !leaf.node->scalar; });
    for (const Child& entry : model.metadata)
        values.push_back({"metadata: " + entry.name, entry.node});
    return values;
}

/// A node that is shared has only moved; the others pair by path.
std::vector<ChangeRow> changedRows(const Model& before, const Model& after) {
    const Children olds = valuesOf(before);
    const Children news = valuesOf(after);
    std::unordered_map<std::string_view, const Child*> byPath;
    for (const Child& old : olds)
        byPath.emplace(old.name, &old);
    std::vector<const Child*> changed;
    for (const Child& now : news) {
        if (const auto old = byPath.find(now.name); old != byPath.end() && old->second->node == now.node)
            byPath.erase(old);
        else
            changed.push_back(&now);
    }
    std::unordered_map<const Node*, const Child*> byNode;
    for (const auto& [path, old] : byPath)
        byNode.emplace(old->node.get(), old);

    std::vector<ChangeRow> rows;
    for (const Child* now : changed) {
        const auto moved = byNode.extract(now->node.get());
        const auto old = byPath.extract(moved.empty() ? now->name : moved.mapped()->name);
        if (old.empty())
            rows.push_back({{}, now->name, formatValue(*now->node)});
        else if (ChangeRow row{old.mapped()->name, now->name, changeBetween(*old.mapped()->node, *now->node)};
                 row.before != row.after || !row.change.empty())
            rows.push_back(std::move(row));
    }
    for (const Child& old : olds) {
        if (byPath.contains(old.name))
            rows.push_back({old.name, {}, "removed"});
    }
    return rows;
}

void addGraphRows(const Graph& before, const Graph& after, std::vector<ChangeRow>& rows, Progress& progress) {
    ModelDiff diff;
    addGraphChanges(before, after, diff, progress);
    std::vector<ChangeRow> added;
    added.reserve(diff.fields.size());
    for (const FieldChange& field : diff.fields)
        added.push_back({field.path, field.path, field.b.value_or("")});
    for (const NodeChange& node : *diff.nodes) {
        if (node.status != DiffStatus::Same)
            added.push_back({node.a ? node.name : "", node.a ? node.otherName : node.name,
                             node.a && node.b ? node.text() : "node " + std::string(nameOf(node.status))});
    }
    rows.insert(rows.begin(), added.begin(), added.end());
}

}  // namespace

Preview previewEdit(const Model& model, const Edit& edit, Progress& progress) {
    Preview preview{attempt([&] { return applyEdit(model, edit, editContext(), progress); })};
    progress.checkCancelled();
    if (edit.op == "rename_matching")
        preview.rows = attempt([&] { return renameRows(model, edit); }).value_or(std::vector<ChangeRow>());
    else if (preview.outcome)
        preview.rows = changedRows(model, *preview.outcome->model);
    if (preview.outcome && edit.op.starts_with("graph_") && edit.op != "graph_name_weights")
        addGraphRows(*model.graph, *preview.outcome->model->graph, preview.rows, progress);
    return preview;
}

}  // namespace ember::api
