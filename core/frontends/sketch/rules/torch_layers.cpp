// The layers of torch.nn, as modules.
#include "core/frontends/sketch/rules/families.h"
#include "core/mapping/hub/hub_view.h"

#include <fmt/format.h>

namespace ember::sketch {
namespace {

/// As PyTorch does, this goes by the setting, and not by what the file happens to have.
Wire biasOf(const Call& call, std::int64_t size, std::string_view name = "bias") {
    if (!call.flag("bias"))
        return {};
    const Part bias = call.module() / name;
    if (!bias.exists())
        fail(ErrorCode::InvalidArgument, fmt::format("the checkpoint has no tensor '{}'", bias.path),
             "A module that has no bias is called with bias=false.");
    if (bias.tensor().shape() != Shape{static_cast<std::uint64_t>(size)})
        fail(ErrorCode::InvalidArgument,
             fmt::format("'{}' is {}, and its weight needs {}", bias.path, formatShape(bias.tensor().shape()), size));
    return call.graph().read(bias);
}

const Shape& shapeOf(const Call& call, std::size_t rank, std::string_view name = "weight") {
    const Shape& shape = (call.module() / name).tensor().shape();
    if (shape.size() != rank)
        fail(ErrorCode::InvalidArgument, call.subject() + " has a weight of " + formatShape(shape));
    return shape;
}

Item linearModule(Call& call) {
    SketchGraph& graph = call.graph();
    const Shape& shape = shapeOf(call, 2);
    Wire x = call.floats("x", {}, shape[1]);
    Part weight = call.module() / "weight";
    // Blocks cannot be cut into columns, so the input takes the order that the file has.
    Node unordered;
    if (const auto* stored = dynamic_cast<const StoredAs*>(weight.node->details.get());
        stored != nullptr && stored->columns.size() == shape[1] && !stored->isTransposed) {
        Integers order(shape[1]);
        for (std::int64_t column = 0; column < std::ssize(order); ++column)
            order.at(stored->columns[column]) = column;
        x = graph.gather(x, -1, listLiteral(order));
        auto rest = std::make_shared<StoredAs>(*stored);
        rest->columns.clear();
        unordered = *weight.node;
        unordered.details = std::move(rest);
        weight.node = &unordered;
    }
    const Wire matrix = graph.read(weight);
    return layers::linear(graph, x, matrix, biasOf(call, static_cast<std::int64_t>(shape[0])), true);
}

Item transposedLinear(Call& call) {
    const Shape& shape = shapeOf(call, 2);
    const Wire x = call.floats("x", {}, shape[0]);
    const Wire matrix = call.graph().read(call.module() / "weight");
    return layers::linear(call.graph(), x, matrix, biasOf(call, static_cast<std::int64_t>(shape[1])), false);
}

Item embedding(Call& call) {
    shapeOf(call, 2);
    const Wire indices = call.indices("x");
    return call.graph().apply("Gather", {call.graph().read(call.module() / "weight"), indices});
}

Item layerNormModule(Call& call) {
    const bool isOld = (call.module() / "gamma").exists();
    const char* name = isOld ? "gamma" : "weight";
    const std::uint64_t width = shapeOf(call, 1, name).front();
    const Wire x = call.floats("x", {}, width);
    const Wire gain = call.graph().read(call.module() / name);
    return layers::layerNorm(call.graph(), x, gain,
                             biasOf(call, static_cast<std::int64_t>(width), isOld ? "beta" : "bias"),
                             call.real("epsilon"));
}

Item rmsNormModule(Call& call) {
    const Wire x = call.floats("x", {}, shapeOf(call, 1).front());
    return call.graph().apply("RMSNormalization", {x, call.graph().read(call.module() / "weight")},
                              {call.realSetting("epsilon", "epsilon")});
}

Item batchNorm(Call& call) {
    const std::uint64_t channels = shapeOf(call, 1).front();
    Wires inputs{call.floats()};
    if (inputs[0].rank() < 2 || inputs[0].dim(1).differsFrom(static_cast<std::int64_t>(channels)))
        call.refuse("x", fmt::format("{} channels", channels));
    for (const char* field : {"weight", "bias", "running_mean", "running_var"})
        inputs.push_back(call.graph().read(call.module() / field));
    return call.graph().apply("BatchNormalization", inputs, {call.realSetting("epsilon", "epsilon")});
}

auto convolution(std::size_t axes) {
    return [axes](Call& call) -> Item {
        const Shape& shape = shapeOf(call, axes + 2);
        const Wire x = call.floats("x", axes + 2);
        const std::int64_t groups = call.integer("groups", 1);
        if (shape[0] % groups != 0)
            call.refuse("groups", fmt::format("a number that divides {}", shape[0]));
        if (const auto channels = static_cast<std::int64_t>(shape[1]) * groups; x.dim(1).differsFrom(channels))
            call.refuse("x", fmt::format("{} channels", channels));
        const Integers padding = call.integers("padding", axes, 0);
        layers::Sliding window{{shape.begin() + 2, shape.end()},
                               call.integers("stride", axes, 1),
                               padding,
                               call.integers("dilation", axes, 1)};
        window.pads.insert(window.pads.end(), padding.begin(), padding.end());
        const Wire weight = call.graph().read(call.module() / "weight");
        return layers::convolution(call.graph(), x, weight, biasOf(call, static_cast<std::int64_t>(shape[0])), window,
                                   groups);
    };
}

}  // namespace

Rules torchLayerModules() {
    constexpr auto sliding = "x, stride=1, padding=0, dilation=1, groups=1, bias=true";
    constexpr auto byStatistics = "Normalises each channel by its running statistics";
    return {
        {"Linear", "x, bias=true", "x times the weight of [out, in], plus the bias", linearModule},
        {"Conv1D", "x, bias=true", "GPT-2's Linear, whose weight is [in, out]", transposedLinear},
        {"Embedding", "x", "The rows that integers pick", embedding},
        {"LayerNorm", "x, epsilon=1e-5, bias=true", "Normalises along the last axis", layerNormModule},
        {"RMSNorm", "x, epsilon=1e-6", "Divides by the root mean square of the last axis", rmsNormModule},
        {"BatchNorm1d", "x, epsilon=1e-5", byStatistics, batchNorm},
        {"BatchNorm2d", "x, epsilon=1e-5", byStatistics, batchNorm},
        {"BatchNorm3d", "x, epsilon=1e-5", byStatistics, batchNorm},
        {"Conv1d", sliding, "A convolution along one axis", convolution(1)},
        {"Conv2d", sliding, "A convolution along two axes", convolution(2)},
        {"Conv3d", sliding, "A convolution along three axes", convolution(3)},
    };
}

}  // namespace ember::sketch
