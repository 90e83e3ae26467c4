// Positions and pooling, as the encoders of text and pictures have them.
#include "core/base/text.h"
#include "core/formats/open.h"
#include "core/frontends/sketch/rules/families.h"
#include "core/mapping/hub/sentence_steps.h"
#include "core/model/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace ember::sketch {
namespace {

constexpr Limit pooledModes{"modes of pooling", 64};

/// The module of an argument, which has to have a matrix as its weight.
Part tableOf(const Call& call) {
    const Part* table = call.item("table").as<Part>();
    if (table == nullptr || !(*table / "weight").exists() || (*table / "weight").tensor().rank() != 2)
        call.refuse("table", "an Embedding of the checkpoint");
    return *table;
}

Item unpaddedPositions(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire ids = call.indices("ids");
    if (ids.rank() != 2)
        call.refuse("ids", "a batch of sequences");
    const Wire padding = graph.scalar(static_cast<double>(call.integer("pad_id", 0)), DType::I64);
    const Wire isToken = graph.cast(graph.apply("Not", {graph.apply("Equal", {ids, padding})}), DType::I64);
    const Wire counts = graph.apply("CumSum", {isToken, graph.scalar(1, DType::I64)});
    return graph.apply("Add", {graph.apply("Mul", {counts, isToken}), padding});
}

/// Half of the buckets hold one distance each, and the others widen until `farthest`. The steps are those of f32, since
/// its rounding decides where a distance lies on the edge of a bucket.
std::int64_t bucketOf(std::int64_t distance, std::int64_t buckets, std::int64_t farthest) {
    const std::int64_t exact = buckets / 2;
    if (distance < exact)
        return distance;
    const auto logOf = [](double value) { return static_cast<float>(std::log(value)); };
    const float share = logOf(static_cast<float>(distance) / static_cast<float>(exact)) /
                        logOf(static_cast<double>(farthest) / static_cast<double>(exact));
    return std::min(exact + static_cast<std::int64_t>(share * static_cast<float>(buckets - exact)), buckets - 1);
}

Item bucketBias(Call& call) {
    SketchGraph& graph = call.graph();
    const Part table = tableOf(call);
    const bool isCausal = call.flag("causal");
    const std::int64_t buckets = call.integer("buckets", isCausal ? 2 : 4);
    if (const std::uint64_t rows = (table / "weight").tensor().shape().front(); std::cmp_not_equal(rows, buckets))
        call.refuse("buckets", fmt::format("the {} that '{}' has", rows, table.path));
    const std::int64_t eachWay = isCausal ? buckets : buckets / 2;
    const std::int64_t reach = call.integer("max_distance", eachWay / 2 + 1);
    const SketchGraph::Within within(graph, table.path);
    const Wire rows = graph.constant(DType::I64, {static_cast<std::uint64_t>(2 * reach + 1)}, [&](std::int64_t column) {
        const std::int64_t ahead = column - reach;
        return static_cast<double>(ahead <= 0 ? bucketOf(-ahead, eachWay, reach)
                                   : isCausal ? 0
                                              : eachWay + bucketOf(ahead, eachWay, reach));
    });
    return graph.permute(graph.apply("Gather", {graph.read(table / "weight"), rows}), {1, 0});
}

/// `mask` is [batch, position, 1], and 1 for a token. Padding may come before the tokens or after them.
Wire pooledBy(const Call& call, const std::string& mode, const Wire& x, const Wire& mask) {
    SketchGraph& graph = call.graph();
    const auto total = [&](const Wire& each) { return graph.reduce("ReduceSum", each, {1}, false); };
    const auto sumBy = [&](const Wire& weights) { return total(graph.apply("Mul", {x, weights})); };
    const auto countOf = [&](const Wire& weights) { return graph.apply("Clip", {total(weights), graph.scalar(1e-9)}); };
    const auto running = [&](const Wire& each) { return graph.apply("CumSum", {each, graph.scalar(1, DType::I64)}); };
    if (mode == "mean")
        return graph.apply("Div", {sumBy(mask), countOf(mask)});
    if (mode == "mean_sqrt_len_tokens")
        return graph.apply("Div", {sumBy(mask), graph.apply("Sqrt", {countOf(mask)})});
    if (mode == "max")
        return graph.reduce("ReduceMax", graph.apply("Where", {asBools(graph, mask), x, graph.scalar(-1e30)}), {1},
                            false);
    if (mode == "weightedmean") {
        const Wire hasBegun = graph.apply("Clip", {running(mask), graph.scalar(0), graph.scalar(1)});
        const Wire weights = graph.apply("Mul", {mask, running(hasBegun)});
        return graph.apply("Div", {sumBy(weights), countOf(weights)});
    }
    if (mode != "cls" && mode != "lasttoken")
        fail(ErrorCode::InvalidArgument, fmt::format("there is no mode of pooling '{}'", printable(shortened(mode))),
             "There are cls, max, mean, mean_sqrt_len_tokens, weightedmean and lasttoken.");
    const Wire wanted = mode == "cls" ? graph.scalar(1) : graph.reduce("ReduceSum", mask, {1});
    return sumBy(graph.apply("Mul", {mask, graph.cast(graph.apply("Equal", {running(mask), wanted}), DType::F32)}));
}

Wire normalized(SketchGraph& graph, const Wire& x) {
    const Wire length = graph.apply("Sqrt", {graph.reduce("ReduceSum", graph.apply("Mul", {x, x}), {1})});
    return graph.apply("Div", {x, graph.apply("Clip", {length, graph.scalar(1e-12)})});
}

Wire dense(const Call& call, const Node& step, const StepWeights& stored, const Wire& x) {
    SketchGraph& graph = call.graph();
    Progress unwatched;
    const Snapshot weights = readModel(stored.content, stored.file, unwatched);
    const Part module{*textOf(step.find("path")), weights->tree.get()};
    const SketchGraph::Within within(graph, module.path);
    const auto linear = [&](const Part& layer, bool hasBias) {
        const Shape& shape = (layer / "weight").tensor().shape();
        if (shape.size() != 2 || x.dim(1).differsFrom(static_cast<std::int64_t>(shape[1])) ||
            (hasBias && (layer / "bias").tensor().shape() != Shape{shape[0]}))
            fail(ErrorCode::InvalidArgument,
                 fmt::format("'{}' has a weight of {}, which does not fit its bias or the {} features before it",
                             printable(layer.path), formatShape(shape), x.dim(1).text()));
        const Wire weight = graph.read(layer / "weight");
        return layers::linear(graph, x, weight, hasBias ? graph.read(layer / "bias") : Wire(), true);
    };
    Wire y = applyFunction(
        call, "activation",
        {linear(module / "linear", truthOf(step.find("bias")) == true), Word{*textOf(step.find("activation"))}});
    if (truthOf(step.find("use_residual")) != true)
        return y;
    return graph.apply("Add", {y, y.dim(1).equals(x.dim(1)) ? x : linear(module / "residual", false)});
}

Item pool(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.floats("x", 3);
    const Wire given = call.tensor("mask");
    if (given.rank() != 2 || given.dim(1).differsFrom(x.dim(1)))
        call.refuse("mask", "an entry for each position");
    const Settings* steps = call.item("steps").as<Settings>();
    const Node* modes = steps != nullptr ? steps->node->find("modes") : nullptr;
    if (modes == nullptr || modes->children.empty())
        call.refuse("steps", "sentence-transformers' steps, as config.pooling has them");
    pooledModes.check(modes->children.size());

    const SketchGraph::Within within(graph, "pooling");
    const Wire mask = graph.unsqueeze(graph.cast(given, DType::F32), 2);
    Wires parts;
    for (const Child& mode : modes->children) {
        const std::string* name = textOf(mode.node.get());
        parts.push_back(pooledBy(call, name != nullptr ? *name : "", x, mask));
    }
    Wire y = parts.size() == 1 ? parts.front() : graph.concat(parts, 1);
    const Node* later = steps->node->find("steps");
    for (const Child& step : later != nullptr ? later->children : Children()) {
        if (const auto* weights = dynamic_cast<const StepWeights*>(step.node->details.get()))
            y = dense(call, *step.node, *weights, y);
        else if (hasText(step.node->children, "type", "Normalize"))
            y = normalized(graph, y);
        else
            call.refuse("steps", "sentence-transformers' steps, as config.pooling has them");
    }
    if (const std::optional<std::uint64_t> width = unsignedOf(steps->node->find("truncate_dim")))
        y = graph.slice(y, 1, integerLiteral(0),
                        integerLiteral(static_cast<std::int64_t>(std::min<std::uint64_t>(*width, INT32_MAX))));
    return y;
}

Item pairOf(Call& call) {
    const Integers sizes = call.integers("size", 2, 1);
    return listOf({wholeNumber(sizes[0]), wholeNumber(sizes[1])});
}

}  // namespace

Rules encoderFunctions() {
    return {
        {"unpadded_positions", "ids, pad_id", "RoBERTa's positions, which count on from the id of padding",
         unpaddedPositions},
        {"bucket_bias", "table, buckets, max_distance, causal=false",
         "T5's bias by buckets of distances, for attend's distance_bias", bucketBias},
        {"pool", "x, mask, steps", "One vector for each sequence, by sentence-transformers' steps", pool},
        {"pair", "size", "A height and a width, which one number can stand for", pairOf},
    };
}

}  // namespace ember::sketch
