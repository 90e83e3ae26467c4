#include "core/frontends/torchscript/operators.h"

#include <algorithm>

namespace ember::torchscript {
namespace {

bool isMask(const Wire& index) {
    return index.dtype() == DType::Bool || index.dtype() == DType::U8;
}

/// An index tensor for each of the first axes, or none. A mask becomes the coordinates of its true elements.
Wires indicesByAxis(ScriptGraph& graph, const std::vector<Datum>& given) {
    Wires all;
    for (const Datum& each : given) {
        if (each.isNone() || !isMask(each.wire())) {
            all.push_back(each.isNone() ? Wire() : asIndices(graph, each.wire()));
            continue;
        }
        const Wire coordinates = graph.apply("NonZero", {ofRank(each.wire(), 1, INT64_MAX)});
        for (std::int64_t axis = 0; axis < each.wire().rank(); ++axis)
            all.push_back(graph.gather(coordinates, 0, integerLiteral(axis)));
    }
    return all;
}

/// `x[:, i, j]`, as in NumPy.
Wire indexed(ScriptGraph& graph, const Wire& x, const Wires& byAxis) {
    Integers order;
    Wires columns;
    for (std::int64_t axis = 0; axis < std::ssize(byAxis); ++axis) {
        if (byAxis[axis].isGiven()) {
            order.push_back(x.axis(axis));
            columns.push_back(byAxis[axis]);
        }
    }
    if (columns.empty())
        refuse("there is no index");
    const std::int64_t first = order.front();
    if (columns.size() == 1)
        return graph.gather(x, first, columns[0]);
    const bool areAdjacent = order.back() - first + 1 == std::ssize(order);
    for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
        if (axis >= std::ssize(byAxis) || !byAxis[axis].isGiven())
            order.push_back(axis);
    }
    Wire whole = columns[0];
    for (std::size_t column = 1; column < columns.size(); ++column)
        whole = graph.combine("Add", {whole, columns[column]});
    const Wire common = graph.apply("Shape", {whole});
    for (Wire& column : columns) {
        column = graph.apply("Expand", {column, common});
        column.info.shape = whole.shape();
        column = graph.unsqueeze(column, -1);
    }
    const Wire result = graph.apply("GatherND", {graph.permute(x, order), graph.concat(columns, whole.rank())});
    // The axes of the indices come first, unless they replace a run of axes.
    Integers back = axesOf(result);
    if (areAdjacent)
        std::rotate(back.begin(), back.begin() + whole.rank(), back.begin() + whole.rank() + first);
    return graph.permute(result, back);
}

Datum putByIndex(Call& c) {
    const std::vector<Datum>& given = c.arguments[1].list();
    if (given.size() == 1 && isMask(given[0].wire()) && c[2].rank() == 0 && !c.flag(3)) {
        Wire mask = ofRank(given[0].wire(), 0, c[0].rank());
        while (mask.rank() < c[0].rank())
            mask = c.graph.unsqueeze(mask, -1);
        return where(c.graph, mask, c.graph.cast(c[2], c[0].dtype()), c[0]);
    }
    const Wires byAxis = indicesByAxis(c.graph, given);
    return scattered(c.graph, c[0], [&](const Wire& x) { return indexed(c.graph, x, byAxis); }, c[2], c.flag(3));
}

Wire gatherElements(const Call& c, const Wire& x) {
    return c.graph.apply("GatherElements", {x, asIndices(c.graph, c[2])}, {{"axis", x.axis(c.integer(1))}});
}

Wire scatter(Call& c, bool adds) {
    Wire source = c[3];  // which may be larger than the index
    for (std::int64_t axis = 0; axis < source.rank(); ++axis) {
        if (!source.dim(axis).equals(c[2].dim(axis)))
            source = c.graph.slice(source, axis, integerLiteral(0), c.graph.sizeOf(c[2], axis));
    }
    return scattered(c.graph, c[0], [&](const Wire& x) { return gatherElements(c, x); }, source, adds);
}

Wire selected(const Call& c, const Wire& x) {
    const Wire index = asIndices(c.graph, ofRank(c[2], 0, 1));
    return c.graph.gather(x, c.integer(1), index.rank() == 0 ? c.graph.unsqueeze(index, 0) : index);
}

Datum sliceScatter(Call& c) {
    const auto pick = [&](const Wire& x) {
        return c.graph.slice(x, c.integer(2, 0), c.has(3) ? c[3] : integerLiteral(0),
                             c.has(4) ? c[4] : integerLiteral(INT64_MAX), c.integer(5, 1));
    };
    if (!c[0].name.empty() && pick(c[0]).name == c[0].name)
        return c.graph.cast(c[1], c[0].dtype());
    return scattered(c.graph, c[0], pick, c[1]);
}

}  // namespace

Wire asIndices(ScriptGraph& graph, const Wire& x) {
    if (x.dtype() != DType::I64 && x.dtype() != DType::I32)
        refuse("indices have to be i64 or i32");
    return graph.cast(x, DType::I64);
}

void addIndexing(Operators& table) {
    table.add(
        "index _unsafe_index", "self indices",
        [](Call& c) { return indexed(c.graph, c[0], indicesByAxis(c.graph, c.arguments[1].list())); },
        Aliasing::Scattered);
    table.add("index_put _unsafe_index_put", "self indices values accumulate", putByIndex);
    table.add("index_select", "self dim index", [](Call& c) { return selected(c, c[0]); });
    for (const auto& [names, adds] : {std::pair{"index_copy index_fill", false}, {"index_add", true}}) {
        table.add(names, "self dim index source", [adds](Call& c) {
            return scattered(c.graph, c[0], [&](const Wire& x) { return selected(c, x); }, c[3], adds);
        });
    }
    table.add("embedding", "weight indices padding_idx scale_grad_by_freq sparse",
              [](Call& c) { return c.graph.gather(ofRank(c[0], 2, 2), 0, asIndices(c.graph, c[1])); });
    table.add("gather", "self dim index * sparse_grad", [](Call& c) { return gatherElements(c, c[0]); });
    table.add("scatter", "self dim index src", [](Call& c) { return scatter(c, false); });
    table.add("scatter_add", "self dim index src", [](Call& c) { return scatter(c, true); });
    table.add("slice_scatter", "self src dim start end step", sliceScatter);
    table.add("select_scatter", "self src dim index", [](Call& c) {
        const auto pick = [&](const Wire& x) { return c.graph.gather(x, c.integer(2), asIndices(c.graph, c[3])); };
        return scattered(c.graph, c[0], pick, c[1]);
    });
    table.add(
        "nonzero", "self",
        [](Call& c) {
            const Wire mask = c.graph.cast(ofRank(c[0], 1, INT64_MAX), DType::Bool);
            return c.graph.transpose(c.graph.apply("NonZero", {mask}), 0, 1);
        },
        Aliasing::Scattered);
}

}  // namespace ember::torchscript
