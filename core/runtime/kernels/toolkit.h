#pragma once

#include "core/runtime/engine/call.h"

#include <limits>

namespace ember::runtime {

// A kernel runs after shape inference has accepted its node, unless it sizes itself, and only where an output has
// elements. f32 and the narrower floats compute in f32 on the fast paths. The general paths compute in f64 or i64, so
// that one body serves every dtype; `Call::give` converts the result.

using Kernels = std::vector<Kernel>;
using Trait = Kernel::Trait;

Kernels arithmeticKernels();
Kernels attentionKernels();
Kernels castKernels();
Kernels controlFlowKernels();
Kernels convolutionKernels();
Kernels generatorKernels();
Kernels indexingKernels();
Kernels layoutKernels();
Kernels normalisationKernels();
Kernels orderingKernels();
Kernels poolingKernels();
Kernels productKernels();
Kernels recurrentKernels();
Kernels reductionKernels();
Kernels resizeKernels();
Kernels samplingKernels();
Kernels sequenceKernels();
Kernels signalKernels();
Kernels unaryKernels();

// What the families of kernels lend each other. Arrays are row-major.

using onednn::Binary;
using onednn::Role;
using Natural = std::uint64_t;

/// F64 for itself, F32 for the other floats, and I64 for the rest.
inline DType computeTypeOf(DType dtype) {
    return kindOf(dtype) != Kind::Float ? DType::I64 : dtype == DType::F64 ? DType::F64 : DType::F32;
}

/// A primitive that is made once for a step. It is null where oneDNN has none, or only its reference code.
template <typename Make>
onednn::Primitive* primitiveFor(Call& call, Make make) {
    onednn::Primitive* primitive = call.prepared<onednn::PrimitivePtr>(make).get();
    if (primitive == nullptr || primitive->isReference())
        return nullptr;
    call.setImplementation(primitive->implementation());
    return primitive;
}

/// Equal layers share a primitive, as making one takes about as long as running it. `key` spells all that `make`
/// depends on.
template <typename Make>
onednn::PrimitivePtr sharedPrimitive(Call& call, const std::string& key, Make make) {
    auto& primitives = call.state().primitives;
    const auto found = primitives.find(key);
    return found != primitives.end() ? found->second : primitives.emplace(key, make()).first->second;
}

/// Whether no element of an f32 array, in any layout, is NaN or above `bound` in magnitude. oneDNN's functions,
/// maxima and softmax would make a number of NaN.
bool staysWithin(Workspace& workspace, const Array& floats, float bound = std::numeric_limits<float>::max());

/// With broadcasting, in the dtype of `a`.
Array combined(Workspace& workspace, Binary kind, const Array& a, const Array& b);
/// Rounds to the nearest value that `type` has. Integers saturate, and 8-bit floats where that is asked for.
Array rounded(Workspace& workspace, const Array& source, const Array& type, bool saturates = true);
/// Along the last axis, in f64.
Array softmaxOfRows(Workspace& workspace, const Array& source, bool logarithm);

/// A function of one element, with the attributes that it takes.
struct UnaryFunction {
    struct Parameter {
        std::string_view name;
        float fallback = 0;
    };

    std::string_view name;
    double (*ofReal)(double x, double first, double second) = nullptr;
    Parameter first;
    Parameter second;
};
/// Null for an unknown name. Case is ignored.
const UnaryFunction* unaryFunctionNamed(std::string_view name);

/// The product over the last two axes, with broadcasting over the others, in the compute type of `a`.
Array multiplied(Workspace& workspace, const Array& a, const Array& b, bool transposeB = false);

/// The axes that a Reduce node works on, in rising order.
std::vector<std::size_t> reducedAxes(Call& call);
/// The input of a Softmax, a LogSoftmax or a Hardmax as [outer, length, inner]. The node works along the middle.
Dims softmaxDims(Call& call);
/// The order that brings `axes` to the end.
std::vector<std::size_t> orderWithLast(const std::vector<std::size_t>& axes, std::size_t rank);
/// A matrix with a column for each index along the axes.
Array rowsAlong(Workspace& workspace, const Array& source, const std::vector<std::size_t>& axes);
/// A number for each row of a matrix, as an f64 column.
Array reducedRows(Workspace& workspace, const Array& rows, const std::function<double(std::span<double>)>& reduce);
double meanOf(std::span<double> row);
double sumOfSquares(std::span<double> row);

// The tail of a convolution or a product; see Fusion.
/// f32 weights times `factor` and the tail's scale. `channels` is the shape that lines that up with them.
Array foldedWeights(Call& call, const Dims& channels, double factor = 1);
/// The same for a convolution.
Array foldedFilters(Call& call);
/// The input 2 times `factor`, then scaled and shifted. Absent where there is nothing to add.
Array foldedBias(Call& call, Index channels, double factor = 1);
/// A primitive with its weights in place.
struct Layer {
    onednn::PrimitivePtr primitive;
    Array weights;
    Array bias;
};
/// Runs it with the step's tail, and gives the result.
void runLayer(Call& call, Layer& layer, const Array& source);
/// Adds the addend and applies the activation, where no primitive does.
void giveWithTail(Call& call, Array result);

/// For each place in the kernel and then for each window, the position that it reads in a plane of shape `plane`.
struct Taps {
    static constexpr Index padding = -1;
    static constexpr Index beyondPadding = -2;  ///< Where `ceil_mode` lets a window reach.

    Taps(Workspace& workspace, const Window& window, const Dims& plane, const Dims& windows);

    Index kernelSize = 1;
    Index windowCount = 1;
    Integers positions;
};
Dims spatialDims(const Dims& dims);
/// The shape that lines a list up with the channels of a tensor of that rank.
Dims channelDims(Index channels, std::size_t rank);

/// Counts a negative index from the end, and fails outside the axis.
Index resolveIndex(Index index, Index size);

}  // namespace ember::runtime
