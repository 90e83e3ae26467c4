#include "core/frontends/torchscript/operators.h"

#include "core/base/limits.h"
#include "core/graph/geometry.h"

#include <algorithm>
#include <utility>

namespace ember::torchscript {
namespace {

constexpr Limit partCount{"parts of a split", 4096};

Wire indices(ScriptGraph& graph, const Wire& x) {
    if (x.dtype() != DType::I64 && x.dtype() != DType::I32)
        refuse("indices have to be i64 or i32");
    return graph.cast(x, DType::I64);
}

Wire gather(ScriptGraph& graph, const Wire& x, std::int64_t axis, const Wire& index) {
    return graph.gather(x, axis, indices(graph, index));
}

/// With the axes from `first` up to `end` replaced.
Wire regrouped(ScriptGraph& graph, const Wire& x, std::int64_t first, std::int64_t end, const Wires& middle) {
    Wires sizes = graph.sizesOf(x, 0, first);
    sizes.insert(sizes.end(), middle.begin(), middle.end());
    std::ranges::copy(graph.sizesOf(x, end), std::back_inserter(sizes));
    return graph.view(x, sizes);
}

Datum flatten(Call& c) {
    const Wire& x = c[0];
    if (x.rank() == 0)
        return c.graph.unsqueeze(x, 0);
    const std::int64_t first = x.axis(c.integer(1, 0));
    const std::int64_t end = x.axis(c.integer(2, -1)) + 1;
    if (first >= end)
        refuse("the first axis comes after the last");
    if (first + 1 == end)
        return x;
    if (first == 1 && end == x.rank())
        return c.graph.apply("Flatten", {x}, {{"axis", first}});
    return regrouped(c.graph, x, first, end, {integerLiteral(-1)});
}

Datum squeeze(Call& c) {
    const Integers asked = c[0].axes(c.integers(1));
    Integers axes;
    for (std::int64_t axis = 0; axis < c[0].rank(); ++axis) {
        if ((!c.has(1) || std::ranges::count(asked, axis) > 0) && c.graph.fixed(c[0].dim(axis)) == 1)
            axes.push_back(axis);
    }
    return axes.empty() ? c[0] : c.graph.apply("Squeeze", {c[0], listLiteral(axes)});
}

Wire expand(ScriptGraph& graph, const Wire& x, Wires sizes) {
    const std::int64_t lead = std::ssize(sizes) - ofRank(x, 0, std::ssize(sizes)).rank();
    const SymbolicShape wanted = shapeFrom(sizes);
    std::replace_if(
        sizes.begin() + lead, sizes.end(), [](const Wire& size) { return size.integer().is(-1); }, integerLiteral(1));
    Wire result = graph.expand(x, sizes);
    // ONNX broadcasts both ways, but in PyTorch a size that is given is the result's.
    for (std::size_t axis = 0; axis < wanted.size(); ++axis) {
        if (!wanted[axis].is(-1) && !wanted[axis].isUnknown())
            result.info.shape->at(axis) = wanted[axis];
    }
    return result;
}

Datum repeat(Call& c) {
    const Wires counts = c.wires(1);
    Wire x = ofRank(c[0], 0, std::ssize(counts));
    while (x.rank() < std::ssize(counts))
        x = c.graph.unsqueeze(x, 0);
    return c.graph.apply("Tile", {x, c.graph.list(counts)});
}

Wire concatenate(ScriptGraph& graph, Wires parts, std::int64_t axis) {
    // PyTorch skips an empty vector among tensors of any rank.
    const DType dtype = promoted(parts);
    std::erase_if(parts, [](const Wire& part) { return part.rank() == 1 && part.dim(0).is(0); });
    if (parts.empty())
        refuse("there is nothing to join");
    for (Wire& part : parts)
        part = graph.cast(part, dtype);
    return graph.concat(parts, parts[0].axis(axis));
}

Wires split(ScriptGraph& graph, const Wire& x, std::int64_t axis, const Integers& lengths) {
    Wires parts;
    std::int64_t start = 0;
    for (const std::int64_t length : lengths) {
        const std::int64_t from = std::exchange(start, graph.fixed(SymbolicDim(start) + length));
        parts.push_back(graph.slice(x, axis, integerLiteral(from), integerLiteral(start)));
    }
    graph.require(x.dim(axis), start);
    return parts;
}

Wires splitEvenly(ScriptGraph& graph, const Wire& x, std::int64_t axis, std::int64_t length) {
    const std::int64_t size = graph.fixed(x.dim(axis));
    if (length < 1 || size < 1)
        refuse("the parts would be empty");
    partCount.check(size / length);
    Integers lengths(size / length, length);
    if (size % length != 0)
        lengths.push_back(size % length);
    return split(graph, x, axis, lengths);
}

Datum slice(Call& c) {
    if (c.arguments[0].cell)
        return c.graph.slice(c[0], c.integer(1, 0), c.has(2) ? c[2] : integerLiteral(0),
                             c.has(3) ? c[3] : integerLiteral(INT64_MAX), c.integer(4, 1));
    // A list has no axis, so its bounds come one place earlier.
    const std::vector<Datum>& items = c.arguments[0].list();
    if (c.integer(3, 1) != 1)
        refuse("a list's slice has to have a step of 1");
    const SliceRange range = sliceRange(std::ssize(items), c.integer(1, 0), c.integer(2, INT64_MAX), 1);
    return {Datum::Type::List, std::vector(items.begin() + range.first, items.begin() + range.first + range.count)};
}

/// `x[:, i]`, or `x[i, j]` on the leading axes.
Datum index(Call& c) {
    const std::vector<Datum>& given = c.arguments[1].list();
    const auto isGiven = [](const Datum& each) { return !each.isNone(); };
    if (std::ranges::count_if(given, isGiven) == 1) {
        const auto only = std::ranges::find_if(given, isGiven);
        return gather(c.graph, c[0], only - given.begin(), only->wire());
    }
    if (given.empty() || !std::ranges::all_of(given, isGiven))
        refuse("several index tensors are supported only on the leading axes");
    Wires columns = c.wires(1);
    Wire whole = indices(c.graph, columns[0]);
    for (std::size_t column = 1; column < columns.size(); ++column)
        whole = c.graph.combine("Add", {whole, indices(c.graph, columns[column])});
    const Wire common = c.graph.apply("Shape", {whole});
    for (Wire& column : columns) {
        column = c.graph.apply("Expand", {indices(c.graph, column), common});
        column.info.shape = whole.shape();
        column = c.graph.unsqueeze(column, -1);
    }
    return c.graph.apply("GatherND", {c[0], concatenate(c.graph, columns, -1)});
}

void addViews(Operators& table) {
    table.addView("view reshape", "self size", [](Call& c) { return c.graph.view(c[0], c.wires(1)); });
    table.addView("view_as reshape_as", "self other",
                  [](Call& c) { return c.graph.view(c[0], c.graph.sizesOf(c[1])); });
    table.addView("flatten", "self start_dim end_dim", flatten);
    table.addView("unflatten", "self dim sizes", [](Call& c) {
        const std::int64_t axis = c[0].axis(c.integer(1));
        return regrouped(c.graph, c[0], axis, axis + 1, c.wires(2));
    });
    table.addView("squeeze", "self dim", squeeze);
    table.addView("unsqueeze", "self dim", [](Call& c) { return c.graph.unsqueeze(c[0], c.integer(1)); });
    table.addView("transpose", "self dim0 dim1",
                  [](Call& c) { return c.graph.transpose(c[0], c.integer(1), c.integer(2)); });
    table.addView("t", "self", [](Call& c) { return c.graph.transpose(ofRank(c[0], 1, 2), 0, -1); });
    table.addView("permute", "self dims", [](Call& c) { return c.graph.permute(c[0], c.integers(1)); });
    table.addView("contiguous detach alias cpu lift_fresh resolve_conj resolve_neg", "self * memory_format",
                  [](Call& c) { return c[0]; });
    table.addView("expand broadcast_to", "self size * implicit",
                  [](Call& c) { return expand(c.graph, c[0], c.wires(1)); });
    table.addView("expand_as", "self other", [](Call& c) { return expand(c.graph, c[0], c.graph.sizesOf(c[1])); });
    table.addView("slice", "self dim start end step", slice);
    table.addView("select", "self dim index", [](Call& c) { return gather(c.graph, c[0], c.integer(1), c[2]); });
    table.addView("narrow", "self dim start length", [](Call& c) {
        const Wire rest = c.graph.slice(c[0], c.integer(1), c[2], integerLiteral(INT64_MAX));
        return c.graph.slice(rest, c.integer(1), integerLiteral(0), c[3]);
    });
    table.addView("split split_with_sizes", "self split_size dim", [](Call& c) {
        return c.arguments[1].cell ? splitEvenly(c.graph, c[0], c.integer(2, 0), c.integer(1))
                                   : split(c.graph, c[0], c.integer(2, 0), c.integers(1));
    });
    table.addView("chunk", "self chunks dim", [](Call& c) {
        const std::int64_t size = c.graph.fixed(c[0].dim(c.integer(2, 0)));
        return splitEvenly(c.graph, c[0], c.integer(2, 0), c.integer(1) > 0 ? (size - 1) / c.integer(1) + 1 : 0);
    });
    table.addView("unbind", "self dim", [](Call& c) {
        const std::int64_t count = c.graph.fixed(c[0].dim(c.integer(1, 0)));
        partCount.check(count);
        Wires parts;
        while (std::ssize(parts) < count)
            parts.push_back(gather(c.graph, c[0], c.integer(1, 0), integerLiteral(std::ssize(parts))));
        return parts;
    });
}

}  // namespace

void addLayout(Operators& table) {
    addViews(table);
    table.add("clone", "self * memory_format", [](Call& c) { return c[0]; });
    table.add("repeat", "self repeats", repeat);
    table.add("cat concat", "tensors dim", [](Call& c) { return concatenate(c.graph, c.wires(0), c.integer(1, 0)); });
    table.add("stack", "tensors dim", [](Call& c) {
        Wires parts = c.wires(0);
        for (Wire& part : parts)
            part = c.graph.unsqueeze(part, c.integer(1, 0));
        return concatenate(c.graph, parts, c.integer(1, 0));
    });
    table.add("index", "self indices", index);
    table.add("index_select", "self dim index", [](Call& c) {
        return gather(c.graph, c[0], c.integer(1), ofRank(c[2], 0, 1).rank() == 0 ? c.graph.unsqueeze(c[2], 0) : c[2]);
    });
    table.add("embedding", "weight indices padding_idx scale_grad_by_freq sparse",
              [](Call& c) { return gather(c.graph, ofRank(c[0], 2, 2), 0, c[1]); });
    table.add("gather", "self dim index * sparse_grad", [](Call& c) {
        return c.graph.apply("GatherElements", {c[0], indices(c.graph, c[2])}, {{"axis", c[0].axis(c.integer(1))}});
    });
    for (const std::int64_t upper : {0, 1}) {
        table.add(upper == 1 ? "triu" : "tril", "self diagonal", [upper](Call& c) {
            return c.graph.apply("Trilu", {ofRank(c[0], 2, INT64_MAX), c.has(1) ? indices(c.graph, c[1]) : Wire()},
                                 {{"upper", upper}});
        });
    }
}

}  // namespace ember::torchscript
