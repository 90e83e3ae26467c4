#include "core/frontends/torchscript/operators.h"

#include "core/base/limits.h"
#include "core/frontends/torchscript/sequences.h"
#include "core/graph/geometry.h"

#include <algorithm>
#include <utility>

namespace ember::torchscript {
namespace {

constexpr Limit partCount{"parts of a split", 4096};

Wire gather(ScriptGraph& graph, const Wire& x, std::int64_t axis, const Wire& index) {
    return graph.gather(x, axis, asIndices(graph, index));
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
    if (c[0].rank() == 0)
        return c[0];
    const Integers asked = c[0].axes(c.integers(1));
    Integers axes;
    for (std::int64_t axis = 0; axis < c[0].rank(); ++axis) {
        if ((c.has(1) && std::ranges::count(asked, axis) == 0) || (c.graph.isExported && !c[0].dim(axis).number()))
            continue;
        if (c.graph.fixed(c[0].dim(axis)) == 1)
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
    Wires counts = c.wires(1);
    Wire x = c[0];
    while (std::ssize(counts) < x.rank())
        counts.insert(counts.begin(), integerLiteral(1));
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

/// Parts whose lengths may be open.
Wires splitAt(ScriptGraph& graph, const Wire& x, std::int64_t axis, const Wires& lengths) {
    Wires parts;
    Wire start = integerLiteral(0);
    for (const Wire& length : lengths) {
        const Wire from = std::exchange(start, binary(graph, "Add", length, start));
        parts.push_back(graph.slice(x, axis, from, start));
        if (!length.integer().isUnknown() && !parts.back().name.empty())
            parts.back().info.shape->at(x.axis(axis)) = length.integer();
    }
    return parts;
}

Datum unbind(Call& c) {
    const std::int64_t axis = c[0].axis(c.integer(1, 0));
    if (!c[0].dim(axis).number() && !c.graph.canFix(c[0].dim(axis))) {
        ValueInfo member = sequences::infoOf(c[0].info);
        member.shape->erase(member.shape->begin() + axis);
        return sequences::listOf(c.graph.applyTyped("SplitToSequence", {c[0]},
                                                    {{"axis", axis}, {"keepdims", std::int64_t{0}}}, {member})[0]);
    }
    const std::int64_t count = c.graph.fixed(c[0].dim(axis));
    partCount.check(count);
    Wires parts;
    while (std::ssize(parts) < count)
        parts.push_back(gather(c.graph, c[0], axis, integerLiteral(std::ssize(parts))));
    return parts;
}

Datum moveAxis(Call& c) {
    Integers order = axesOf(c[0]);
    const std::int64_t from = c[0].axis(c.integer(1));
    std::erase(order, from);
    order.insert(order.begin() + c[0].axis(c.integer(2)), from);
    return c.graph.permute(c[0], order);
}

Datum flip(Call& c) {
    const Integers axes = c[0].axes(c.integers(1));
    const auto each = [&](std::int64_t value) { return listLiteral(Integers(axes.size(), value)); };
    Wire result = c.graph.apply("Slice", {c[0], each(-1), each(-INT64_MAX), listLiteral(axes), each(-1)});
    result.info.shape = c[0].shape();
    return result;
}

Datum roll(Call& c) {
    const Wires shifts = c.wires(1);
    const Integers axes = c.integers(2);
    if (axes.size() != shifts.size())
        refuse("each shift needs its axis");
    Wire x = c[0];
    for (std::size_t index = 0; index < axes.size(); ++index) {
        const Wire size = c.graph.sizeOf(x, axes[index]);
        const Wire places = binary(c.graph, "Sub", positionsIn(c.graph, {size}), shifts[index]);
        x = c.graph.gather(x, axes[index], binary(c.graph, "Mod", places, size));
    }
    return x;
}

Datum repeatEach(Call& c) {
    if (!c[1].isNumber)
        refuse("only one count for all elements is supported");
    const Wire x = c.has(2) ? c[0] : c.graph.reshape(c[0], {-1});
    const std::int64_t axis = x.axis(c.integer(2, 0));
    return repeatedAlong(c.graph, x, axis, c[1]);
}

Datum difference(Call& c) {
    const std::int64_t axis = c.integer(2, -1);
    if (c.integer(1, 1) != 1)
        refuse("only the first difference is supported");
    Wires parts;
    for (const std::size_t index : {3, 0, 4}) {
        if (c.has(index))
            parts.push_back(c[index]);
    }
    const Wire x = parts.size() == 1 ? parts[0] : concatenate(c.graph, parts, axis);
    return binary(c.graph, x.dtype() == DType::Bool ? "Xor" : "Sub",
                  c.graph.slice(x, axis, integerLiteral(1), integerLiteral(INT64_MAX)),
                  c.graph.slice(x, axis, integerLiteral(0), integerLiteral(-1)));
}

Datum join(Call& c, bool stacks) {
    const std::int64_t axis = c.integer(1, 0);
    if (c.arguments[0].sequence() != nullptr)
        return sequences::joined(c.graph, c.arguments[0], axis, stacks);
    Wires parts = c.wires(0);
    for (Wire& part : parts)
        part = stacks ? c.graph.unsqueeze(part, axis) : part;
    return concatenate(c.graph, parts, axis);
}

void addReshapes(Operators& table) {
    const auto sized = [](Call& c) { return c.graph.view(c[0], c.wires(1)); };
    const auto like = [](Call& c) { return c.graph.view(c[0], c.graph.sizesOf(c[1])); };
    const auto same = [](Call& c) { return c[0]; };
    table.add("view _unsafe_view", "self size", sized, Aliasing::Reshape);
    table.add("reshape", "self shape", sized, Aliasing::ReshapeOrCopy);
    table.add("view_as", "self other", like, Aliasing::Reshape);
    table.add("reshape_as", "self other", like, Aliasing::ReshapeOrCopy);
    table.add("flatten", "self start_dim end_dim", flatten, Aliasing::ReshapeOrCopy);
    table.add(
        "unflatten", "self dim sizes",
        [](Call& c) {
            const std::int64_t axis = c[0].axis(c.integer(1));
            return regrouped(c.graph, c[0], axis, axis + 1, c.wires(2));
        },
        Aliasing::Reshape);
    table.add("squeeze", "self dim", squeeze, Aliasing::Reshape);
    table.add(
        "unsqueeze", "self dim", [](Call& c) { return c.graph.unsqueeze(c[0], c.integer(1)); }, Aliasing::Reshape);
    table.add("detach alias cpu lift_fresh resolve_conj resolve_neg prim.data", "self", same, Aliasing::Reshape);
    table.add("contiguous", "self * memory_format", same, Aliasing::ReshapeOrCopy);
}

void addViews(Operators& table) {
    table.addView("transpose swapaxes swapdims", "self dim0 dim1",
                  [](Call& c) { return c.graph.transpose(c[0], c.integer(1), c.integer(2)); });
    table.addView("t", "self", [](Call& c) { return c.graph.transpose(ofRank(c[0], 1, 2), 0, -1); });
    table.addView("permute", "self dims", [](Call& c) { return c.graph.permute(c[0], c.integers(1)); });
    table.addView("mT", "self", [](Call& c) { return c.graph.transpose(c[0], -2, -1); });
    table.addView("numpy_T", "self", [](Call& c) {
        const Integers axes = axesOf(c[0]);
        return c.graph.permute(c[0], {axes.rbegin(), axes.rend()});
    });
    table.addView("movedim moveaxis", "self source destination", moveAxis);
    table.addView("expand broadcast_to", "self size * implicit",
                  [](Call& c) { return expand(c.graph, c[0], c.wires(1)); });
    table.addView("expand_as", "self other", [](Call& c) { return expand(c.graph, c[0], c.graph.sizesOf(c[1])); });
    table.addView("slice", "self dim start end step", slice);
    table.addView("select", "self dim index", [](Call& c) { return gather(c.graph, c[0], c.integer(1), c[2]); });
    table.addView("narrow", "self dim start length", [](Call& c) {
        const Wire rest = c.graph.slice(c[0], c.integer(1), c[2], integerLiteral(INT64_MAX));
        return c.graph.slice(rest, c.integer(1), integerLiteral(0), c[3]);
    });
    table.addView("split split_with_sizes unsafe_split", "self split_size dim", [](Call& c) {
        if (c.graph.isExported && !c.arguments[1].cell && !c[0].dim(c.integer(2, 0)).number())
            return splitAt(c.graph, c[0], c.integer(2, 0), c.wires(1));
        return c.arguments[1].cell ? splitEvenly(c.graph, c[0], c.integer(2, 0), c.integer(1))
                                   : split(c.graph, c[0], c.integer(2, 0), c.integers(1));
    });
    table.addView("chunk unsafe_chunk", "self chunks dim", [](Call& c) {
        const std::int64_t size = c.graph.fixed(c[0].dim(c.integer(2, 0)));
        return splitEvenly(c.graph, c[0], c.integer(2, 0), c.integer(1) > 0 ? (size - 1) / c.integer(1) + 1 : 0);
    });
    table.addView("unbind", "self dim", unbind);
}

}  // namespace

Wire repeatedAlong(ScriptGraph& graph, const Wire& x, std::int64_t axis, const Wire& times) {
    Wires sizes(x.rank() + 1, integerLiteral(1));
    sizes[axis + 1] = times;
    const Wire length = binary(graph, "Mul", graph.sizeOf(x, axis), times);
    return regrouped(graph, graph.expand(graph.unsqueeze(x, axis + 1), sizes), axis, axis + 2, {length});
}

void addLayout(Operators& table) {
    addViews(table);
    addReshapes(table);
    table.add("clone lift_fresh_copy", "self * memory_format", [](Call& c) { return c[0]; });
    table.add("copy", "self src non_blocking", [](Call& c) -> Datum {
        if (!c.arguments[0].cell)
            return joinedLists(c.graph, c.arguments[0], Wires());
        Wire source = c.graph.cast(c[1], c[0].dtype());
        while (source.rank() > c[0].rank())
            source = c.graph.apply("Squeeze", {source, listLiteral({0})});
        const auto isSame = [](const SymbolicDim& a, const SymbolicDim& b) { return a.equals(b); };
        source.isNumber = false;
        return std::ranges::equal(source.shape(), c[0].shape(), isSame)
                   ? source
                   : expand(c.graph, source, c.graph.sizesOf(c[0]));
    });
    table.add("repeat tile", "self repeats", repeat);
    table.add("repeat_interleave", "self repeats dim * output_size", repeatEach);
    table.add("cat concat concatenate", "tensors dim", [](Call& c) { return join(c, false); });
    table.add("stack", "tensors dim", [](Call& c) { return join(c, true); });
    table.add("flip", "self dims", flip);
    table.add("roll", "self shifts dims", roll);
    table.add("diff", "self n dim prepend append", difference);
    table.add("pixel_shuffle", "self upscale_factor", [](Call& c) {
        return c.graph.apply("DepthToSpace", {ofRank(c[0], 4, 4)},
                             {{"blocksize", c.integer(1)}, {"mode", std::string("CRD")}});
    });
    for (const std::int64_t upper : {0, 1}) {
        table.add(upper == 1 ? "triu" : "tril", "self diagonal", [upper](Call& c) {
            return c.graph.apply("Trilu", {ofRank(c[0], 2, INT64_MAX), c.has(1) ? asIndices(c.graph, c[1]) : Wire()},
                                 {{"upper", upper}});
        });
    }
}

}  // namespace ember::torchscript
