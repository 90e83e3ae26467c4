// onnxruntime's kinds of attention, which differ in how they lay out their heads, masks and caches.
#include "core/graph/rules/microsoft.h"
#include "core/runtime/kernels/paged_attention.h"
#include "core/runtime/microsoft/kernels.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <numeric>

namespace ember::runtime {
namespace {

/// The queries, keys or values of a batch, in place in an f32 array.
struct HeadView {
    Array array;
    Index batch = 0;
    Index heads = 0;
    Index tokens = 0;
    Index size = 0;
    Index offset = 0;
    Index tokenStride = 0;
    Index headStride = 0;
    Index itemStride = 0;

    Heads from(Index item, Index token = 0) const {
        return {array.floats() + offset + item * itemStride + token * tokenStride, tokenStride, headStride};
    }
};

/// Some columns of [batch, tokens, columns].
HeadView inColumns(const Array& array, Index first, Index width, Index heads) {
    require(array.rank() == 3 && width > 0 && width % heads == 0, "an input does not split into heads");
    const Dims& dims = array.dims;
    return {array, dims[0], heads, dims[1], width / heads, first, dims[2], width / heads, dims[1] * dims[2]};
}

/// [batch, heads, tokens, size], or one `part` of [2, batch, heads, tokens, size]. Empty for an absent array.
HeadView inPlanes(const Array& array, std::optional<Index> part = std::nullopt) {
    if (!array.isTensor() || array.count() == 0)
        return {};
    require(part ? array.rank() == 5 && array.dims[0] == 2 : array.rank() == 4, "a cache has the wrong axes");
    const Dims dims(array.dims.end() - 4, array.dims.end());
    return {array,   dims[0],           dims[1],          dims[2], dims[3], part.value_or(0) * volumeOf(dims),
            dims[3], volumeOf(dims, 2), volumeOf(dims, 1)};
}

/// One part of [batch, tokens, heads, parts, size].
HeadView interleaved(const Array& array, Index part, Index parts) {
    const Dims& dims = array.dims;
    require(dims.size() == 5 && dims[3] == parts, "its packed input has the wrong shape");
    return {array,          dims[0],           dims[2],         dims[1],          dims[4],
            part * dims[4], volumeOf(dims, 2), parts * dims[4], volumeOf(dims, 1)};
}

Array floatsIfGiven(Call& call, std::size_t index) {
    return call.has(index) ? call.as(index, DType::F32) : Array();
}

Array zerosIfWanted(Call& call, std::size_t output) {
    return call.wants(output) ? call.zeros(DType::F32, call.outputDims(output)) : Array();
}

/// The rows of two tables of angles for some positions.
class Angles {
public:
    Angles() = default;
    Angles(Call& call, std::size_t cosines, const Integers& positions, Index headSize, bool interleaves) {
        const Dims& dims = call.dims(cosines);
        require(dims.size() == 2 && dims == call.dims(cosines + 1) && 2 * dims[1] <= headSize,
                "its tables of angles do not fit its heads");
        for (const Index position : positions) {
            if (position < 0 || position >= dims[0])
                require(false, fmt::format("its table has {} positions, and not the position {}", dims[0], position));
        }
        for (const std::size_t index : {0, 1})
            m_tables[index] = call.converted(call.taken(call.input(cosines + index), 0, positions), DType::F32);
        rotation = {m_tables[0].floats(), m_tables[1].floats(), dims[1], interleaves};
    }

    Rotation rotation;

private:
    std::array<Array, 2> m_tables;
};

Integers countFrom(Index first, Index count) {
    Integers numbers(count);
    std::iota(numbers.begin(), numbers.end(), std::min<Index>(first, INT64_MAX - count));
    return numbers;
}

/// Where one sequence stands.
struct Place {
    Index held = 0;           ///< How many of the past's tokens count.
    Index firstPosition = 0;  ///< Of the first of those, for the mask.
    Index keys = 0;           ///< How many of those and of the new ones are seen.
    Index evicted = 0;        ///< How many of them the present leaves out at its start.
    Rotation rotation;        ///< Of the new queries and keys.
};

/// Of each pair, the first are keys and the second values.
struct Attending {
    HeadView queries;
    std::array<HeadView, 2> own;
    std::array<HeadView, 2> past;
    std::array<HeadView, 2> present;
    Array mask;  ///< f32 with four axes, or absent.
    AttentionTask task;

    /// `placeOf` is asked for each sequence in turn.
    void run(Call& call, const std::function<Place(Index item)>& placeOf) {
        check();
        const float scale = call.attributes().real("scale", 0);
        task.scale = scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(queries.size));
        const Index width = queries.heads * own[1].size;
        const HeadView result =
            inColumns(call.make(DType::F32, {queries.batch, queries.tokens, width}), 0, width, queries.heads);
        for (Index item = 0; item < queries.batch; ++item) {
            const Place place = placeOf(item);
            require(place.held >= 0 && place.held <= past[0].tokens, "its past has fewer tokens than the lengths say");
            keep(item, place);
            if (queries.tokens > 0)
                attendWith(call, item, place, result.from(item));
        }
        call.give(result.array);
    }

private:
    void check() const {
        require(own[0].size == queries.size && own[0].heads > 0 && queries.heads % own[0].heads == 0 &&
                    own[1].heads == own[0].heads && own[1].tokens == own[0].tokens && own[0].batch == queries.batch &&
                    own[1].batch == queries.batch,
                "the keys do not fit the queries and the values");
        for (const std::size_t index : {0, 1}) {
            for (const HeadView* cache : {&past[index], &present[index]})
                require(cache->tokens == 0 || (cache->batch == queries.batch && cache->heads == own[0].heads &&
                                               cache->size == own[index].size),
                        "its cache does not fit the keys and values");
        }
        require(past[0].tokens == past[1].tokens, "its past has more keys than values, or fewer");
    }

    void keep(Index item, const Place& place) const {
        for (const std::size_t index : {0, 1}) {
            const HeadView& target = present[index];
            const Index end = target.tokens == 0 ? 0 : place.held + own[0].tokens;
            require(end - place.evicted <= target.tokens, "its total length is less than a sequence's");
            for (Index row = place.evicted; row < end; ++row) {
                const bool isNew = row >= place.held;
                const Heads source = isNew ? own[index].from(item, row - place.held) : past[index].from(item, row);
                for (Index head = 0; head < target.heads; ++head)
                    rotateHead(isNew && index == 0 ? place.rotation : Rotation(), isNew ? row - place.held : 0,
                               source.at(0, head), target.size, 1, target.from(item).at(row - place.evicted, head));
            }
        }
    }

    void attendWith(Call& call, Index item, const Place& place, const Heads& result) {
        require(place.keys > 0, "there is no key to attend to");
        Pages pages{{own[0].heads, own[0].size, own[1].size}};
        const Array room =
            call.zeros(DType::U8, {PageLayout::pagesFor(place.held + own[0].tokens), pages.layout.bytes()});
        for (Index page = 0; page < room.dims[0]; ++page)
            pages.addresses.push_back(room.addressOf(page * room.dims[1]));
        if (place.held > 0)
            storeTokens(call, pages, 0, place.held, past[0].from(item), past[1].from(item));
        if (own[0].tokens > 0)
            storeTokens(call, pages, place.held, own[0].tokens, own[0].from(item), own[1].from(item), place.rotation);
        if (mask.isTensor()) {
            require(mask.rank() == 4 && mask.dims[3] >= place.firstPosition + place.keys,
                    "its bias does not fit the scores");
            const Dims strides =
                broadcastStrides(mask.dims, {queries.batch, queries.heads, queries.tokens, mask.dims[3]});
            task.mask = {mask.floats() + item * strides[0] + place.firstPosition, strides[2], strides[1]};
        }
        task.pages = &pages;
        task.keys = place.keys;
        task.tokens = queries.tokens;
        task.heads = queries.heads;
        task.queries = queries.from(item);
        task.result = result;
        task.rotation = place.rotation;
        task.firstPosition = place.held;
        attend(call, task);
        task.pages = nullptr;
    }
};

/// Flags for each key, or where each sequence ends and perhaps starts, as what is added to the scores.
Array paddingMask(Call& call, std::size_t input, Index batch, Index tokens, Index keys) {
    const Dims& dims = call.dims(input);
    const float closed = call.attributes().real("mask_filter_value", -10000);
    if (dims.size() == 2 && dims[1] == 1 && keys != 1)
        return {};
    if (dims == Dims{batch, keys} || dims == Dims{batch, tokens, keys})
        return call.mapped(call.input(input), DType::F32, [&](double flag) { return flag > 0 ? 0 : closed; })
            .withDims({batch, 1, dims.size() == 3 ? tokens : 1, keys});
    if (dims != Dims{batch} && dims != Dims{2 * batch} && dims != Dims{3 * batch + 2})
        require(false, fmt::format("a mask of the shape {} does not fit {} keys", formatDims(dims), keys));
    const Integers bounds = call.integers(input);
    const Array mask = call.make(DType::F32, {batch, 1, 1, keys});
    for (Index item = 0; item < batch; ++item) {
        const Index start = dims[0] == 2 * batch ? bounds[batch + item] : 0;
        for (Index key = 0; key < keys; ++key)
            mask.floats()[item * keys + key] = key >= start && key < bounds[item] ? 0 : closed;
    }
    return mask;
}

/// Where all sequences have the whole past.
void attendWithMasks(Call& call, Attending& layer, std::size_t maskInput, std::size_t biasInput) {
    const Index held = layer.past[0].tokens;
    const Index keys = held + layer.own[0].tokens;
    if (call.has(maskInput))
        layer.mask = paddingMask(call, maskInput, layer.queries.batch, layer.queries.tokens, keys);
    if (const Array bias = floatsIfGiven(call, biasInput); bias.isTensor()) {
        require(bias.rank() == 4 && bias.dims[3] == keys, "its bias does not fit the scores");
        layer.mask = layer.mask.isTensor() ? combined(call, Binary::Add, bias, layer.mask) : bias;
    }
    layer.task.isCausal = call.attributes().flag("unidirectional") && layer.queries.tokens > 1;
    layer.run(call, [&](Index) { return Place{.held = held, .keys = keys}; });
}

// What is left of an Attention after its projection has the inputs: that, the mask, the past and the bias.
void attendAfterProjection(Call& call) {
    attendProjected(call, call.as(0, DType::F32), 1, 2, 3);
}

std::vector<Array> typesAfterProjection(const Step& step, const std::vector<Array>& inputs) {
    const Dims& dims = inputs[0].dims;
    const bool hasPast = inputs[2].isTensor();
    require(dims.size() == 3 && (!hasPast || inputs[2].rank() == 5), "its input needs 3 axes, and its past 5");
    const Integers widths = numbersOf(rules::projectedWidths(*step.node, dims[2]));
    const Index heads = Attributes(*step.node).integer("num_heads");
    const ElementType element = inputs[0].elementType();
    std::vector<Array> types{describeArray(element, {dims[0], dims[1], widths[2]})};
    if (step.outputs.size() > 1)
        types.push_back(describeArray(
            element, {2, dims[0], heads, dims[1] + (hasPast ? inputs[2].dims[3] : 0), widths[1] / heads}));
    return types;
}

void projectAndAttend(Expansion& steps) {
    static const Kernel kernel{"attention after a projection", attendAfterProjection, Trait::Ordinary,
                               typesAfterProjection};
    ValueId projected = steps.add("MatMul", {steps.input(0), steps.input(1)});
    if (steps.given(2))
        projected = steps.add("Add", {projected, steps.input(2)});
    std::ranges::copy(steps.addKernel(kernel, {projected, steps.optional(3), steps.optional(4), steps.optional(5)},
                                      std::vector<bool>(steps.wants(1) ? 2 : 1, true)),
                      steps.results.begin());
}

void multiHeadAttention(Call& call) {
    const Index heads = call.attributes().integer("num_heads");
    Attending layer;
    if (!call.has(2)) {
        require(!call.has(3), "packed inputs take no bias");
        const Array packed = call.as(call.has(1) ? 1 : 0, DType::F32);
        const Index parts = call.has(1) ? 2 : 3;
        layer.queries =
            call.has(1) ? inColumns(call.as(0, DType::F32), 0, call.dims(0)[2], heads) : interleaved(packed, 0, 3);
        layer.own = {interleaved(packed, parts - 2, parts), interleaved(packed, parts - 1, parts)};
    } else {
        const Array bias = floatsIfGiven(call, 3);
        Index first = 0;
        for (std::size_t index = 0; index < 3; ++index) {
            Array array = call.as(index, DType::F32);
            // Keys and values that come with heads have had their bias.
            if (array.rank() == 3 && bias.isTensor()) {
                require(bias.rank() == 1 && first + array.dims[2] <= bias.dims[0], "its bias is too short");
                array = combined(call, Binary::Add, array, call.sliced(bias, 0, first, array.dims[2]));
                first += array.dims[2];
            }
            (index == 0 ? layer.queries : layer.own[index - 1]) =
                array.rank() == 3 ? inColumns(array, 0, array.dims[2], heads) : inPlanes(array);
        }
    }
    require(layer.queries.heads == heads && layer.own[0].heads == heads, "its inputs have another number of heads");
    const std::array<Array, 2> present{zerosIfWanted(call, 1), zerosIfWanted(call, 2)};
    layer.past = {inPlanes(floatsIfGiven(call, 6)), inPlanes(floatsIfGiven(call, 7))};
    layer.present = {inPlanes(present[0]), inPlanes(present[1])};
    attendWithMasks(call, layer, 4, 5);
    call.give(1, present[0]);
    call.give(2, present[1]);
}

/// How many of `total` tokens a sliding cache holds. When it is full, it evicts all that the window no longer needs.
Index residentOf(Index total, Index capacity, Index window) {
    const Index gap = capacity - window + 1;
    return total <= capacity ? total : total - gap * ((total - capacity + gap - 1) / gap);
}

void groupQueryAttention(Call& call) {
    const Attributes attributes = call.attributes();
    const Index heads = attributes.integer("num_heads");
    const Index groups = attributes.integer("kv_num_heads");
    const Array queries = call.as(0, DType::F32);
    const Index tokens = queries.dims[1];
    const Index size = queries.dims[2] / (call.has(1) ? heads : heads + 2 * groups);
    Attending layer{.queries = inColumns(queries, 0, heads * size, heads)};
    const std::array<Array, 2> present{zerosIfWanted(call, 1), zerosIfWanted(call, 2)};
    for (const Index index : {0, 1}) {
        if (call.has(1))
            require(call.dims(index + 1) == Dims{queries.dims[0], tokens, groups * size},
                    "it needs a key and a value for each query");
        layer.own[index] = call.has(1) ? inColumns(call.as(index + 1, DType::F32), 0, groups * size, groups)
                                       : inColumns(queries, (heads + index * groups) * size, groups * size, groups);
        layer.past[index] = inPlanes(floatsIfGiven(call, index + 3));
        layer.present[index] = inPlanes(present[index]);
    }
    layer.mask = floatsIfGiven(call, 10);
    const Index window = attributes.integer("local_window_size", -1);
    const std::vector<double> listed = call.reals(11, heads, 0);
    const std::vector<float> sinks(listed.begin(), listed.end());
    layer.task = {.softcap = attributes.real("softcap", 0),
                  .isCausal = attributes.flag("causal", true),
                  .window = std::max<Index>(window, 0),
                  .sinks = call.has(11) || attributes.flag("smooth_softmax") ? sinks.data() : nullptr};
    const bool slides = attributes.flag("sliding_window_cache");
    const Index capacity = layer.past[0].tokens > 0 ? layer.past[0].tokens : window;
    require(window != 0 && (window < 0 || layer.task.isCausal), "a window must be positive, and needs causality");
    require(!slides || (window > 0 && capacity >= window), "a sliding cache must hold at least its window");
    require(call.stored(5).count() == queries.dims[0] && call.dtype(5) == DType::I32,
            "'seqlens_k' needs an i32 for each sequence");
    const Integers lasts = call.integers(5);
    // Only then may the sequences be padded at their ends.
    const bool isPrompt = call.integer(6, 0) == tokens;
    require(!call.has(9) || call.stored(9).count() >= (isPrompt ? 1 : queries.dims[0] * tokens),
            "'position_ids' needs a position for each token");
    const Integers positions = call.has(9) ? call.integers(9) : Integers();

    Angles angles;
    layer.run(call, [&](Index item) {
        const Index total = lasts[item] + 1;
        const Index before = isPrompt ? 0 : total - tokens;
        require(before >= 0 && total > 0 && total <= before + tokens, "'seqlens_k' does not fit the number of tokens");
        Place place{.held = slides ? residentOf(before, capacity, window) : before};
        place.firstPosition = before - place.held;
        place.keys = total - place.firstPosition;
        if (slides) {
            require(total == before + tokens, "a sliding cache takes no padded sequence");
            place.evicted = place.keys - residentOf(total, capacity, window);
        }
        if (attributes.flag("do_rotary")) {
            const Integers own =
                positions.empty() ? countFrom(before, tokens)
                : isPrompt        ? countFrom(positions[0], tokens)
                           : Integers(positions.begin() + item * tokens, positions.begin() + (item + 1) * tokens);
            angles = Angles(call, 7, own, size, attributes.flag("rotary_interleaved"));
            place.rotation = angles.rotation;
        }
        return place;
    });
    call.give(1, present[0]);
    call.give(2, present[1]);
}

void rotaryEmbedding(Call& call) {
    const Attributes attributes = call.attributes();
    const Array source = call.as(0, DType::F32);
    const Dims& dims = source.dims;
    const Index stated = attributes.integer("rotary_embedding_dim", 0);
    const Index rotated = 2 * call.dims(2)[1];
    const Index heads = attributes.integer("num_heads", 0);
    const Index size = dims.size() == 4 ? dims[3] : heads > 0 ? dims[2] / heads : rotated;
    require(dims.size() <= 4 && size > 0 && dims.back() % size == 0 && (stated == 0 || dims.size() == 4 || heads > 0),
            "the input does not split into heads");
    require(rotated == (stated > 0 ? stated : size), "its tables need an angle for each pair that it rotates");
    const Index tokens = dims[dims.size() - 2];
    const bool isOffset = call.dims(1).size() < 2 && call.stored(1).count() == 1;
    require(isOffset || call.dims(1) == Dims{dims[0], tokens}, "'position_ids' needs a position for each token");
    const Angles angles(call, 2, isOffset ? countFrom(call.integer(1, 0), tokens) : call.integers(1), size,
                        attributes.flag("interleaved"));
    const Index rowsOfItem = volumeOf(dims, 1) / size;
    const Array result = call.make(DType::F32, dims);
    call.parallel(result.count() / size, size, [&](Index begin, Index end) {
        for (Index row = begin; row < end; ++row) {
            const Index token = dims.size() == 4 ? row % tokens : row % rowsOfItem / (dims[2] / size);
            rotateHead(angles.rotation, (isOffset ? 0 : row / rowsOfItem * tokens) + token,
                       source.floats() + row * size, size, 1, result.floats() + row * size);
        }
    });
    call.give(result);
}

std::string lackedFlag(const GraphNode& node, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
        if (Attributes(node).flag(name))
            return fmt::format("the attribute '{}'", name);
    }
    return {};
}

std::string attentionLacks(const GraphNode& node) {
    const std::string flag = lackedFlag(node, {"do_rotary", "past_present_share_buffer"});
    return flag.empty() ? lackedPort(node, {{6, "past_sequence_length"}}) : flag;
}

std::string multiHeadLacks(const GraphNode& node) {
    return lackedPort(node, {{8, "past_sequence_length"}, {9, "cache_indirection"}}, {{3, "qk"}});
}

std::string groupQueryLacks(const GraphNode& node) {
    for (const std::string_view name : {"k_quant_type", "v_quant_type"}) {
        if (Attributes(node).text(name, "NONE") != "NONE")
            return fmt::format("the attribute '{}'", name);
    }
    for (std::size_t index = 17; index < node.inputs.size(); ++index) {
        if (!node.inputs[index].empty())
            return fmt::format("the input {}", index);
    }
    return lackedPort(
        node, {{12, "k_scale"}, {13, "v_scale"}, {14, "q_norm_weight"}, {15, "k_norm_weight"}, {16, "query_seqlens"}},
        {{3, "output_qk"}});
}

std::string rotaryLacks(const GraphNode& node) {
    return Attributes(node).real("scale", 1) != 1 ? "the attribute 'scale'" : lackedFlag(node, {"is_packed_batching"});
}

}  // namespace

void attendProjected(Call& call, const Array& projected, std::size_t maskInput, std::size_t pastInput,
                     std::size_t biasInput) {
    require(projected.dtype == DType::F32, "its bias must hold floats");
    const Index heads = call.attributes().integer("num_heads");
    const Integers widths = numbersOf(rules::projectedWidths(call.node(), projected.dims.at(2)));
    const Array past = floatsIfGiven(call, pastInput);
    const Array present = zerosIfWanted(call, 1);
    Attending layer{.queries = inColumns(projected, 0, widths[0], heads),
                    .own = {inColumns(projected, widths[0], widths[1], heads),
                            inColumns(projected, 2 * widths[0], widths[2], heads)},
                    .past = {inPlanes(past, 0), inPlanes(past, 1)},
                    .present = {inPlanes(present, 0), inPlanes(present, 1)}};
    attendWithMasks(call, layer, maskInput, biasInput);
    call.give(1, present);
}

Kernels microsoftAttentionKernels() {
    return {{.op = "com.microsoft.Attention", .lacks = attentionLacks, .expand = projectAndAttend},
            {.op = "com.microsoft.GroupQueryAttention", .run = groupQueryAttention, .lacks = groupQueryLacks},
            {.op = "com.microsoft.MultiHeadAttention", .run = multiHeadAttention, .lacks = multiHeadLacks},
            {.op = "com.microsoft.RotaryEmbedding", .run = rotaryEmbedding, .lacks = rotaryLacks}};
}

}  // namespace ember::runtime
