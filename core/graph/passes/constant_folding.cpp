#include "core/graph/passes/constant_folding.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/graph/assumptions.h"
#include "core/graph/geometry.h"
#include "core/graph/inference.h"
#include "core/graph/operators.h"
#include "core/graph/passes/dead_nodes.h"
#include "core/graph/passes/folder.h"
#include "core/graph/passes/known_values.h"
#include "core/graph/topology.h"
#include "core/tensor/views.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace ember::folding {
namespace {

/// Functions that call each other twice, and loops in loops, can make that many of a small file.
constexpr Limit innerNodes{"nodes in calls and subgraphs", 200'000};
constexpr double mostInATable = 1 << 24;

/// A call of these says more than a table of their values, and needs no room in the record.
bool isGenerator(const GraphNode& node) {
    return isOneOf(node.op, {"ConstantOfShape", "Range"});
}

bool isSmallAndZero(const Tensor& tensor) {
    return tensor.hasValues() && tensor.elementCount() <= Tensor::chunkLength &&
           std::ranges::all_of(valuesOf(tensor), [](double value) { return value == 0; });
}

/// These give many values for a few numbers, and Burn has no call for them.
bool isTable(const GraphNode& node) {
    return isOneOf(node.op, {"BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix"});
}

/// A value whose only use was its fixed shape is no longer read. `read` starts as the outputs.
void dropUnread(std::vector<Step>& steps, std::unordered_set<std::string>& read) {
    const auto isNeeded = [&](const Step& step) {
        return !step.fault.empty() ||
               std::ranges::any_of(step.node.outputs, [&](const std::string& name) { return read.contains(name); });
    };
    removeDeadSteps(steps, read, isNeeded, [&](Step& step) {
        const std::vector<std::string>& outputs = step.node.outputs;
        for (Body& body : step.bodies) {
            // What one turn hands to the next is needed in any case.
            const std::size_t carried = step.node.op == "Scan"
                                            ? body.inputs.size() - Attributes(step.node).integer("num_scan_inputs")
                                        : step.node.op == "Loop" ? body.inputs.size() - 1
                                                                 : 0;
            for (std::size_t index = 0; index < body.outputs.size(); ++index) {
                if (index < carried || read.contains(outputs[outputs.size() + index - body.outputs.size()]))
                    read.insert(body.outputs[index]);
                else
                    body.outputs[index].clear();
            }
            dropUnread(body.steps, read);
        }
        std::vector<std::string> inputs = step.node.inputs;
        std::erase(inputs, "");
        return inputs;
    });
    // An output that nothing reads need not be computed.
    for (Step& step : steps) {
        for (std::string& name : step.node.outputs)
            name = read.contains(name) || step.node.op == "Split" ? name : std::string();
    }
}

void addReads(const Step& step, std::vector<std::string_view>& names) {
    names.insert(names.end(), step.node.inputs.begin(), step.node.inputs.end());
    for (const Body& body : step.bodies) {
        names.insert(names.end(), body.outputs.begin(), body.outputs.end());
        for (const Step& inner : body.steps)
            addReads(inner, names);
    }
}

}  // namespace

bool isRandom(const GraphNode& node) {
    return node.op.starts_with("Random") || isOneOf(node.op, {"Bernoulli", "Multinomial"});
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

std::optional<Tensor> viewOf(const GraphNode& node, const std::vector<std::optional<Tensor>>& inputs,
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

Folder::Folder(const Graph& graph, Evaluator evaluate, Progress& progress)
    : m_graph(graph), m_evaluate(evaluate), m_progress(progress),
      m_main{.opset = graph.opsetOf("").value_or(newestOpset)} {
    for (const std::string_view name : valuesDeclaredIn(graph))
        m_main.names.emplace(name, *m_taken.emplace(name).first);
    for (const Value& output : graph.outputs)
        m_taken.insert(output.name);
    for (const Value& input : graph.requiredInputs())
        m_result.values[input.name] = {named(infoOf(input.type))};
    for (const auto* values : {&graph.values, &graph.outputs}) {
        for (const Value& value : *values)
            m_declared[value.name] = &value.type;
    }
}

Steps Folder::run() {
    m_progress.begin("Working out constants", m_graph.nodes.size());
    visitNodes(m_graph, m_main, m_result.steps);
    std::unordered_set<std::string> read;
    for (const Value& output : m_graph.outputs)
        read.insert(output.name);
    dropUnread(m_result.steps, read);
    return std::move(m_result);
}

void Folder::visitNodes(const Graph& graph, Frame& frame, std::vector<Step>& into) {
    const bool isMain = frame.depth == 0;
    if (!isMain)
        innerNodes.check(m_innerNodes += graph.nodes.size() + graph.initializers.size() + graph.inputs.size() + 1);
    for (const Initializer& each : graph.initializers) {
        Known& known = m_result.values[isMain ? each.name : declare(each.name, frame)];
        known = {infoOf(each.tensor), each.tensor, each.name};
        known.isZero = each.tensor.rank() == 3 && isSmallAndZero(each.tensor);
        known.info.element = elementTypeOf(each.tensor.dtype());
    }
    const std::vector<bool> isNeeded = neededNodes(graph);
    const Topology topology(graph);
    for (const std::size_t position : topology.order) {
        m_progress.advance(isMain ? 1 : 0);
        if (!isNeeded[position])
            continue;
        Step step = stepFor(graph.nodes[position], isMain ? position : frame.origin, frame);
        const std::size_t values = m_innerValues.size();
        const std::size_t steps = into.size();
        const Result<bool> isAdded = attempt([&] { return step.fault.empty() && addWithBodies(step, frame, into); });
        m_progress.checkCancelled();
        if (!isAdded && !isMain && isAdded.error().code == ErrorCode::LimitExceeded)
            fail(isAdded.error());
        if (!isAdded) {
            forgetFrom(values);
            into.resize(steps);
            step.bodies.clear();
            step.fault = isAdded.error().cause;
        }
        if (!isAdded.value_or(false))
            add(std::move(step), into);
    }
}

Step Folder::stepFor(const GraphNode& node, std::size_t position, Frame& frame) {
    Step step{frame.bound(node), {position}, frame.opset};
    step.first = std::make_shared<const GraphNode>(GraphNode{
        .name = node.name, .op = node.op, .domain = node.domain, .outputs = node.outputs, .scopes = step.node.scopes});
    for (std::string& name : step.node.inputs) {
        const std::string* own = name.empty() ? &name : frame.find(name);
        if (own != nullptr && (own->empty() || m_result.values.contains(*own)))
            name = *own;
        else
            step.fault = "it reads '" + std::exchange(name, {}) + "', which nothing gives before it";
    }
    for (std::string& name : step.node.outputs) {
        if (!name.empty() && frame.depth > 0)
            name = declare(name, frame);
        else if (!name.empty() && m_result.values.contains(name))
            step.fault = "it gives '" + name + "', which already exists";
    }
    return step;
}

ValueInfo Folder::named(ValueInfo info) {
    if (info.shape) {
        for (SymbolicDim& axis : *info.shape)
            axis = axis.isUnknown() ? SymbolicDim::nameless(++m_serial) : axis;
    }
    return info;
}

Folder::Infos Folder::infer(const Step& step) const {
    const GraphNode& node = step.node;
    if (!step.fault.empty() || findOperator(node) == nullptr || !node.subgraphs().empty())
        return {};
    std::vector<const ValueInfo*> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs)
        inputs.push_back(name.empty() ? nullptr : &m_result[name].info);
    Infos outputs = inferNode(node, step.opset, inputs);
    if (!outputs.empty())
        forgetAssumedSigns(node.op, inputs, outputs[0]);
    return outputs;
}

void Folder::add(Step step, std::vector<Step>& into) {
    Result<Infos> inferred = attempt([&] { return infer(step); });
    if (!inferred)
        step.fault = inferred.error().cause;
    Infos info = std::move(inferred).value_or(Infos());
    std::vector<Tensor> constants;
    if (!info.empty())
        constants = attempt([&] { return fold(step, info); }).value_or(constants);
    m_progress.checkCancelled();
    defineOutputs(std::move(step), std::move(info), constants, into);
}

void Folder::defineOutputs(Step step, Infos info, const std::vector<Tensor>& constants, std::vector<Step>& into) {
    const GraphNode& node = step.node;
    info.resize(node.outputs.size());
    Known common{.nodes = step.nodes, .isRandom = isRandom(node)};
    for (const std::string& name : node.inputs) {
        const Known& input = m_result[name];
        addNodes(common.nodes, input.nodes);
        common.isRandom = common.isRandom || input.isRandom;
        if (common.weight.empty() && input.constant && input.constant->elementCount() > 1)
            common.weight = input.weight;
    }
    for (const Body& body : step.bodies) {
        for (const std::string& name : body.outputs)
            common.isRandom = common.isRandom || m_result[name].isRandom;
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
        into.push_back(std::move(step));
}

bool Folder::givesZeros(const GraphNode& node) const {
    if (node.op != "ConstantOfShape")
        return isOneOf(node.op, {"Expand", "Slice"}) && !node.inputs.empty() && m_result[node.inputs[0]].isZero;
    const Attribute* value = node.find("value");
    const Tensor* tensor = value != nullptr ? std::get_if<Tensor>(&value->content) : nullptr;
    return value == nullptr || (tensor != nullptr && isSmallAndZero(*tensor));
}

ValueInfo Folder::withDeclared(ValueInfo info, const std::string& name) const {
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

std::vector<Tensor> Folder::fold(const Step& step, const Infos& info) const {
    const GraphNode& node = step.node;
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
    double room = isTable(node) ? mostInATable : ValueInfo::mostElements;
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
    return m_evaluate(node, step.opset, inputs, m_progress);
}

std::vector<std::string_view> valuesReadBy(const Step& step) {
    std::vector<std::string_view> names;
    addReads(step, names);
    return names;
}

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
