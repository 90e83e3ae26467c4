#include "core/frontends/sketch/rules/families.h"

#include <fmt/format.h>

namespace ember::sketch {
namespace {

// Early releases add epsilon to the deviation, and later ones to the variance.
constexpr int layerNormMended = 14;
constexpr int groupNormMended = 17;
constexpr int firstSoundGroupNorm = 12;

/// Along the last axis.
Wire standardised(SketchGraph& graph, const Wire& x, double epsilon, bool addsToVariance) {
    const Wire centred = graph.apply("Sub", {x, graph.reduce("ReduceMean", x, {-1})});
    const Wire variance = graph.reduce("ReduceMean", graph.apply("Mul", {centred, centred}), {-1});
    const Wire small = graph.scalar(epsilon);
    return graph.apply("Div", {centred, addsToVariance ? graph.apply("Sqrt", {graph.apply("Add", {variance, small})})
                                                       : graph.apply("Add", {graph.apply("Sqrt", {variance}), small})});
}

/// `shape` is what the vectors need to meet the right axis; empty for the last one.
Wire scaled(SketchGraph& graph, const Part& module, Wire x, const Integers& shape = {}) {
    for (const auto& [field, op] : {std::pair("gamma", "Mul"), std::pair("beta", "Add")}) {
        if (!(module / field).exists())
            continue;
        const Wire vector = graph.read(module / field);
        x = graph.apply(op, {x, shape.empty() ? vector : graph.reshape(vector, shape)});
    }
    return x;
}

std::uint64_t sizeOf(const Part& norm) {
    return (norm / "gamma").tensor().elementCount();
}

Wire withChannels(const Call& call, const Part& module) {
    Wire x = call.floats();
    if (x.rank() < 2)
        call.refuse("x", "an axis of channels after the batch");
    if (module.exists() && x.dim(1).differsFrom(static_cast<std::int64_t>(sizeOf(module))))
        call.refuse("x", fmt::format("{} channels", sizeOf(module)));
    if (module.exists())
        call.graph().tie(x.dim(1), static_cast<std::int64_t>(sizeOf(module)));
    return x;
}

Item batchNorm(Call& call) {
    Wires inputs{withChannels(call, call.module())};
    for (const char* field : {"gamma", "beta", "running_mean", "running_var"})
        inputs.push_back(call.graph().read(call.module() / field));
    return call.graph().apply("BatchNormalization", inputs, {call.realSetting("epsilon", "epsilon")});
}

Item rmsNorm(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.floats("x", {}, sizeOf(call.module()));
    return scaled(graph, call.module(), layers::rmsNorm(graph, x, {-1}, call.real("epsilon")));
}

template <bool ByChannel>
Item groupNorm(Call& call) {
    SketchGraph& graph = call.graph();
    // Burn 0.13's InstanceNorm holds a GroupNorm.
    const Part module = (call.module() / "group_norm").exists() ? call.module() / "group_norm" : call.module();
    const Wire x = withChannels(call, module);
    if (!call.since(firstSoundGroupNorm))
        fail(ErrorCode::InvalidArgument,
             "the GroupNorm of Burn 0.11 takes the square root of its input, which is not followed");
    const std::int64_t groups = ByChannel ? 0 : call.integer("groups", 1);
    if (!ByChannel && x.dim(1).number().value_or(0) % groups != 0)
        call.refuse("groups", "a number that divides " + x.dim(1).text());
    const Wire grouped =
        standardised(graph, graph.reshape(x, {0, groups, -1}), call.real("epsilon"), call.since(groupNormMended));
    std::vector<Item> sizes{wholeNumber(0)};
    for (std::int64_t axis = 1; axis < x.rank(); ++axis)
        sizes.push_back(graph.size(x, axis));
    Integers channels(x.rank() - 1, 1);
    channels.front() = -1;
    return scaled(graph, module, graph.apply("Reshape", {grouped, graph.sizes(sizes)}), channels);
}

Item localResponse(Call& call) {
    return call.graph().apply("LRN", {withChannels(call, {})},
                              {{"size", call.integer("size", 1)},
                               call.realSetting("alpha", "alpha"),
                               call.realSetting("beta", "beta"),
                               call.realSetting("k", "bias")});
}

}  // namespace

Wire layerNorm(SketchGraph& graph, const Part& module, const Wire& x, double epsilon) {
    const SketchGraph::Within within(graph, module.path);
    if (graph.release.minor < layerNormMended)
        return scaled(graph, module, standardised(graph, x, epsilon, false));
    const Wire gain = graph.read(module / "gamma");
    return layers::layerNorm(graph, x, gain, graph.readIfAny(module / "beta"), epsilon);
}

Rules normModules() {
    return {
        {"BatchNorm", "x, epsilon=1e-5", "Normalises each channel by its running statistics", batchNorm},
        {"LayerNorm", "x, epsilon=1e-5", "Normalises along the last axis",
         [](Call& call) {
             return layerNorm(call.graph(), call.module(), call.floats("x", {}, sizeOf(call.module())),
                              call.real("epsilon"));
         }},
        {"RmsNorm", "x, epsilon=1e-5", "Divides by the root mean square of the last axis", rmsNorm},
        {"GroupNorm", "x, groups, epsilon=1e-5", "Normalises each group of channels", groupNorm<false>},
        {"InstanceNorm", "x, epsilon=1e-5", "Normalises each channel", groupNorm<true>},
    };
}

Rules normFunctions() {
    return {
        {"group_norm", "x, groups, epsilon=1e-5", "A GroupNorm that has no weights", groupNorm<false>},
        {"instance_norm", "x, epsilon=1e-5", "An InstanceNorm that has no weights", groupNorm<true>},
        {"local_response_norm", "x, size, alpha=0.0001, beta=0.75, k=1", "Normalises by neighbouring channels",
         localResponse},
    };
}

}  // namespace ember::sketch
