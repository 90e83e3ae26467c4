#include "core/runtime/decoding/exported_graph.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/graph/decoding.h"
#include "core/graph/inference.h"
#include "core/graph/operators.h"
#include "core/graph/passes/dead_nodes.h"
#include "core/graph/weights/graph_tensors.h"
#include "core/model/hub.h"
#include "core/runtime/engine/runnable.h"
#include "core/tensor/views.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace ember::runtime {
namespace {

/// What the values that we add start with.
const std::string ours = "emberscope.";

const Value* named(const std::vector<Value>& values, std::string_view name) {
    const auto found = std::ranges::find(values, name, &Value::name);
    return found != values.end() ? &*found : nullptr;
}

const std::string& portAt(const std::vector<std::string>& ports, std::size_t index) {
    static const std::string none;
    return index < ports.size() ? ports[index] : none;
}

bool isGroupQuery(const GraphNode& node) {
    return node.domain == microsoftDomain && node.op == "GroupQueryAttention";
}

Tensor listOf(const Integers& numbers) {
    return {DType::I64, {numbers.size()}, Bytes::copyOf(std::as_bytes(std::span(numbers)))};
}

void widen(Tensor& tensor) {
    if (tensor.dtype() == DType::F16)
        tensor = cast(tensor, DType::F32);
}

/// Matrices still stay f16 in memory, as their casts are lazy.
void widenHalves(Graph& graph) {
    graph.values.clear();
    for (Initializer& weight : graph.initializers)
        widen(weight.tensor);
    for (auto* values : {&graph.inputs, &graph.outputs}) {
        for (Value& value : *values)
            value.type.element = value.type.element == ElementType::F16 ? ElementType::F32 : value.type.element;
    }
    for (GraphNode& node : graph.nodes) {
        for (Attribute& attribute : node.attributes) {
            auto* number = std::get_if<std::int64_t>(&attribute.content);
            if (auto* tensor = std::get_if<Tensor>(&attribute.content))
                widen(*tensor);
            else if (number != nullptr && *number == idOf(ElementType::F16) &&
                     isOneOf(attribute.name, {"to", "dtype", "output_dtype"}))
                *number = idOf(ElementType::F32);
        }
    }
}

/// An If whose names would clash with the graph's stays as it is.
void inlineBranch(Graph& graph, bool hasPast) {
    const auto choice = std::ranges::find_if(graph.nodes, [](const GraphNode& node) {
        return qualifiedOp(node) == "If" && portAt(node.inputs, 0) == branchInput;
    });
    if (choice == graph.nodes.end())
        return;
    const GraphNode& node = *choice;
    const Graph& body = Attributes(node).graph(hasPast ? "then_branch" : "else_branch");
    if (body.outputs.size() != node.outputs.size())
        return;
    Graph rest = graph;
    const auto place = rest.nodes.erase(rest.nodes.begin() + (choice - graph.nodes.begin())) - rest.nodes.begin();
    rest.outputs.clear();
    std::set<std::string> taken;
    for (const GraphNode& each : rest.nodes)
        taken.insert(each.outputs.begin(), each.outputs.end());
    for (const Initializer& each : rest.initializers)
        taken.insert(each.name);
    std::vector<GraphNode> nodes = body.nodes;
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
        if (body.outputs[index].name != node.outputs[index])
            nodes.push_back({.op = "Identity", .inputs = {body.outputs[index].name}, .outputs = {node.outputs[index]}});
    }
    const auto isNew = [&](const std::string& name) { return name.empty() || taken.insert(name).second; };
    if (!std::ranges::all_of(body.initializers, isNew, &Initializer::name) ||
        !std::ranges::all_of(nodes, [&](const GraphNode& each) { return std::ranges::all_of(each.outputs, isNew); }))
        return;
    rest.nodes.insert(rest.nodes.begin() + place, nodes.begin(), nodes.end());
    rest.initializers.insert(rest.initializers.end(), body.initializers.begin(), body.initializers.end());
    rest.outputs = std::move(graph.outputs);
    graph = std::move(rest);
}

/// Exporters name a weight a second time with Identity, behind which a product would not see it as one.
Graph withoutAliases(Graph graph) {
    std::unordered_map<std::string_view, const Tensor*> weights;
    for (const Initializer& each : graph.initializers)
        weights[each.name] = &each.tensor;
    Renames aliases;
    for (const GraphNode& node : graph.nodes) {
        const auto weight = weights.find(portAt(node.inputs, 0));
        if (weight == weights.end() || node.outputs.size() != 1)
            continue;
        const std::string op = qualifiedOp(node);
        if (op == "Identity" || (op == "Cast" && Attributes(node).elementType("to") == elementTypeOf(*weight->second)))
            aliases[node.outputs[0]] = node.inputs[0];
    }
    return withReadsRedirected(std::move(graph), aliases);
}

GraphNode lastTokenOf(const std::string& source, const std::string& result) {
    return {.op = "Gather",
            .inputs = {source, ours + "last"},
            .outputs = {result},
            .attributes = {{"axis", std::int64_t{1}}}};
}

/// Spares the head all tokens but the last, where only it and functions of single logits lie behind them.
void narrowHead(Graph& graph, std::string value) {
    std::unordered_map<std::string_view, std::size_t> makers;
    std::unordered_map<std::string_view, std::size_t> readers;
    std::set<std::string_view> constants;
    for (const Initializer& each : graph.initializers)
        constants.insert(each.name);
    for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
        const GraphNode& node = graph.nodes[position];
        const bool isConstant =
            isOneOf(qualifiedOp(node), {"Constant", "Transpose", "DequantizeLinear"}) &&
            std::ranges::all_of(node.inputs, [&](const auto& name) { return constants.contains(name); });
        for (const std::string& name : node.inputs)
            ++readers[name];
        for (const std::string& name : node.outputs) {
            makers[name] = position;
            if (isConstant)
                constants.insert(name);
        }
    }
    for (std::size_t depth = 0; depth < 8 && makers.contains(value) && readers[value] == 1; ++depth) {
        const std::size_t position = makers[value];
        GraphNode& node = graph.nodes[position];
        const auto varies = [&](const std::string& name) { return !name.empty() && !constants.contains(name); };
        if (std::ranges::count_if(node.inputs, varies) != 1)
            return;
        const std::string op = qualifiedOp(node);
        if (isOneOf(op, {"MatMul", "com.microsoft.MatMulNBits"}) && varies(node.inputs[0])) {
            const std::string source = std::exchange(node.inputs[0], ours + "last state");
            graph.nodes.insert(graph.nodes.begin() + static_cast<std::ptrdiff_t>(position),
                               lastTokenOf(source, ours + "last state"));
            return;
        }
        if (!isOneOf(op, {"Add", "Cast", "Div", "Identity", "Mul", "Tanh"}))
            return;
        value = *std::ranges::find_if(node.inputs, varies);
    }
}

/// Writes each GroupQueryAttention as a CachedAttention, with the nodes that split and rotate its inputs.
class CacheRewrite {
public:
    explicit CacheRewrite(Graph& graph) : m_graph(graph) {
        Progress unwatched;
        m_types = inferTypes(graph, {}, unwatched);
    }

    /// False where one of them cannot be.
    bool run() {
        for (const GraphNode& node : std::exchange(m_graph.nodes, {})) {
            if (!isGroupQuery(node))
                m_graph.nodes.push_back(node);
            else if (!replace(node))
                return false;
        }
        return m_slots > 0;
    }

private:
    std::optional<Index> widthOf(const std::string& value) const {
        const auto& shape = m_types.typeOf(value).shape;
        return shape && !shape->empty() && shape->back().size ? std::optional<Index>(*shape->back().size)
                                                              : std::nullopt;
    }

    bool isCached(const GraphNode& node, std::size_t output) const {
        const Value* present = presentOf(m_graph, portAt(node.inputs, output + 2));
        return present != nullptr && present->name == portAt(node.outputs, output);
    }

    /// Empty for none, and nothing where they are no weight.
    std::optional<std::vector<float>> sinksOf(const GraphNode& node, Index heads) const {
        if (portAt(node.inputs, 11).empty())
            return std::vector<float>(Attributes(node).flag("smooth_softmax") ? heads : 0);
        const auto weight = std::ranges::find(m_graph.initializers, node.inputs[11], &Initializer::name);
        if (weight == m_graph.initializers.end() || std::cmp_not_equal(weight->tensor.elementCount(), heads))
            return std::nullopt;
        std::vector<float> sinks(heads);
        Scratch scratch;
        weight->tensor.readValues(0, sinks, scratch);
        return sinks;
    }

    bool replace(const GraphNode& node) {
        const Attributes attributes(node);
        const Index heads = attributes.integer("num_heads");
        const Index groups = attributes.integer("kv_num_heads");
        const Index window = attributes.integer("local_window_size", -1);
        const bool rotates = attributes.flag("do_rotary");
        // Inference has accepted the heads where it knows the width.
        const std::optional<Index> width = widthOf(portAt(node.outputs, 0));
        const std::optional<Index> pairs = widthOf(portAt(node.inputs, 7));
        if (!width || (rotates && !pairs) || !isCached(node, 1) || !isCached(node, 2) || window == 0 ||
            !portAt(node.inputs, 10).empty() || !attributes.flag("causal", true))
            return false;
        const std::optional<std::vector<float>> sinks = sinksOf(node, heads);
        if (!sinks)
            return false;

        const std::string prefix = ours + std::to_string(m_slots);
        std::vector<std::string> parts(node.inputs.begin(), node.inputs.begin() + 3);
        if (parts[1].empty()) {
            const Index shared = *width / heads * groups;
            parts = {prefix + ".queries", prefix + ".keys", prefix + ".values"};
            m_graph.initializers.push_back({prefix + ".widths", listOf({*width, shared, shared})});
            m_graph.nodes.push_back({.name = node.name,
                                     .op = "Split",
                                     .inputs = {node.inputs[0], prefix + ".widths"},
                                     .outputs = parts,
                                     .attributes = {{"axis", Index{2}}}});
        }
        const std::string positions =
            portAt(node.inputs, 9).empty() ? std::string(decoding::positions) : node.inputs[9];
        for (std::size_t index = 0; rotates && index < 2; ++index) {
            const std::string source = std::exchange(parts[index], prefix + ".rotated." + std::to_string(index));
            m_graph.nodes.push_back({.name = node.name,
                                     .op = "RotaryEmbedding",
                                     .domain = std::string(microsoftDomain),
                                     .inputs = {source, positions, node.inputs[7], portAt(node.inputs, 8)},
                                     .outputs = {parts[index]},
                                     .attributes = {{"interleaved", attributes.integer("rotary_interleaved", 0)},
                                                    {"num_heads", index == 0 ? heads : groups},
                                                    {"rotary_embedding_dim", 2 * *pairs}}});
        }
        GraphNode cached{.name = node.name,
                         .op = std::string(decoding::attention),
                         .domain = std::string(decoding::domain),
                         .inputs = parts,
                         .outputs = {node.outputs[0]},
                         .attributes = {{"q_num_heads", heads},
                                        {"kv_num_heads", groups},
                                        {"layer", m_slots},
                                        {"slot", m_slots},
                                        {"window", std::max<Index>(window, 0)},
                                        {"softcap", attributes.real("softcap", 0)},
                                        {"sinks", *sinks}}};
        if (const float scale = attributes.real("scale", 0); scale != 0)
            cached.attributes.push_back({"scale", scale});
        m_graph.nodes.push_back(std::move(cached));
        ++m_slots;
        return true;
    }

    Graph& m_graph;
    GraphTypes m_types;
    Index m_slots = 0;
};

bool hasCausalConfig(const Model& model) {
    const NodePtr config = attempt([&] { return hubJson(model, "config.json"); }).value_or(nullptr);
    const Node* classes = config ? config->find("architectures") : nullptr;
    const std::string* name = classes != nullptr ? textOf(classes->find("0")) : nullptr;
    return name != nullptr && (name->ends_with("ForCausalLM") || *name == "GPT2LMHeadModel");
}

}  // namespace

bool isExportedDecoder(const Model& model) {
    const Value* logits = model.graph ? named(model.graph->outputs, decoding::logits) : nullptr;
    if (logits == nullptr || named(model.graph->inputs, decoding::ids) == nullptr)
        return false;
    if (std::ranges::any_of(model.graph->outputs, [](const Value& each) { return each.name.starts_with("present"); }))
        return true;
    // Without a cache, a model that fills masks or tags tokens has the same inputs and outputs.
    return (!logits->type.shape || logits->type.shape->size() == 3) &&
           (named(model.graph->inputs, "encoder_hidden_states") != nullptr || hasCausalConfig(model));
}

const Value* presentOf(const Graph& graph, std::string_view input) {
    for (const std::string_view start : {"past_key_values", "past"}) {
        const Value* present = input.starts_with(start)
                                   ? named(graph.outputs, "present" + std::string(input.substr(start.size())))
                                   : nullptr;
        if (present != nullptr)
            return present;
    }
    return nullptr;
}

Graph graphForSteps(const Model& model) {
    Graph graph = withEachGraphChanged(runnableGraphOf(model), [](Graph& each, const Graph&, const std::string&) {
        widenHalves(each);
        for (Initializer& weight : each.initializers)
            weight.tensorId = TensorId::None;
        for (GraphNode& node : each.nodes) {
            node.tensorId = TensorId::None;
            if (isGroupQuery(node))
                std::erase_if(node.attributes, [](const Attribute& one) { return one.name == "sliding_window_cache"; });
        }
    });
    graph.inputs = graph.requiredInputs();
    return graph;
}

Graph stepOf(Graph graph, bool hasPast) {
    inlineBranch(graph, hasPast);
    const std::string logits(decoding::logits);
    std::vector<Value> outputs = graph.outputs;
    graph = withValuesRenamed(withoutAliases(std::move(graph)), {{logits, ours + logits}});
    graph.initializers.push_back({ours + "last", listOf({-1})});
    graph.nodes.push_back(lastTokenOf(ours + logits, logits));
    const auto& declared = named(outputs, logits)->type.shape;
    require(!declared || declared->size() == 3, "its logits must be [batch, tokens, vocabulary]");
    std::erase_if(outputs, [&](const Value& each) { return !each.name.starts_with("present"); });
    outputs.insert(outputs.begin(), {logits});
    graph.outputs = std::move(outputs);
    removeDeadNodes(graph);
    narrowHead(graph, ours + logits);
    return graph;
}

std::optional<Graph> withCacheInPlace(Graph step) {
    if (step.opsetOf("").value_or(1) < 13 || std::ranges::none_of(step.nodes, isGroupQuery) ||
        !CacheRewrite(step).run())
        return std::nullopt;
    step.outputs.resize(1);
    for (const std::string_view name : {decoding::residuals, decoding::lens}) {
        step.nodes.push_back({.op = "Identity", .inputs = {step.outputs[0].name}, .outputs = {std::string(name)}});
        step.outputs.push_back({std::string(name)});
    }
    removeDeadNodes(step);
    const std::set<std::string> read = valuesRead(step);
    std::set<std::string> made;
    for (const GraphNode& node : step.nodes)
        made.insert(node.outputs.begin(), node.outputs.end());
    // Another node may read a present, which nothing gives any more.
    if (std::ranges::any_of(read,
                            [&](const auto& name) { return name.starts_with("present") && !made.contains(name); }))
        return std::nullopt;
    for (const Value& input : step.inputs) {
        const auto& shape = input.type.shape;
        const bool isRow = input.type.element == ElementType::I64 && shape && shape->size() == 2 && !shape->back().size;
        if (read.contains(input.name) && !(isRow && isOneOf(input.name, {decoding::ids, decoding::positions})))
            return std::nullopt;
    }
    step.inputs = {{std::string(decoding::ids)}, {std::string(decoding::positions)}};
    return step;
}

Model modelOfStep(const Model& original, Graph step) {
    const std::set<std::string> read = valuesRead(step);
    std::erase_if(step.initializers, [&](const Initializer& each) { return !read.contains(each.name); });
    Children weights;
    for (const Initializer& each : step.initializers)
        weights.push_back({each.name, paramNode(each.tensor)});
    return {.origin = original.origin,
            .tree = groupNode(NodeKind::Struct, std::move(weights)),
            .graph = std::make_shared<const Graph>(std::move(step))};
}

}  // namespace ember::runtime
