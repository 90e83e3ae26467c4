#include "core/graph/rules/families.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace ember::rules {
namespace {

template <typename List>
std::optional<List> picked(const std::optional<List>& elements, const Integers& rows, std::int64_t rowLength) {
    if (!elements || rows.size() * rowLength > ValueInfo::mostElements)
        return std::nullopt;
    List result;
    for (const std::int64_t row : rows)
        result.insert(result.end(), elements->begin() + row * rowLength, elements->begin() + (row + 1) * rowLength);
    return result;
}

/// Follows the elements through a choice of positions along the first axis.
void pickRows(NodeView& node, const Integers& rows) {
    const std::int64_t rowLength = numbersOf({productOf(node.shape(0), 1)})[0];
    node.output().integers = picked(node.input(0).integers, rows, rowLength);
    node.output().reals = picked(node.input(0).reals, rows, rowLength);
}

bool hasElements(const ValueInfo& info) {
    return info.integers || info.reals;
}

void gather(NodeView& node) {
    node.requireIndices(1);
    SymbolicShape shape = node.shape(0);
    const std::size_t axis = node.axis(0, shape.size());
    const SymbolicDim size = shape[axis];
    shape.insert(shape.erase(shape.begin() + axis), node.shape(1).begin(), node.shape(1).end());
    node.setShape(std::move(shape));
    if (!node.input(1).integers || !size.number())
        return;
    Integers rows;
    for (const SymbolicDim& index : *node.input(1).integers) {
        if (!index.number())
            return;
        if (*index.number() < -*size.number() || *index.number() >= *size.number())
            rejectNode(fmt::format("index {} lies outside an axis of {}", index.text(), size.text()));
        rows.push_back(*index.number() + (*index.number() < 0 ? *size.number() : 0));
    }
    if (axis == 0 && hasElements(node.input(0)))
        pickRows(node, rows);
}

void gatherElements(NodeView& node) {
    node.requireIndices(1);
    node.setShape(node.shape(1));
    node.axis(0, node.shape(0, node.shape(1).size()).size());
}

void gatherSlices(NodeView& node) {
    node.requireIndices(1);
    const SymbolicShape& data = node.shape(0);
    SymbolicShape shape = node.shapeOfAtLeast(1, 1);
    const std::int64_t batchAxes = node.integer("batch_dims", 0);
    const std::int64_t depth = numbersOf({shape.back()})[0];
    if (batchAxes < 0 || batchAxes >= std::ssize(shape) || depth > std::ssize(data) - batchAxes)
        rejectNode(fmt::format("indices of shape {} do not fit {}", formatShape(shape), formatShape(data)));
    shape.pop_back();
    shape.insert(shape.end(), data.begin() + batchAxes + depth, data.end());
    node.setShape(std::move(shape));
}

void scatter(NodeView& node) {
    likeInput(node);
    node.requireIndices(1);
    node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
    node.axis(0, node.shape(0).size());
}

/// Exporters write "to the end" as a huge number.
constexpr std::int64_t farAway = INT32_MAX;

/// A bound as a position from the start. An open size is taken to be long enough for the slice to have an element,
/// and no longer: the last three entries of `n` are `min(n, 3)`.
SymbolicDim positionOf(const SymbolicDim& bound, const SymbolicDim& size, bool isEnd) {
    if (const auto number = bound.number()) {
        if (*number >= farAway || *number <= -farAway)
            return *number > 0 ? size : SymbolicDim(0);
        if (*number < 0)
            return size.number() || (!isEnd && *number < -1) ? size - lesser(size, -*number) : size + bound;
        return size.number() || (isEnd && *number > 1) ? lesser(bound, size) : bound;
    }
    if ((bound + farAway).isNonNegative())
        return isEnd ? lesser(bound, size) : bound;
    if (!(farAway - bound).isNonNegative())
        return {};
    return isEnd ? size + bound : size - lesser(size, bound * -1);
}

SymbolicDim sliceLength(const SymbolicDim& size, const SymbolicDim& start, const SymbolicDim& end,
                        const SymbolicDim& step) {
    if (size.number() && start.number() && end.number() && step.number())
        return sliceRange(*size.number(), *start.number(), *end.number(), *step.number()).count;
    if (!step.number())
        return {};
    if (*step.number() < 0) {
        const bool fromLast = start.is(-1) || start.number().value_or(0) >= farAway;
        return fromLast && end.number().value_or(0) <= -farAway ? divideRoundingUp(size, step * -1) : SymbolicDim();
    }
    if (end.number() && end.isNonNegative() && (start - end).isNonNegative())
        return 0;
    const SymbolicDim length = divideRoundingUp(positionOf(end, size, true) - positionOf(start, size, false), step);
    // From `n - 3` to `n` are three entries only where that start does not count from the end.
    if (length.number() > 1 && !start.number() && !start.isNonNegative())
        return {};
    return length.number() ? greater(length, 0) : length;
}

void slice(NodeView& node) {
    SymbolicShape shape = node.shape(0);
    node.setShape(SymbolicShape(shape.size()));
    const SymbolicShape starts = node.list("starts", 1);
    const SymbolicShape ends = node.list("ends", 2);
    const SymbolicShape steps = node.given(4) ? node.elements(4) : SymbolicShape(starts.size(), 1);
    Integers listed = numbersOf(node.list("axes", 3));
    if (listed.empty()) {
        listed.resize(starts.size());
        std::iota(listed.begin(), listed.end(), 0);
    }
    if (ends.size() != starts.size() || steps.size() != starts.size() || listed.size() != starts.size())
        rejectNode("starts, ends, axes and steps must have one length");
    const std::vector<std::size_t> axes = resolveAxes(listed, shape.size());
    for (std::size_t index = 0; index < axes.size(); ++index)
        shape[axes[index]] = sliceLength(shape[axes[index]], starts[index], ends[index], steps[index]);
    node.setShape(std::move(shape));
    if (axes.size() != 1 || axes[0] != 0 || !hasElements(node.input(0)))
        return;
    const Integers bounds = numbersOf({node.shape(0)[0], starts[0], ends[0], steps[0]});
    const SliceRange range = sliceRange(bounds[0], bounds[1], bounds[2], bounds[3]);
    if (range.count > static_cast<std::int64_t>(ValueInfo::mostElements))
        return;
    Integers rows(range.count);
    for (std::int64_t index = 0; index < range.count; ++index)
        rows[index] = range.first + index * range.step;
    pickRows(node, rows);
}

void compress(NodeView& node) {
    SymbolicShape shape = node.has("axis") ? node.shape(0) : SymbolicShape(1);
    const auto& flags = node.input(1).integers;
    shape[node.axis(0, shape.size())] =
        flags ? std::accumulate(flags->begin(), flags->end(), SymbolicDim(0)) : SymbolicDim();
    node.setShape(std::move(shape));
}

void nonZero(NodeView& node) {
    node.output() = tensorInfo(ElementType::I64, SymbolicShape(2));
    node.setShape({std::max<std::int64_t>(std::ssize(node.shape(0)), 1), SymbolicDim()});
}

void oneHot(NodeView& node) {
    node.output().element = node.input(2).element;
    SymbolicShape shape = node.shape(0);
    shape.insert(shape.begin() + node.axis(-1, shape.size() + 1), node.scalar(1));
    node.setShape(std::move(shape));
}

void topK(NodeView& node) {
    node.outputs[1].element = ElementType::I64;
    SymbolicShape shape = node.shape(0);
    SymbolicDim& size = shape[node.axis(-1, shape.size())];
    const SymbolicDim count = node.opset < 10 ? SymbolicDim(node.integer("k")) : node.scalar(1);
    if ((count - size - 1).isNonNegative() && size.number())
        rejectNode(fmt::format("an axis of {} has no top {}", size.text(), count.text()));
    size = count;
    node.outputs[0].shape = node.outputs[1].shape = shape;
}

void unique(NodeView& node) {
    node.outputs[1] = node.outputs[2] = node.outputs[3] = tensorInfo(ElementType::I64, SymbolicShape(1));
    if (!node.has("axis")) {
        node.setShape(SymbolicShape(1));
        node.outputs[2].shape = SymbolicShape{productOf(node.shape(0))};
        return;
    }
    SymbolicShape shape = node.shape(0);
    node.outputs[2].shape = SymbolicShape{std::exchange(shape[node.axis(0, shape.size())], SymbolicDim())};
    node.setShape(std::move(shape));
}

void suppressBoxes(NodeView& node) {
    node.output() = tensorInfo(ElementType::I64, SymbolicShape{SymbolicDim(), 3});
}

void keepMatrices(NodeView& node) {
    node.setShape(node.shapeOfAtLeast(0, 2));
}

void countGrams(NodeView& node) {
    node.output().element = ElementType::F32;
    SymbolicShape shape = node.shapeOfAtLeast(0, 1);
    const Integers places = node.integers("ngram_indexes");
    shape.back() = places.empty() ? SymbolicDim() : SymbolicDim(std::ranges::max(places)) + 1;
    node.setShape(std::move(shape));
}

void normaliseStrings(NodeView& node) {
    SymbolicShape shape = node.shapeOfAtLeast(0, 1);
    if (!node.texts("stopwords").empty())
        shape.back() = {};
    node.setShape(std::move(shape));
}

}  // namespace

void registerIndexing(Registry& all) {
    all.tableFor(OpFamily::Indexing) = {
        {"Compress", 9, "Keeps the slices for which a condition holds.", compress, nullptr, "axis:i"},
        {"Gather", 1, "Picks slices along an axis by index, as an embedding does.", gather, nullptr, "axis:i"},
        {"GatherElements", 11, "Picks single elements along an axis by index.", gatherElements, nullptr, "axis:i"},
        {"GatherND", 11, "Picks slices by indices over several axes.", gatherSlices, nullptr, "batch_dims:i@12-"},
        {"NonMaxSuppression", 10, "Keeps the best of the boxes that overlap.", suppressBoxes, nullptr,
         "center_point_box:i"},
        {"NonZero", 9, "The indices of the elements that are not zero.", nonZero},
        {"OneHot", 9, "Turns each index into a vector with one marked place.", oneHot, nullptr, "axis:i"},
        {"ReverseSequence", 10, "Reverses the start of each sequence in a batch.", keepMatrices, nullptr,
         "batch_axis:i time_axis:i"},
        {"Scatter", {9, 10}, "Writes elements by index; ScatterElements has replaced it.", scatter, nullptr, "axis:i"},
        {"ScatterElements", 11, "Writes single elements along an axis by index.", scatter, nullptr,
         "axis:i reduction:s@16-"},
        {"ScatterND", 11, "Writes slices at indices over several axes.", scatter, nullptr, "reduction:s@16-"},
        {"Slice", 1, "Takes a range of positions along some axes.", slice, nullptr,
         "axes:ints@-9 ends:ints!@-9 starts:ints!@-9"},
        {"TensorScatter", 24, "Writes new positions into a key or value cache.", likeInput, nullptr, "axis:i mode:s"},
        {"TopK", 1, "The k largest or smallest elements along an axis, and their indices.", topK, perInput<1>,
         "axis:i k:i!@-9 largest:i@11- sorted:i@11-"},
        {"Trilu", 14, "Zeroes all but the upper or lower triangle of each matrix.", keepMatrices, nullptr, "upper:i"},
        {"Unique", 11, "The distinct elements or slices, with their places and counts.", unique, nullptr,
         "axis:i sorted:i"},
    };
    all.tableFor(OpFamily::Other) = {
        {"StringNormalizer", 10, "Drops stop words and changes case.", normaliseStrings, nullptr,
         "case_change_action:s is_case_sensitive:i locale:s stopwords:strings"},
        {"TfIdfVectorizer", 9, "Counts and weights the n-grams of a sequence.", countGrams, nullptr,
         "max_gram_length:i! max_skip_count:i! min_gram_length:i! mode:s! ngram_counts:ints! ngram_indexes:ints! "
         "pool_int64s:ints pool_strings:strings weights:floats"},
    };
}

}  // namespace ember::rules
