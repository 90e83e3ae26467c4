#include "app/cli/graph_output.h"

#include "app/cli/json_values.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"
#include "core/graph/inference.h"
#include "core/graph/operators.h"

#include <fmt/core.h>

namespace ember::cli {
namespace {

template <typename T, typename Convert>
Json arrayOf(const std::vector<T>& list, const Convert& convert) {
    Json array = Json::array();
    for (const T& element : list)
        array.push_back(convert(element));
    return array;
}

/// `types` is null for the body of a function, whose types depend on its caller.
Json bodyJson(const Graph& graph, const GraphTypes* types);

const GraphTypes* typesOfBody(const GraphTypes* types, std::size_t node, std::size_t body) {
    return types != nullptr && types->bodies.contains(node) && body < types->bodies.at(node).size()
               ? &types->bodies.at(node)[body]
               : nullptr;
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
    std::map<const Graph*, const GraphTypes*> bodies;

    Json operator()(std::monostate /*nothing*/) const { return nullptr; }
    Json operator()(float value) const { return toJson(*scalarNode(value)); }
    Json operator()(std::int64_t value) const { return value; }
    Json operator()(const std::string& text) const { return text; }
    Json operator()(const ValueType& type) const { return formatType(type); }
    Json operator()(const GraphPtr& graph) const {
        return bodyJson(*graph, bodies.contains(graph.get()) ? bodies.at(graph.get()) : nullptr);
    }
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

Json attributesJson(const std::vector<Attribute>& attributes, const ContentJson& content = {}) {
    Json object = Json::object();
    for (const Attribute& attribute : attributes)
        object[attribute.name] = attribute.reference.empty() ? std::visit(content, attribute.content)
                                                             : Json{{"reference", attribute.reference}};
    return object;
}

Json flopsJson(const Flops& flops) {
    return {{"count", flops.count}, {"partial", flops.partial}};
}

Json nodeJson(const GraphNode& node, std::size_t position, const GraphTypes* types) {
    ContentJson content;
    for (std::size_t body = 0; const GraphPtr& subgraph : node.subgraphs())
        content.bodies[subgraph.get()] = typesOfBody(types, position, body++);
    const auto outputJson = [&](const std::string& name) { return valueJson({name, types->typeOf(name)}); };
    return objectOf({{"name", node.name},
                     {"op", node.op},
                     {"domain", node.domain},
                     {"inputs", node.inputs},
                     {"outputs", node.outputs},
                     {"attributes", attributesJson(node.attributes, content)},
                     {"family", nameOf(familyOf(node))},
                     {"output_types", types != nullptr ? arrayOf(node.outputs, outputJson) : Json()},
                     {"flops", types != nullptr ? flopsJson(types->flops[position]) : Json()}});
}

Json functionJson(const Function& function) {
    Json object = bodyJson(*function.body, nullptr);
    object["domain"] = function.domain;
    object["attributes"] = attributesJson(function.attributes);
    return object;
}

std::string qualified(const std::string& domain, const std::string& name) {
    return domain.empty() ? name : domain + "." + name;
}

void printBody(const Graph& graph, const GraphTypes* types, const std::string& indent) {
    for (const Value& input : graph.requiredInputs())
        printLine(fmt::format("{}input {}: {}", indent, input.name, formatType(input.type)));
    for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
        const GraphNode& node = graph.nodes[position];
        std::vector<std::string> results;
        for (const std::string& output : node.outputs) {
            if (types != nullptr && !output.empty())
                results.push_back(formatType(types->typeOf(output)));
        }
        std::vector<std::string> arguments = node.inputs;
        arguments.reserve(arguments.size() + node.attributes.size());
        for (const Attribute& attribute : node.attributes)
            arguments.push_back(attribute.name + "=" + formatAttribute(attribute));
        printLine(fmt::format("{}{} = {}({}){}", indent, join(node.outputs, ", "), qualified(node.domain, node.op),
                              join(arguments, ", "), results.empty() ? "" : " → " + join(results, ", ")));
        for (std::size_t body = 0; const GraphPtr& subgraph : node.subgraphs()) {
            printLine(fmt::format("{}  subgraph {}", indent, subgraph->name));
            printBody(*subgraph, typesOfBody(types, position, body++), indent + "    ");
        }
    }
    for (const Value& output : graph.outputs)
        printLine(fmt::format("{}output {}: {}", indent, output.name, formatType(output.type)));
}

Json bodyJson(const Graph& graph, const GraphTypes* types) {
    if (types != nullptr && types->flops.size() != graph.nodes.size())
        types = nullptr;
    std::size_t position = 0;
    const auto nextNodeJson = [&](const GraphNode& node) { return nodeJson(node, position++, types); };
    const auto opsetJson = [](const Opset& opset) {
        return Json{{"domain", opset.domain}, {"version", opset.version}};
    };
    const auto initializerJson = [](const Initializer& each) { return valueJson({each.name, typeOf(each.tensor)}); };
    return objectOf({{"name", graph.name},
                     {"opsets", arrayOf(graph.opsets, opsetJson)},
                     {"inputs", arrayOf(graph.requiredInputs(), valueJson)},
                     {"outputs", arrayOf(graph.outputs, valueJson)},
                     {"values", arrayOf(graph.values, valueJson)},
                     {"initializers", arrayOf(graph.initializers, initializerJson)},
                     {"nodes", arrayOf(graph.nodes, nextNodeJson)},
                     {"functions", arrayOf(graph.functions, functionJson)}});
}

}  // namespace

Json graphJson(const Graph& graph, const GraphTypes& types) {
    Json object = bodyJson(graph, &types);
    object["symbols"] = symbolsOf(graph);
    object["flops"] = flopsJson(types.totalFlops());
    return object;
}

void printGraph(const Graph& graph, const GraphTypes& types) {
    std::vector<std::string> facts{counted(graph.nodes.size(), "node")};
    facts.reserve(2 + graph.opsets.size());
    for (const Opset& opset : graph.opsets)
        facts.push_back(fmt::format("{} {}", opset.domain.empty() ? "opset" : opset.domain, opset.version));
    facts.push_back("estimate: " + formatFlops(types.totalFlops()));
    printLine();
    printLine(fmt::format("graph {} ({})", graph.name, join(facts, ", ")));
    printBody(graph, &types, "  ");
    for (const Function& function : graph.functions) {
        printLine("function " + qualified(function.domain, function.body->name));
        printBody(*function.body, nullptr, "  ");
    }
}

}  // namespace ember::cli
