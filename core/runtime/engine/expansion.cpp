#include "core/runtime/engine/expansion.h"

#include "core/graph/topology.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::runtime {
namespace {

constexpr std::size_t mostFixedOutputs = 5;

template <typename T>
Tensor tensorWith(DType dtype, Shape shape, std::span<const T> values) {
    return {dtype, std::move(shape), Bytes::copyOf(std::as_bytes(values))};
}

}  // namespace

Expansion::Expansion(const Step& original, Program& program)
    : Attributes(*original.node), node(*original.node),
      results(std::max(node.outputs.size(), mostFixedOutputs), noValue), m_original(original), m_program(program) {}

ValueId Expansion::optional(std::size_t index) const {
    return index < m_original.inputs.size() ? m_original.inputs[index] : noValue;
}

ValueId Expansion::input(std::size_t index) const {
    require(given(index), fmt::format("input {} is missing", index));
    return optional(index);
}

const Tensor* Expansion::weight(ValueId id) const {
    const auto found = m_program.constants.find(id);
    return found != m_program.constants.end() && std::ranges::count(m_program.inputs, id) == 0 ? &found->second
                                                                                               : nullptr;
}

ValueId Expansion::newValue() {
    m_program.names.emplace_back();
    return m_program.names.size() - 1;
}

ValueId Expansion::constant(Tensor tensor) {
    const ValueId id = newValue();
    m_program.constants[id] = std::move(tensor);
    return id;
}

ValueId Expansion::list(const Integers& numbers) {
    return constant(tensorWith<std::int64_t>(DType::I64, {numbers.size()}, numbers));
}

ValueId Expansion::scalarLike(float value, ValueId like) {
    return add("CastLike", {constant(tensorWith<float>(DType::F32, {}, {&value, 1})), like});
}

ValueId Expansion::add(std::string op, std::vector<ValueId> inputs, std::vector<Attribute> attributes) {
    return addWithOutputs(std::move(op), std::move(inputs), std::move(attributes), {true})[0];
}

std::vector<ValueId> Expansion::addWithOutputs(std::string op, std::vector<ValueId> inputs,
                                               std::vector<Attribute> attributes, const std::vector<bool>& wanted) {
    while (!inputs.empty() && inputs.back() == noValue)
        inputs.pop_back();
    GraphNode added{.name = labelOf(node), .op = std::move(op), .attributes = std::move(attributes)};
    for (const ValueId id : inputs)
        added.inputs.push_back(id == noValue ? "" : std::to_string(id));
    for (std::size_t index = 0; index < wanted.size(); ++index)
        added.outputs.push_back(wanted[index] ? fmt::format("output {}", index) : "");
    const Kernel* kernel = findKernel(added, opset);
    require(kernel != nullptr && kernel->run != nullptr, fmt::format("it needs the operator {}", added.op));
    const std::string operation = added.op;
    return addStep({.node = std::make_shared<const GraphNode>(std::move(added)),
                    .opset = opset,
                    .kernel = kernel,
                    .inputs = std::move(inputs),
                    .operation = operation},
                   wanted);
}

std::vector<ValueId> Expansion::addKernel(const Kernel& kernel, std::vector<ValueId> inputs,
                                          const std::vector<bool>& wanted) {
    return addStep(
        {.node = m_original.node, .opset = opset, .kernel = &kernel, .inputs = std::move(inputs), .operation = node.op},
        wanted);
}

std::vector<ValueId> Expansion::addStep(Step step, const std::vector<bool>& wanted) {
    step.origins = m_original.origins;
    step.ofWeights = std::make_shared<Derived>();
    for (const bool isWanted : wanted)
        step.outputs.push_back(isWanted ? newValue() : noValue);
    return m_program.steps.emplace_back(std::move(step)).outputs;
}

}  // namespace ember::runtime
