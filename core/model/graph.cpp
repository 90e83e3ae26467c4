#include "core/model/graph.h"

#include "core/base/text.h"
#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

std::string describe(std::monostate /*nothing*/) {
    return "(unknown)";
}
std::string describe(float value) {
    return formatExact(value);
}
std::string describe(std::int64_t value) {
    return std::to_string(value);
}
std::string describe(const std::string& text) {
    return text;
}
std::string describe(const ValueType& type) {
    return formatType(type);
}
std::string describe(const GraphPtr& graph) {
    return "graph of " + counted(graph->nodes.size(), "node");
}
std::string describe(const Tensor& tensor) {
    const std::string type = formatType(typeOf(tensor));
    return tensor.elementCount() == 1 && tensor.hasValues() ? type + " = " + tensor.elementText(0) : type;
}
template <typename T>
std::string describe(const std::vector<T>& list) {
    constexpr std::size_t mostSpelledOut = 16;
    std::vector<std::string> parts(std::min(list.size(), mostSpelledOut));
    for (std::size_t index = 0; index < parts.size(); ++index)
        parts[index] = describe(list[index]);
    if (list.size() > parts.size())
        parts.push_back("… " + counted(list.size(), "item"));
    return "[" + join(parts, ", ") + "]";
}

void addNames(const Graph& graph, bool declaredToo, std::set<std::string>& names) {
    for (const Value& output : graph.outputs)
        names.insert(output.name);
    for (const GraphNode& node : graph.nodes) {
        names.insert(node.inputs.begin(), node.inputs.end());
        if (declaredToo)
            names.insert(node.outputs.begin(), node.outputs.end());
        for (const GraphPtr& subgraph : node.subgraphs())
            addNames(*subgraph, declaredToo, names);
    }
    if (!declaredToo)
        return;
    for (const Value& input : graph.inputs)
        names.insert(input.name);
    for (const Initializer& initializer : graph.initializers)
        names.insert(initializer.name);
}

void rename(std::string& name, const Renames& renames) {
    if (const auto found = renames.find(name); found != renames.end())
        name = found->second;
}

Graph renamedInside(const Graph& subgraph, Renames renames) {
    for (const Value& input : subgraph.inputs)
        renames.erase(input.name);
    for (const Initializer& initializer : subgraph.initializers)
        renames.erase(initializer.name);
    return withValuesRenamed(subgraph, renames);
}

}  // namespace

const Attribute* GraphNode::find(std::string_view attribute) const {
    const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
    return found != attributes.end() ? &*found : nullptr;
}

std::vector<GraphPtr> GraphNode::subgraphs() const {
    std::vector<GraphPtr> graphs;
    for (const Attribute& attribute : attributes) {
        if (const auto* one = std::get_if<GraphPtr>(&attribute.content))
            graphs.push_back(*one);
        else if (const auto* several = std::get_if<std::vector<GraphPtr>>(&attribute.content))
            graphs.insert(graphs.end(), several->begin(), several->end());
    }
    return graphs;
}

void GraphNode::changeSubgraphs(const std::function<Graph(const Graph&, const std::string&)>& change) {
    for (Attribute& attribute : attributes) {
        const auto replace = [&](GraphPtr& body) {
            body = std::make_shared<const Graph>(change(*body, attribute.name));
        };
        if (auto* one = std::get_if<GraphPtr>(&attribute.content))
            replace(*one);
        else if (auto* several = std::get_if<std::vector<GraphPtr>>(&attribute.content))
            std::ranges::for_each(*several, replace);
    }
}

std::optional<std::int64_t> Graph::opsetOf(std::string_view domain) const {
    const auto plain = [](std::string_view spelling) { return spelling == "ai.onnx" ? std::string_view() : spelling; };
    const auto found =
        std::ranges::find_if(opsets, [&](const Opset& opset) { return plain(opset.domain) == plain(domain); });
    return found != opsets.end() ? std::optional(found->version) : std::nullopt;
}

std::vector<Value> Graph::requiredInputs() const {
    std::set<std::string_view> given;
    for (const Initializer& initializer : initializers)
        given.insert(initializer.name);
    std::vector<Value> required = inputs;
    std::erase_if(required, [&](const Value& input) { return given.contains(input.name); });
    return required;
}

ValueType typeOf(const Tensor& tensor) {
    std::vector<Dimension> shape(tensor.rank());
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        shape[axis].size = tensor.shape()[axis];
    return {ValueType::Form::Tensor, elementTypeOf(tensor), std::move(shape)};
}

std::string formatType(const ValueType& type) {
    using Form = ValueType::Form;
    const std::string inner = type.inner.empty() ? "?" : formatType(type.inner.front());
    switch (type.form) {
    case Form::Unknown: return "?";
    case Form::Sequence: return "sequence of " + inner;
    case Form::Map: return fmt::format("map from {} to {}", nameOf(type.element), inner);
    case Form::Optional: return "optional " + inner;
    case Form::Opaque: return "opaque " + type.opaqueName;
    case Form::Tensor:
    case Form::SparseTensor: break;
    }
    std::string text = (type.form == Form::SparseTensor ? "sparse " : "") + nameOf(type.element);
    if (!type.shape)
        return text;
    std::vector<std::string> axes = transformed(*type.shape, [&](const Dimension& axis) {
        return axis.size ? std::to_string(*axis.size) : axis.symbol.empty() ? "?" : axis.symbol;
    });
    return text + " " + (axes.empty() ? "scalar" : join(axes, " × "));
}

std::string formatAttribute(const Attribute& attribute) {
    if (!attribute.reference.empty())
        return "@" + attribute.reference;
    return std::visit([](const auto& content) { return describe(content); }, attribute.content);
}

std::set<std::string> valuesRead(const Graph& graph) {
    std::set<std::string> names;
    addNames(graph, false, names);
    return names;
}

std::set<std::string> valueNames(const Graph& graph) {
    std::set<std::string> names;
    addNames(graph, true, names);
    return names;
}

Graph withValuesRenamed(Graph graph, const Renames& renames) {
    for (auto* values : {&graph.inputs, &graph.outputs, &graph.values}) {
        for (Value& value : *values)
            rename(value.name, renames);
    }
    for (Initializer& initializer : graph.initializers)
        rename(initializer.name, renames);
    for (GraphNode& node : graph.nodes) {
        for (std::string& output : node.outputs)
            rename(output, renames);
    }
    return withReadsRedirected(std::move(graph), renames);
}

Graph withReadsRedirected(Graph graph, const Renames& renames) {
    if (renames.empty())
        return graph;
    for (GraphNode& node : graph.nodes) {
        for (std::string& input : node.inputs)
            rename(input, renames);
        node.changeSubgraphs([&](const Graph& body, const std::string&) { return renamedInside(body, renames); });
    }
    return graph;
}

}  // namespace ember
