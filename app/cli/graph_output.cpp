#include "app/cli/graph_output.h"

#include "app/cli/json_values.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"

#include <fmt/core.h>

namespace ember::cli {
namespace {

template <typename T, typename Convert>
Json arrayOf(const std::vector<T>& list, Convert convert) {
    Json array = Json::array();
    for (const T& element : list)
        array.push_back(convert(element));
    return array;
}

Json valueJson(const Value& value) {
    const ValueType& type = value.type;
    const auto axisJson = [](const Dimension& axis) {
        return axis.size ? Json(*axis.size) : axis.symbol.empty() ? Json() : Json(axis.symbol);
    };
    return {{"name", value.name},
            {"type", formatType(type)},
            {"dtype", type.form == ValueType::Form::Tensor ? Json(type.element) : Json()},
            {"shape", type.shape ? arrayOf(*type.shape, axisJson) : Json()}};
}

struct ContentJson {
    Json operator()(std::monostate /*nothing*/) const { return nullptr; }
    Json operator()(float value) const { return toJson(*scalarNode(value)); }
    Json operator()(std::int64_t value) const { return value; }
    Json operator()(const std::string& text) const { return text; }
    Json operator()(const ValueType& type) const { return formatType(type); }
    Json operator()(const GraphPtr& graph) const { return graphJson(*graph); }
    Json operator()(const Tensor& tensor) const {
        const bool isSingle = tensor.elementCount() == 1 && tensor.hasValues();
        return {{"dtype", tensor.typeName()},
                {"shape", tensor.shape()},
                {"value", isSingle ? Json(tensor.elementText(0)) : Json()}};
    }
    template <typename T>
    Json operator()(const std::vector<T>& list) const {
        return arrayOf(list, *this);
    }
};

Json attributesJson(const std::vector<Attribute>& attributes) {
    Json object = Json::object();
    for (const Attribute& attribute : attributes)
        object[attribute.name] = attribute.reference.empty() ? std::visit(ContentJson(), attribute.content)
                                                             : Json{{"reference", attribute.reference}};
    return object;
}

Json nodeJson(const GraphNode& node) {
    return {{"name", node.name},     {"op", node.op},           {"domain", node.domain},
            {"inputs", node.inputs}, {"outputs", node.outputs}, {"attributes", attributesJson(node.attributes)}};
}

Json functionJson(const Function& function) {
    Json object = graphJson(*function.body);
    object["domain"] = function.domain;
    object["attributes"] = attributesJson(function.attributes);
    return object;
}

std::string qualified(const std::string& domain, const std::string& name) {
    return domain.empty() ? name : domain + "." + name;
}

void printBody(const Graph& graph, const std::string& indent) {
    for (const Value& input : graph.requiredInputs())
        printLine(fmt::format("{}input {}: {}", indent, input.name, formatType(input.type)));
    for (const GraphNode& node : graph.nodes) {
        std::vector<std::string> arguments = node.inputs;
        arguments.reserve(arguments.size() + node.attributes.size());
        for (const Attribute& attribute : node.attributes)
            arguments.push_back(attribute.name + "=" + formatAttribute(attribute));
        printLine(fmt::format("{}{} = {}({})", indent, join(node.outputs, ", "), qualified(node.domain, node.op),
                              join(arguments, ", ")));
        for (const GraphPtr& subgraph : node.subgraphs()) {
            printLine(fmt::format("{}  subgraph {}", indent, subgraph->name));
            printBody(*subgraph, indent + "    ");
        }
    }
    for (const Value& output : graph.outputs)
        printLine(fmt::format("{}output {}: {}", indent, output.name, formatType(output.type)));
}

}  // namespace

Json graphJson(const Graph& graph) {
    const auto opsetJson = [](const Opset& opset) {
        return Json{{"domain", opset.domain}, {"version", opset.version}};
    };
    const auto initializerJson = [](const Initializer& each) { return valueJson({each.name, typeOf(each.tensor)}); };
    return {{"name", graph.name},
            {"opsets", arrayOf(graph.opsets, opsetJson)},
            {"inputs", arrayOf(graph.requiredInputs(), valueJson)},
            {"outputs", arrayOf(graph.outputs, valueJson)},
            {"values", arrayOf(graph.values, valueJson)},
            {"initializers", arrayOf(graph.initializers, initializerJson)},
            {"nodes", arrayOf(graph.nodes, nodeJson)},
            {"functions", arrayOf(graph.functions, functionJson)}};
}

void printGraph(const Graph& graph) {
    std::vector<std::string> facts{counted(graph.nodes.size(), "node")};
    facts.reserve(1 + graph.opsets.size());
    for (const Opset& opset : graph.opsets)
        facts.push_back(fmt::format("{} {}", opset.domain.empty() ? "opset" : opset.domain, opset.version));
    printLine();
    printLine(fmt::format("graph {} ({})", graph.name, join(facts, ", ")));
    printBody(graph, "  ");
    for (const Function& function : graph.functions) {
        printLine("function " + qualified(function.domain, function.body->name));
        printBody(*function.body, "  ");
    }
}

}  // namespace ember::cli
