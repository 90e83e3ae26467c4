#include "core/formats/burn/record/optimizer.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/templates.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

namespace ember::burn {
namespace {

constexpr std::string_view rankKey = "__rank";
/// Marks the states in the named form, followed by the rank.
constexpr std::string_view stateTypePrefix = "OptimizerState<";

std::optional<ParamState> fromRecordForm(const Child& entry) {
    const Node* ranked = variantOf(entry.node.get()) == "V1" ? payloadOf(entry.node.get()) : nullptr;
    const std::string variant = variantOf(ranked);
    const auto rank = variant.starts_with("Rank") ? parseIndex(variant.substr(4)) : std::nullopt;
    if (!rank || payloadOf(ranked) == nullptr)
        return std::nullopt;
    return ParamState{ParamId(entry.name), *rank, ranked->children.front().node};
}

std::optional<ParamState> fromBurnpackForm(const Child& entry, const Children& metadata) {
    const auto number = parseIndex(entry.name);
    const auto rank = unsignedOf(entry.node->find(rankKey));
    if (!number || !rank)
        return std::nullopt;
    Children fields = entry.node->children;
    std::erase_if(fields, [](const Child& field) { return field.name == rankKey; });
    const std::string* path = textOf(findChild(metadata, entry.name));
    return ParamState{ParamId::fromNumber(*number), *rank, groupNode(NodeKind::Struct, std::move(fields)),
                      path != nullptr ? *path : ""};
}

bool collectNamed(const NodePtr& node, const std::string& path, std::vector<ParamState>& states) {
    if (!node->id || !node->typeName.starts_with(stateTypePrefix))
        return !node->children.empty() && std::ranges::all_of(node->children, [&](const Child& child) {
            return collectNamed(child.node, childPath(path, child.name), states);
        });
    states.push_back({*node->id, std::stoull(node->typeName.substr(stateTypePrefix.size())),
                      groupNode(NodeKind::Struct, node->children), path == node->id->text() ? "" : path});
    return true;
}

/// The state with each tensor as a bare one, or as a parameter with this id.
NodePtr withTensorIds(const NodePtr& node, const std::optional<ParamId>& id) {
    if (node->tensor)
        return id ? paramNode(*node->tensor, id) : tensorNode(*node->tensor);
    Node copy = *node;
    copy.typeName.clear();
    for (Child& child : copy.children)
        child.node = withTensorIds(child.node, id);
    return makeNode(std::move(copy));
}

}  // namespace

std::optional<std::vector<ParamState>> optimizerStates(const Model& model) {
    std::vector<ParamState> states;
    if (collectNamed(model.tree, {}, states))
        return states;
    states.clear();
    for (const Child& entry : model.tree->children) {
        std::optional<ParamState> state = fromRecordForm(entry);
        if (!state)
            state = fromBurnpackForm(entry, model.metadata);
        if (!state)
            return std::nullopt;
        states.push_back(std::move(*state));
    }
    return states.empty() ? std::nullopt : std::optional(std::move(states));
}

NodePtr recordFormOf(const std::vector<ParamState>& states) {
    Children entries;
    for (const ParamState& each : states) {
        const NodePtr ranked = variantNode(fmt::format("Rank{}", each.rank), withTensorIds(each.state, std::nullopt));
        entries.push_back({each.id.text(), variantNode("V1", ranked)});
    }
    return groupNode(NodeKind::Map, std::move(entries));
}

NodePtr burnpackFormOf(const std::vector<ParamState>& states) {
    Children entries;
    for (const ParamState& each : states) {
        Children fields = withTensorIds(each.state, each.id)->children;
        fields.push_back({std::string(rankKey), scalarNode(each.rank)});
        entries.push_back({std::to_string(each.id.number()), groupNode(NodeKind::Struct, std::move(fields))});
    }
    return groupNode(NodeKind::Map, std::move(entries));
}

std::span<const std::string_view> optimizerTypes() {
    static constexpr std::array<std::string_view, 6> names{"Adam", "Sgd", "AdaGrad", "RmsProp", "Adan", "Muon"};
    return names;
}

}  // namespace ember::burn

namespace ember {

bool isOptimizer(const Model& model) {
    return burn::optimizerStates(model).has_value();
}

Model withParameterNames(const Model& optimizer, const Model& model) {
    using namespace burn;
    const std::vector<ParamState> states = optimizerStates(optimizer).value_or(std::vector<ParamState>());
    std::unordered_map<std::uint64_t, const ParamState*> unplaced;
    for (const ParamState& each : states)
        unplaced[each.id.number()] = &each;

    Children leaves;
    const auto place = [&](std::string name, const ParamState& each) {
        leaves.push_back({std::move(name), makeNode({.kind = NodeKind::Struct,
                                                     .children = each.state->children,
                                                     .id = each.id,
                                                     .typeName = fmt::format("{}{}>", stateTypePrefix, each.rank)})});
    };
    for (const Child& param : tensorsOf(model.tree)) {
        if (const auto found =
                param.node->id ? unplaced.extract(param.node->id->number()) : decltype(unplaced)::node_type())
            place(param.name, *found.mapped());
    }
    if (leaves.empty())
        fail(ErrorCode::TemplateMismatch, "none of the optimizer's param ids is one of the model's",
             "Choose the model of the same training run.");

    Model named = optimizer;
    if (!unplaced.empty())
        named.warnings.push_back(warningThat(fmt::format("The model has no parameter for {}, which are listed by id.",
                                                         counted(unplaced.size(), "state"))));
    for (const ParamState& each : states) {
        if (unplaced.contains(each.id.number()))
            place(each.id.text(), each);
    }
    named.tree = treeFromDottedNames(std::move(leaves));
    named.namesGuessed = model.namesGuessed;
    return named;
}

std::filesystem::path optimizerBeside(const std::filesystem::path& modelFile) {
    const std::string name = modelFile.filename().string();
    std::filesystem::path optimizer =
        modelFile.parent_path() / ("optim" + name.substr(std::min<std::size_t>(5, name.size())));
    std::error_code error;
    return name.starts_with("model") && std::filesystem::is_regular_file(optimizer, error) ? optimizer : "";
}

}  // namespace ember
