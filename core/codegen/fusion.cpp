#include "core/base/error.h"
#include "core/codegen/steps.h"
#include "core/graph/attributes.h"
#include "core/graph/operators.h"
#include "core/graph/topology.h"
#include "core/tensor/views.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ember::codegen {
namespace {

/// Matches patterns from their last node backwards. A pattern holds only if nothing outside it reads a value inside.
class Fuser {
public:
    Fuser(Steps& steps, const Graph& graph) : m_steps(steps) {
        for (const Value& output : graph.outputs)
            ++m_reads[output.name];
        for (Step& step : steps.steps) {
            for (const std::string& name : step.node.inputs)
                ++m_reads[name];
            if (!step.node.subgraphs().empty()) {
                for (const std::string_view name : valuesNeededBy(step.node))
                    ++m_reads[std::string(name)];
            }
            if (isUsable(step))
                m_producers[step.node.outputs[0]] = &step;
        }
    }

    void run() {
        for (Step& step : m_steps.steps) {
            if (!isUsable(step) || step.node.inputs.size() != 2 || step.node.find("broadcast") != nullptr)
                continue;
            for (const std::size_t side : {0, 1}) {
                const std::string one = step.node.inputs[side];
                const std::string other = step.node.inputs[1 - side];
                // A malformed attribute only means that this is not the pattern.
                if (attempt([&] { return fuse(step, one, other); }).value_or(false))
                    break;
            }
        }
        std::erase_if(m_steps.steps, [](const Step& step) { return step.nodes.empty(); });
    }

private:
    static bool isUsable(const Step& step) {
        return step.fault.empty() && isDefaultDomain(step.node.domain) && !step.node.outputs.empty();
    }

    bool fuse(Step& step, const std::string& one, const std::string& other) {
        if (step.node.op == "Add")
            return addBias(step, one, other);
        return step.node.op == "Mul" &&
               (layerNorm(step, one, other) || gelu(step, one, other) || swish(step, one, other));
    }

    /// The step that gives `value`, if it has that operator and the value is read that often.
    Step* producer(const std::string& value, std::string_view op, std::size_t reads = 1) {
        const auto found = m_producers.find(value);
        return found != m_producers.end() && found->second->node.op == op && m_reads[value] == reads ? found->second
                                                                                                     : nullptr;
    }

    std::optional<double> scalarOf(const std::string& value) const {
        const Known& known = m_steps[value];
        const bool isScalar = known.constant && known.constant->elementCount() == 1 && known.constant->rank() <= 1;
        return isScalar ? std::optional(valuesOf(*known.constant)[0]) : std::nullopt;
    }

    bool isAbout(const std::string& value, double number) const {
        return std::abs(scalarOf(value).value_or(INFINITY) - number) < 1e-6;
    }

    /// The input of a step beside the constant `number`, or an empty name.
    std::string beside(const Step* step, double number) const {
        for (std::size_t side = 0; step != nullptr && side < 2; ++side) {
            if (isAbout(step->node.inputs.at(side), number))
                return step->node.inputs.at(1 - side);
        }
        return {};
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
    bool replace(Step& last, GraphNode node, std::initializer_list<Step*> parts) {
        Nodes nodes;
        const auto takeOver = [&](const Step& part) {
            addNodes(nodes, part.nodes);
            for (const std::string& input : part.node.inputs) {
                addNodes(nodes, m_steps[input].nodes);
                --m_reads[input];
            }
        };
        for (Step* part : parts) {
            takeOver(*part);
            part->nodes.clear();
        }
        takeOver(last);
        for (const std::string& input : node.inputs)
            ++m_reads[input];
        node.outputs = last.node.outputs;
        last = {std::move(node), std::move(nodes)};
        return true;
    }

    bool addBias(Step& add, const std::string& product, const std::string& bias) {
        for (const std::string_view op : {"MatMul", "Conv", "LayerNormalization"}) {
            Step* layer = producer(product, op);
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

    Step* meanOfLastAxis(const std::string& value) {
        Step* mean = producer(value, "ReduceMean");
        if (mean == nullptr || !m_steps[value].info.shape || !Attributes(mean->node).flag("keepdims", true))
            return nullptr;
        const Integers axes = Attributes(mean->node).integers("axes");
        const std::optional<double> axis = mean->node.inputs.size() > 1 ? scalarOf(mean->node.inputs[1])
                                           : axes.size() == 1           ? std::optional<double>(axes[0])
                                                                        : std::nullopt;
        return axis == -1 || axis == std::ssize(*m_steps[value].info.shape) - 1 ? mean : nullptr;
    }

    /// (x - mean) / sqrt(mean((x - mean)²) + epsilon) · gamma
    bool layerNorm(Step& mul, const std::string& normed, const std::string& gamma) {
        Step* div = producer(normed, "Div");
        if (div == nullptr || !liesAlong(gamma, normed, 0) || m_steps[gamma].constant->rank() != 1)
            return false;
        const std::string& centred = div->node.inputs.at(0);
        Step* sub = producer(centred, "Sub", 2);
        Step* root = producer(div->node.inputs.at(1), "Sqrt");
        Step* add = root != nullptr ? producer(root->node.inputs.at(0), "Add") : nullptr;
        if (sub == nullptr || add == nullptr)
            return false;
        const std::optional<double> epsilon = scalarOf(add->node.inputs.at(1));
        Step* mean = meanOfLastAxis(sub->node.inputs.at(1));
        Step* variance = meanOfLastAxis(add->node.inputs.at(0));
        Step* square = variance != nullptr ? producer(variance->node.inputs.at(0), "Pow") : nullptr;
        if (!epsilon || mean == nullptr || square == nullptr || mean->node.inputs.at(0) != sub->node.inputs[0] ||
            square->node.inputs.at(0) != centred || !isAbout(square->node.inputs.at(1), 2))
            return false;
        return replace(mul,
                       {.op = "LayerNormalization",
                        .inputs = {sub->node.inputs[0], gamma},
                        .attributes = {{"epsilon", static_cast<float>(*epsilon)}}},
                       {mean, sub, square, variance, add, root, div});
    }

    /// The product of x, 0.5 and erf(x / √2) + 1, in any order.
    bool gelu(Step& mul, const std::string& product, const std::string& third) {
        Step* inner = producer(product, "Mul");
        if (inner == nullptr)
            return false;
        std::array factors{inner->node.inputs.at(0), inner->node.inputs.at(1), third};
        std::ranges::sort(factors);
        do {
            Step* add = producer(factors[2], "Add");
            Step* erf = producer(beside(add, 1), "Erf");
            if (erf == nullptr || !isAbout(factors[1], 0.5))
                continue;
            Step* div = producer(erf->node.inputs.at(0), "Div");
            Step* scale = producer(erf->node.inputs.at(0), "Mul");
            if ((div != nullptr && div->node.inputs.at(0) == factors[0] &&
                 isAbout(div->node.inputs.at(1), std::numbers::sqrt2)) ||
                beside(scale, 1 / std::numbers::sqrt2) == factors[0])
                return replace(mul, {.op = "Gelu", .inputs = {factors[0]}},
                               {div != nullptr ? div : scale, erf, add, inner});
        } while (std::ranges::next_permutation(factors).found);
        return false;
    }

    bool swish(Step& mul, const std::string& gate, const std::string& x) {
        Step* sigmoid = producer(gate, "Sigmoid");
        return sigmoid != nullptr && sigmoid->node.inputs.at(0) == x &&
               replace(mul, {.op = "Swish", .inputs = {x}}, {sigmoid});
    }

    Steps& m_steps;
    std::unordered_map<std::string, Step*> m_producers;
    std::unordered_map<std::string, std::size_t> m_reads;
};

}  // namespace

void fuseLayers(Steps& steps, const Graph& graph) {
    Fuser(steps, graph).run();
}

}  // namespace ember::codegen
