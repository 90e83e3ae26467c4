#include "core/frontends/torchscript/aliasing.h"

#include "core/frontends/torchscript/operators.h"

namespace ember::torchscript {
namespace {

/// Each read after a write takes all the steps of a view again.
constexpr std::size_t mostSteps = 32;

Wire inShapeOf(ScriptGraph& graph, const Wire& x, const Wire& model) {
    Wire result = graph.apply("Reshape", {x, graph.list(graph.sizesOf(model))}, {{"allowzero", std::int64_t{1}}});
    result.info.shape = model.shape();
    return result;
}

void makeView(ScriptGraph& graph, Cell& cell, Cell& base, bool keepsOrder, std::function<Wire(const Wire&)> step) {
    const Wire wire = cell.type();
    if (!wire.name.empty() && wire.name == base.type().name) {
        cell = base;
        return;
    }
    const View* outer = base.view.get();
    if (outer != nullptr && outer->depth == mostSteps) {
        cell.storage->mayBe(*base.storage);
        return;
    }
    const View view{graph, base.view, std::move(step), keepsOrder && (outer == nullptr || outer->keepsOrder),
                    outer != nullptr ? outer->depth + 1 : 1};
    cell = {
        base.storage, std::make_shared<const View>(view), keepsOrder && base.isContiguous, wire, base.storage->value,
        graph.line};
}

}  // namespace

void makeViews(ScriptGraph& graph, const Datum& result, const Datum& base, bool keepsOrder,
               const std::function<Datum(const Wire&)>& again) {
    if (result.cell) {
        makeView(graph, *result.cell, *base.cell, keepsOrder, [again](const Wire& x) { return again(x).wire(); });
    } else if (result.sequence() != nullptr) {
        mayBeViews(*result.sequence(), base);
    } else {
        const auto shared = std::make_shared<const std::function<Datum(const Wire&)>>(again);
        for (std::size_t index = 0; index < result.list().size(); ++index)
            makeView(graph, *result.list()[index].cell, *base.cell, false,
                     [shared, index](const Wire& x) { return (*shared)(x).list().at(index).wire(); });
    }
}

void mayBeViews(const Datum& result, const Datum& base) {
    result.cell->storage->mayBe(*base.cell->storage);
}

void overwrite(ScriptGraph& graph, const Datum& target, const Wire& value) {
    const Wire& before = target.wire();
    Storage& storage = *target.cell->storage;
    if (storage.outlivesCall)
        refuse("a weight is changed in place, so each call would differ");
    if (storage.isEntry && graph.line != 0)
        refuse("a branch or a loop changes an entry of the inputs in place");
    Wire result = graph.cast(ofRank(value, before.rank(), before.rank()), before.dtype());
    result.isNumber = false;
    if (const View* view = target.cell->view.get()) {
        const auto pick = [view](const Wire& positions) { return view->of(positions); };
        result = view->keepsOrder ? inShapeOf(graph, result, *storage.value)
                                  : scattered(graph, *storage.value, pick, result);
    }
    if (!result.name.empty())
        result.info.shape = storage.value->shape();
    storage.value = std::make_shared<const Wire>(std::move(result));
    for (auto& [count, seen] : storage.writesSeen)
        seen = ++*count;
}

Wire positionsIn(ScriptGraph& graph, const Wires& sizes) {
    const Wire flat = graph.apply("Range", {integerLiteral(0), productOf(graph, sizes), integerLiteral(1)});
    return graph.apply("Reshape", {flat, graph.list(sizes)}, {{"allowzero", std::int64_t{1}}});
}

Wire scattered(ScriptGraph& graph, const Wire& x, const std::function<Wire(const Wire&)>& pick, const Wire& values,
               bool adds) {
    Wire positions = positionsIn(graph, graph.sizesOf(x));
    positions.info.shape = x.shape();
    const Wire picked = pick(positions);
    const Wire updates = graph.expand(graph.cast(values, x.dtype()), graph.sizesOf(picked));
    const Wires flat{graph.reshape(x, {-1}), graph.reshape(picked, {-1}), graph.reshape(updates, {-1})};
    const AttributeList attributes = adds ? AttributeList{{"reduction", std::string("add")}} : AttributeList();
    return inShapeOf(graph, graph.apply("ScatterElements", flat, attributes), x);
}

}  // namespace ember::torchscript
