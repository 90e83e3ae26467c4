#include "core/graph/builder/delta_rule.h"

#include "core/graph/operators.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <string>

namespace ember::delta_rule {
namespace {

struct Line {
    std::string_view result;
    std::string_view op;
    std::string_view first;
    std::string_view second;
};

constexpr std::array<std::string_view, InputCount> bodyInputs{"state", "query", "key", "value", "decay", "beta"};
constexpr std::array<std::string_view, 2> bodyOutputs{"updated", "output"};
constexpr std::array<Line, 8> bodyLines{{{"decayed", "Mul", "state", "decay"},
                                         {"recalled", "MatMul", "key", "decayed"},
                                         {"error", "Sub", "value", "recalled"},
                                         {"delta", "Mul", "error", "beta"},
                                         {"column", "Transpose", "key", ""},
                                         {"change", "Mul", "column", "delta"},
                                         {"updated", "Add", "decayed", "change"},
                                         {"output", "MatMul", "query", "updated"}}};

AttributeList attributesOf(const Line& line) {
    return line.op == "Transpose" ? AttributeList{{"perm", Integers{0, 1, 3, 2}}} : AttributeList();
}

AttributeList scanAttributes() {
    return {{"num_scan_inputs", std::int64_t{InputCount - 1}},
            {"scan_input_axes", Integers(InputCount - 1, 1)},
            {"scan_output_axes", Integers{1}}};
}

/// Only for whole numbers, and lists of them.
bool hasAll(const GraphNode& node, const AttributeList& wanted) {
    return std::ranges::all_of(wanted, [&](const Attribute& each) {
        const Attribute* found = node.find(each.name);
        if (found == nullptr || found->content.index() != each.content.index())
            return false;
        const auto* list = std::get_if<Integers>(&each.content);
        return list != nullptr ? *list == std::get<Integers>(found->content)
                               : std::get<std::int64_t>(each.content) == std::get<std::int64_t>(found->content);
    });
}

}  // namespace

Wires scan(GraphBuilder& graph, const Wires& inputs) {
    std::map<std::string_view, std::string> names;
    const auto define = [&](std::string_view name) {
        return names[name] = graph.claimLike(fmt::format("{}/{}", graph.scope, name));
    };
    const ValueType type{
        .form = ValueType::Form::Tensor, .element = ElementType::F32, .shape = std::vector<Dimension>(4)};
    Graph body{.name = "gated delta rule"};
    for (const std::string_view input : bodyInputs)
        body.inputs.push_back({define(input), type});
    for (const Line& line : bodyLines) {
        GraphNode node{.name = define(line.result), .op = std::string(line.op), .attributes = attributesOf(line)};
        node.inputs = {names.at(line.first)};
        if (!line.second.empty())
            node.inputs.push_back(names.at(line.second));
        node.outputs = {node.name};
        body.nodes.push_back(std::move(node));
    }
    for (const std::string_view output : bodyOutputs)
        body.outputs.push_back({names.at(output), type});
    AttributeList attributes = scanAttributes();
    attributes.push_back({"body", std::make_shared<const Graph>(std::move(body))});
    return graph.applyForMany("Scan", inputs, std::move(attributes), bodyOutputs.size());
}

bool isScan(const GraphNode& node) {
    if (node.op != "Scan" || !isDefaultDomain(node.domain) || node.inputs.size() != InputCount ||
        node.outputs.size() != bodyOutputs.size())
        return false;
    const AttributeList attributes = scanAttributes();
    const std::vector<GraphPtr> bodies = node.subgraphs();
    if (bodies.size() != 1 || node.attributes.size() != attributes.size() + 1 || !hasAll(node, attributes))
        return false;
    const Graph& body = *bodies.front();
    if (body.inputs.size() != InputCount || body.nodes.size() != bodyLines.size() ||
        body.outputs.size() != bodyOutputs.size() || !body.initializers.empty())
        return false;
    // What each of the body's names stands for.
    std::map<std::string, std::string_view> roles;
    const auto is = [&](const std::string& name, std::string_view role) {
        return roles.contains(name) && roles.at(name) == role;
    };
    for (std::size_t index = 0; index < InputCount; ++index)
        roles[body.inputs[index].name] = bodyInputs.at(index);
    for (std::size_t index = 0; index < bodyLines.size(); ++index) {
        const GraphNode& each = body.nodes[index];
        const Line& line = bodyLines.at(index);
        const AttributeList own = attributesOf(line);
        if (each.op != line.op || !isDefaultDomain(each.domain) || each.outputs.size() != 1 ||
            each.inputs.size() != (line.second.empty() ? 1U : 2U) || !is(each.inputs[0], line.first) ||
            !(line.second.empty() || is(each.inputs[1], line.second)) || each.attributes.size() != own.size() ||
            !hasAll(each, own))
            return false;
        roles[each.outputs[0]] = line.result;
    }
    return std::ranges::equal(body.outputs, bodyOutputs, is, &Value::name);
}

}  // namespace ember::delta_rule
