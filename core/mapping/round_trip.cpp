#include "core/mapping/port_steps.h"

#include "core/base/text.h"
#include "core/mapping/layout_rules.h"
#include "core/mapping/matrix_roles.h"
#include "core/mapping/model_part.h"
#include "core/model/tree.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace ember {
namespace {

using Json = nlohmann::json;

constexpr std::string_view key = "pytorch_places";
constexpr std::string_view reversed = "reversed";

/// A module's path inside the model proper, which stays the same when a wrapper goes or a name is spelt for Rust.
std::string placeOf(std::string path, const std::string& wrapper) {
    if (!wrapper.empty() && (path == wrapper || path.starts_with(wrapper + ".")))
        path.erase(0, wrapper.size() + 1);
    std::erase_if(path, [](char letter) { return letter == '_' || letter == '-'; });
    return path;
}

void record(const Node& node, const std::string& path, const std::string& wrapper,
            const std::set<std::string>& keptMatrices, Json& places) {
    if (node.tensor || !holdsTensors(node))
        return;
    std::vector<std::uint64_t> indices;
    for (const Child& child : node.children) {
        record(*child.node, childPath(path, child.name), wrapper, keptMatrices, places);
        if (const auto index = parseIndex(child.name); index && holdsTensors(*child.node))
            indices.push_back(*index);
    }
    if (keptMatrices.contains(path) && matrixOf(node) != nullptr && node.findTensor("bias") != nullptr)
        places[placeOf(path, wrapper)] = reversed;
    else if (!indices.empty() && indices.back() >= indices.size() && hasLayers(node) && isSequence(node))
        places[placeOf(path, wrapper)] = indices;
}

bool fits(const Json& indices, const Node& list) {
    return indices.is_array() && list.isList() && indices.size() == list.children.size() &&
           std::ranges::all_of(indices, &Json::is_number_unsigned) &&
           std::adjacent_find(indices.begin(), indices.end(), std::greater_equal()) == indices.end();
}

NodePtr restored(const NodePtr& node, const std::string& path, const std::string& wrapper, const Json& places) {
    if (node->tensor || !holdsTensors(*node))
        return node;
    const Json place = places.value(placeOf(path, wrapper), Json());
    const bool reopens = fits(place, *node);
    Node copy = *node;
    for (std::size_t index = 0; index < copy.children.size(); ++index) {
        Child& child = copy.children[index];
        if (reopens)
            child.name = place[index].dump();
        child.node = restored(child.node, childPath(path, child.name), wrapper, places);
        if (child.name == "weight" && place == reversed && matrixOf(*node) != nullptr &&
            layoutOfLinear(*node) != Layout::Burn) {
            Node matrix = *child.node;
            matrix.tensor = transposedMatrix(*matrix.tensor);
            child.node = makeNode(std::move(matrix));
        }
    }
    return makeNode(std::move(copy));
}

void dropRecord(Model& model) {
    std::erase_if(model.metadata, [](const Child& entry) { return entry.name == key; });
}

}  // namespace

void recordForRoundTrip(Model& ported, const NodePtr& source, std::span<const PortChoice> choices) {
    std::set<std::string> keptMatrices;
    for (const PortChoice& choice : choices) {
        if (choice.role == ModuleRole::Keep)
            keptMatrices.insert(choice.path);
    }
    Json places = Json::object();
    record(*source, {}, modelPartOf(source).path, keptMatrices, places);
    dropRecord(ported);
    if (!places.empty())
        ported.metadata.push_back(
            {std::string(key), scalarNode(places.dump(-1, ' ', false, Json::error_handler_t::replace))});
}

void completeRoundTrip(Model& ported) {
    const std::string* text = textOf(findChild(ported.metadata, key));
    if (text == nullptr)
        return;
    // Deeper values are none of ours, and copying them would recurse without a bound.
    const auto isShallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) { return depth <= 2; };
    if (const Json places = Json::parse(*text, isShallow, false); places.is_object())
        ported.tree = restored(ported.tree, {}, modelPartOf(ported.tree).path, places);
    dropRecord(ported);
}

}  // namespace ember
