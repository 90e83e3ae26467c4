// The graph is inferred at two sets of sizes: those that it was made for, and those with the changed axes doubled or
// as they are now fixed. An axis that differs between the two carries the change.
#include "core/edit/graph_draft.h"

#include "core/base/text.h"
#include "core/graph/attributes.h"
#include "core/graph/topology.h"
#include "core/graph/weights/graph_tensors.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

namespace ember {
namespace {

/// For an axis that was open already. Strides and patches divide it.
constexpr std::uint64_t typicalSize = 64;

constexpr auto exportAnew = "Export the model anew with that axis open (dynamic_axes or dynamic_shapes in PyTorch).";

struct AxisChange {
    std::size_t input;
    std::size_t axis;
    std::uint64_t from;
};

[[noreturn]] void refuseAt(const GraphNode& node, std::string_view problem) {
    refuse(fmt::format("the {} '{}' {}", node.op, labelOf(node), problem), exportAnew);
}

std::optional<Shape> fixedShape(const ValueType& type) {
    if (!type.shape)
        return std::nullopt;
    Shape shape;
    for (const Dimension& axis : *type.shape) {
        if (!axis.size)
            return std::nullopt;
        shape.push_back(*axis.size);
    }
    return shape;
}

/// The types of one graph at the old sizes and at the new, inside those of the graphs around it.
struct Probe {
    const GraphTypes& before;
    const GraphTypes& after;
    const Probe* outer = nullptr;

    std::pair<std::optional<Shape>, std::optional<Shape>> shapesOf(const std::string& value) const {
        if (outer != nullptr && !before.values.contains(value))
            return outer->shapesOf(value);
        return {fixedShape(before.typeOf(value)), fixedShape(after.typeOf(value))};
    }
};

/// The axes of `shape` that hold the elements from stride `first` to stride `last`, counted from the outside: the one
/// that spans them, or where the two are equal, the axes of one that lie there.
std::vector<std::size_t> axesSpanning(const Shape& shape, std::uint64_t first, std::uint64_t last) {
    std::vector<std::size_t> axes;
    std::uint64_t outside = 1;
    for (std::size_t axis = 0; axis < shape.size(); outside *= shape[axis++]) {
        if (first == last ? outside == first && shape[axis] == 1
                          : first % outside == 0 && outside * shape[axis] % last == 0)
            axes.push_back(axis);
    }
    return axes;
}

/// The axis of a Reshape's output that an axis of its input goes into, if only one reading is likely.
std::optional<std::size_t> axisAfterReshape(const Shape& from, std::size_t axis, const Shape& to, bool holdsAOne) {
    const std::uint64_t first = elementCount({from.begin(), from.begin() + axis});
    const std::uint64_t last = first * from[axis];
    if (first == last) {
        const std::vector<std::size_t> ones = axesSpanning(from, first, last);
        const std::vector<std::size_t> candidates = axesSpanning(to, first, last);
        if (candidates.size() == ones.size())
            return candidates[std::ranges::find(ones, axis) - ones.begin()];
        if (candidates.size() == 1 || (axis == 0 && !candidates.empty()))
            return candidates.front();
        return std::nullopt;
    }
    // An axis of one may have been merged into this one, from either side, and be about to come out again.
    const bool hasOneBefore = holdsAOne && !axesSpanning(to, first, first).empty();
    const bool hasOneAfter = holdsAOne && !axesSpanning(to, last, last).empty();
    if (hasOneBefore || hasOneAfter)
        return axis == 0 && !hasOneAfter ? std::optional<std::size_t>(0) : std::nullopt;
    const std::vector<std::size_t> candidates = axesSpanning(to, first, last);
    return candidates.size() == 1 ? std::optional(candidates.front()) : std::nullopt;
}

class Follower {
public:
    Follower(GraphDraft& edit, Draft& draft, std::vector<AxisChange> changes)
        : m_edit(edit), m_graph(edit.graph), m_draft(draft), m_changes(std::move(changes)),
          m_changesAOne(std::ranges::count(m_changes, 1, &AxisChange::from) > 0) {}

    void run() {
        const GraphTypes before = typesAt(false);
        for (bool isDone = false; !isDone;) {
            const GraphTypes after = typesAt(true);
            const Diagnostic* fault = firstNewFault(before, after);
            if (followFirstNode({before, after}, fault) || (fault != nullptr && changeSiblings(before, *fault)))
                continue;
            if (fault != nullptr)
                refuse(fmt::format("the graph would break at '{}'{}", fault->path, sizesTried()), fault->message);
            checkOutputs({before, after});
            isDone = true;
        }
        if (!m_followed.empty())
            m_draft.note(fmt::format("These Reshape nodes follow the new shape: {}.", listSome(m_followed)));
    }

private:
    Dimension& axisOf(const AxisChange& change) { return (*m_graph.inputs[change.input].type.shape)[change.axis]; }

    std::string sizesTried() {
        const AxisChange& change = m_changes.front();
        return axisOf(change).size ? "" : fmt::format(" when the open axis is {}", 2 * change.from);
    }

    GraphTypes typesAt(bool newSizes) {
        Graph graph = m_graph;
        SymbolSizes sizes;
        for (const AxisChange& change : m_changes) {
            Dimension& axis = (*graph.inputs[change.input].type.shape)[change.axis];
            const std::uint64_t size = newSizes ? axis.size.value_or(2 * change.from) : change.from;
            sizes.emplace(axis.symbol, size);
            axis = {size};
        }
        sizes.erase("");
        for (Value& input : graph.inputs) {
            for (Dimension& axis : input.type.shape ? std::span(*input.type.shape) : std::span<Dimension>())
                axis = {axis.size.value_or(sizes.contains(axis.symbol) ? sizes.at(axis.symbol) : typicalSize)};
        }
        return undeclaredTypes(std::move(graph), m_draft.progress);
    }

    /// A graph that picks its only sample by index would run on a batch, and answer for the first sample alone.
    void checkOutputs(const Probe& probe) const {
        if (m_changes.front().axis != 0 || m_changes.front().from != 1)
            return;
        const auto staysSingle = [&](const Value& output) {
            const auto [gave, gives] = probe.shapesOf(output.name);
            return gave && gave == gives && gave->size() > 1 && gave->front() == 1;
        };
        if (std::ranges::all_of(m_graph.outputs, staysSingle) && !m_graph.outputs.empty())
            refuse(fmt::format("the output '{}' would still hold one sample", m_graph.outputs.front().name),
                   exportAnew);
    }

    /// Inputs often share their batch. Those that had the same size take the new one, if that gets the graph further.
    bool changeSiblings(const GraphTypes& before, const Diagnostic& fault) {
        const std::vector<Value> inputs = m_graph.inputs;
        const std::vector<AxisChange> changes = m_changes;
        const std::vector<bool> isUpstream = Topology(m_graph).upstreamOf(fault.nodes);
        std::set<std::string_view> read;
        for (std::size_t node = 0; node < isUpstream.size(); ++node) {
            for (const std::string_view name :
                 isUpstream[node] ? valuesNeededBy(m_graph.nodes[node]) : std::vector<std::string_view>())
                read.insert(name);
        }
        std::vector<std::string> names;
        for (std::size_t input = 0; input < inputs.size(); ++input) {
            const auto& shape = inputs[input].type.shape;
            if (!shape || !read.contains(inputs[input].name) || m_edit.isWeight(inputs[input].name) ||
                std::ranges::count(changes, input, &AxisChange::input) > 0)
                continue;
            for (const AxisChange& change : changes) {
                if (change.input == changes.front().input && change.axis < shape->size() &&
                    (*shape)[change.axis].size == change.from)
                    axisOf(m_changes.emplace_back(AxisChange{input, change.axis, change.from})) = axisOf(change);
            }
            if (m_changes.back().input == input)
                names.push_back(inputs[input].name);
        }
        if (names.empty())
            return false;
        const GraphTypes after = typesAt(true);
        if (const Diagnostic* next = firstNewFault(before, after); next == nullptr || next->path != fault.path) {
            m_draft.note(fmt::format("These inputs must have the same size, so they follow: {}.", listSome(names)));
            return true;
        }
        m_graph.inputs = inputs;
        m_changes = changes;
        return false;
    }

    /// Mends the first node that has an old size written into it. What comes after a fault cannot be judged yet.
    bool followFirstNode(const Probe& probe, const Diagnostic* fault) {
        const Topology topology(m_graph);
        std::set<std::string_view> affected;
        for (const AxisChange& change : m_changes)
            affected.insert(m_graph.inputs[change.input].name);
        for (const std::size_t position : topology.order) {
            const GraphNode& node = m_graph.nodes[position];
            if (std::ranges::none_of(valuesNeededBy(node), [&](auto name) { return affected.contains(name); }))
                continue;
            affected.insert(node.outputs.begin(), node.outputs.end());
            const std::optional<Integers> written = writtenShapeOf(node);
            if (const std::optional<Shape> wanted = shapeDue(node, probe, written)) {
                if (!written || !m_rewritten.insert(position).second)
                    refuseAt(node, "computes its shape from a size that would no longer hold");
                rewrite(position, *written, *wanted, probe);
                return true;
            }
            if (written && !written->empty() && !probe.shapesOf(node.inputs[0]).second && m_changes.front().axis == 0 &&
                std::cmp_equal(written->front(), m_changes.front().from))
                refuseAt(node, "has the old size written into it, and the shape of its input cannot be worked out");
            checkBodies(node, position, probe);
            if (fault != nullptr && std::ranges::count(fault->nodes, position) > 0)
                break;
        }
        return false;
    }

    void checkBodies(const GraphNode& node, std::size_t position, const Probe& probe) const {
        if (!probe.before.bodies.contains(position) || !probe.after.bodies.contains(position))
            return;
        const Function* function = functionCalledBy(node, m_graph);
        const std::vector<GraphPtr> bodies = function != nullptr ? std::vector{function->body} : node.subgraphs();
        for (std::size_t index = 0; index < bodies.size(); ++index) {
            const Probe inner{probe.before.bodies.at(position).at(index), probe.after.bodies.at(position).at(index),
                              function != nullptr ? nullptr : &probe};
            for (std::size_t at = 0; at < bodies[index]->nodes.size(); ++at) {
                const GraphNode& each = bodies[index]->nodes[at];
                // Inference keeps quiet about a fault in a branch, and only gives up on what the node gives.
                const auto isKnown = [&](const std::string& name) {
                    return name.empty() || inner.shapesOf(name).second;
                };
                const bool breaks = !each.outputs.empty() && inner.shapesOf(each.outputs[0]).first &&
                                    !inner.after.typeOf(each.outputs[0]).shape &&
                                    std::ranges::all_of(each.inputs, isKnown);
                if (breaks || shapeDue(each, inner, std::nullopt))
                    refuseAt(each, fmt::format("inside '{}' has the old size written into it", labelOf(node)));
                checkBodies(each, at, inner);
            }
        }
    }

    /// The shape that a Reshape should give at the new sizes, if it gives another. Refuses other nodes that would run
    /// and lose the change.
    std::optional<Shape> shapeDue(const GraphNode& node, const Probe& probe,
                                  const std::optional<Integers>& written) const {
        if (node.inputs.empty() || node.outputs.empty())
            return std::nullopt;
        const auto [was, is] = probe.shapesOf(node.inputs[0]);
        const auto [gave, gives] = probe.shapesOf(node.outputs[0]);
        if (gave && gives && gave->size() != gives->size())
            refuseAt(node, "would give another number of axes");
        if ((node.op == "ScatterElements" || node.op == "ScatterND") && node.inputs.size() == 3) {
            if (const auto [had, has] = probe.shapesOf(node.inputs[2]);
                was && is && had && has && (was == is) != (had == has))
                refuseAt(node, "has the old size in only one of its data and its updates");
        }
        if (!was || !is || !gave || was == is || was->size() != is->size() || elementCount(*was) == 0)
            return std::nullopt;
        if (node.op == "Resize" && gives && was->size() > 2 && was->front() != is->front() &&
            gave->front() == gives->front())
            refuseAt(node, "has the old batch size among its sizes, and would drop samples");
        if (node.op == "LSTM" || node.op == "GRU" || node.op == "RNN")
            checkInitialState(node, probe, *is);
        if (node.op != "Reshape")
            return std::nullopt;
        Shape due = *gave;
        for (std::size_t axis = 0; axis < was->size(); ++axis) {
            if ((*was)[axis] == (*is)[axis])
                continue;
            const std::optional<std::size_t> target = axisAfterReshape(*was, axis, *gave, m_changesAOne);
            if (!target && gives)
                return std::nullopt;  // its -1, or its computed shape, takes the change
            if (!target || due[*target] * (*is)[axis] % (*was)[axis] != 0)
                refuseAt(node, fmt::format("turns {} into {}, which does not tell where the changed axis goes",
                                           formatShape(*was), formatShape(*gave)));
            due[*target] = due[*target] * (*is)[axis] / (*was)[axis];
        }
        // Where the old sizes allow several readings, a shape that already adapts knows best, unless it fixes the
        // first.
        const bool adapts =
            gives && (gives->empty() || gives->front() != gave->front() || due.front() == gave->front());
        const bool fixesAOne =
            written && gives && std::ranges::count(*written, -1) > 0 && hidesAChangedOne(*gave, due, *gives);
        return gives == due || (adapts && !fixesAOne) ? std::nullopt : std::optional(due);
    }

    static bool hidesAChangedOne(const Shape& gave, const Shape& due, const Shape& gives) {
        bool hides = false;
        for (std::size_t axis = 0; axis < gave.size() && gives.size() == gave.size(); ++axis) {
            if (gave[axis] == 1 && gives[axis] != 1)
                return false;
            hides = hides || (gave[axis] == 1 && due[axis] != 1);
        }
        return hides;
    }

    static void checkInitialState(const GraphNode& node, const Probe& probe, const Shape& input) {
        constexpr std::size_t firstState = 5;
        const std::size_t batch = Attributes(node).flag("layout") ? 0 : 1;
        for (std::size_t index = firstState; index < std::min(node.inputs.size(), firstState + 2); ++index) {
            const std::optional<Shape> state = probe.shapesOf(node.inputs[index]).second;
            if (state && state->size() == 3 && input.size() == 3 && (*state)[batch] != input[batch] &&
                !node.inputs[index].empty())
                refuseAt(node, "has an initial state of the old batch size");
        }
    }

    std::optional<Integers> writtenShapeOf(const GraphNode& node) const {
        if (node.op != "Reshape" || node.inputs.size() != 2)
            return std::nullopt;
        std::optional<Tensor> shape;
        if (const auto weight = std::ranges::find(m_graph.initializers, node.inputs[1], &Initializer::name);
            weight != m_graph.initializers.end())
            shape = weight->tensor;
        for (const GraphNode& other : m_graph.nodes) {
            if (other.op == "Constant" && other.outputs.size() == 1 && other.outputs[0] == node.inputs[1])
                shape = constantOf(other);
        }
        if (!shape || !shape->hasValues() || shape->dtype() != DType::I64 ||
            shape->elementCount() > ValueInfo::mostElements)
            return std::nullopt;
        Integers sizes(shape->elementCount());
        Scratch scratch;
        std::ranges::copy(shape->read(0, sizes.size(), scratch), std::as_writable_bytes(std::span(sizes)).begin());
        return sizes;
    }

    void rewrite(std::size_t position, Integers sizes, const Shape& due, const Probe& probe) {
        GraphNode& node = m_graph.nodes[position];
        const auto [was, is] = probe.shapesOf(node.inputs[0]);
        const Shape gave = *probe.shapesOf(node.outputs[0]).first;
        const bool copies = !Attributes(node).flag("allowzero");
        const Integers written = sizes;
        for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
            const bool isSameAxis =
                copies && axis < is->size() && (*was)[axis] == gave[axis] && (*is)[axis] == due[axis];
            if (due[axis] != gave[axis])
                sizes[axis] = isSameAxis ? 0 : -1;
        }
        // Only one axis can be left to work out. The one that was is a number, unless another open axis goes into it.
        const auto open = std::ranges::find(written, -1) - written.begin();
        if (std::ranges::count(sizes, -1) > 1 && open < std::ssize(written) && due[open] == gave[open] &&
            !hasOtherOpenAxes())
            sizes[open] = static_cast<std::int64_t>(gave[open]);
        if (std::ranges::count(sizes, -1) > 1)
            refuseAt(node, "would have two axes to work out");
        m_followed.push_back(labelOf(node));
        m_edit.touch(node);
        node.inputs[1] = m_edit.addSetting(node.outputs[0] + "_shape",
                                           tensorOf(DType::I64, {sizes.size()}, {sizes.begin(), sizes.end()}));
    }

    bool hasOtherOpenAxes() {
        std::size_t open = 0;
        for (const Value& input : m_graph.inputs)
            open += input.type.shape ? std::ranges::count_if(*input.type.shape, std::not_fn(&Dimension::size)) : 1;
        return std::cmp_greater(open,
                                std::ranges::count_if(m_changes, [this](auto& each) { return !axisOf(each).size; }));
    }

    GraphDraft& m_edit;
    Graph& m_graph;
    Draft& m_draft;
    std::vector<AxisChange> m_changes;  ///< Those that were asked for come first.
    bool m_changesAOne;
    std::set<std::size_t> m_rewritten;
    std::vector<std::string> m_followed;
};

}  // namespace

void changeInputShape(GraphDraft& edit, Draft& draft, std::size_t input, std::vector<Dimension> axes) {
    auto& shape = edit.graph.inputs[input].type.shape;
    std::vector<AxisChange> changes;
    for (std::size_t axis = 0; shape && shape->size() == axes.size() && axis < axes.size(); ++axis) {
        if (const auto from = (*shape)[axis].size; from > 0U && from != axes[axis].size)
            changes.push_back({input, axis, *from});
    }
    shape = std::move(axes);
    if (!changes.empty())
        Follower(edit, draft, std::move(changes)).run();
}

}  // namespace ember
