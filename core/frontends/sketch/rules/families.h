#pragma once

#include "core/frontends/sketch/call.h"
#include "core/graph/builder/layers.h"

namespace ember::sketch {

// The families of rules, and the steps that one family lends to another.

Rules activationFunctions();
Rules arithmeticFunctions();
Rules reductionFunctions();
Rules tensorFunctions();
Rules indexingFunctions();
Rules creationFunctions();
Rules layerFunctions();
Rules spatialFunctions();
Rules normFunctions();
Rules positionFunctions();

Rules transformerFunctions();
Rules decoderFunctions();
Rules encoderFunctions();
Rules rotaryFunctions();
Rules hybridFunctions();

Rules torchLayerModules();
Rules denseModules();
Rules convolutionModules();
Rules normModules();
Rules attentionModules();
Rules recurrentModules();

/// The sizes of a Linear's input and output. Fails where `module` has no matrix.
std::pair<std::uint64_t, std::uint64_t> widthsOf(const Part& module);
Wire linear(SketchGraph& graph, const Part& module, const Wire& x);
Wire layerNorm(SketchGraph& graph, const Part& module, const Wire& x, double epsilon);
/// Applies the function that a setting of the call names.
Wire activate(const Call& call, std::string_view setting, const Wire& x);
/// Applies one of the functions for PyTorch's layout, such as "activation", "state" or "keep", on behalf of a call.
Wire applyFunction(const Call& call, std::string_view name, const std::vector<Item>& values);
/// `chosen` where the mask is true, and `other` elsewhere.
Wire choose(SketchGraph& graph, const Wire& mask, const Wire& chosen, const Wire& other);
/// Whether each element is not zero.
Wire asBools(SketchGraph& graph, const Wire& x);
/// The positions from `start` up to `end`, which may be none. A negative step goes through them from the last.
Wire sliceAlong(SketchGraph& graph, const Wire& x, std::int64_t axis, const Item& start, const Item& end,
                std::int64_t step = 1);
/// Softmax with one more term in its divisor, so that all of its values can be near zero.
Wire quietSoftmax(SketchGraph& graph, const Wire& x, std::int64_t axis);

}  // namespace ember::sketch
