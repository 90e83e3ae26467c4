#include "core/frontends/sketch/emitter.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/onnx/schema.h"
#include "core/model/tree.h"
#include "core/graph/inference.h"
#include "core/tensor/views.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace ember::sketch {
namespace {

constexpr Limit sketchNodes{"nodes made by a sketch", 200'000};
constexpr Limit constantElements{"elements in the constants of a sketch", 1 << 24};

/// "blocks/blocks.0/conv" for "blocks.0.conv": PyTorch's exporter writes scopes so, and graph viewers know them.
std::string scopeOf(std::string_view path) {
    std::string scope;
    std::string last;
    for (const std::string_view step : split(path, '.')) {
        last = parseIndex(step) && !last.empty() ? fmt::format("{}.{}", last, step) : std::string(step);
        scope += last.empty() ? "" : last + '/';
    }
    return scope;
}

}  // namespace

Emitter::Within::Within(Emitter& emitter, const Part& part)
    : m_emitter(emitter), m_outer(std::exchange(emitter.m_scope, scopeOf(part.path))) {}

Emitter::Emitter(const NodePtr& checkpoint) {
    for (Child& entry : tensorsOf(checkpoint))
        m_taken.insert(std::move(entry.name));
}

void Emitter::claim(const std::string& name) {
    if (!m_taken.insert(name).second)
        fail(ErrorCode::InvalidArgument, fmt::format("an input, an output or a tensor is already called '{}'", name),
             "Choose another name.");
}

std::string Emitter::freshName(std::string_view op) {
    const std::string stem = fmt::format("/{}{}", m_scope, op);
    while (true) {
        const std::size_t use = m_uses[stem]++;
        if (std::string name = use == 0 ? stem : fmt::format("{}_{}", stem, use); m_taken.insert(name).second)
            return name;
    }
}

Wire Emitter::input(const std::string& name, ValueInfo info) {
    claim(name);
    m_built.graph.inputs.push_back({name, typeOf(info)});
    return m_latest = {name, std::move(info)};
}

void Emitter::output(const std::string& name, const Wire& value) {
    claim(name);
    const bool isOwn =
        value.name.starts_with('/') && !m_weights.contains(value.name) &&
        std::ranges::none_of(m_outputs, [&](const auto& each) { return each.second.name == value.name; });
    m_outputs.emplace_back(name, isOwn ? value : apply("Identity", {value}));
}

Wire Emitter::weight(const Part& part) {
    const Tensor& stored = part.tensor();
    const DType dtype = stored.kind() == Kind::Float ? DType::F32 : stored.dtype();
    if (m_weights.insert(part.path).second)
        m_built.graph.initializers.push_back({part.path, stored.hasValues() ? ember::cast(stored, dtype) : stored});
    const Wire wire{part.path,
                    tensorInfo(std::string(nameOf(dtype)), SymbolicShape(stored.shape().begin(), stored.shape().end()))};
    return stored.kind() == Kind::Int ? cast(wire, DType::I64) : wire;
}

Wires Emitter::applyForMany(std::string_view op, const Wires& inputs, Settings settings, std::size_t outputs) {
    sketchNodes.check(m_built.graph.nodes.size() + 1);
    GraphNode node{.name = freshName(op), .op = std::string(op), .attributes = std::move(settings)};
    std::vector<const ValueInfo*> given;
    for (const Wire& input : inputs) {
        node.inputs.push_back(input.name);
        given.push_back(input.name.empty() ? nullptr : &input.info);
    }
    for (; !given.empty() && given.back() == nullptr; given.pop_back())
        node.inputs.pop_back();
    for (std::size_t index = 0; index < outputs; ++index)
        node.outputs.push_back(index == 0 ? node.name : freshName(op));

    std::vector<ValueInfo> info = inferNode(node, opset, given);
    Wires results;
    for (std::size_t index = 0; index < outputs; ++index) {
        if (!info[index].shape)
            fail(ErrorCode::InvalidArgument, fmt::format("the rank of what {} gives here cannot be worked out", op));
        limits::rank.check(info[index].shape->size());
        results.push_back({node.outputs[index], std::move(info[index])});
    }
    if (op != "Constant")
        m_latest = results.front();
    m_built.graph.nodes.push_back(std::move(node));
    m_built.lines.push_back(line);
    return results;
}

Wire Emitter::apply(std::string_view op, const Wires& inputs, Settings settings) {
    return applyForMany(op, inputs, std::move(settings), 1).front();
}

Wire Emitter::constant(DType dtype, const Shape& shape, const std::function<double(std::int64_t)>& valueAt) {
    std::uint64_t elements = 1;
    for (const std::uint64_t size : shape) {
        constantElements.check(size);
        constantElements.check(elements *= size);
    }
    constantElements.check(m_constantElements += elements);
    std::vector<double> values(elements);
    for (std::int64_t position = 0; position < std::ssize(values); ++position)
        values[position] = valueAt(position);
    return apply("Constant", {}, {{"value", tensorOf(dtype, shape, values)}});
}

Wire Emitter::scalar(double value, DType dtype) {
    return constant(dtype, {}, [value](std::int64_t) { return value; });
}

Wire Emitter::integers(const Integers& values) {
    return constant(DType::I64, {values.size()}, [&](std::int64_t at) { return static_cast<double>(values[at]); });
}

Item Emitter::sizeOf(const Wire& x, std::int64_t axis) {
    if (const auto& fixed = x.dim(axis).number())
        return wholeNumber(*fixed);
    Wire size = apply("Gather", {apply("Shape", {x}), integers({x.axis(axis)})});
    size.isSize = true;
    return size;
}

Wire Emitter::sizes(const std::vector<Item>& items) {
    Wires runs;
    Integers fixed;
    const auto flush = [&] {
        if (!fixed.empty())
            runs.push_back(integers(std::exchange(fixed, {})));
    };
    for (const Item& item : items) {
        if (const Number* number = item.as<Number>(); number != nullptr && number->isWhole) {
            fixed.push_back(static_cast<std::int64_t>(number->value));
        } else if (const Wire* wire = item.as<Wire>(); wire != nullptr && wire->isSize) {
            flush();
            runs.push_back(*wire);
        } else {
            fail(ErrorCode::InvalidArgument, "a size is a whole number, not " + item.describe());
        }
    }
    flush();
    return runs.empty() ? integers({}) : runs.size() == 1 ? runs.front() : apply("Concat", runs, {{"axis", 0L}});
}

Wire Emitter::sizeAsScalar(const Item& size) {
    const Number* number = size.as<Number>();
    return number != nullptr && number->isWhole ? scalar(number->value, DType::I64)
                                                : apply("Squeeze", {sizes({size}), integers({0})});
}

Wire Emitter::cast(const Wire& x, DType to) {
    return x.info.element == nameOf(to) ? x : apply("Cast", {x}, {{"to", onnx::elementId(nameOf(to))}});
}

Wire Emitter::swapAxes(const Wire& x, std::int64_t first, std::int64_t second) {
    Integers axes(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
    std::swap(axes[x.axis(first)], axes[x.axis(second)]);
    return permute(x, axes);
}

Wire Emitter::take(const Wire& x, std::int64_t axis, std::int64_t index) {
    if (const auto& size = x.dim(axis).number(); size && (index < -*size || index >= *size))
        fail(ErrorCode::InvalidArgument, fmt::format("an axis of {} has no entry {}", *size, index));
    return apply("Gather", {x, scalar(static_cast<double>(index), DType::I64)}, {{"axis", x.axis(axis)}});
}

Wire Emitter::count(const Item& size) {
    return apply("Range", {scalar(0, DType::I64), sizeAsScalar(size), scalar(1, DType::I64)});
}

Emitter::Built Emitter::finish() {
    Graph& graph = m_built.graph;
    graph.name = "sketch";
    graph.opsets = {{"", opset}};
    if (m_outputs.empty()) {
        if (!m_latest.name.empty())
            graph.outputs = {{m_latest.name, typeOf(m_latest.info)}};
        return std::move(m_built);
    }

    Renames renames;
    std::set<std::string> needed;
    for (const auto& [name, wire] : m_outputs) {
        graph.outputs.push_back({wire.name, typeOf(wire.info)});
        renames[wire.name] = name;
        needed.insert(wire.name);
    }
    std::vector<GraphNode> nodes;
    std::vector<std::size_t> lines;
    for (std::size_t index = graph.nodes.size(); index-- > 0;) {
        GraphNode& node = graph.nodes[index];
        if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return needed.contains(name); }))
            continue;
        needed.insert(node.inputs.begin(), node.inputs.end());
        nodes.push_back(std::move(node));
        lines.push_back(m_built.lines[index]);
    }
    std::ranges::reverse(nodes);
    std::ranges::reverse(lines);
    graph.nodes = std::move(nodes);
    std::erase_if(graph.initializers, [&](const Initializer& each) { return !needed.contains(each.name); });
    return {withValuesRenamed(std::move(graph), renames), std::move(lines)};
}

}  // namespace ember::sketch
