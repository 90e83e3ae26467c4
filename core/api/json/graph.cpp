#include "core/api/json/graph.h"

#include "core/api/json/values.h"
#include "core/graph/operators.h"

#include <map>

namespace ember::api {
namespace {

/// `types` is null for the body of a function, whose types depend on its caller.
Json bodyJson(const Graph& graph, const GraphTypes* types);

Json valueJson(const Value& value) {
    const ValueType& type = value.type;
    const auto axisJson = [](const Dimension& axis) {
        return axis.size ? Json(*axis.size) : axis.symbol.empty() ? Json() : Json(axis.symbol);
    };
    return {{"name", value.name},
            {"type", formatType(type)},
            {"dtype", type.form == ValueType::Form::Tensor ? Json(nameOf(type.element)) : Json()},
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

const GraphTypes* typesOfBody(const GraphTypes* types, std::size_t node, std::size_t body) {
    return types != nullptr && types->bodies.contains(node) && body < types->bodies.at(node).size()
               ? &types->bodies.at(node)[body]
               : nullptr;
}

Json graphJson(const Graph& graph, const GraphTypes& types) {
    Json object = bodyJson(graph, &types);
    object["symbols"] = symbolsOf(graph);
    object["flops"] = flopsJson(types.totalFlops());
    return object;
}

}  // namespace ember::api
