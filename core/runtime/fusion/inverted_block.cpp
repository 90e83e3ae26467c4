// A convolution that widens, a depthwise one and a pointwise one, a line at a time. The wide feature maps between
// them then never leave the cache.
#include "core/runtime/fusion/inverted_block.h"

#include "core/base/parallel.h"
#include "core/runtime/dense/tiles.h"
#include "core/runtime/kernels/convolution.h"

#include <array>
#include <utility>

namespace ember::runtime {
namespace {

/// The fused step has each one's inputs in turn.
using Layers = std::array<Step, 3>;
constexpr std::size_t inputsOfLayer = Fusion::addend + 1;

struct Block {
    Layers steps;
    std::array<std::unique_ptr<dense::Convolution>, 3> kernels;
    bool isPrepared = false;
};

/// A call of one layer. Its source is only a type, unless it is the first.
struct LayerCall {
    std::array<Array, inputsOfLayer> inputs;
    std::array<Array, 1> outputs;
    Call call;

    LayerCall(Call& outer, Layers& steps, std::size_t layer)
        : call(steps[layer], inputs, steps[layer].types, outputs, outer.state()) {
        steps[layer].lifetimes.resize(inputsOfLayer);
        for (std::size_t index = 0; index < inputsOfLayer; ++index) {
            const std::size_t own = layer * inputsOfLayer + index;
            inputs[index] = outer.has(own) ? outer.stored(own) : Array();
            steps[layer].lifetimes[index] = index == 0 ? Lifetime::Run : outer.lifetimeOf(own);
        }
        if (layer > 0)
            inputs[0] = steps[layer - 1].types[0];
    }
};

void runByLines(Call& call, const Block& block, std::array<LayerCall, 3>& layers) {
    const auto& [widening, depthwise, narrowing] = block.kernels;
    const Dims& wide = layers[0].call.outputDims();
    const Dims& out = call.outputDims();
    const Index wideLine = wide[3] * wide[1];
    const Index kept = layers[1].call.dims(1)[2];
    const Array source = widening->padded(layers[0].call);
    const Array addend = narrowing->result().addendOf(layers[2].call);
    const Array result = narrowing->result().made(call);
    const dense::Multiplication first = widening->product(layers[0].call, source.floats());
    const dense::Multiplication last = narrowing->product(layers[2].call, nullptr);
    struct Room {
        Array lines;    ///< A ring of wide ones, and then the depthwise result's.
        Integers held;  ///< Which line each place of the ring has.
    };
    std::vector<Room> rooms(threadCount());
    dense::shareOut(call, out[0] * out[2], [&](Index line, Index worker) {
        Room& room = rooms[worker];
        if (room.held.empty())
            room = {call.make(DType::F32, {kept * wideLine + out[3] * wide[1]}), Integers(kept, -1)};
        const auto widened = [&](Index wanted) {
            float* place = room.lines.floats() + wanted % kept * wideLine;
            if (std::exchange(room.held[wanted % kept], wanted) != wanted) {
                dense::Multiplication part = first;
                part.rows = wide[3];
                part.left = dense::rowsFrom(first.left, wanted * wide[3]);
                part.target = place;
                dense::multiply(part);
            }
            return place;
        };
        float* filtered = room.lines.floats() + kept * wideLine;
        depthwise->filterLine(layers[1].call, line, std::cref(widened), nullptr, filtered);
        dense::Multiplication part = last;
        part.rows = out[3];
        part.left.data = filtered;
        part.target = result.floats() + line * out[3] * out[1];
        part.tail.addend = addend.isTensor() ? addend.floats() + line * out[3] * out[1] : nullptr;
        dense::multiply(part);
    });
    call.setImplementation("built-in inverted block");
    call.give(result);
}

void runBlock(Call& call) {
    auto& block =
        call.prepared<Block>([&] { return Block{*std::static_pointer_cast<const Layers>(call.step().details)}; });
    std::array<LayerCall, 3> layers{{{call, block.steps, 0}, {call, block.steps, 1}, {call, block.steps, 2}}};
    for (std::size_t layer = 0; !block.isPrepared && layer < layers.size(); ++layer)
        block.kernels[layer] = directConvolution(layers[layer].call);
    block.isPrepared = true;
    const auto& [widening, depthwise, narrowing] = block.kernels;
    if (widening && depthwise && narrowing && !widening->isDepthwise() && depthwise->isDepthwise() &&
        narrowing->isPointwise())
        return runByLines(call, block, layers);
    // As in bf16.
    for (std::size_t layer = 0; layer < layers.size(); ++layer) {
        if (layer > 0)
            layers[layer].inputs[0] = std::move(layers[layer - 1].outputs[0]);
        runStep(block.steps[layer], layers[layer].inputs, layers[layer].outputs, call.state());
    }
    call.give(layers.back().outputs[0]);
}

const Kernel invertedBlock{"inverted block", runBlock};

bool hasFixedFilters(const Rewriter& plan, const Step* step) {
    return step != nullptr && step->kernel->op == "Conv" && step->types[0].rank() == 4 &&
           plan.isConstant(step->inputs[1]) && (step->inputs.size() < 3 || plan.isConstant(step->inputs[2]));
}

bool sums(const Step& step) {
    return step.fusion && step.fusion->sums;
}

}  // namespace

void fuseInvertedBlock(Rewriter& plan, const Step& step) {
    // Smaller feature maps stay in the cache by themselves.
    constexpr Index leastElements = 1 << 17;
    const Step* depthwise = hasFixedFilters(plan, &step) ? plan.maker(step.inputs[0]) : nullptr;
    const Step* widening = hasFixedFilters(plan, depthwise) ? plan.maker(depthwise->inputs[0]) : nullptr;
    if (!hasFixedFilters(plan, widening) || sums(*widening) || sums(*depthwise) ||
        (sums(step) && step.inputs[Fusion::addend] == step.inputs[0]) ||
        volumeOf(widening->types[0].dims, 1) < leastElements || plan.typeOf(depthwise->inputs[1]).dims[1] != 1 ||
        volumeOf(plan.typeOf(step.inputs[1]).dims, 2) != 1)
        return;
    // Winograd's method gains more.
    const Dims& filters = plan.typeOf(widening->inputs[1]).dims;
    if (volumeOf(filters, 2) > 1 && filters[1] > 4)
        return;
    const auto layers = std::make_shared<const Layers>(Layers{*widening, *depthwise, step});
    Step fused{.node = step.node, .opset = step.opset, .kernel = &invertedBlock, .details = layers};
    for (const Step& layer : *layers) {
        const bool isFirst = fused.inputs.empty();
        for (std::size_t index = 0; index < inputsOfLayer; ++index)
            fused.inputs.push_back(index < layer.inputs.size() && (isFirst || index > 0) ? layer.inputs[index]
                                                                                         : noValue);
        fused.operation += (isFirst ? "" : " + ") + layer.operation;
    }
    plan.replace(step, std::move(fused), {widening, depthwise, &step});
}

}  // namespace ember::runtime
