#include "core/graph/passes/constant_folding.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/graph/assumptions.h"
#include "core/graph/geometry.h"
#include "core/graph/inference.h"
#include "core/graph/operators.h"
#include "core/graph/passes/dead_nodes.h"
#include "core/graph/topology.h"
#include "core/tensor/views.h"

#include <algorithm>
#include <unordered_set>

namespace ember::folding {
namespace {

bool isRandom(const GraphNode& node) {
    return node.op.starts_with("Random") || isOneOf(node.op, {"Bernoulli", "Multinomial"});
}

/// A call of these says more than a table of their values, and needs no room in the record.
bool isGenerator(const GraphNode& node) {
    return isOneOf(node.op, {"ConstantOfShape", "Range"});
}

bool isSmallAndZero(const Tensor& tensor) {
    return tensor.hasValues() && tensor.elementCount() <= Tensor::chunkLength &&
           std::ranges::all_of(valuesOf(tensor), [](double value) { return value == 0; });
}

std::optional<Tensor> knownIntegers(const ValueInfo& info) {
    const std::optional<Shape> shape = fixedShapeOf(info);
    const std::optional<DType> dtype = dtypeOf(info.element);
    if (!info.integers || !shape || !dtype)
        return std::nullopt;
    std::vector<std::byte> bytes;
    for (const SymbolicDim& element : *info.integers) {
        if (!element.number())
            return std::nullopt;
        const auto raw = std::as_bytes(std::span(&*element.number(), 1));
        bytes.insert(bytes.end(), raw.begin(), raw.end());
    }
    return cast(Tensor(DType::I64, *shape, Bytes::owning(std::move(bytes))), *dtype);
}

class Folder {
public:
    Folder(const Graph& graph, Evaluator evaluate, Progress& progress)
        : m_graph(graph), m_evaluate(evaluate), m_progress(progress) {
        m_result.opset = graph.opsetOf("").value_or(newestOpset);
        for (const Initializer& each : graph.initializers) {
            Known& known = m_result.values[each.name];
            known = {infoOf(each.tensor), each.tensor, each.name};
            known.isZero = each.tensor.rank() == 3 && isSmallAndZero(each.tensor);
            known.info.element = elementTypeOf(each.tensor.dtype());
        }
        for (const Value& input : graph.requiredInputs())
            m_result.values[input.name] = {named(infoOf(input.type))};
        for (const auto* values : {&graph.values, &graph.outputs}) {
            for (const Value& value : *values)
                m_declared[value.name] = &value.type;
        }
    }

    Steps run() {
        m_progress.begin("Working out constants", m_graph.nodes.size());
        const std::vector<bool> isNeeded = neededNodes(m_graph);
        const Topology topology(m_graph);
        for (const std::size_t position : topology.order) {
            m_progress.advance(1);
            if (isNeeded[position])
                visit(position);
        }
        dropUnread();
        return std::move(m_result);
    }

private:
    /// Gives each open size an identity, so that it is recognised wherever it turns up again.
    ValueInfo named(ValueInfo info) {
        if (info.shape) {
            for (SymbolicDim& axis : *info.shape)
                axis = axis.isUnknown() ? SymbolicDim::nameless(++m_namelessCount) : axis;
        }
        return info;
    }

    std::vector<ValueInfo> infer(const GraphNode& node) const {
        std::vector<const ValueInfo*> inputs;
        for (const std::string& name : node.inputs) {
            if (!name.empty() && !m_result.values.contains(name))
                fail(ErrorCode::InvalidArgument, "it reads '" + name + "', which nothing gives before it");
            inputs.push_back(name.empty() ? nullptr : &m_result[name].info);
        }
        for (const std::string& name : node.outputs) {
            if (!name.empty() && m_result.values.contains(name))
                fail(ErrorCode::InvalidArgument, "it gives '" + name + "', which already exists");
        }
        if (findOperator(node) == nullptr || !node.subgraphs().empty())
            return {};
        std::vector<ValueInfo> outputs = inferNode(node, m_result.opset, inputs);
        if (!outputs.empty())
            forgetAssumedSigns(node.op, inputs, outputs[0]);
        return outputs;
    }

    void visit(std::size_t position) {
        Step step{m_graph.nodes[position], {position}};
        const GraphNode& node = step.node;
        Result<std::vector<ValueInfo>> inferred = attempt([&] { return infer(node); });
        if (!inferred)
            step.fault = inferred.error().cause;
        std::vector<ValueInfo> info = std::move(inferred).value_or(std::vector<ValueInfo>());
        std::vector<Tensor> constants;
        if (!info.empty())
            constants = attempt([&] { return fold(node, info); }).value_or(constants);
        m_progress.checkCancelled();
        info.resize(node.outputs.size());

        Known common{.nodes = {position}, .isRandom = isRandom(node)};
        for (const std::string& name : node.inputs) {
            const Known& input = m_result[name];
            addNodes(common.nodes, input.nodes);
            common.isRandom = common.isRandom || input.isRandom;
            if (common.weight.empty() && input.constant && input.constant->elementCount() > 1)
                common.weight = input.weight;
        }
        for (std::size_t index = 0; index < node.outputs.size(); ++index) {
            const std::string& name = node.outputs[index];
            Known known{.info = named(withDeclared(std::move(info[index]), name)), .isRandom = common.isRandom};
            if (!constants.empty())
                known = {infoOf(constants[index]), constants[index], common.weight, common.nodes};
            known.isZero = known.constant ? isSmallAndZero(*known.constant) : givesZeros(node);
            if (!name.empty())
                m_result.values.emplace(name, std::move(known));
        }
        if (constants.empty())
            m_result.steps.push_back(std::move(step));
    }

    bool givesZeros(const GraphNode& node) const {
        if (node.op != "ConstantOfShape")
            return isOneOf(node.op, {"Expand", "Slice"}) && !node.inputs.empty() && m_result[node.inputs[0]].isZero;
        const Attribute* value = node.find("value");
        const Tensor* tensor = value != nullptr ? std::get_if<Tensor>(&value->content) : nullptr;
        return value == nullptr || (tensor != nullptr && isSmallAndZero(*tensor));
    }

    ValueInfo withDeclared(ValueInfo info, const std::string& name) const {
        const auto declared = m_declared.find(name);
        if (declared == m_declared.end() || (info.shape && info.element != ElementType::Unknown))
            return info;
        ValueInfo stated = infoOf(*declared->second);
        if (info.element != ElementType::Unknown)
            stated.element = info.element;
        if (info.shape)
            stated.shape = info.shape;
        return stated;
    }

    /// Every output, or none.
    std::vector<Tensor> fold(const GraphNode& node, const std::vector<ValueInfo>& info) const {
        if (node.op == "Constant") {
            const std::optional<Tensor> tensor = constantOf(node);
            return tensor && info.size() == 1 ? std::vector{*tensor} : std::vector<Tensor>();
        }
        constexpr std::size_t longestShape = 8;
        if (const auto integers = info.size() == 1 ? knownIntegers(info[0]) : std::nullopt;
            integers && (!isGenerator(node) || integers->elementCount() <= longestShape))
            return {*integers};
        if (isRandom(node) || isGenerator(node))
            return {};

        std::vector<std::optional<Tensor>> inputs;
        double room = ValueInfo::mostElements;
        for (const std::string& name : node.inputs) {
            inputs.push_back(m_result[name].constant);
            if (!name.empty() && !inputs.back())
                return {};
            room += name.empty() ? 0 : static_cast<double>(inputs.back()->elementCount());
        }
        for (const ValueInfo& output : info) {
            const std::optional<Shape> shape = fixedShapeOf(output);
            if (!shape || static_cast<double>(elementCount(*shape)) > room)
                return {};
        }
        if (const std::optional<Tensor> view = info.size() == 1 ? viewOf(node, inputs, info[0]) : std::nullopt)
            return {*view};
        return m_evaluate(node, m_result.opset, inputs, m_progress);
    }

    /// What exporters do to large weights, done without reading them.
    static std::optional<Tensor> viewOf(const GraphNode& node, const std::vector<std::optional<Tensor>>& inputs,
                                        const ValueInfo& output) {
        if (isOneOf(node.op, {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}))
            return reshaped(*inputs.at(0), *fixedShapeOf(output));
        if (node.op == "Transpose")
            return permuted(*inputs.at(0), permutationOf(node, inputs[0]->rank()));
        const std::optional<DType> dtype = dtypeOf(output.element);
        if (node.op == "Cast" && dtype && kindOf(*dtype) == Kind::Float && sizeOf(*dtype) > 1)
            return cast(*inputs.at(0), *dtype);
        return std::nullopt;
    }

    /// A value whose only use was its fixed shape is no longer read.
    void dropUnread() {
        std::unordered_set<std::string> read;
        for (const Value& output : m_graph.outputs)
            read.insert(output.name);
        const auto isNeeded = [&](const Step& step) {
            return !step.fault.empty() ||
                   std::ranges::any_of(step.node.outputs, [&](const std::string& name) { return read.contains(name); });
        };
        removeDeadSteps(m_result.steps, read, isNeeded, [](const Step& step) { return valuesNeededBy(step.node); });
        // An output that nothing reads need not be computed.
        for (Step& step : m_result.steps) {
            for (std::string& name : step.node.outputs)
                name = read.contains(name) || step.node.op == "Split" ? name : std::string();
        }
    }

    const Graph& m_graph;
    Evaluator m_evaluate;
    Progress& m_progress;
    Steps m_result;
    std::unordered_map<std::string_view, const ValueType*> m_declared;
    std::uint64_t m_namelessCount = 0;
};

}  // namespace

const Known& Steps::operator[](const std::string& name) const {
    static const Known nothing;
    const auto found = values.find(name);
    return found != values.end() ? found->second : nothing;
}

Steps foldConstants(const Graph& graph, Evaluator evaluate, Progress& progress) {
    return Folder(graph, evaluate, progress).run();
}

std::vector<double> valuesOf(const Tensor& tensor) {
    std::vector<double> values(tensor.elementCount());
    Scratch scratch;
    if (!values.empty())
        tensor.readValues(0, values, scratch);
    tensor.verifyUnchanged();
    return values;
}

void addNodes(Nodes& nodes, const Nodes& more) {
    constexpr std::size_t most = 64;
    for (const std::size_t node : more) {
        if (nodes.size() < most && std::ranges::find(nodes, node) == nodes.end())
            nodes.push_back(node);
    }
}

}  // namespace ember::folding
