#include "core/frontends/torchscript/control_flow.h"

#include "core/base/text.h"
#include "core/frontends/torchscript/sequences.h"
#include "core/graph/guards.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::torchscript {
namespace {

using Type = Datum::Type;
using Items = std::shared_ptr<std::vector<Datum>>;

constexpr Limit valueCount{"values that the branches and loops of TorchScript code meet", 20'000'000};
constexpr Limit partCount{"values that one branch or loop changes", 65'536};

/// The storages and lists that some variables lead to.
class Memory {
public:
    Memory(ScriptGraph& graph, const Variables& variables) : m_graph(graph) {
        for (const auto& [name, value] : variables)
            visit(value);
    }

    std::set<const Storage*> stale() const {
        std::set<const Storage*> found;
        for (const auto& storage : m_storages) {
            if (storage->isStale())
                found.insert(storage.get());
        }
        return found;
    }

    /// What each of them holds now.
    std::vector<Datum> read() const {
        std::vector<Datum> contents;
        contents.reserve(m_storages.size() + m_lists.size());
        for (const auto& storage : m_storages)
            contents.emplace_back(Wire()).cell->storage->value = storage->value;
        for (const Items& list : m_lists)
            contents.emplace_back(Type::List, *list);
        return contents;
    }

    void write(std::span<const Datum> contents) const {
        std::size_t index = 0;
        for (const auto& storage : m_storages)
            storage->value = contents[index++].cell->storage->value;
        for (const Items& list : m_lists)
            *list = *contents[index++].items;
    }

private:
    void visit(const Datum& datum) {
        valueCount.check(++m_graph.valuesMet);
        if (datum.cell && m_seen.insert(datum.cell->storage.get()).second)
            m_storages.push_back(datum.cell->storage);
        if (datum.items && m_seen.insert(datum.items.get()).second) {
            m_lists.push_back(datum.items);
            for (const Datum& item : *datum.items)
                visit(item);
        }
    }

    ScriptGraph& m_graph;
    std::set<const void*> m_seen;
    std::vector<std::shared_ptr<Storage>> m_storages;
    std::vector<Items> m_lists;
};

/// A moment on one path through the code.
struct State {
    State(ScriptGraph& graph, const Memory& memory, const Variables& all)
        : contents(memory.read()), variables(all), stale(Memory(graph, all).stale()) {}

    std::vector<Datum> contents;
    Variables variables;
    std::set<const Storage*> stale;

    void restore(const Memory& memory, Variables& all) const {
        memory.write(contents);
        all = variables;
    }
};

bool isSame(const Datum& a, const Datum& b) {
    if (a.type != b.type)
        return false;
    if (!a.cell)
        return a.items == b.items && a.text == b.text && a.object == b.object;
    if (a.cell->view == b.cell->view && a.cell->storage->value == b.cell->storage->value)
        return true;
    const Wire& x = a.cell->type();
    const Wire& y = b.cell->type();
    return x.isNumber && y.isNumber && x.isKnown() && y.isKnown() && x.dtype() == y.dtype() &&
           (x.isFloat() ? x.number() == y.number() : x.integer().equals(y.integer()));
}

/// What a variable, a storage or a list holds on any of several paths. The parts that differ pass through the node.
class Merged {
public:
    explicit Merged(Datum first) : m_first(std::move(first)) {}

    /// Whether the other path has changed what is known.
    bool widen(const Datum& other, std::size_t& parts) {
        if (m_kind == Kind::Same && isSame(m_first, other))
            return false;
        partCount.check(++parts);
        if (m_kind == Kind::Same && m_first.type == Type::Unset) {
            widen(std::exchange(m_first, other), parts);
            return true;
        }
        const bool isUnset = other.type == Type::Unset;
        if (m_kind == Kind::Same && isUnset && !m_first.cell && !m_first.items)
            return false;
        if (!isUnset && (other.type != m_first.type || (!other.cell && !other.items)))
            refuse("the inputs decide whether a variable is None, or which string or module it is");
        const Kind before = m_kind;
        if (m_kind == Kind::Same)
            open();
        if (isUnset && m_kind != Kind::Items)
            return m_kind != before;
        if (m_kind == Kind::Items && !isUnset && (other.sequence() || other.items->size() != m_items.size()))
            becomeSequence();
        bool changed = m_kind != before;
        if (m_kind == Kind::Items) {
            for (std::size_t index = 0; index < m_items.size(); ++index)
                changed = m_items[index].widen(isUnset ? other : (*other.items)[index], parts) || changed;
        } else if (m_kind == Kind::Tensor) {
            changed = include(other) || changed;
        } else {
            for (const Datum& member : *other.items)
                changed = include(member) || changed;
        }
        return changed;
    }

    /// Adds the wires that stand for `value`.
    void flatten(ScriptGraph& graph, const Datum& value, const State& state, Wires& wires) const {
        const bool isUnset = value.type == Type::Unset;
        const auto read = [&](const Datum& each) {
            if (!each.cell || state.stale.contains(each.cell->storage.get()))
                refuseStaleRead();
            return each.cell->read();
        };
        if (m_kind == Kind::Tensor) {
            wires.push_back(isUnset ? filler(graph) : read(value));
        } else if (m_kind == Kind::Sequence) {
            Wires members;
            for (const Datum& member : isUnset ? std::vector<Datum>() : *value.items)
                members.push_back(read(member));
            wires.push_back(value.sequence() ? members[0] : sequences::of(graph, members, m_type));
        } else if (m_kind == Kind::Items) {
            if (!isUnset && value.items->size() != m_items.size())
                refuse("the inputs decide the length of a list inside another");
            for (std::size_t index = 0; index < m_items.size(); ++index)
                m_items[index].flatten(graph, isUnset ? value : (*value.items)[index], state, wires);
        }
    }

    /// The reverse. `next` gives a wire of a type.
    Datum rebuild(ScriptGraph& graph, const std::function<Wire(ValueInfo)>& next) const {
        if (m_kind == Kind::Same)
            return m_first;
        Datum result;
        if (m_kind == Kind::Items) {
            std::vector<Datum> items;
            items.reserve(m_items.size());
            for (const Merged& item : m_items)
                items.push_back(item.rebuild(graph, next));
            result = Datum(m_first.type, std::move(items));
        } else {
            const ValueInfo type = sequences::withNewSizes(graph, m_type);
            Wire wire = next(m_kind == Kind::Tensor ? type : sequences::infoOf(type));
            wire.isNumber = m_isNumber;
            result = m_kind == Kind::Tensor ? Datum(wire) : sequences::listOf(wire);
            (result.cell ? result : result.items->front()).cell->storage->mayBe(m_shared);
        }
        result.isReadOnly = true;  // it may be a list that has another name too
        return result;
    }

private:
    enum class Kind { Same, Tensor, Items, Sequence };

    void open() {
        m_kind = m_first.cell ? Kind::Tensor : m_first.sequence() ? Kind::Sequence : Kind::Items;
        if (m_kind == Kind::Items)
            m_items = std::vector<Merged>(m_first.items->begin(), m_first.items->end());
        else
            include(m_first.cell ? m_first : *m_first.sequence());
    }

    void becomeSequence() {
        m_kind = Kind::Sequence;
        for (const Merged& item : std::exchange(m_items, {})) {
            include(item.m_first);
            if (item.m_kind == Kind::Tensor)
                include(item.m_type, item.m_shared);
        }
    }

    bool include(const Datum& tensor) {
        if (!tensor.cell)
            refuse("only a list of tensors or of numbers can grow as the inputs decide");
        m_isNumber = m_isNumber && tensor.cell->type().isNumber;
        return include(tensor.cell->type().info, *tensor.cell->storage);
    }

    bool include(const ValueInfo& type, const Storage& storage) {
        m_shared.mayBe(storage);
        const auto openSizes = [&] {
            return m_type.shape ? std::ranges::count_if(*m_type.shape, &SymbolicDim::isUnknown) : -1;
        };
        const auto before = openSizes();
        if (!m_type.shape)
            m_type = tensorInfo(type.element, type.shape);
        sequences::widen(m_type, type);
        return openSizes() != before;
    }

    Wire filler(ScriptGraph& graph) const {
        Integers sizes;
        for (const SymbolicDim& size : m_type.shape.value())
            sizes.push_back(size.number().value_or(1));
        const Wire zero = graph.cast(integerLiteral(0), dtypeOf(m_type.element).value());
        return sizes.empty() ? zero : graph.apply("Expand", {zero, listLiteral(sizes)});
    }

    Kind m_kind = Kind::Same;
    Datum m_first;
    std::vector<Merged> m_items;
    ValueInfo m_type;  ///< Of the tensor, or of the sequence's members.
    bool m_isNumber = true;
    Storage m_shared;
};

/// The same for a whole state: its contents, and then the variables that have these names.
class MergedState {
public:
    MergedState(const State& first, const Variables& alsoIn) {
        for (const auto& [name, value] : first.variables) {
            if (alsoIn.contains(name))
                m_names.push_back(name);
        }
        for (const Datum& value : valuesOf(first))
            m_values.emplace_back(value);
    }

    bool widen(const State& other) {
        bool changed = false;
        std::size_t parts = 0;
        for (std::size_t index = 0; const Datum& value : valuesOf(other))
            changed = m_values[index++].widen(value, parts) || changed;
        return changed;
    }

    /// The memory has to be as in that state, for views are read from it.
    Wires flatten(ScriptGraph& graph, const State& state) const {
        Wires wires;
        for (std::size_t index = 0; const Datum& value : valuesOf(state))
            m_values[index++].flatten(graph, value, state, wires);
        return wires;
    }

    void restore(ScriptGraph& graph, const Memory& memory, Variables& variables,
                 const std::function<Wire(ValueInfo)>& next) const {
        const std::vector<Datum> values = rebuild(graph, next);
        memory.write(values);
        variables.clear();
        for (std::size_t index = values.size() - m_names.size(); const std::string_view name : m_names)
            variables[name] = values[index++];
    }

    /// Makes the node that gives the state.
    void apply(ScriptGraph& graph, std::string_view op, const Wires& inputs, std::vector<Body> bodies,
               const Memory& memory, Variables& variables) const {
        std::vector<ValueInfo> types;
        rebuild(graph, [&](ValueInfo type) { return Wire{.info = types.emplace_back(std::move(type))}; });
        const Wires results = graph.applyTyped(op, inputs, {}, types, std::move(bodies));
        std::size_t index = 0;
        restore(graph, memory, variables, [&](const ValueInfo&) { return results[index++]; });
    }

private:
    std::vector<Datum> valuesOf(const State& state) const {
        std::vector<Datum> values = state.contents;
        for (const std::string_view name : m_names)
            values.push_back(state.variables.at(name));
        return values;
    }

    std::vector<Datum> rebuild(ScriptGraph& graph, const std::function<Wire(ValueInfo)>& next) const {
        std::vector<Datum> values;
        values.reserve(m_values.size());
        for (const Merged& value : m_values)
            values.push_back(value.rebuild(graph, next));
        return values;
    }

    std::vector<std::string_view> m_names;
    std::vector<Merged> m_values;
};

Wire truthOf(ScriptGraph& graph, const Wire& condition) {
    return graph.cast(condition.rank() == 0 ? condition : graph.view(condition, {}), DType::Bool);
}

}  // namespace

void guard(ScriptGraph& graph, const Wire& condition, std::string_view cause, std::string_view remedy) {
    constexpr std::size_t longestCause = 1000;
    if (condition.integer().is(1))
        return;
    std::string line(cause.substr(0, longestCause));
    while (line.size() < cause.size() && continuesCharacter(cause[line.size()]))
        line += cause[line.size()];
    std::ranges::replace(line, '\n', ' ');
    line.erase(line.find_last_not_of(". ") + 1);
    const Wire index = graph.cast(graph.apply("Not", {truthOf(graph, condition)}), DType::I64);
    graph.applyTyped("Gather", {listLiteral({0}), index},
                     {{"doc", fmt::format("{}{}\n{}", guardPrefix, printable(line), remedy)}},
                     {tensorInfo(ElementType::I64, SymbolicShape())});
}

void guardWithMessage(ScriptGraph& graph, const Wire& condition, std::string_view message) {
    guard(graph, condition, fmt::format("the model refuses these inputs{}{}", message.empty() ? "" : ": ", message),
          "Give inputs that pass this check of the model's code.");
}

void raiseException(std::string_view message) {
    refuse(fmt::format("{}{}{}", raisedException, message.empty() ? "" : ": ", message));
}

void branchOn(ScriptGraph& graph, const Wire& condition, Variables& variables, const std::function<Raised(bool)>& arm) {
    const Wire truth = truthOf(graph, condition);
    const Memory memory(graph, variables);
    const State start(graph, memory, variables);
    std::vector<Body> bodies{graph.openBody("then_branch"), graph.openBody("else_branch")};
    std::vector<State> ends;
    for (const Body& body : bodies) {
        const bool outcome = ends.empty();
        const Raised raised = graph.inside(body, [&] { return arm(outcome); });
        ends.emplace_back(graph, memory, variables);
        start.restore(memory, variables);
        if (!raised)
            continue;
        guardWithMessage(graph, outcome ? graph.apply("Not", {truth}) : truth, *raised);
        if (arm(!outcome))
            raiseException(*raised);
        return;
    }
    MergedState merged(ends[0], ends[1].variables);
    merged.widen(ends[1]);
    for (const std::size_t index : {0, 1}) {
        ends[index].restore(memory, variables);
        graph.inside(bodies[index], [&] {
            for (const Wire& wire : merged.flatten(graph, ends[index]))
                graph.bodyOutput(bodies[index], wire);
        });
    }
    merged.apply(graph, "If", {truth}, std::move(bodies), memory, variables);
}

void loopOver(ScriptGraph& graph, const Wire& count, const std::function<Wire()>& condition, Variables& variables,
              const std::function<void(const Wire&)>& turn) {
    Wires inputs{count, condition ? truthOf(graph, condition()) : boolLiteral(true)};
    const Memory memory(graph, variables);
    const State start(graph, memory, variables);
    MergedState merged(start, variables);
    Body body;
    // What one turn changes is open in the next, until nothing more opens. The nodes of the earlier tries are dead.
    for (bool isSettled = false; !isSettled; start.restore(memory, variables)) {
        body = graph.openBody("body");
        graph.inside(body, [&] {
            Wire index = graph.bodyInput(body, tensorInfo(ElementType::I64, SymbolicShape()));
            index.isNumber = true;
            const Wire wentOn = graph.bodyInput(body, tensorInfo(ElementType::Bool, SymbolicShape()));
            merged.restore(graph, memory, variables,
                           [&](ValueInfo type) { return graph.bodyInput(body, std::move(type)); });
            const std::size_t stale = memory.stale().size();
            turn(index);
            graph.bodyOutput(body, condition ? truthOf(graph, condition()) : wentOn);
            const State end(graph, memory, variables);
            isSettled = !merged.widen(end) && memory.stale().size() == stale;
            for (const Wire& wire : isSettled ? merged.flatten(graph, end) : Wires())
                graph.bodyOutput(body, wire);
        });
    }
    std::ranges::copy(merged.flatten(graph, start), std::back_inserter(inputs));
    merged.apply(graph, "Loop", inputs, {body}, memory, variables);
}

}  // namespace ember::torchscript
