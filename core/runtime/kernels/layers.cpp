// What convolutions and products with weights have in common: the tail that the planner has merged into them.
#include "core/runtime/kernels/toolkit.h"

#include <algorithm>

namespace ember::runtime {

Array foldedWeights(Call& call, const Dims& channels, double factor) {
    Array weights = call.converted(call.input(1), DType::F32);
    std::vector<double> scale = call.fusion().scale;
    if (scale.empty() && factor == 1)
        return weights;
    scale.resize(volumeOf(channels), 1);
    for (double& each : scale)
        each *= factor;
    return combined(call, Binary::Multiply, weights, call.fromReals(scale, channels, DType::F32));
}

Array foldedFilters(Call& call) {
    Dims channels(call.dims(1).size(), 1);
    channels[0] = call.dims(1)[0];
    return foldedWeights(call, channels);
}

Array foldedBias(Call& call, Index channels, double factor) {
    const Fusion& fusion = call.fusion();
    if (!call.has(2) && fusion.shift.empty())
        return {};
    std::vector<double> bias = call.has(2) && call.stored(2).count() == 1 ? std::vector(channels, call.real(2, 0))
                                                                          : call.reals(2, channels, 0);
    // Gemm ignores a C whose beta is zero, whatever it holds.
    if (factor == 0)
        std::ranges::fill(bias, 0);
    for (std::size_t channel = 0; channel < bias.size(); ++channel)
        bias[channel] = bias[channel] * factor * (fusion.scale.empty() ? 1 : fusion.scale[channel]) +
                        (fusion.shift.empty() ? 0 : fusion.shift[channel]);
    return call.fromReals(bias, {channels}, DType::F32);
}

void runLayer(Call& call, Layer& layer, const Array& source) {
    const Fusion& fusion = call.fusion();
    call.setImplementation(layer.primitive->implementation());
    call.state().mayHideNan |= fusion.activation && fusion.activation->hidesNan();
    call.give(layer.primitive->run(call.memory(),
                                   {{Role::Source, source}, {Role::Weights, layer.weights}, {Role::Bias, layer.bias}},
                                   fusion.sums ? call.takeFloats(Fusion::addend) : Array()));
}

void giveWithTail(Call& call, Array result) {
    const Fusion& fusion = call.fusion();
    if (fusion.sums)
        result = combined(call, Binary::Add, result, call.input(Fusion::addend).withDims(result.dims));
    call.give(fusion.activation ? call.mapped(result, result.dtype, *fusion.activation) : result);
}

}  // namespace ember::runtime
