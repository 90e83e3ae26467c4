#include "core/codegen/fusion.h"

#include "core/base/error.h"
#include "core/base/transformed.h"
#include "core/graph/attributes.h"
#include "core/graph/operators.h"
#include "core/graph/passes/patterns.h"

#include <algorithm>

namespace ember::codegen {
namespace {

class Fuser final : PatternMatcher<Step, std::string> {
public:
    /// `list` is the steps of the main graph or of a body.
    Fuser(const Steps& steps, std::vector<Step>& list, const std::vector<std::string>& outputs)
        : m_steps(steps), m_list(list) {
        for (const std::string& output : outputs)
            ++m_reads[output];
        for (Step& step : list) {
            for (const std::string_view name : valuesReadBy(step))
                ++m_reads[std::string(name)];
            if (isUsable(step))
                m_producers[step.node.outputs[0]] = &step;
        }
    }

    void run() {
        for (Step& step : m_list) {
            for (Body& body : step.bodies)
                Fuser(m_steps, body.steps, body.outputs).run();
            if (!isUsable(step) || step.node.inputs.size() != 2)
                continue;
            for (const std::size_t side : {0, 1}) {
                const std::string one = step.node.inputs[side];
                const std::string other = step.node.inputs[1 - side];
                // A malformed attribute only means that this is not the pattern.
                if (attempt([&] { return fuse(step, one, other); }).value_or(false))
                    break;
            }
        }
        std::erase_if(m_list, [](const Step& step) { return step.nodes.empty(); });
    }

private:
    static bool isUsable(const Step& step) {
        return step.fault.empty() && isDefaultDomain(step.node.domain) && !step.node.outputs.empty() &&
               step.node.find("broadcast") == nullptr;
    }

    bool fuse(Step& step, const std::string& one, const std::string& other) {
        if (step.node.op == "Add")
            return addBias(step, one, other);
        return step.node.op == "Mul" && (layerNorm(step, one, other) || activation(step));
    }

    const Step* makerOf(const std::string& value, std::size_t readers) const override {
        const auto found = m_producers.find(value);
        return found != m_producers.end() && m_reads.at(value) == readers ? found->second : nullptr;
    }
    std::string_view opOf(const Step& step) const override { return step.node.op; }
    const GraphNode& nodeOf(const Step& step) const override { return step.node; }
    const std::vector<std::string>& inputsOf(const Step& step) const override { return step.node.inputs; }

    std::optional<double> scalarOf(const std::string& value) const override {
        const Known& known = m_steps[value];
        const bool isScalar = known.constant && known.constant->elementCount() == 1 && known.constant->rank() <= 1;
        return isScalar ? std::optional(valuesOf(*known.constant)[0]) : std::nullopt;
    }

    bool averagesLastAxis(const Step& mean) const override {
        const std::optional<SymbolicShape>& shape = m_steps[mean.node.outputs[0]].info.shape;
        const Integers axes = Attributes(mean.node).integers("axes");
        const double listed = axes.size() == 1 ? static_cast<double>(axes[0]) : NAN;
        const double axis = mean.node.inputs.size() > 1 ? scalarOf(mean.node.inputs[1]).value_or(NAN) : listed;
        return shape && Attributes(mean.node).flag("keepdims", true) && (axis == -1 || axis == std::ssize(*shape) - 1);
    }

    /// Whether a constant has one number for each entry of an axis of `value`, counted from the end.
    bool liesAlong(const std::string& constant, const std::string& value, std::size_t fromEnd) const {
        const std::optional<Tensor>& tensor = m_steps[constant].constant;
        const std::optional<SymbolicShape>& shape = m_steps[value].info.shape;
        if (!tensor || !shape || tensor->rank() <= fromEnd || tensor->rank() > shape->size())
            return false;
        const std::uint64_t length = tensor->shape()[tensor->rank() - 1 - fromEnd];
        return length == tensor->elementCount() &&
               (*shape)[shape->size() - 1 - fromEnd].is(static_cast<std::int64_t>(length));
    }

    /// `last` becomes `node`, and takes over what the parts stood for.
    bool replace(Step& last, GraphNode node, const Parts& parts) {
        Nodes nodes;
        const auto takeOver = [&](const Step& part) {
            addNodes(nodes, part.nodes);
            for (const std::string& input : part.node.inputs) {
                addNodes(nodes, m_steps[input].nodes);
                --m_reads[input];
            }
        };
        for (const Step* part : parts) {
            takeOver(*part);
            m_list[part - m_list.data()].nodes.clear();
        }
        takeOver(last);
        for (const std::string& input : node.inputs)
            ++m_reads[input];
        node.outputs = last.node.outputs;
        last = {std::move(node), std::move(nodes), last.opset, parts.front()->first};
        return true;
    }

    bool addBias(Step& add, const std::string& product, const std::string& bias) {
        for (const std::string_view op : {"MatMul", "Conv", "LayerNormalization"}) {
            const Step* layer = maker(product, op);
            if (layer == nullptr || layer->node.inputs.size() != 2)
                continue;
            const std::optional<Tensor>& weight = m_steps[layer->node.inputs[1]].constant;
            if (!weight || weight->kind() != Kind::Float || (op == "MatMul" && weight->rank() != 2) ||
                (op == "LayerNormalization" && (weight->rank() != 1 || layer->node.outputs.size() > 1)) ||
                !liesAlong(bias, product, op == "Conv" ? weight->rank() - 2 : 0))
                return false;
            GraphNode node = layer->node;
            node.inputs.push_back(bias);
            return replace(add, std::move(node), {layer});
        }
        return false;
    }

    bool layerNorm(Step& mul, const std::string& normed, const std::string& gamma) {
        const Step* division = maker(normed, "Div");
        std::optional<Match> match = division != nullptr ? layerNormEndingAt(*division) : std::nullopt;
        if (!match || !liesAlong(gamma, normed, 0) || m_steps[gamma].constant->rank() != 1)
            return false;
        std::ranges::sort(match->parts);
        return replace(mul,
                       {.op = "LayerNormalization",
                        .inputs = {match->input, gamma},
                        .attributes = {{"epsilon", static_cast<float>(match->parameter)}}},
                       match->parts);
    }

    bool activation(Step& mul) {
        const std::optional<Match> match = activationEndingAt(mul);
        const bool isGelu = match && match->layer == SpelledOut::GeluErf;
        if (!isGelu && !(match && match->layer == SpelledOut::Swish && match->parameter == 1))
            return false;
        return replace(mul, {.op = isGelu ? "Gelu" : "Swish", .inputs = {match->input}},
                       Parts(match->parts.rbegin(), match->parts.rend() - 1));
    }

    const Steps& m_steps;
    std::vector<Step>& m_list;
    std::unordered_map<std::string, const Step*> m_producers;
    std::unordered_map<std::string, std::size_t> m_reads;
};

}  // namespace

void fuseLayers(Steps& steps, const Graph& graph) {
    Fuser(steps, steps.steps, transformed(graph.outputs, &Value::name)).run();
}

}  // namespace ember::codegen
