#include "core/edit/onnx_opset.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/graph/attributes.h"
#include "core/graph/inference.h"
#include "core/graph/operators.h"
#include "core/graph/topology.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace ember {
namespace {

/// Before it, broadcasting was a matter of attributes.
constexpr std::int64_t oldestOpset = 7;

/// From that opset on, the attribute of these operators is the input at that place.
struct Move {
    std::string_view ops;
    std::int64_t opset;
    std::string_view attribute;
    std::size_t input;
};
constexpr Move moves[] = {
    {"Slice", 10, "starts", 1},
    {"Slice", 10, "ends", 2},
    {"Slice", 10, "axes", 3},
    {"TopK", 10, "k", 1},
    {"Clip", 11, "min", 1},
    {"Clip", 11, "max", 2},
    {"Pad", 11, "pads", 1},
    {"Pad", 11, "value", 2},
    {"Dropout", 12, "ratio", 1},
    {"Squeeze Unsqueeze ReduceSum", 13, "axes", 1},
    {"Split", 13, "split", 1},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare", 18,
     "axes", 1},
};

/// The operators whose meaning changes at that opset in a way that we do not follow.
constexpr std::pair<std::string_view, std::int64_t> breaks[] = {
    {"Scan", 9},    {"Upsample", 9},  {"Upsample", 10}, {"Resize", 11},     {"Scatter", 11},
    {"OneHot", 11}, {"RoiAlign", 16}, {"DFT", 20},      {"GridSample", 20}, {"GroupNormalization", 21},
};

class Raiser {
public:
    Raiser(const Graph& main, std::int64_t from, std::int64_t to) : m_from(from), m_to(to), m_taken(valueNames(main)) {}

    [[noreturn]] void refuse(const std::string& what) const {
        fail(ErrorCode::Unsupported,
             fmt::format("this needs opset {}, the graph has opset {}, and {}", m_to, m_from, what),
             fmt::format("Export the model again with opset {} or later.", m_to));
    }

    Graph raised(Graph graph, const GraphTypes& types) {
        m_scopes.push_back(&types);
        std::vector<GraphNode> nodes;
        for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
            GraphNode node = std::move(graph.nodes[position]);
            const auto bodies = types.bodies.find(position);
            std::size_t index = 0;
            node.changeSubgraphs([&](const Graph& body, const std::string&) {
                const bool isTyped = bodies != types.bodies.end() && index < bodies->second.size();
                return isTyped ? raised(body, bodies->second[index++]) : raised(body, {});
            });
            if (isDefaultDomain(node.domain) && !node.inputs.empty()) {
                if (findOperator(node) == nullptr)
                    refuse(fmt::format("the operator {} is unknown", node.op));
                checkMeaning(node);
                adapt(node, nodes);
            }
            nodes.push_back(std::move(node));
        }
        graph.nodes = std::move(nodes);
        m_scopes.pop_back();
        return graph;
    }

private:
    bool crosses(std::int64_t opset) const { return m_from < opset && opset <= m_to; }

    [[noreturn]] void refuseNode(const GraphNode& node) const {
        refuse(fmt::format("the {} at '{}' would mean something else there", node.op, labelOf(node)));
    }

    ValueType typeOfInput(const GraphNode& node) const {
        for (const GraphTypes* scope : std::views::reverse(m_scopes)) {
            if (const auto found = scope->values.find(node.inputs.front()); found != scope->values.end())
                return found->second;
        }
        return {};
    }

    void checkMeaning(const GraphNode& node) const {
        const Attributes attributes(node);
        const bool hasMoreOutputs = node.outputs.size() > 1;
        const bool breaksAlways = std::ranges::any_of(
            breaks, [&](const auto& each) { return each.first == node.op && crosses(each.second); });
        if (breaksAlways ||
            (node.op == "BatchNormalization" &&
             ((crosses(9) && !attributes.flag("spatial", true)) || (crosses(14) && hasMoreOutputs))) ||
            (node.op == "Dropout" && crosses(10) && hasMoreOutputs) ||
            (node.op == "ConvTranspose" && crosses(11) && attributes.has("output_shape")) ||
            (node.op == "Resize" && crosses(13) &&
             attributes.text("coordinate_transformation_mode") == "tf_half_pixel_for_nn"))
            refuseNode(node);
    }

    static void remove(GraphNode& node, std::string_view attribute) {
        std::erase_if(node.attributes, [&](const Attribute& each) { return each.name == attribute; });
    }

    Tensor inputFor(const GraphNode& node, const Attribute& attribute) const {
        if (const auto* real = std::get_if<float>(&attribute.content)) {
            const std::optional<DType> dtype = node.op == "Dropout" ? DType::F32 : dtypeOf(typeOfInput(node).element);
            if (!dtype)
                refuseNode(node);
            return tensorOf(*dtype, {}, {*real});
        }
        const auto* single = std::get_if<std::int64_t>(&attribute.content);
        const Integers list = single != nullptr ? Integers{*single} : Attributes(node).integers(attribute.name);
        return {DType::I64, {list.size()}, Bytes::copyOf(std::as_bytes(std::span(list)))};
    }

    /// `before` gains the constants that the node now reads.
    void adapt(GraphNode& node, std::vector<GraphNode>& before) {
        for (const Move& move : moves) {
            const Attribute* attribute = node.find(move.attribute);
            if (attribute == nullptr || !crosses(move.opset) || !isInWordList(node.op, move.ops))
                continue;
            std::string name = fmt::format("{}_{}", labelOf(node), move.attribute);
            while (!m_taken.insert(name).second)
                name += '_';
            before.push_back(
                {.op = "Constant", .outputs = {name}, .attributes = {{"value", inputFor(node, *attribute)}}});
            node.inputs.resize(std::max(node.inputs.size(), move.input + 1));
            node.inputs[move.input] = std::move(name);
            remove(node, move.attribute);
        }
        if (node.op == "BatchNormalization" && crosses(9))
            remove(node, "spatial");
        if (node.op == "Split" && crosses(18) && (node.inputs.size() < 2 || node.inputs[1].empty()))
            node.attributes.push_back({"num_outputs", std::ssize(node.outputs)});
        // Sizes used to come with an empty tensor of scales, and now come with none.
        if (node.op == "Resize" && crosses(13) && node.inputs.size() == 4 && !node.inputs[3].empty())
            node.inputs[2].clear();
        // These used to act on all axes from theirs on.
        if (isOneOf(node.op, {"Softmax", "LogSoftmax", "Hardmax"}) && crosses(13)) {
            const std::int64_t axis = Attributes(node).integer("axis", 1);
            const auto shape = typeOfInput(node).shape;
            if (axis != -1 && (!shape || axis != std::ssize(*shape) - 1))
                refuseNode(node);
            remove(node, "axis");
        }
    }

    std::int64_t m_from;
    std::int64_t m_to;
    std::set<std::string> m_taken;
    std::vector<const GraphTypes*> m_scopes;  ///< The innermost is last.
};

}  // namespace

Graph withOpsetRaised(const Graph& graph, std::int64_t opset, Progress& progress) {
    const std::int64_t from = graph.opsetOf("").value_or(1);
    if (from >= opset)
        return graph;
    Raiser raiser(graph, from, opset);
    if (from < oldestOpset)
        raiser.refuse("too much has changed since then");
    if (!graph.functions.empty())
        raiser.refuse("its functions are written for that");
    if (!graph.trainingState.empty())
        raiser.refuse("its training graphs are written for that");
    Graph raised = raiser.raised(graph, inferTypes(graph, {}, progress));
    for (Opset& each : raised.opsets)
        each.version = isDefaultDomain(each.domain) ? opset : each.version;
    return raised;
}

void raiseOpset(Model& model, std::int64_t opset, Progress& progress) {
    Graph graph = withOpsetRaised(*model.graph, opset, progress);
    const std::uint64_t irVersion = opset >= 23 ? 11 : opset >= 21 ? 10 : opset >= 19 ? 9 : opset >= 15 ? 8 : 7;
    for (Child& entry : model.metadata) {
        const std::uint64_t stated = unsignedOf(entry.node.get()).value_or(irVersion);
        if (entry.name != "ir_version" || stated >= irVersion)
            continue;
        entry.node = scalarNode(static_cast<std::int64_t>(irVersion));
        // Such a file had to list its weights as inputs, which would now invite callers to replace them.
        if (stated < 4)
            graph.inputs = graph.requiredInputs();
    }
    model.graph = std::make_shared<const Graph>(std::move(graph));
}

}  // namespace ember
