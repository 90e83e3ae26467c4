#include "core/formats/tflite/lowering.h"

#include "core/base/error.h"
#include "core/base/error_place.h"
#include "core/base/limits.h"
#include "core/graph/weights/graph_tensors.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace ember::tflite {
namespace {

constexpr std::uint64_t longestList = 256;
const Integers toChannelsFirst{0, 3, 1, 2};
const Integers toChannelsLast{0, 2, 3, 1};

bool isCoded(const FileTensor& tensor) {
    return tensor.isQuantised() && !tensor.constant;
}

std::size_t placeOf(Order order) {
    return static_cast<std::size_t>(order);
}

Tensor integerTensor(Shape shape, const Integers& numbers) {
    return {DType::I64, std::move(shape), Bytes::copyOf(std::as_bytes(std::span(numbers)))};
}

}  // namespace

void refuse(std::string_view what) {
    fail(ErrorCode::Unsupported, std::string(what));
}

Lowering::Lowering(const std::vector<Subgraph>& all, std::size_t index, Names& names, std::uint64_t& nodeCount)
    : m_all(all), m_source(all[index]), m_names(names), m_nodeCount(nodeCount), m_forms(m_source.tensors.size()) {}

Graph Lowering::run(Progress& progress) {
    m_graph.name = m_source.name;
    m_graph.opsets = {{"", opset}};
    for (const std::int64_t index : m_source.inputs) {
        const FileTensor& tensor = m_source.tensors[index];
        if (!std::exchange(m_forms[index].stored[0], tensor.name).empty() || tensor.constant)
            failDamaged(fmt::format("the input '{}' is listed twice, or is a constant", tensor.name));
        ValueType& type = m_graph.inputs.emplace_back(valueOf(index, tensor.name)).type;
        type.shape = type.shape.value_or(std::vector<Dimension>());
        for (std::size_t axis = 0; axis < type.shape->size(); ++axis) {
            if (!(*type.shape)[axis].size)
                (*type.shape)[axis].symbol = axis == 0 ? "batch" : fmt::format("{}_{}", tensor.name, axis);
        }
    }
    for (std::size_t index = 0; index < m_source.tensors.size(); ++index) {
        if (m_source.tensors[index].weight != TensorId::None)
            addSource(index);
    }
    for (const FileOperator& each : m_source.operators) {
        progress.checkCancelled();
        atPlace(fmt::format("operator {} ({})", &each - m_source.operators.data(), each.name), [&] { lower(each); });
    }
    m_op = nullptr;
    std::unordered_set<std::int64_t> listed(m_source.inputs.begin(), m_source.inputs.end());
    for (const std::int64_t index : m_source.outputs) {
        m_stem = m_source.tensors[index].name;
        std::string name = storedForm(index, Order::Stored);
        if (!listed.insert(index).second || m_source.tensors[index].constant)
            name = apply("Identity", {name});
        m_graph.outputs.push_back(valueOf(index, name));
    }
    std::unordered_set<std::string_view> outputs;
    for (const Value& output : m_graph.outputs)
        outputs.insert(output.name);
    std::erase_if(m_graph.values, [&](const Value& value) { return outputs.contains(value.name); });
    return std::move(m_graph);
}

void Lowering::lower(const FileOperator& each) {
    m_op = &each;
    m_stem = each.outputs.empty() ? each.name : output().name;
    GraphNode own{.op = each.name, .domain = std::string(ownDomain)};
    if (const Rule* rule = each.isCustom ? nullptr : ruleFor(each.name)) {
        const Result<> outcome = attempt([&] { (*rule)(*this); });
        if (outcome)
            return;
        if (outcome.error().code != ErrorCode::Unsupported)
            fail(outcome.error());
        own.attributes.push_back({"unsupported", outcome.error().cause});
    }
    for (const std::int64_t index : each.inputs)
        own.inputs.push_back(index < 0 ? "" : storedForm(index, Order::Stored));
    giveAllBy(std::move(own));
}

std::size_t Lowering::indexOf(std::size_t position) const {
    if (!has(position))
        failDamaged(fmt::format("it lacks its input {}", position + 1));
    return op().inputs[position];
}

const FileTensor& Lowering::output(std::size_t position) const {
    return m_source.tensors[op().outputs[checkedIndex(position, op().outputs.size(), "output")]];
}

const Subgraph& Lowering::subgraph(std::int64_t index) const {
    if (index == 0)
        failDamaged("it calls the main graph");
    return m_all[checkedIndex(index, m_all.size(), "subgraph")];
}

Value Lowering::valueOf(std::size_t index, std::string name, Order order) const {
    const FileTensor& tensor = m_source.tensors[index];
    Value value{std::move(name), tensor.constant ? typeOf(inOnnxType(*tensor.constant))
                                                 : ValueType{ValueType::Form::Tensor, tensor.element}};
    if (!tensor.hasRank || tensor.constant || (order == Order::ChannelsFirst && tensor.rank() != 4))
        return value;
    value.type.shape.emplace();
    for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
        const std::int64_t size = tensor.shape[order == Order::Stored ? axis : toChannelsFirst[axis]];
        value.type.shape->push_back(size < 0 ? Dimension() : Dimension{size});
    }
    return value;
}

/// For a tensor that no operator has given.
void Lowering::addSource(std::size_t index) {
    const FileTensor& tensor = m_source.tensors[index];
    m_forms[index].stored[0] = tensor.name;
    GraphNode node{.name = tensor.name, .op = "Constant", .outputs = {tensor.name}, .tensorId = tensor.weight};
    if (tensor.constant) {
        const Tensor value = inOnnxType(*tensor.constant);
        if (tensor.weight != TensorId::None && &m_source == m_all.data())
            return m_graph.initializers.push_back({tensor.name, value, tensor.weight});
        node.attributes.push_back({"value", value});
    } else if (std::ranges::count(tensor.shape, 0) > 0 && std::ranges::min(tensor.shape) == 0 &&
               dtypeOf(tensor.element)) {
        const Shape shape(tensor.shape.begin(), tensor.shape.end());
        node.attributes.push_back({"value", Tensor(*dtypeOf(tensor.element), shape, Bytes())});
    } else {
        node.op = "VARIABLE";
        node.domain = ownDomain;
        m_graph.values.push_back(valueOf(index, tensor.name));
    }
    add(std::move(node));
}

std::string Lowering::storedForm(std::size_t index, Order order) {
    std::array<std::string, 2>& forms = m_forms[index].stored;
    const FileTensor& tensor = m_source.tensors[index];
    if (forms[0].empty() && forms[1].empty())
        addSource(index);
    if (!forms[placeOf(order)].empty())
        return forms[placeOf(order)];
    if (order == Order::Stored) {
        define(index, apply("Transpose", {forms[1]}, {{"perm", toChannelsLast}}), order);
        return forms[0];
    }
    forms[1] = forms[0];
    if (tensor.rank() < 4 && std::ranges::count(tensor.shape, 1) == tensor.rank())
        return forms[1];
    if (tensor.rank() < 4) {
        Integers axes(tensor.rank() == 1 ? 2 : 4 - tensor.rank());
        std::iota(axes.begin(), axes.end(), tensor.rank() == 1 ? 1 : 0);
        forms[1] = apply("Unsqueeze", {forms[1], list(axes)});
    }
    if (tensor.rank() > 1)
        forms[1] = apply("Transpose", {forms[1]}, {{"perm", toChannelsFirst}});
    m_unshared.clear();
    return forms[1];
}

std::string Lowering::applyQuantisation(std::string_view name, std::size_t index, const std::string& value) {
    const FileTensor& tensor = m_source.tensors[index];
    ValueNames& parameters = m_forms[index].quantisation;
    if (tensor.scales.size() != sizeof(float) || bitsOf(tensor.element) < 8 || bitsOf(tensor.element) > 16)
        refuse("an activation with several scales, or with neither 8 nor 16 bits");
    if (parameters.empty()) {
        const Integers zero{tensor.zeroPoints.empty() ? 0 : load<std::int64_t>(tensor.zeroPoints.data())};
        parameters = {constant(Tensor(DType::F32, {}, tensor.scales)),
                      constant(cast(integerTensor({}, zero), *dtypeOf(tensor.element)))};
    }
    return apply(name, {value, parameters[0], parameters[1]});
}

std::string Lowering::dequantised(std::size_t position, Order order) {
    return applyQuantisation("DequantizeLinear", indexOf(position), storedForm(indexOf(position), order));
}

std::string Lowering::real(std::size_t position, Order order) {
    if (!isCoded(input(position)))
        return storedForm(indexOf(position), order);
    std::string& form = m_forms[indexOf(position)].real[placeOf(order)];
    if (form.empty())
        form = dequantised(position, order);
    m_unshared.clear();
    return form;
}

std::string Lowering::stored(std::size_t position) {
    if (input(position).isQuantised() && input(position).constant)
        refuse("the codes of a quantised constant");
    return storedForm(indexOf(position), Order::Stored);
}

Order Lowering::orderOfInputs(std::size_t count) const {
    bool gains = false;
    for (std::size_t position = 0; position < std::min(count, op().inputs.size()); ++position) {
        const FileTensor& tensor = input(position);
        if (tensor.rank() > 4 || (!tensor.hasRank && !tensor.constant))
            return Order::Stored;
        gains |= tensor.rank() == 4 && !tensor.constant && !m_forms[indexOf(position)].stored[1].empty();
    }
    return gains ? Order::ChannelsFirst : Order::Stored;
}

std::optional<Integers> Lowering::knownIntegers(std::size_t position) const {
    const FileTensor& tensor = input(position);
    if (std::ranges::count(tensor.shape, 0) > 0)
        return Integers();
    if (!tensor.constant || !tensor.constant->hasValues() || tensor.constant->kind() != Kind::Int ||
        tensor.constant->elementCount() > longestList)
        return std::nullopt;
    Integers numbers(tensor.constant->elementCount());
    Scratch scratch;
    convertElements(tensor.constant->dtype(), tensor.constant->read(0, numbers.size(), scratch), DType::I64,
                    reinterpret_cast<std::byte*>(numbers.data()));
    return numbers;
}

Integers Lowering::integers(std::size_t position) const {
    std::optional<Integers> numbers = knownIntegers(position);
    if (!numbers)
        refuse(fmt::format("an input {} that is no constant", position + 1));
    return std::move(*numbers);
}

std::string Lowering::indices(std::size_t position) {
    const FileTensor& tensor = input(position);
    if (const std::optional<Integers> numbers = knownIntegers(position); numbers && tensor.constant)
        return constant(integerTensor(tensor.constant->shape(), *numbers));
    const std::string value = real(position);
    return tensor.element == ElementType::I64 ? value : apply("Cast", {value}, {{"to", idOf(ElementType::I64)}});
}

std::string Lowering::constant(Tensor tensor) {
    return apply("Constant", {}, {{"value", std::move(tensor)}});
}

std::string Lowering::list(const Integers& numbers) {
    return constant(integerTensor({numbers.size()}, numbers));
}

std::string Lowering::integer(std::int64_t number) {
    return constant(integerTensor({}, {number}));
}

std::string Lowering::number(double value) {
    const DType dtype = input(0).isQuantised() ? DType::F32 : dtypeOf(input(0).element).value_or(DType::F32);
    return constant(tensorOf(dtype, {}, {value}));
}

void Lowering::add(GraphNode node) {
    limits::graphNodes.check(++m_nodeCount);
    node.name = m_nodeNames.claimLike(node.name.empty() ? m_stem + '_' + node.op : node.name);
    if (m_op != nullptr && node.op != "Constant")
        node.doc = "TFLite's " + m_op->name;
    m_unshared.clear();
    m_graph.nodes.push_back(std::move(node));
}

ValueNames Lowering::applyForMany(GraphNode node, std::size_t outputs) {
    while (node.outputs.size() < outputs)
        node.outputs.push_back(newName(node.op));
    add(std::move(node));
    return m_graph.nodes.back().outputs;
}

std::string Lowering::apply(std::string_view name, ValueNames inputs, NodeAttributes attributes) {
    GraphNode node{.op = std::string(name), .inputs = std::move(inputs), .attributes = std::move(attributes)};
    return m_unshared = applyForMany(std::move(node), 1).front();
}

void Lowering::define(std::size_t index, const std::string& value, Order order) {
    const FileTensor& tensor = m_source.tensors[index];
    if (value != m_unshared)
        apply("Identity", {value});
    // The file's name is kept for the value in the file's order.
    const std::string name = order == Order::Stored ? tensor.name : m_names.claimLike(tensor.name + "_nchw");
    m_graph.nodes.back().outputs = {name};
    m_unshared.clear();
    m_forms[index].stored[placeOf(order)] = name;
    m_graph.values.push_back(valueOf(index, name, order));
}

void Lowering::requireUndefined(std::size_t index) const {
    const FileTensor& tensor = m_source.tensors[index];
    if (m_forms[index].stored != std::array<std::string, 2>() || tensor.constant)
        failDamaged(fmt::format("it gives '{}', which is a constant or has been used already", tensor.name));
}

void Lowering::give(const std::string& value, Order order, std::size_t position) {
    const bool isQuantised = output(position).isQuantised();
    const std::size_t index = op().outputs[position];
    requireUndefined(index);
    define(index, isQuantised ? applyQuantisation("QuantizeLinear", index, value) : value, order);
}

void Lowering::giveAllBy(GraphNode node) {
    for (const std::int64_t index : op().outputs) {
        const std::string& name = m_source.tensors[index].name;
        requireUndefined(index);
        node.outputs.push_back(m_forms[index].stored[0] = name);
        m_graph.values.push_back(valueOf(index, name));
    }
    add(std::move(node));
}

}  // namespace ember::tflite
