#include "core/codegen/rules/rules.h"
#include "core/codegen/rust/names.h"
#include "core/graph/geometry.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>

// Operators that index several axes at once. Burn gets those axes joined, and one index for all of them.

namespace ember::codegen {
namespace {

/// How many axes each tuple of indices has.
std::size_t depthOf(const Emitter& step) {
    const std::optional<std::int64_t> depth = step.shape(1).back().number();
    if (!depth)
        refuse("the last axis of its indices must have a fixed size");
    return *depth;
}

/// A vector with the place of each tuple among the joined axes, of which the first are shared with the indices.
Term joinedIndices(Emitter& step, std::size_t batchAxes) {
    const Sizes outer = step.sizesOf(1);
    const Size count = productOf(outer, 0, outer.size() - 1);
    const Term tuples =
        step.keep(step.tensor(1).raisedTo(2).flattened(0, std::max<std::size_t>(outer.size(), 2) - 2), "tuples");
    std::optional<Term> places;
    if (batchAxes > 0)
        places = positionsAlong(count, 0, 2).with("/", productOf(outer, batchAxes, outer.size() - 1).asI64());
    for (std::size_t each = 0; each < depthOf(step); ++each) {
        const Size length = step.sizeOf(0, batchAxes + each);
        const Term column = depthOf(step) == 1 ? tuples : tuples.narrowed(1, index(each), index(1));
        const Term own = column.through("wrap_indices", {length.asUsize()});
        places = step.keep(places ? places->with("*", length.asI64()).with("+", own.expr) : own, "places");
    }
    return places.value().squeezed({1});
}

void gatherSlices(Emitter& step) {
    const std::size_t batchAxes = step.integer("batch_dims", 0);
    const Term places = joinedIndices(step, batchAxes);
    const std::size_t joined = batchAxes + depthOf(step);
    Sizes sizes = step.sizesOf(1);
    sizes.pop_back();
    for (std::size_t axis = joined; axis < step.rank(0); ++axis)
        sizes.push_back(step.sizeOf(0, axis));
    const Term picked = withNumbers(step, step.tensor(0).flattened(0, joined - 1),
                                    [&](const Term& rows) { return rows.then("select", {index(0), places.expr}); });
    step.give(step.rank(1) == 2 ? picked : picked.reshaped(shapeOf(sizes)));
}

Expr updateOf(const Emitter& step) {
    const std::string reduction = step.choice("reduction", {"none", "add", "mul", "max", "min"});
    return atom("IndexingUpdateOp::" + (reduction == "none" ? "Assign" : camelCase(reduction)));
}

Kind numbersFor(Kind kind) {
    return kind == Kind::Bool ? Kind::Int : kind;
}

/// Writes the updates into the rows of the data, whose first `joined` axes count the rows.
void scatterRows(Emitter& step, const Term& places, std::size_t joined) {
    const Kind kind = step.kind(0);
    const Sizes sizes = step.sizesOf(0);
    const Size width = productOf(sizes, joined, sizes.size());
    const auto rowsOf = [&](std::size_t input, const char* hint) {
        const Expr shape = array({integer(-1), width.number() ? width.expr : width.expr.as("i32")});
        return step.keep(step.tensor(input).as(numbersFor(kind)).reshaped(shape), hint);
    };
    const Term rows = rowsOf(0, "rows");
    const Term written =
        rows.then("scatter_nd", {places.unsqueezed({1}).expr, rowsOf(2, "updates").expr, updateOf(step)});
    step.give(step.keep(written, "rows").reshaped(shapeOf(sizes)).as(kind));
}

void scatterElements(Emitter& step) {
    const std::size_t axis = step.axis(0);
    const std::size_t rank = step.rank(0);
    const Term indices = indicesInto(step, axis);
    // Burn's own call wants the other axes to agree, and before 0.22 it only adds.
    bool isBurns = step.isNewest;
    for (std::size_t other = 0; other < rank; ++other)
        isBurns = isBurns && (other == axis || step.shape(0)[other].equals(step.shape(1).at(other)));
    if (const Kind kind = numbersFor(step.kind(0)); isBurns)
        return step.give(step.tensor(0)
                             .as(kind)
                             .then("scatter", {index(axis), indices.expr, step.tensor(2).as(kind).expr, updateOf(step)})
                             .as(step.kind(0)));
    Term places;
    for (std::size_t each = 0; each < rank; ++each) {
        const Term own = each == axis ? indices : positionsAlong(step.sizeOf(1, each), each, rank);
        places =
            step.keep(each == 0 ? own : places.with("*", step.sizeOf(0, each).asI64()).with("+", own.expr), "places");
    }
    scatterRows(step, places.flattened(0, rank - 1), rank);
}

/// Each element of each patch is added at its place in the image. Those in the padding go to one spare place.
void columnsToImage(Emitter& step) {
    constexpr std::int64_t mostPlaces = 1 << 24;
    const Integers image = step.constantIntegers(1, "image shape");
    SymbolicShape shape{1, 1};
    shape.insert(shape.end(), image.begin(), image.end());
    const Window window = windowOf(step.node, shape, step.constantIntegers(2, "block shape"));
    SymbolicDim taps = 1;
    SymbolicDim patches = 1;
    for (const WindowAxis& axis : window) {
        taps = taps * axis.kernel;
        patches = patches * axis.output;
    }
    const std::optional<std::int64_t> count = (taps * patches).number();
    const std::optional<std::int64_t> spare = productOf(shape).number();
    if (!count || !spare || std::max(*count, *spare) > mostPlaces)
        refuse(fmt::format("it is generated for up to {} elements in a channel", mostPlaces));
    std::vector<double> places(*count);
    for (std::int64_t each = 0; each < *count; ++each) {
        std::int64_t tap = each / *patches.number();
        std::int64_t patch = each % *patches.number();
        std::int64_t place = 0;
        std::int64_t stride = 1;
        for (std::size_t axis = window.size(); axis-- > 0 && place != *spare;) {
            const WindowAxis& along = window[axis];
            const std::int64_t at =
                patch % *along.output.number() * along.stride + tap % along.kernel * along.dilation - along.padBegin;
            place = at < 0 || at >= image[axis] ? *spare : place + at * stride;
            stride *= image[axis];
            tap /= along.kernel;
            patch /= *along.output.number();
        }
        places[each] = static_cast<double>(place);
    }
    Sizes sizes{step.sizeOf(0, 0), combine(step.sizeOf(0, 1), "/", *taps.number())};
    const Term columns = step.keep(step.tensor(0).reshaped(shapeOf({sizes[0], sizes[1], *count})), "columns");
    const Term empty =
        step.keep(created("zeros", {shapeOf({sizes[0], sizes[1], *spare + 1})}, columns.kind, 3), "sums");
    const Term indices = step.tensorOf(tensorOf(DType::I64, {places.size()}, places), "places");
    const Term sums =
        empty.then("select_assign", {index(2), indices.expr, columns.expr, atom("IndexingUpdateOp::Add")});
    sizes.insert(sizes.end(), image.begin(), image.end());
    step.give(step.keep(sums, "sums").narrowed(2, index(0), integer(*spare)).reshaped(shapeOf(sizes)));
}

}  // namespace

void addScatterRules(Rules& rules) {
    rules["GatherND"] = gatherSlices;
    rules["ScatterND"] = modernOnly([](Emitter& step) { scatterRows(step, joinedIndices(step, 0), depthOf(step)); });
    rules["Scatter"] = rules["ScatterElements"] = modernOnly(scatterElements);
    rules["Col2Im"] = modernOnly(columnsToImage);
}

}  // namespace ember::codegen
