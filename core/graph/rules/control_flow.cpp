#include "core/base/limits.h"
#include "core/graph/rules/families.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace ember::rules {
namespace {

using Form = ValueType::Form;
using ValueInfos = std::vector<ValueInfo>;

ValueInfo withoutElements(ValueInfo info) {
    info.integers.reset();
    info.reals.reset();
    info.items.reset();
    return info;
}

/// The body's outputs, of which there must be one for each of the node's after the first `extra`.
ValueInfos runBody(NodeView& node, std::string_view name, ValueInfos inputs, bool surelyRuns, std::size_t extra = 0) {
    const Graph& body = node.graph(name);
    if (body.inputs.size() < inputs.size() || body.outputs.size() != node.node.outputs.size() + extra)
        rejectNode(fmt::format("'{}' has {} inputs and {} outputs, and needs {} and {}", name, body.inputs.size(),
                               body.outputs.size(), inputs.size(), node.node.outputs.size() + extra));
    if (!node.inferBody)
        throw Unknowable();
    return node.inferBody(body, std::move(inputs), surelyRuns);
}

void forgetOutputs(NodeView& node) {
    std::ranges::fill(node.outputs, ValueInfo());
}

void branch(NodeView& node) {
    forgetOutputs(node);
    const SymbolicDim condition = node.scalar(0);
    const ValueInfos yes = runBody(node, "then_branch", {}, condition.is(1));
    const ValueInfos no = runBody(node, "else_branch", {}, condition.is(0));
    for (std::size_t index = 0; index < yes.size(); ++index)
        node.outputs[index] = condition.is(1)   ? yes[index]
                              : condition.is(0) ? no[index]
                                                : eitherOf(yes[index], no[index]);
}

ValueInfo stacked(const ValueInfo& slice, const SymbolicDim& count, std::int64_t axis) {
    ValueInfo info = tensorInfo(slice.element, slice.shape);
    if (info.shape)
        info.shape->insert(info.shape->begin() + resolveAxis(axis, info.shape->size() + 1), count);
    return info;
}

ValueInfo withoutAxis(const ValueInfo& whole, std::int64_t axis, SymbolicDim& length) {
    ValueInfo info = tensorInfo(whole.element, whole.shape);
    if (info.shape) {
        const auto place = info.shape->begin() + resolveAxis(axis, info.shape->size());
        length = unify(length, *place, "the lengths of the scanned axes");
        info.shape->erase(place);
    }
    return info;
}

/// Whether the body hands its condition on unchanged, or sets it to true.
bool keepsGoing(const Graph& body, const ValueInfo& condition) {
    if (condition.integers && condition.integers->size() == 1 && condition.integers->front().is(1))
        return true;
    return body.outputs[0].name == body.inputs[1].name || std::ranges::any_of(body.nodes, [&](const GraphNode& each) {
               return each.op == "Identity" && each.inputs == std::vector{body.inputs[1].name} &&
                      each.outputs == std::vector{body.outputs[0].name};
           });
}

void loop(NodeView& node) {
    forgetOutputs(node);
    ValueInfos state{tensorInfo(ElementType::I64, SymbolicShape()),
                     tensorInfo(ElementType::Bool, node.given(1) ? node.input(1).shape : SymbolicShape())};
    for (std::size_t input = 2; input < node.inputCount(); ++input)
        state.push_back(withoutElements(node.input(input)));
    const std::size_t carried = state.size() - 2;
    if (carried > node.node.outputs.size())
        rejectNode("it has fewer outputs than carried values");
    // What one turn changes is open in the next, until nothing more opens. Each round only forgets, so this ends.
    ValueInfos results;
    for (bool settled = false; !settled;) {
        results = runBody(node, "body", state, false, 1);
        settled = true;
        for (std::size_t index = 0; index < carried; ++index) {
            ValueInfo widened = eitherOf(state[index + 2], results[index + 1]);
            settled &= typeOf(widened) == typeOf(state[index + 2]);
            state[index + 2] = std::move(widened);
        }
    }
    const bool runsOut = (!node.given(1) || node.scalar(1).is(1)) && keepsGoing(node.graph("body"), results[0]);
    node.bodyRuns = node.given(0) && runsOut ? greater(node.scalar(0), 0) : SymbolicDim();
    for (std::size_t index = 0; index + 1 < results.size(); ++index)
        node.outputs[index] = index < carried ? state[index + 2] : stacked(results[index + 1], node.bodyRuns, 0);
}

void scan(NodeView& node) {
    forgetOutputs(node);
    const bool isBatched = node.opset < 9;  // then the first input holds lengths, and all others have a batch axis
    const std::int64_t first = isBatched ? 1 : 0;
    const std::int64_t scanned = node.integer("num_scan_inputs");
    const auto count = static_cast<std::int64_t>(node.inputCount()) - first;
    if (scanned < 1 || scanned > count)
        rejectNode(fmt::format("it cannot scan {} of {} inputs", scanned, count));
    const std::int64_t carried = count - scanned;
    const auto axisAt = [&](std::string_view name, std::int64_t index) {
        const Integers axes = node.integers(name);
        return index < std::ssize(axes) ? axes[index] : 0;
    };
    SymbolicDim batch;
    SymbolicDim length;
    ValueInfos inputs;
    for (std::int64_t index = 0; index < count; ++index) {
        ValueInfo info = withoutElements(node.input(first + index));
        if (isBatched)
            info = withoutAxis(info, 0, batch);
        inputs.push_back(index < carried ? info
                                         : withoutAxis(info, axisAt("scan_input_axes", index - carried), length));
    }
    const ValueInfos results = runBody(node, "body", inputs, true);
    node.bodyRuns = isBatched ? batch * length : length;
    for (std::int64_t index = 0; index < std::ssize(results); ++index) {
        const ValueInfo info = index < carried
                                   ? inputs[index]
                                   : stacked(results[index], length, axisAt("scan_output_axes", index - carried));
        node.outputs[index] = isBatched ? stacked(info, batch, 0) : info;
    }
}

ValueInfo innerOf(const ValueInfo& container) {
    return container.inner.empty() ? ValueInfo() : container.inner.front();
}

ValueInfo containerOf(Form form, const ValueInfo& inner) {
    ValueInfo info{.form = form, .inner = {withoutElements(inner)}};
    std::size_t depth = 0;
    for (const ValueInfo* level = &info; !level->inner.empty(); level = &level->inner.front())
        limits::nesting.check(++depth);
    return info;
}

ValueInfo sequenceOf(ValueInfos items, const ValueInfo& ifEmpty) {
    ValueInfo info = containerOf(
        Form::Sequence, items.empty() ? ifEmpty : std::accumulate(items.begin(), items.end(), items[0], eitherOf));
    if (items.size() <= ValueInfo::mostElements)
        info.items = std::make_shared<const ValueInfos>(std::move(items));
    return info;
}

void emptySequence(NodeView& node) {
    node.output() = sequenceOf({}, tensorInfo(node.elementType("dtype", ElementType::F32)));
}

void buildSequence(NodeView& node) {
    node.requireOneElementType();
    ValueInfos items(node.inputCount());
    for (std::size_t input = 0; input < items.size(); ++input)
        items[input] = node.input(input);
    node.output() = sequenceOf(std::move(items), {});
}

/// The place that an input names in a sequence of known members, of which `spare` may lie past the end.
std::size_t placeIn(const NodeView& node, std::size_t input, std::int64_t spare) {
    if (!node.input(0).items)
        throw Unknowable();
    const auto length = std::ssize(*node.input(0).items);
    const std::int64_t place = node.given(input) ? numbersOf({node.scalar(input)})[0] : length - 1 + spare;
    if (place < -length || place >= length + spare)
        rejectNode(fmt::format("a sequence of {} has no position {}", length, place));
    return place < 0 ? place + length : place;
}

void sequenceAt(NodeView& node) {
    node.output() = innerOf(node.input(0));
    const std::size_t place = placeIn(node, 1, 0);
    node.output() = (*node.input(0).items)[place];
}

void insertIntoSequence(NodeView& node) {
    node.output() = containerOf(Form::Sequence, eitherOf(innerOf(node.input(0)), node.input(1)));
    const std::size_t place = placeIn(node, 2, 1);
    ValueInfos items = *node.input(0).items;
    items.insert(items.begin() + place, node.input(1));
    node.output() = sequenceOf(std::move(items), {});
}

void eraseFromSequence(NodeView& node) {
    node.output() = withoutElements(node.input(0));
    const std::size_t place = placeIn(node, 1, 0);
    ValueInfos items = *node.input(0).items;
    items.erase(items.begin() + place);
    node.output() = sequenceOf(std::move(items), innerOf(node.input(0)));
}

SymbolicDim lengthOf(const ValueInfo& sequence) {
    return sequence.items ? SymbolicDim(std::ssize(*sequence.items)) : SymbolicDim();
}

void sequenceLength(NodeView& node) {
    node.output() = tensorInfo(ElementType::I64, SymbolicShape());
    node.output().integers = SymbolicShape{lengthOf(node.input(0))};
}

void splitToSequence(NodeView& node) {
    ValueInfo part = tensorInfo(node.input(0).element);
    node.output() = containerOf(Form::Sequence, part);
    part.shape = node.shape(0);
    const std::size_t axis = node.axis(0, part.shape->size());
    const SymbolicDim whole = std::exchange((*part.shape)[axis], node.given(1) ? SymbolicDim() : SymbolicDim(1));
    const bool dropsAxis = !node.given(1) && !node.flag("keepdims", true);
    if (dropsAxis)
        part.shape->erase(part.shape->begin() + axis);
    node.output() = containerOf(Form::Sequence, part);

    SymbolicShape sizes = node.given(1) ? node.elements(1) : SymbolicShape{1};
    if (!node.given(1) || node.shape(1).empty()) {
        const SymbolicDim each = sizes[0];
        const std::int64_t count = numbersOf({divideRoundingUp(whole, each)})[0];
        if (static_cast<std::size_t>(count) > ValueInfo::mostElements)
            return;
        sizes.assign(count, each);
        if (count > 0)
            sizes.back() = whole - each * (count - 1);
    }
    ValueInfos items(sizes.size(), part);
    for (std::size_t index = 0; index < items.size() && !dropsAxis; ++index)
        (*items[index].shape)[axis] = sizes[index];
    node.output() = sequenceOf(std::move(items), part);
}

void joinSequence(NodeView& node) {
    const ValueInfo& sequence = node.input(0);
    const ValueInfo member = innerOf(sequence);
    node.output() = tensorInfo(member.element, member.shape);
    if (node.flag("new_axis")) {
        node.output() = stacked(member, lengthOf(sequence), node.integer("axis"));
    } else if (member.shape) {
        const std::size_t axis = resolveAxis(node.integer("axis"), member.shape->size());
        SymbolicDim total = sequence.items ? SymbolicDim(0) : SymbolicDim();
        for (const ValueInfo& item : sequence.items ? *sequence.items : ValueInfos()) {
            // The members' shape may be one that the file declares, which an item need not have.
            const bool hasRank = item.shape && item.shape->size() == member.shape->size();
            total = total + (*(hasRank ? item : member).shape)[axis];
        }
        (*node.output().shape)[axis] = total;
    }
}

void mapSequence(NodeView& node) {
    forgetOutputs(node);
    ValueInfos inputs(node.inputCount());
    for (std::size_t input = 0; input < inputs.size(); ++input)
        inputs[input] = node.input(input).form == Form::Sequence ? innerOf(node.input(input)) : node.input(input);
    const ValueInfos results = runBody(node, "body", std::move(inputs), true);
    node.bodyRuns = lengthOf(node.input(0));
    for (std::size_t index = 0; index < results.size(); ++index)
        node.outputs[index] = containerOf(Form::Sequence, results[index]);
}

void wrapOptional(NodeView& node) {
    const auto* type = node.has("type") ? std::get_if<ValueType>(&node.node.find("type")->content) : nullptr;
    node.output() = containerOf(Form::Optional, node.given(0) || type == nullptr ? node.input(0) : infoOf(*type));
}

void unwrapOptional(NodeView& node) {
    node.output() = node.input(0).form == Form::Optional ? innerOf(node.input(0)) : node.input(0);
}

void testOptional(NodeView& node) {
    node.output() = tensorInfo(ElementType::Bool, SymbolicShape());
}

}  // namespace

void registerControlFlow(Registry& all) {
    all.tableFor(OpFamily::ControlFlow) = {
        {"If", 1, "Runs one of two subgraphs, by a condition.", branch, nullptr,
         "else_branch:graph! then_branch:graph!"},
        {"Loop", 1, "Runs a subgraph a number of times, or while a condition holds.", loop, nullptr, "body:graph!"},
        {"Scan", 8, "Runs a subgraph on each slice of its inputs, carrying a state.", scan, nullptr,
         "body:graph! directions:ints@-8 num_scan_inputs:i! scan_input_axes:ints@9- scan_input_directions:ints@9- "
         "scan_output_axes:ints@9- scan_output_directions:ints@9-"},
        {"SequenceMap", 17, "Runs a subgraph on each member of a sequence.", mapSequence, nullptr, "body:graph!"},
    };
    all.tableFor(OpFamily::Other) = {
        {"ConcatFromSequence", 11, "Joins or stacks the members of a sequence.", joinSequence, nullptr,
         "axis:i! new_axis:i"},
        {"Optional", 15, "Wraps a value, or makes an empty optional.", wrapOptional, nullptr, "type:type"},
        {"OptionalGetElement", 15, "The value inside an optional.", unwrapOptional},
        {"OptionalHasElement", 15, "Whether an optional holds a value.", testOptional},
        {"SequenceAt", 11, "One member of a sequence.", sequenceAt},
        {"SequenceConstruct", 11, "A sequence of the inputs.", buildSequence},
        {"SequenceEmpty", 11, "A sequence with no members.", emptySequence, nullptr, "dtype:i"},
        {"SequenceErase", 11, "A sequence without one of its members.", eraseFromSequence},
        {"SequenceInsert", 11, "A sequence with one more member.", insertIntoSequence},
        {"SequenceLength", 11, "The number of a sequence's members.", sequenceLength},
        {"SplitToSequence", 11, "Cuts a tensor into a sequence along an axis.", splitToSequence, nullptr,
         "axis:i keepdims:i"},
    };
}

}  // namespace ember::rules
