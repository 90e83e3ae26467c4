#include "core/base/parallel.h"
#include "core/runtime/dense/tiles.h"
#include "core/runtime/kernels/paged_attention.h"
#include "core/runtime/kernels/simd.h"
#include "core/runtime/kernels/toolkit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace ember::runtime {
namespace {

/// A batch of f32 matrices, which may repeat along the axes of the batch.
class Matrices {
public:
    Matrices() = default;
    Matrices(Array array, const Strided& view, const Dims& batch)
        : m_array(std::move(array)), m_batch(batch), m_strides(batch.size()) {
        const std::size_t rank = view.dims.size();
        for (std::size_t back = 3; back <= rank; ++back)
            m_strides[batch.size() + 2 - back] = view.dims[rank - back] == 1 ? 0 : view.strides[rank - back];
        m_rowStride = view.dims[rank - 2] == 1 ? 0 : view.strides[rank - 2];
        m_columnStride = view.strides[rank - 1];
    }

    float* rowAt(Index item, Index row) const {
        return m_array.isTensor() ? m_array.floats() + offsetAt(item, m_batch, m_strides) + row * m_rowStride : nullptr;
    }
    onednn::MatrixView from(Index item, Index row = 0) const { return {rowAt(item, row), m_rowStride, m_columnStride}; }
    Index rowStride() const { return m_rowStride; }

private:
    Array m_array;
    Dims m_batch;
    Dims m_strides;
    Index m_rowStride = 0;
    Index m_columnStride = 1;
};

Strided viewOf(const Dims& dims) {
    return {dims, stridesOf(dims)};
}

/// Copies the rows side by side. Those of a head lie so far apart that they would push each other out of the cache.
dense::Rows gatheredRows(onednn::MatrixView matrix, Index rows, Index length, float* room) {
    for (Index row = 0; row < rows; ++row) {
        const float* source = matrix.data + row * matrix.rowStride;
        if (matrix.columnStride == 1)
            std::copy_n(source, length, room + row * length);
        for (Index column = 0; matrix.columnStride != 1 && column < length; ++column)
            room[row * length + column] = source[column * matrix.columnStride];
    }
    return {room, length};
}

/// softmax(queries · keys · factor + mask) · values, a block of rows at a time, so that the scores stay in the cache.
/// The views are those of Fusion::operands.
Array attended(Call& call, const std::array<Array, 3>& arrays, const Array& mask, const Fusion& form) {
    const Dims& dims = form.operands[3].dims;
    const Dims batch(dims.begin(), dims.end() - 2);
    const Index rows = dims[batch.size()];
    const Index depth = form.operands[0].dims.back();
    const Index length = form.operands[1].dims.back();
    Array result = call.make(DType::F32, dims);
    const Matrices queries(arrays[0], form.operands[0], batch);
    const Matrices keys(arrays[1], form.operands[1], batch);
    const Matrices values(arrays[2], form.operands[2], batch);
    const Matrices target(result, form.operands[3], batch);
    Matrices masks;
    if (mask.isTensor()) {
        Dims full = mask.dims;
        full.insert(full.begin(), dims.size() - full.size(), 1);
        full.back() = length;
        masks = Matrices(call.expanded(call.converted(mask, DType::F32), full), viewOf(full), batch);
    }
    const Index stride = (length + simd::rowAlignment - 1) / simd::rowAlignment * simd::rowAlignment;
    const Index width = dims.back();
    const Index most = std::clamp<Index>((1 << 16) / stride / dense::tileRows, 8, 22) * dense::tileRows;
    const Index block = dense::dividedUp(rows, dense::dividedUp(rows, most));
    const Index blocks = dense::dividedUp(rows, block);
    const Index sizeOfKeys = dense::dividedUp(dense::packedSize(depth, length), 16) * 16;
    struct Room {
        Array scores;
        Array panels;  ///< The keys and then the values of `item`.
        Array queries;
        Index item = -1;
    };
    std::vector<Room> rooms(threadCount());
    dense::shareOut(call, volumeOf(batch) * blocks, [&](Index part, Index worker) {
        const Index item = part / blocks;
        const Index first = part % blocks * block;
        const Index count = std::min(block, rows - first);
        Room& room = rooms[worker];
        if (room.item < 0)
            room = {call.make(DType::F32, {block, stride}),
                    call.make(DType::F32, {sizeOfKeys + dense::packedSize(length, width)}),
                    call.make(DType::F32, {block, depth})};
        float* scores = room.scores.floats();
        if (std::exchange(room.item, item) != item) {
            dense::pack(keys.from(item), depth, length, room.panels.floats());
            dense::pack(values.from(item), length, width, room.panels.floats() + sizeOfKeys);
        }
        const dense::Rows left = gatheredRows(queries.from(item, first), count, depth, room.queries.floats());
        // The zeros that fill the last panel spare it a ragged edge.
        const Index columns = std::min(stride, dense::packedSize(1, length));
        dense::multiply({count, depth, columns, left, room.panels.floats(), scores, stride});
        const float* firstMask = masks.rowAt(item, first);
        for (Index index = 0; index < count; ++index) {
            float* row = scores + index * stride;
            const float* added = firstMask != nullptr ? firstMask + index * masks.rowStride() : nullptr;
            if (!simd::softmax(row, length, static_cast<float>(form.factor), added))
                continue;
            const bool isMaskedOut =
                added != nullptr && std::all_of(added, added + length, [](float x) { return x == -INFINITY; });
            if (form.nanRows == Fusion::NanRows::Zeroed ||
                (form.nanRows == Fusion::NanRows::ZeroedIfMasked && isMaskedOut))
                std::fill_n(row, length, 0.0F);
        }
        dense::multiply({count,
                         length,
                         width,
                         {scores, stride},
                         room.panels.floats() + sizeOfKeys,
                         target.rowAt(item, first),
                         target.rowStride()});
    });
    return result;
}

void attendFused(Call& call) {
    call.give(attended(call, {call.as(0, DType::F32), call.as(1, DType::F32), call.as(2, DType::F32)}, call.value(3),
                       call.fusion()));
}

/// As [batch, heads, sequence, head size].
Array withHeads(Call& call, std::size_t index, std::string_view attribute) {
    const Array& array = call.input(index);
    if (array.rank() == 4)
        return array;
    const Index heads = call.attributes().integer(attribute);
    return call.moved(array.withDims({array.dims[0], array.dims[1], heads, array.dims[2] / heads}), 2, 1);
}

/// The input 3 as what is added to the scores of shape `dims`, with four axes. It may be absent.
Array maskOf(Call& call, const Dims& dims, DType dtype) {
    Array bias;
    if (call.has(3)) {
        const bool isFlags = call.dtype(3) == DType::Bool;
        bias = !isFlags ? call.as(3, dtype)
                        : call.mapped(call.input(3), dtype, [](double x) { return x != 0 ? 0 : -INFINITY; });
        broadcastStrides({bias.dims.begin(), bias.dims.end() - (bias.rank() > 0 ? 1 : 0)}, {dims[0], dims[1], dims[2]});
        bias.dims.insert(bias.dims.begin(), 4 - std::min<std::size_t>(bias.rank(), 4), 1);
        require(bias.rank() == 4 && bias.dims[3] <= dims[3], "the mask does not fit the scores");
        if (bias.dims[3] < dims[3] && (bias.dims[3] != 1 || call.opset() >= 24)) {
            const Array closed = call.scalar(-INFINITY, dtype);
            bias = call.concatenated(
                {bias, call.expanded(closed, {bias.dims[0], bias.dims[1], bias.dims[2], dims[3] - bias.dims[3]})}, 3);
        }
    }
    return bias;
}

bool hasWindow(const Call& call) {
    return call.attributes().integer("left_window_size", -1) >= 0 ||
           call.attributes().integer("right_window_size", -1) >= 0;
}

/// All that is added to the scores: the mask, causality, the window and the padding. It may be absent.
Array biasOf(Call& call, const Dims& dims, DType dtype) {
    Array bias = maskOf(call, dims, dtype);
    const bool isCausal = call.attributes().flag("is_causal");
    if (!isCausal && !call.has(6) && !hasWindow(call))
        return bias;
    const std::vector<double> lengths = call.reals(6, call.has(6) ? dims[0] : 1, static_cast<double>(dims[3]));
    const Array limits = call.make(dtype, {std::ssize(lengths), 1, dims[2], dims[3]});
    const auto left = static_cast<double>(call.attributes().integer("left_window_size", -1));
    const auto right = static_cast<double>(call.attributes().integer("right_window_size", -1));
    std::vector<double> line(dims[3]);
    for (Index row = 0; row < std::ssize(lengths) * dims[2]; ++row) {
        const double length = lengths[row / dims[2]];
        const double past = call.has(4)   ? static_cast<double>(call.dims(4)[2])
                            : call.has(6) ? length - static_cast<double>(dims[2])
                                          : 0;
        const double seen = isCausal ? std::min(length, static_cast<double>(row % dims[2] + 1) + past) : length;
        for (Index key = 0; key < dims[3]; ++key) {
            const double ahead = static_cast<double>(key - row % dims[2]) - past;
            const bool isNear = (left < 0 || -ahead <= left) && (right < 0 || ahead <= right);
            line[key] = static_cast<double>(key) < seen && isNear ? 0 : -INFINITY;
        }
        storeReals(limits, row * dims[3], line);
    }
    return bias.isTensor() ? combined(call, Binary::Add, bias, limits) : limits;
}

/// Keeps all scores, as the fourth output may be any stage of them.
Array attendedInStages(Call& call, const std::array<Array, 3>& arrays, const Array& bias, double factor) {
    const Index wanted = call.attributes().integer("qk_matmul_output_mode", 0);
    require(wanted >= 0 && wanted <= 3, "'qk_matmul_output_mode' must be from 0 to 3");
    std::array<Array, 4> stages;
    stages[0] = combined(call, Binary::Multiply, multiplied(call, arrays[0], arrays[1], true), call.scalar(factor));
    const double cap = call.attributes().real("softcap", 0);
    stages[1] = cap <= 0 ? stages[0]
                         : call.mapped(stages[0], stages[0].dtype, [&](double x) { return cap * std::tanh(x / cap); });
    stages[2] = bias.isTensor() ? combined(call, Binary::Add, stages[1], bias) : stages[1];
    stages[3] = softmaxOfRows(call, stages[2], false);
    std::vector<double> line(stages[2].dims.back());
    const Array closed = bias.isTensor() ? call.expanded(bias, stages[2].dims) : Array();
    for (Index first = 0; closed.isTensor() && first < closed.count(); first += std::ssize(line)) {
        loadReals(closed, first, line);
        if (std::ranges::count(line, -INFINITY) == std::ssize(line))
            std::fill_n(stages[3].doubles() + first, line.size(), 0);
    }
    call.give(3, stages[wanted]);
    return multiplied(call, call.converted(stages[3], stages[0].dtype), arrays[2]);
}

/// One sequence of a batch with three axes or four, in place.
Heads headsOf(const Array& array, Index heads, Index item) {
    float* first = array.floats() + item * volumeOf(array.dims, 1);
    return array.rank() == 3 ? Heads{first, array.dims[2], array.dims[2] / heads}
                             : Heads{first, array.dims[3], array.dims[2] * array.dims[3]};
}

/// Skips what causality hides, and needs memory only for the keys and values of one sequence.
void attendInPages(Call& call) {
    const Attributes attributes = call.attributes();
    const std::array<Array, 3> arrays{call.as(0, DType::F32), call.as(1, DType::F32), call.as(2, DType::F32)};
    const auto shapeAt = [&](std::size_t index, std::string_view attribute) {
        const Dims& dims = arrays[index].dims;
        const Index heads = dims.size() == 4 ? dims[1] : attributes.integer(attribute);
        return dims.size() == 4 ? dims : Dims{dims[0], heads, dims[1], dims[2] / heads};
    };
    const Dims queries = shapeAt(0, "q_num_heads");
    const Dims keys = shapeAt(1, "kv_num_heads");
    const Dims values = shapeAt(2, "kv_num_heads");
    require(keys[0] == queries[0] && std::equal(keys.begin(), keys.end() - 1, values.begin()),
            "the keys do not fit the queries and the values");
    Pages pages{{keys[1], keys[3], values[3]}};
    const Array room = call.zeros(DType::U8, {PageLayout::pagesFor(keys[2]), pages.layout.bytes()});
    for (Index page = 0; page < room.dims[0]; ++page)
        pages.addresses.push_back(room.addressOf(page * room.dims[1]));
    Array mask = maskOf(call, {queries[0], queries[1], queries[2], keys[2]}, DType::F32);
    if (mask.isTensor())
        mask = call.expanded(mask, {mask.dims[0], mask.dims[1], mask.dims[2], keys[2]});
    const Dims strides = broadcastStrides(mask.dims, {queries[0], queries[1], queries[2], keys[2]});
    const Array result = call.make(DType::F32, call.outputDims());
    for (Index item = 0; item < queries[0]; ++item) {
        storeTokens(call, pages, 0, keys[2], headsOf(arrays[1], keys[1], item), headsOf(arrays[2], keys[1], item));
        attend(call, {.pages = &pages,
                      .keys = keys[2],
                      .tokens = queries[2],
                      .heads = queries[1],
                      .queries = headsOf(arrays[0], queries[1], item),
                      .result = headsOf(result, queries[1], item),
                      .scale = attributes.real("scale", 1 / std::sqrt(static_cast<float>(keys[3]))),
                      .softcap = attributes.real("softcap", 0),
                      .isCausal = attributes.flag("is_causal"),
                      .mask = {mask.floats() + item * strides[0], strides[2], strides[1]}});
    }
    call.give(result);
}

void attention(Call& call) {
    const DType dtype = computeTypeOf(call.dtype());
    if (dtype == DType::F32 && !call.has(4) && !call.has(5) && !call.has(6) && call.wants(0) && !call.wants(1) &&
        !call.wants(2) && !call.wants(3) && !hasWindow(call) && call.stored(1).count() > 0)
        return attendInPages(call);
    std::array<Array, 3> arrays{withHeads(call, 0, "q_num_heads"), withHeads(call, 1, "kv_num_heads"),
                                withHeads(call, 2, "kv_num_heads")};
    for (const std::size_t index : {1, 2}) {
        if (call.has(index + 3))
            arrays[index] = call.concatenated({call.input(index + 3), arrays[index]}, 2);
        call.give(index, arrays[index]);
    }
    const Dims scores{arrays[0].dims[0], arrays[0].dims[1], arrays[0].dims[2], arrays[1].dims[2]};
    const Index depth = arrays[0].dims[3];
    const Index groups = arrays[1].dims[1];
    require(arrays[1].dims[0] == scores[0] &&
                std::equal(arrays[1].dims.begin(), arrays[1].dims.end() - 1, arrays[2].dims.begin()),
            "the keys do not fit the queries and the values");
    // The heads that share a key get an axis of their own.
    const auto grouped = [&](const Array& array) {
        const Index outer = std::min(groups, array.dims[1]);
        return call.converted(array, dtype)
            .withDims({array.dims[0], outer, array.dims[1] / outer, array.dims[2], array.dims[3]});
    };
    std::ranges::transform(arrays, arrays.begin(), grouped);
    Array bias = biasOf(call, scores, dtype);
    bias = bias.isTensor() ? grouped(bias) : bias;
    const double factor = call.attributes().real("scale", 1 / std::sqrt(static_cast<float>(depth)));
    Dims dims = arrays[0].dims;
    dims.back() = arrays[2].dims.back();
    Array result;
    if (dtype != DType::F32 || call.wants(3) || call.attributes().real("softcap", 0) > 0 ||
        depth * scores[3] * volumeOf(dims) == 0) {
        result = attendedInStages(call, arrays, bias, factor);
    } else {
        Fusion form{.operands = {viewOf(arrays[0].dims), viewOf(arrays[1].dims), viewOf(arrays[2].dims), viewOf(dims)},
                    .factor = factor,
                    .nanRows = Fusion::NanRows::ZeroedIfMasked};
        std::swap(form.operands[1].dims[3], form.operands[1].dims[4]);
        std::swap(form.operands[1].strides[3], form.operands[1].strides[4]);
        result = attended(call, arrays, bias, form);
    }
    result = result.withDims({scores[0], scores[1], scores[2], dims.back()});
    call.give(call.dims(0).size() == 3 ? call.moved(result, 1, 2) : result);
}

void rotate(Call& call) {
    const Dims& dims = call.dims(0);
    const Index heads = dims.size() == 4 ? dims[1] : call.attributes().integer("num_heads");
    require((dims.size() == 3 || dims.size() == 4) && heads > 0 && (dims.size() == 4 || dims[2] % heads == 0),
            "the input does not split into heads");
    const Index length = dims[dims.size() - 2];
    const Index size = dims.size() == 4 ? dims[3] : dims[2] / heads;
    const Index stated = call.attributes().integer("rotary_embedding_dim", 0);
    const Index half = (stated > 0 ? stated : size) / 2;
    require(2 * half <= size, "'rotary_embedding_dim' is larger than a head");
    const auto tableAt = [&](std::size_t index) {
        Array table = call.input(index);
        require(table.rank() >= 2, "a table of angles needs an axis for the positions");
        if (call.has(3)) {
            Integers rows = call.integers(3);
            for (Index& row : rows)
                row = resolveIndex(row, table.dims[0]);
            table = call.taken(table, 0, rows).withDims({std::ssize(rows) / length, length, table.dims[1]});
        }
        return call.expanded(call.sliced(table, table.rank() - 1, 0, half), {dims[0], length, half});
    };
    const bool interleaves = call.attributes().flag("interleaved");
    const auto tokenOf = [&](Index row) {
        return dims.size() == 4 ? row / (heads * length) * length + row % length : row / heads;
    };
    if (computeTypeOf(call.dtype()) == DType::F32) {
        const std::array<Array, 3> arrays{call.as(0, DType::F32), call.converted(tableAt(1), DType::F32),
                                          call.converted(tableAt(2), DType::F32)};
        const Rotation rotation{arrays[1].floats(), arrays[2].floats(), half, interleaves};
        const Array rotated = call.make(DType::F32, dims);
        call.parallel(rotated.count() / size, size, [&](Index begin, Index end) {
            for (Index row = begin; row < end; ++row)
                rotateHead(rotation, tokenOf(row), arrays[0].floats() + row * size, size, 1,
                           rotated.floats() + row * size);
        });
        return call.give(rotated);
    }
    const std::vector<double> cosines = realsOf(tableAt(1));
    const std::vector<double> sines = realsOf(tableAt(2));
    const Array result = call.copied(call.as(0, DType::F64));
    call.parallel(result.count() / size, 4 * size, [&](Index begin, Index end) {
        for (Index row = begin; row < end; ++row) {
            for (Index pair = 0, angle = tokenOf(row) * half; pair < half; ++pair, ++angle) {
                double& x = result.doubles()[row * size + (interleaves ? 2 * pair : pair)];
                double& y = (&x)[interleaves ? 1 : half];
                std::tie(x, y) =
                    std::pair(x * cosines[angle] - y * sines[angle], x * sines[angle] + y * cosines[angle]);
            }
        }
    });
    call.give(result);
}

}  // namespace

const Kernel fusedAttention{"attention", attendFused};

Kernels attentionKernels() {
    return {{"Attention", attention}, {"RotaryEmbedding", rotate}};
}

}  // namespace ember::runtime
