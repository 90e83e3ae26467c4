#include "core/frontends/torchscript/builder.h"

#include "core/base/limits.h"
#include "core/formats/onnx/schema.h"
#include "core/tensor/views.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace ember::torchscript {
namespace {

constexpr Limit nodeCount{"nodes lowered from TorchScript", 500'000};
/// Starts a name until `finish` gives the real one. No UTF-8 text has this byte.
constexpr char unnamed = '\xff';

Tensor integerTensor(Shape shape, const Ints& values) {
    return {DType::I64, std::move(shape), Bytes::copyOf(std::as_bytes(std::span(values)))};
}

Tensor tensorOfLiteral(const Wire& wire) {
    if (wire.stored)
        return *wire.stored;
    if (wire.dtype == DType::I64)
        return integerTensor({}, {wire.integer->factor});
    return tensorOf(wire.dtype, {}, {wire.number()});
}

/// The length of Python's `[start:end:step]`.
std::int64_t sliceLength(std::int64_t size, std::int64_t start, std::int64_t end, std::int64_t step) {
    const auto place = [size](std::int64_t index) {
        return std::clamp<std::int64_t>(index < 0 ? index + size : index, 0, size);
    };
    return place(end) > place(start) ? (place(end) - place(start) - 1) / step + 1 : 0;
}

}  // namespace

std::int64_t Wire::axis(std::int64_t index, std::int64_t extra) const {
    const std::int64_t count = rank() + extra;
    if (index < -count || index >= count)
        refuse(fmt::format("a tensor of rank {} has no axis {}", rank(), index));
    return index < 0 ? index + count : index;
}

Wire integerLiteral(std::int64_t value) {
    return {.dtype = DType::I64, .isNumber = true, .integer = value};
}

Wire realLiteral(double value, DType dtype) {
    return {.dtype = dtype, .isNumber = true, .real = value};
}

Wire boolLiteral(bool value) {
    return {.dtype = DType::Bool, .isNumber = true, .integer = value ? 1 : 0};
}

Wire listLiteral(const Ints& values) {
    return tensorWire(integerTensor({values.size()}, values));
}

Wire tensorWire(const Tensor& tensor, std::string name) {
    if (tensor.encoding() || !tensor.hasValues())
        refuse(fmt::format("the code reads a tensor of type {}", tensor.typeName()));
    Wire wire{tensor.dtype(), Sizes(tensor.shape().begin(), tensor.shape().end()), std::move(name)};
    if (!wire.name.empty())
        return wire;
    wire.stored = std::make_shared<const Tensor>(tensor);
    Scratch scratch;
    if (tensor.rank() == 0 && tensor.dtype() == DType::I64)
        wire.integer = load<std::int64_t>(tensor.read(0, 1, scratch).data());
    else if (tensor.rank() == 0 && wire.isFloat())
        tensor.readValues(0, std::span(&wire.real.emplace(), 1), scratch);
    return wire;
}

Wire omitted() {
    return {};
}

Size sizeFrom(const Wire& number) {
    if (kindOf(number.dtype) != Kind::Int || number.rank() != 0)
        refuse("a size or an index is not an integer");
    return number.integer ? *number.integer : derivedFrom({});
}

ValueType typeOf(const Wire& wire) {
    std::vector<Dimension> shape(wire.shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (wire.shape[axis].isFixed())
            shape[axis].size = wire.shape[axis].factor;
        else if (const Symbol* symbol = wire.shape[axis].lone())
            shape[axis].symbol = symbol->name;
    }
    return {ValueType::Form::Tensor, std::string(nameOf(wire.dtype)), std::move(shape)};
}

Size Builder::openAxis(const std::string& name, std::optional<std::int64_t> example, bool isStated) {
    const std::uint64_t bit = std::uint64_t{1} << std::min<std::size_t>(m_axes.size(), 63);
    return m_axes.try_emplace(name, Axis{Size(Symbol{name, bit}), example, isStated}).first->second.size;
}

void Builder::fixExamples(const Size& size, bool isNeeded) const {
    if (size.isFixed())
        return;
    for (const bool isLastResort : {false, true}) {
        FixAxes fix;
        for (const auto& [name, axis] : m_axes) {
            const bool isPrecious = axis.isStated || name == "batch";
            if ((axis.size.roots() & size.roots()) != 0 && axis.example && (!isPrecious || (isLastResort && isNeeded)))
                fix.sizes[name] = *axis.example;
        }
        if (!fix.sizes.empty())
            throw FixAxes(std::move(fix));
    }
}

std::int64_t Builder::fixed(const Size& size) const {
    if (size.isFixed())
        return size.factor;
    fixExamples(size, true);
    refuse("this needs a fixed size where the inputs leave it open");
}

void Builder::require(const Size& size, const Size& wanted) const {
    if (!wanted.isFixed() || size == wanted)
        return;
    if (size.isFixed())
        refuse(fmt::format("a size is {} where {} is needed", size.factor, wanted.factor));
    if (size.symbols.size() == 1 && !size.symbols[0]->name.empty()) {
        if (const auto value = exactQuotient(wanted, size.factor))
            throw FixAxes{{{size.symbols[0]->name, value->factor}}};
    }
    preferFixed(size);
}

void Builder::preferFixed(const Size& size) const {
    fixExamples(size, false);
}

std::string Builder::nameOf(const Wire& wire) {
    if (!wire.name.empty() || (!wire.stored && !wire.isKnown()))
        return wire.name;
    return emit("Constant", {}, wire.dtype, {}, {{"value", tensorOfLiteral(wire)}}).name;
}

Wire Builder::emit(std::string_view op, const Wires& inputs, DType dtype, Sizes shape, Attributes attributes) {
    nodeCount.check(m_nodes.size() + 1);
    limits::rank.check(shape.size());
    if (std::ranges::any_of(shape, [](const Size& size) { return size.factor < 0; }))
        refuse("a size is negative");
    GraphNode node{.name = fmt::format("{}/{}", scope, op), .op = std::string(op), .attributes = std::move(attributes)};
    for (const Wire& input : inputs)
        node.inputs.push_back(nameOf(input));
    while (!node.inputs.empty() && node.inputs.back().empty())
        node.inputs.pop_back();
    node.outputs = {unnamed + std::to_string(m_nodes.size())};
    return {dtype, std::move(shape), m_nodes.emplace_back(std::move(node)).outputs[0]};
}

Wire Builder::apply(std::string_view op, const Wires& inputs, Attributes attributes) {
    return emit(op, inputs, inputs[0].dtype, inputs[0].shape, std::move(attributes));
}

Wire Builder::combine(std::string_view op, const Wires& inputs, std::optional<DType> dtype) {
    Sizes shape;
    for (const Wire& input : inputs)
        shape = broadcast(shape, input.shape);
    // An open axis that meets a fixed one, as an image's patches meet their position embeddings, is not really open.
    for (const Wire& input : inputs) {
        for (std::size_t back = 1; back <= input.shape.size(); ++back) {
            if (shape[shape.size() - back].isFixed())
                preferFixed(input.shape[input.shape.size() - back]);
        }
    }
    return emit(op, inputs, dtype.value_or(inputs.back().dtype), std::move(shape));
}

Wire Builder::cast(const Wire& x, DType to) {
    if (x.dtype == to)
        return x;
    const bool isRoundedLater = x.isFloat() && ember::sizeOf(x.dtype) < 4;
    if (x.isKnown() && !isRoundedLater) {
        if (kindOf(to) == Kind::Float)
            return {.dtype = to, .real = to == DType::F64 ? x.number() : static_cast<float>(x.number())};
        if (to == DType::Bool)
            return {.dtype = to, .integer = x.number() != 0 ? 1 : 0};
        if (to == DType::I64 && std::abs(x.number()) < 0x1p53)
            return {.dtype = to, .integer = static_cast<std::int64_t>(x.number())};
    }
    return emit("Cast", {x}, to, x.shape, {{"to", onnx::elementId(ember::nameOf(to))}});
}

Wire Builder::sizeOf(const Wire& x, std::int64_t axis) {
    axis = x.axis(axis);
    if (x.shape[axis].isFixed())
        return integerLiteral(x.shape[axis].factor);
    const Wire single = emit("Shape", {x}, DType::I64, {1}, {{"start", axis}, {"end", axis + 1}});
    Wire size = emit("Squeeze", {single}, DType::I64, {});
    size.isNumber = true;
    size.integer = x.shape[axis];
    size.asList = single.name;
    return size;
}

Wires Builder::sizesOf(const Wire& x, std::int64_t first, std::int64_t end) {
    Wires sizes;
    for (std::int64_t axis = first; axis < std::min(end, x.rank()); ++axis)
        sizes.push_back(sizeOf(x, axis));
    return sizes;
}

Wire Builder::list(const Wires& numbers) {
    Wires parts;
    Ints run;
    for (const Wire& number : numbers) {
        if (const Size size = sizeFrom(number); size.isFixed()) {
            run.push_back(size.factor);
            continue;
        }
        if (!run.empty())
            parts.push_back(listLiteral(std::exchange(run, {})));
        parts.push_back(number.asList.empty() ? unsqueeze(cast(number, DType::I64), 0)
                                              : Wire{DType::I64, {1}, number.asList});
    }
    if (!run.empty() || parts.empty())
        parts.push_back(listLiteral(run));
    if (parts.size() == 1)
        return parts[0];
    return emit("Concat", parts, DType::I64, {std::ssize(numbers)}, {{"axis", std::int64_t{0}}});
}

Wire Builder::reshape(const Wire& x, const Wires& sizes) {
    Sizes shape;
    std::ranges::transform(sizes, std::back_inserter(shape), sizeFrom);
    const Size total = productOf(x.shape);
    if (const auto rest = std::ranges::find(shape, Size(-1)); rest == shape.end()) {
        require(total, productOf(shape));
    } else {
        *rest = 1;
        const Size others = productOf(shape);
        const auto quotient = exactQuotient(total, others);
        if (!quotient && total.isFixed() && others.isFixed())
            refuse(fmt::format("{} elements do not split into parts of {}", total.factor, others.factor));
        if (!quotient && others.isFixed())
            preferFixed(total);
        *rest = quotient ? *quotient : derivedFrom(total, others);
    }
    return emit("Reshape", {x, list(sizes)}, x.dtype, std::move(shape), {{"allowzero", std::int64_t{1}}});
}

Wire Builder::permute(const Wire& x, const Ints& axes) {
    Ints order;
    Sizes shape;
    for (const std::int64_t axis : axes)
        shape.push_back(x.shape[order.emplace_back(x.axis(axis))]);
    if (order.size() != x.shape.size() || std::set(order.begin(), order.end()).size() != order.size())
        refuse(fmt::format("the order of axes does not fit a tensor of rank {}", x.rank()));
    return std::ranges::is_sorted(order) ? x : emit("Transpose", {x}, x.dtype, std::move(shape), {{"perm", order}});
}

Wire Builder::transpose(const Wire& x, std::int64_t first, std::int64_t second) {
    Ints order(x.shape.size());
    std::iota(order.begin(), order.end(), 0);
    first = x.axis(first);
    second = x.axis(second);
    std::swap(order[first], order[second]);
    return permute(x, order);
}

Wire Builder::unsqueeze(const Wire& x, std::int64_t axis) {
    axis = x.axis(axis, 1);
    Sizes shape = x.shape;
    shape.insert(shape.begin() + axis, 1);
    return emit("Unsqueeze", {x, listLiteral({axis})}, x.dtype, std::move(shape));
}

Wire Builder::slice(const Wire& x, std::int64_t axis, const Wire& start, const Wire& end, std::int64_t step) {
    axis = x.axis(axis);
    if (step < 1)
        refuse("a slice's step is not positive");
    const Size from = sizeFrom(start);
    const Size to = sizeFrom(end);
    const bool isPrefix = from == 0 && step == 1;
    if (isPrefix && to == INT64_MAX)
        return x;
    Sizes shape = x.shape;
    Size& size = shape[axis];
    if (size.isFixed() && from.isFixed() && to.isFixed())
        size = sliceLength(size.factor, from.factor, to.factor, step);
    else if (isPrefix && size.isFixed() && size.factor > 0 && to.lone() != nullptr && !to.lone()->name.empty())
        size = Size(Symbol{.roots = to.roots(), .capOf = to.symbols[0]});
    else if (!isPrefix || size != to)
        size = derivedFrom(size, derivedFrom(from, to));
    return emit("Slice",
                {x, list({start}), list({end}), listLiteral({axis}), step > 1 ? listLiteral({step}) : omitted()},
                x.dtype, std::move(shape));
}

Wire Builder::reduce(std::string_view op, const Wire& x, Ints axes, bool keep) {
    for (std::int64_t& axis : axes)
        axis = x.axis(axis);
    Sizes shape;
    for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
        if (!axes.empty() && std::ranges::count(axes, axis) == 0)
            shape.push_back(x.shape[axis]);
        else if (keep)
            shape.emplace_back(1);
    }
    return emit(op, {x, axes.empty() ? omitted() : listLiteral(axes)}, x.dtype, std::move(shape),
                {{"keepdims", std::int64_t{keep}}});
}

Graph Builder::finish(Graph graph, const std::vector<std::pair<std::string, Wire>>& outputs,
                      std::vector<std::string>& warnings) {
    std::unordered_set<std::string> taken;
    for (const Initializer& weight : graph.initializers)
        taken.insert(weight.name);
    for (const Value& input : graph.inputs) {
        if (input.name.empty() || input.name[0] == unnamed || !taken.insert(input.name).second)
            refuse(fmt::format("an input cannot be called '{}', as that name is empty or taken", input.name));
    }
    std::unordered_map<std::string, std::size_t> uses;
    const auto numbered = [&uses](const std::string& name) {
        const std::size_t use = uses[name]++;
        return use == 0 ? name : fmt::format("{}_{}", name, use);
    };
    const auto unique = [&](const std::string& wanted) {
        std::string name = wanted;
        while (name.empty() || !taken.insert(name).second)
            name = numbered(wanted);
        return name;
    };

    std::unordered_map<std::string, std::string> names;  // of the values that are needed
    for (const auto& [wanted, wire] : outputs) {
        std::string source = nameOf(wire);
        const std::string name = source == wanted ? wanted : unique(wanted);
        if (name != wanted)
            warnings.push_back(fmt::format("The output '{}' is called '{}', as its name is taken.", wanted, name));
        if (source != name && (source[0] != unnamed || names.contains(source)))
            source = apply("Identity", {Wire{wire.dtype, {}, source}}).name;
        names[source] = name;
        graph.outputs.push_back({name, typeOf(wire)});
    }
    for (std::size_t index = m_nodes.size(); index-- > 0;) {
        if (!names.contains(m_nodes[index].outputs[0]))
            continue;
        for (const std::string& input : m_nodes[index].inputs)
            names.try_emplace(input, input.starts_with(unnamed) ? "" : input);
    }
    for (GraphNode& node : m_nodes) {
        const auto output = names.find(node.outputs[0]);
        if (output == names.end())
            continue;
        node.name = numbered(node.name);
        if (output->second.empty())
            output->second = unique(node.name + "_output_0");
        node.outputs[0] = output->second;
        for (std::string& input : node.inputs)
            input = names.at(input);
        graph.nodes.push_back(std::move(node));
    }
    graph.opsets = {{"", opset}};
    return graph;
}

}  // namespace ember::torchscript
