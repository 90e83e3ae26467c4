#include "core/base/error.h"
#include "core/runtime/engine/strings.h"
#include "core/runtime/kernels/toolkit.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace ember::runtime {
namespace {

Array flattened(const Array& array) {
    return array.withDims({array.count()});
}

void gather(Call& call) {
    const std::size_t axis = call.axis(0);
    Integers indices = call.integers(1);
    for (Index& index : indices)
        index = resolveIndex(index, call.dims(0)[axis]);
    call.give(call.taken(call.input(0), axis, indices));
}

/// The positions in the data that the elements of the input 1 point to along the axis.
Integers elementPositions(Call& call) {
    const Dims& data = call.dims(0);
    const Dims& dims = call.dims(1);
    const std::size_t axis = call.axis(0);
    require(dims.size() == data.size(), "the indices must have as many axes as the data");
    for (std::size_t each = 0; each < dims.size(); ++each)
        require(each == axis || dims[each] <= data[each], "the indices are larger than the data");
    Dims strides = stridesOf(data);
    const Index step = std::exchange(strides[axis], 0);
    Integers positions = call.integers(1);
    call.walk(dims, {strides}, [&](const Stretch& stretch) {
        for (Index index = 0; index < stretch.length; ++index) {
            Index& position = positions[stretch.position + index];
            position = stretch.offset[0] + index * stretch.step[0] + resolveIndex(position, data[axis]) * step;
        }
    });
    return positions;
}

/// The data as rows, and the rows that the tuples of the input 1 point to.
std::pair<Array, Integers> slicePositions(Call& call) {
    const Array& data = call.input(0);
    const Dims& dims = call.dims(1);
    const std::size_t batchAxes = call.attributes().integer("batch_dims", 0);
    require(batchAxes < dims.size() && batchAxes + dims.back() <= data.rank() &&
                std::equal(dims.begin(), dims.begin() + batchAxes, data.dims.begin()),
            "the indices do not fit the data");
    const Index depth = dims.back();
    const Integers tuples = call.integers(1);
    Integers rows(volumeOf(dims, 0, dims.size() - 1));
    const Index perBatch = volumeOf(dims, batchAxes, dims.size() - 1);
    for (Index tuple = 0; tuple < std::ssize(rows); ++tuple) {
        Index row = tuple / perBatch;
        for (Index level = 0; level < depth; ++level) {
            const Index size = data.dims[batchAxes + level];
            row = row * size + resolveIndex(tuples[tuple * depth + level], size);
        }
        rows[tuple] = row;
    }
    const std::size_t cut = batchAxes + depth;
    return {data.withDims({volumeOf(data.dims, 0, cut), volumeOf(data.dims, cut)}), std::move(rows)};
}

void gatherElements(Call& call) {
    call.give(call.taken(flattened(call.input(0)), 0, elementPositions(call)));
}

void gatherSlices(Call& call) {
    const auto [rows, positions] = slicePositions(call);
    call.give(call.taken(rows, 0, positions));
}

template <typename T>
void reduceInto(T* target, const T* updates, Index count, std::string_view reduction) {
    for (Index index = 0; index < count; ++index) {
        const T a = target[index];
        const T b = updates[index];
        target[index] = reduction == "add"                                      ? a + b
                        : reduction == "mul"                                    ? a * b
                        : std::isnan(b) || (reduction == "max" ? b > a : b < a) ? b
                                                                                : a;
    }
}

/// The mean of each row of `data` and the updates that go to it. Integers are rounded down.
Array meansOfRows(Call& call, const Array& data, const Integers& positions) {
    __extension__ using Wide = __int128;
    require(data.dtype != DType::Bool, "bools have no mean");
    const Index length = data.dims[1];
    const Array updates =
        call.as(2, data.isFloat() ? DType::F64 : DType::I64).withDims({std::ssize(positions), length});
    Array result = call.copied(call.converted(data, updates.dtype));
    std::map<Index, Integers> groups;
    for (Index row = 0; row < std::ssize(positions); ++row)
        groups[positions[row]].push_back(row);
    const auto wide = [&](Index x) { return data.dtype == DType::U64 ? Wide{static_cast<Natural>(x)} : Wide{x}; };
    for (const auto& [position, rows] : groups) {
        const Index count = std::ssize(rows) + 1;
        for (Index column = 0, at = position * length; column < length; ++column, ++at) {
            if (data.isFloat()) {
                long double sum = result.doubles()[at];
                for (const Index row : rows)
                    sum += updates.doubles()[row * length + column];
                result.doubles()[at] = static_cast<double>(sum / static_cast<long double>(count));
                continue;
            }
            Wide sum = wide(result.integers()[at]);
            for (const Index row : rows)
                sum += wide(updates.integers()[row * length + column]);
            result.integers()[at] = static_cast<Index>(sum / count - (sum % count < 0 ? 1 : 0));
        }
    }
    return result;
}

/// Writes the rows of the input `updates`, in order, at `positions` among the rows of `data`.
void scatterRows(Call& call, const Array& data, const Integers& positions, std::size_t updatesAt = 2) {
    const std::string reduction = call.attributes().choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
    if (reduction == "mean")
        return call.give(meansOfRows(call, data, positions));
    const DType dtype = reduction == "none" ? data.dtype : data.isFloat() ? DType::F64 : DType::I64;
    const Index length = data.dims[1];
    const Array updates = call.as(updatesAt, dtype).withDims({std::ssize(positions), length});
    const Array result = call.copied(call.converted(data, dtype));
    for (Index row = 0; row < std::ssize(positions); ++row) {
        const Index from = row * length;
        const Index to = positions[row] * length;
        if (reduction == "none")
            std::copy(updates.addressOf(from), updates.addressOf(from + length), result.addressOf(to));
        else if (data.isFloat())
            reduceInto(result.doubles() + to, updates.doubles() + from, length, reduction);
        else if (data.dtype == DType::U64 || reduction == "add" || reduction == "mul")
            reduceInto(result.elements<std::uint64_t>() + to, updates.elements<std::uint64_t>() + from, length,
                       reduction);
        else
            reduceInto(result.integers() + to, updates.integers() + from, length, reduction);
    }
    call.give(result);
}

void scatterElements(Call& call) {
    scatterRows(call, call.input(0).withDims({call.stored(0).count(), 1}), elementPositions(call));
}

void scatterSlices(Call& call) {
    const auto [rows, positions] = slicePositions(call);
    scatterRows(call, rows, positions);
}

void scatterIntoCache(Call& call) {
    const Dims& dims = call.dims(0);
    const std::size_t axis = call.axis(-2);
    require(axis > 0 && call.dims(1).size() == dims.size(), "the update does not fit the cache");
    const bool wraps = call.attributes().choice("mode", {"linear", "circular"}) == "circular";
    const std::vector<double> starts = call.reals(2, dims[0], 0);
    const Index outer = volumeOf(dims, 0, axis);
    Integers positions;
    for (Index row = 0; row < outer; ++row) {
        const auto start = static_cast<Index>(std::clamp(starts[row / (outer / dims[0])], -1.0, 0x1p62));
        require(start >= 0, "a write index is negative");
        for (Index step = start; step < start + call.dims(1)[axis]; ++step)
            positions.push_back(row * dims[axis] + resolveIndex(wraps ? step % dims[axis] : step, dims[axis]));
    }
    scatterRows(call, call.input(0).withDims({outer * dims[axis], volumeOf(dims, axis + 1)}), positions, 1);
}

Integers positionsOfNonZeros(Call& call, std::size_t input) {
    const Array flags = call.as(input, DType::Bool);
    Integers positions;
    for (Index position = 0, count = flags.count(); position < count; ++position) {
        if (flags.data[position] != std::byte{0})
            positions.push_back(position);
    }
    return positions;
}

void compress(Call& call) {
    const bool hasAxis = call.attributes().has("axis");
    const Array source = hasAxis ? call.input(0) : flattened(call.input(0));
    const std::size_t axis = hasAxis ? call.axis(0) : 0;
    const Integers kept = positionsOfNonZeros(call, 1);
    require(kept.empty() || kept.back() < source.dims[axis], "the condition is longer than the axis");
    call.give(call.taken(source, axis, kept));
}

void nonZero(Call& call) {
    const Dims dims = call.dims(0).empty() ? Dims{1} : call.dims(0);
    const Integers positions = positionsOfNonZeros(call, 0);
    const Dims strides = stridesOf(dims);
    const Array result = call.make(DType::I64, {std::ssize(dims), std::ssize(positions)});
    Index* target = result.integers();
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        for (const Index position : positions)
            *target++ = position / strides[axis] % dims[axis];
    }
    call.give(result);
}

void oneHot(Call& call) {
    const Dims& dims = call.outputDims();
    const std::size_t axis = resolveAxis(call.attributes().integer("axis", -1), dims.size());
    const Array values = call.input(2).withDims({2});
    const Array result = call.gathered(values, dims, Dims(dims.size(), 0));
    const Index depth = dims[axis];
    const Index inner = volumeOf(dims, axis + 1);
    const Integers indices = call.integers(0);
    for (Index position = 0; position < std::ssize(indices); ++position) {
        if (indices[position] < -depth || indices[position] >= depth)
            continue;
        const Index row = position / inner * depth + resolveIndex(indices[position], depth);
        std::copy(values.addressOf(1), values.addressOf(2), result.addressOf(row * inner + position % inner));
    }
    call.give(result);
}

void reverseSequences(Call& call) {
    const Dims& dims = call.dims(0);
    const std::size_t time = resolveAxis(call.attributes().integer("time_axis", 0), 2);
    const Integers lengths = call.integers(1);
    require(std::ssize(lengths) == dims[1 - time], "there must be a length for each sequence");
    Integers rows(dims[0] * dims[1]);
    for (Index row = 0; row < std::ssize(rows); ++row) {
        std::array<Index, 2> index{row / dims[1], row % dims[1]};
        const Index length = lengths[index[1 - time]];
        require(length >= 0 && length <= dims[time], "a length is outside its axis");
        index[time] = index[time] < length ? length - 1 - index[time] : index[time];
        rows[row] = index[0] * dims[1] + index[1];
    }
    call.give(call.taken(call.input(0).withDims({dims[0] * dims[1], volumeOf(dims, 2)}), 0, rows));
}

/// The column of each n-gram of a TfIdfVectorizer.
std::map<Integers, Index> gramColumns(const Attributes& attributes, const Array& tokens) {
    const StringList words = attributes.texts("pool_strings");
    require(words.empty() != isOfStrings(tokens), "its pool and its input must both have strings, or both integers");
    const Integers pool = words.empty() ? attributes.integers("pool_int64s") : codesIn(tokens, words);
    const Integers columns = attributes.integers("ngram_indexes");
    Integers starts = attributes.integers("ngram_counts");
    starts.push_back(std::ssize(pool));
    require(std::ranges::is_sorted(starts) && starts[0] >= 0, "'ngram_counts' does not fit the pool");
    std::map<Integers, Index> grams;
    std::size_t seen = 0;
    for (Index length = 1; length < std::ssize(starts); ++length) {
        for (Index first = starts[length - 1]; first + length <= starts[length]; first += length) {
            require(seen < columns.size() && columns[seen] >= 0, "'ngram_indexes' does not fit the pool");
            grams[{pool.begin() + first, pool.begin() + first + length}] = columns[seen++];
        }
    }
    return grams;
}

void countGrams(Call& call) {
    const Attributes attributes = call.attributes();
    const std::map<Integers, Index> grams = gramColumns(attributes, call.stored(0));
    const Integers tokens = call.integers(0);
    const Index length = call.dims(0).back();
    const Index width = call.outputDims().back();
    const Index shortest = attributes.integer("min_gram_length");
    const Index longest = attributes.integer("max_gram_length");
    const Index mostSkipped = std::min(attributes.integer("max_skip_count"), length);
    const Array counts = call.zeros(DType::F64, call.outputDims());
    for (Index start = 0; start < std::ssize(tokens); ++start) {
        call.progress().checkCancelled();
        for (Index skipped = 0; skipped <= mostSkipped; ++skipped) {
            Integers gram;
            for (Index at = start; at / length == start / length && std::ssize(gram) < longest; at += skipped + 1) {
                gram.push_back(tokens[at]);
                const auto found = grams.find(gram);
                if (found != grams.end() && std::ssize(gram) >= shortest && (gram.size() > 1 || skipped == 0))
                    ++counts.doubles()[start / length * width + found->second];
            }
        }
    }
    const std::string mode = attributes.choice("mode", {"TF", "IDF", "TFIDF"});
    const std::vector<float> weights = attributes.reals("weights");
    for (Index position = 0; mode != "TF" && position < counts.count(); ++position) {
        double& count = counts.doubles()[position];
        count = (mode == "IDF" ? std::min(count, 1.0) : count) *
                (position % width < std::ssize(weights) ? weights[position % width] : 1);
    }
    call.give(counts);
}

}  // namespace

Index resolveIndex(Index index, Index size) {
    if (index < -size || index >= size)
        fail(ErrorCode::InvalidArgument, fmt::format("index {} lies outside an axis of {}", index, size));
    return index < 0 ? index + size : index;
}

Kernels indexingKernels() {
    return {{"Compress", compress, Trait::SizesItself}, {"Gather", gather},
            {"GatherElements", gatherElements},         {"GatherND", gatherSlices},
            {"NonZero", nonZero, Trait::SizesItself},   {"OneHot", oneHot},
            {"ReverseSequence", reverseSequences},      {"Scatter", scatterElements},
            {"ScatterElements", scatterElements},       {"ScatterND", scatterSlices},
            {"TensorScatter", scatterIntoCache},        {"TfIdfVectorizer", countGrams}};
}

}  // namespace ember::runtime
