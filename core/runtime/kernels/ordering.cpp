#include "core/runtime/kernels/toolkit.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

namespace ember::runtime {
namespace {

enum class Nan { Highest, Lowest };

/// Integers that are in the order of the elements, so that one comparison serves every dtype.
Array keysOf(Workspace& workspace, const Array& source, Nan nan = Nan::Highest) {
    const bool isFloat = source.isFloat();
    Array keys = workspace.make(DType::I64, source.dims);
    workspace.parallel(source.count(), 4, [&](Index begin, Index end) {
        const std::span<Index> range(keys.integers() + begin, end - begin);
        if (!isFloat) {
            loadIntegers(source, begin, range);
            for (Index& key : range)
                key ^= source.dtype == DType::U64 ? INT64_MIN : 0;
            return;
        }
        std::vector<double> reals(range.size());
        loadReals(source, begin, reals);
        std::ranges::transform(reals, range.begin(), [&](double x) {
            const auto magnitude = std::bit_cast<Index>(std::abs(x));
            return std::isnan(x) ? (nan == Nan::Highest ? INT64_MAX : INT64_MIN) : x < 0 ? -magnitude : magnitude;
        });
    });
    return keys;
}

/// The column of each row's extreme. NaN counts as the extreme.
Integers extremesOf(Workspace& workspace, const Array& rows, bool largest, bool last = false) {
    const Index length = rows.dims[1];
    require(length > 0, "an empty axis has no extreme");
    const Array keys = keysOf(workspace, rows, largest ? Nan::Highest : Nan::Lowest);
    Integers columns(rows.dims[0]);
    for (Index row = 0; row < rows.dims[0]; ++row) {
        const Index* key = keys.integers() + row * length;
        Index best = 0;
        for (Index column = 1; column < length; ++column)
            best = (key[column] == key[best] ? last : (key[column] > key[best]) == largest) ? column : best;
        columns[row] = best;
    }
    return columns;
}

/// From each row the elements in its share of `columns`.
Array picked(Workspace& workspace, const Array& rows, Integers columns) {
    const Index perRow = std::ssize(columns) / rows.dims[0];
    for (Index index = 0; index < std::ssize(columns); ++index)
        columns[index] += index / perRow * rows.dims[1];
    return workspace.taken(rows.withDims({rows.count()}), 0, columns);
}

void findExtreme(Call& call) {
    const Integers columns = extremesOf(call, rowsAlong(call, call.input(0), {call.axis(0)}),
                                        call.node().op == "ArgMax", call.attributes().flag("select_last_index"));
    call.give(call.fromIntegers(columns, call.outputDims()));
}

void reduceToExtreme(Call& call) {
    const bool largest = call.node().op.find("Max") != std::string::npos;
    const Dims& dims = call.dims(0);
    const Array rows = call.node().op == "GlobalMaxPool"
                           ? call.input(0).withDims({volumeOf(dims, 0, 2), volumeOf(dims, 2)})
                           : rowsAlong(call, call.input(0), reducedAxes(call));
    if (rows.dims[1] > 0)
        return call.give(picked(call, rows, extremesOf(call, rows, largest)));
    // Over nothing, each gives the value that it would never choose.
    const double neutral = largest ? -INFINITY : INFINITY;
    const Array value = rounded(call, call.scalar(neutral), rows);
    call.give(call.expanded(value, call.outputDims()));
}

void hardmax(Call& call) {
    const Array source = call.input(0).withDims(softmaxDims(call));
    const Index length = source.dims[1];
    const Index inner = source.dims[2];
    const Integers columns = extremesOf(call, rowsAlong(call, source, {1}), true);
    const Array result = call.zeros(DType::U8, call.dims(0));
    for (Index row = 0; row < std::ssize(columns); ++row)
        result.data[(row / inner * length + columns[row]) * inner + row % inner] = std::byte{1};
    call.give(result);
}

void topK(Call& call) {
    const std::size_t axis = call.axis(-1);
    const Array rows = rowsAlong(call, call.input(0), {axis});
    const Array keys = keysOf(call, rows);
    const Index length = rows.dims[1];
    const Index count = call.outputDims()[axis];
    const bool largest = call.attributes().flag("largest", true);
    Integers columns(rows.dims[0] * count);
    call.parallel(rows.dims[0], 8 * length, [&](Index begin, Index end) {
        Integers order(length);
        for (Index row = begin; row < end; ++row) {
            const Index* key = keys.integers() + row * length;
            std::iota(order.begin(), order.end(), 0);
            std::partial_sort(order.begin(), order.begin() + count, order.end(), [&](Index a, Index b) {
                return key[a] == key[b] ? a < b : (key[a] > key[b]) == largest;
            });
            std::copy_n(order.begin(), count, columns.begin() + row * count);
        }
    });
    const Dims dims{volumeOf(call.dims(0), 0, axis), volumeOf(call.dims(0), axis + 1), count};
    call.give(0, call.moved(picked(call, rows, columns).withDims(dims), 2, 1));
    call.give(1, call.moved(call.fromIntegers(columns, dims), 2, 1));
}

void unique(Call& call) {
    const bool hasAxis = call.attributes().has("axis");
    const Array source = hasAxis ? call.input(0) : call.input(0).withDims({call.stored(0).count()});
    const std::size_t axis = hasAxis ? call.axis(0) : 0;
    const Array keys = keysOf(call, call.moved(source, axis, 0));
    const Index length = volumeOf(keys.dims, 1);
    std::map<Integers, Integers> places;
    for (Index slice = 0; slice < keys.dims[0]; ++slice) {
        call.progress().checkCancelled();
        places[{keys.integers() + slice * length, keys.integers() + (slice + 1) * length}].push_back(slice);
    }
    const bool sorts = call.attributes().flag("sorted", true);
    std::map<Index, const Integers*> groups;
    for (const auto& [key, slices] : places)
        groups.emplace(sorts ? std::ssize(groups) : slices[0], &slices);
    Integers firsts;
    Integers counts;
    Integers inverse(keys.dims[0]);
    for (const auto& [rank, slices] : groups) {
        for (const Index slice : *slices)
            inverse[slice] = std::ssize(firsts);
        firsts.push_back(slices->front());
        counts.push_back(std::ssize(*slices));
    }
    call.give(0, call.taken(source, axis, firsts));
    call.give(1, call.fromIntegers(firsts, {std::ssize(firsts)}));
    call.give(2, call.fromIntegers(inverse, {std::ssize(inverse)}));
    call.give(3, call.fromIntegers(counts, {std::ssize(counts)}));
}

/// The intersection of two boxes over their union.
float overlapOf(const float* a, const float* b, bool centred) {
    float common = 1;
    std::array<float, 2> areas{1, 1};
    for (int axis = 0; axis < 2; ++axis) {
        const auto extent = [&](const float* box) -> std::pair<float, float> {
            if (centred)
                return {box[axis] - box[axis + 2] / 2, box[axis] + box[axis + 2] / 2};
            return std::minmax(box[axis], box[axis + 2]);
        };
        const auto [lowOfA, highOfA] = extent(a);
        const auto [lowOfB, highOfB] = extent(b);
        common *= std::max(std::min(highOfA, highOfB) - std::max(lowOfA, lowOfB), 0.0F);
        areas[0] *= highOfA - lowOfA;
        areas[1] *= highOfB - lowOfB;
    }
    return common > 0 ? common / (areas[0] + areas[1] - common) : 0;
}

void suppressBoxes(Call& call) {
    const Array boxes = call.as(0, DType::F32);
    const Array scores = call.as(1, DType::F32);
    require(scores.rank() == 3 && boxes.dims == Dims{scores.dims[0], scores.dims[2], 4},
            "the boxes do not fit the scores");
    const Index classes = scores.dims[1];
    const Index count = scores.dims[2];
    const Index most = call.integer(2, 0);
    const double mostOverlap = call.real(3, 0);
    const double leastScore = call.real(4, -INFINITY);
    const bool centred = call.attributes().flag("center_point_box");
    Integers selected;
    for (Index row = 0; row < scores.dims[0] * classes; ++row) {
        const float* box = boxes.floats() + row / classes * count * 4;
        std::multimap<float, Index, std::greater<>> candidates;
        for (Index index = 0; index < count; ++index) {
            if (const float score = scores.floats()[row * count + index]; score > leastScore)
                candidates.emplace(score, index);
        }
        Integers kept;
        for (auto next = candidates.begin(); next != candidates.end() && std::ssize(kept) < most; ++next) {
            call.progress().checkCancelled();
            if (std::ranges::any_of(kept, [&](Index other) {
                    return overlapOf(box + next->second * 4, box + other * 4, centred) > mostOverlap;
                }))
                continue;
            kept.push_back(next->second);
            selected.insert(selected.end(), {row / classes, row % classes, next->second});
        }
    }
    call.give(call.fromIntegers(selected, {std::ssize(selected) / 3, 3}));
}

}  // namespace

Kernels orderingKernels() {
    return {{"ArgMax", findExtreme},
            {"ArgMin", findExtreme},
            {"GlobalMaxPool", reduceToExtreme},
            {"Hardmax", hardmax},
            {"NonMaxSuppression", suppressBoxes, Trait::SizesItself},
            {"ReduceMax", reduceToExtreme},
            {"ReduceMin", reduceToExtreme},
            {"TopK", topK},
            {"Unique", unique, Trait::SizesItself}};
}

}  // namespace ember::runtime
