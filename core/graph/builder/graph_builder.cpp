#include "core/graph/builder/graph_builder.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/graph/decoding.h"
#include "core/graph/geometry.h"
#include "core/graph/inference.h"
#include "core/graph/passes/dead_nodes.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

/// Starts a value's name until `finish` gives the real one. No UTF-8 text has this byte.
constexpr char provisional = '\xff';

/// "/blocks/blocks.0/conv" for "blocks.0.conv": PyTorch's exporter writes scopes so, and graph viewers know them.
std::string scopeOfModule(std::string_view path) {
    std::string scope;
    std::string last;
    for (const std::string_view step : split(path, '.')) {
        last = parseIndex(step) && !last.empty() ? fmt::format("{}.{}", last, step) : std::string(step);
        scope += last.empty() ? "" : '/' + last;
    }
    return scope;
}

/// Every size that a node's results can depend on.
SymbolicShape sizesIn(const Wires& inputs) {
    SymbolicShape sizes;
    for (const Wire& input : inputs) {
        for (const auto* list : {&input.info.shape, &input.info.integers}) {
            if (list->has_value())
                sizes.insert(sizes.end(), list->value().begin(), list->value().end());
        }
    }
    return sizes;
}

}  // namespace

GraphBuilder::Within::Within(GraphBuilder& graph, std::string_view module)
    : m_graph(graph), m_outer(std::exchange(graph.scope, scopeOfModule(module))) {}

void GraphBuilder::claim(const std::string& name) {
    if (name.empty() || name.front() == provisional)
        fail(ErrorCode::InvalidArgument, "an input or an output has no name");
    if (!m_taken.insert(name).second)
        fail(ErrorCode::InvalidArgument, fmt::format("an input, an output or a tensor is already called '{}'", name),
             "Choose another name.");
}

std::string GraphBuilder::numbered(const std::string& stem) {
    const std::size_t use = m_uses[stem]++;
    return use == 0 ? stem : fmt::format("{}_{}", stem, use);
}

std::string GraphBuilder::claimLike(const std::string& wanted) {
    while (true) {
        if (std::string name = numbered(wanted); m_taken.insert(name).second)
            return name;
    }
}

Wire GraphBuilder::input(const std::string& name, DType dtype, SymbolicShape shape, std::string doc) {
    claim(name);
    m_latest = {name, tensorInfo(elementTypeOf(dtype), std::move(shape))};
    m_graph.inputs.push_back({name, typeOf(m_latest.info), std::move(doc)});
    return m_latest;
}

Wire GraphBuilder::weight(Initializer weight) {
    Wire wire{weight.name, tensorInfo(elementTypeOf(weight.tensor.dtype()), dimsOf(weight.tensor.shape()))};
    if (m_weights.insert(weight.name).second) {
        reserve(weight.name);
        m_graph.initializers.push_back(std::move(weight));
    }
    return wire;
}

void GraphBuilder::output(const std::string& name, const Wire& value) {
    Wire source = constant(value);
    const bool canBeRenamed = source.name.starts_with(provisional) && !m_names.contains(source.name);
    if (source.name != name && !canBeRenamed)
        source = apply("Identity", {source});
    m_names[source.name] = name;
    m_graph.outputs.push_back({source.name, typeOf(value.info)});
}

GraphNode GraphBuilder::newNode(std::string_view op, AttributeList attributes, std::size_t outputs) {
    const std::size_t dot = op.rfind('.');
    const std::string_view domain = dot == std::string_view::npos ? "" : op.substr(0, dot);
    op.remove_prefix(domain.empty() ? 0 : dot + 1);
    GraphNode node{.name = fmt::format("{}/{}", scope, op), .op = std::string(op), .attributes = std::move(attributes)};
    node.domain = domain;
    while (node.outputs.size() < outputs)
        node.outputs.push_back(provisional + std::to_string(++m_serial));
    return node;
}

void GraphBuilder::add(GraphNode node) {
    m_options.nodes.check(m_graph.nodes.size() + 1);
    m_graph.nodes.push_back(std::move(node));
    m_lines.push_back(line);
}

Wires GraphBuilder::applyForMany(std::string_view op, const Wires& inputs, AttributeList attributes,
                                 std::size_t outputs) {
    GraphNode node = newNode(op, std::move(attributes), outputs);
    std::vector<const ValueInfo*> given;
    for (const Wire& input : inputs) {
        node.inputs.push_back(input.isGiven() && input.name.empty() ? constant(input).name : input.name);
        given.push_back(input.isGiven() ? &input.info : nullptr);
    }
    for (; !given.empty() && given.back() == nullptr; given.pop_back())
        node.inputs.pop_back();

    Wires results;
    for (ValueInfo& info : inferNode(node, m_options.opset, given)) {
        if (!info.shape)
            fail(ErrorCode::InvalidArgument, fmt::format("the rank of what {} gives here cannot be worked out", op));
        for (SymbolicDim& size : *info.shape) {
            if (size.isUnknown())
                size = sizeDependingOn(sizesIn(inputs));
        }
        results.push_back({node.outputs[results.size()], std::move(info)});
    }
    if (m_options.notesTies)
        noteTies(node, inputs, results.front());
    add(std::move(node));
    m_latest = results.front();
    return results;
}

Wire GraphBuilder::apply(std::string_view op, const Wires& inputs, AttributeList attributes) {
    return std::move(applyForMany(op, inputs, std::move(attributes), 1).front());
}

SymbolicDim GraphBuilder::sizeDependingOn(const SymbolicShape& sizes) {
    return SymbolicDim::nameless(++m_serial, sizes);
}

Wire GraphBuilder::constant(const Wire& literal) {
    if (!literal.name.empty())
        return literal;
    GraphNode node = newNode("Constant", {{"value", tensorOfLiteral(literal)}}, 1);
    Wire wire{node.outputs.front(), literal.info};
    add(std::move(node));
    return wire;
}

Wire GraphBuilder::constant(DType dtype, const Shape& shape, const std::function<double(std::int64_t)>& valueAt) {
    std::uint64_t elements = 1;
    for (const std::uint64_t size : shape) {
        m_options.constantElements.check(size);
        m_options.constantElements.check(elements *= size);
    }
    m_options.constantElements.check(m_constantElements += elements);
    std::vector<double> values(elements);
    for (std::int64_t position = 0; position < std::ssize(values); ++position)
        values[position] = valueAt(position);
    return constant(tensorLiteral(tensorOf(dtype, shape, values)));
}

Wire GraphBuilder::scalar(double value, DType dtype) {
    return constant(dtype, {}, [value](std::int64_t) { return value; });
}

void GraphBuilder::nameNodes() {
    const auto rename = [this](std::string& value) {
        if (value.starts_with(provisional))
            value = m_names.at(value);
    };
    for (GraphNode& node : m_graph.nodes) {
        const std::string stem = node.name;
        node.name = isVerbose() ? numbered(stem) : claimLike(stem);
        for (std::size_t index = 0; std::string & output : node.outputs) {
            if (isVerbose())
                m_names.try_emplace(output, claimLike(fmt::format("{}_output_{}", node.name, index)));
            else
                m_names.try_emplace(output, index == 0 ? node.name : claimLike(stem));
            rename(output);
            ++index;
        }
        for (std::string& input : node.inputs)
            rename(input);
    }
    for (Value& output : m_graph.outputs)
        rename(output.name);
}

GraphBuilder::Built GraphBuilder::finish(std::string name) {
    m_graph.name = std::move(name);
    m_graph.opsets = {{"", m_options.opset}};
    if (std::ranges::count(m_graph.nodes, decoding::domain, &GraphNode::domain) > 0)
        m_graph.opsets.push_back({std::string(decoding::domain), 1});
    const bool isWhole = hasOutputs();
    if (!isWhole && m_latest.isGiven())
        m_graph.outputs = {{m_latest.name, typeOf(m_latest.info)}};
    if (!isVerbose())
        nameNodes();
    const std::vector<bool> kept = isWhole ? removeDeadNodes(m_graph) : std::vector(m_lines.size(), true);
    if (isVerbose())
        nameNodes();
    if (isWhole) {
        const std::set<std::string> read = valuesRead(m_graph);
        std::erase_if(m_graph.initializers, [&](const Initializer& weight) { return !read.contains(weight.name); });
    }
    Built built{std::move(m_graph), {}};
    for (std::size_t node = 0; node < kept.size(); ++node) {
        if (kept[node])
            built.lines.push_back(m_lines[node]);
    }
    return built;
}

}  // namespace ember
