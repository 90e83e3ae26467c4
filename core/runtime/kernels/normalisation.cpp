#include "core/runtime/kernels/formula.h"
#include "core/runtime/kernels/rows.h"
#include "core/runtime/kernels/toolkit.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember::runtime {
namespace {

using Row = std::span<double>;

double epsilonOf(Call& call) {
    return call.attributes().real("epsilon", 1e-5F);
}

/// The mean and the variance over some axes, as f64 with those axes of size 1.
struct Moments {
    Array mean;
    Array variance;
};

double meanSquareOf(Row row) {
    return sumOfSquares(row) / static_cast<double>(row.size());
}

Array reducedAlong(Call& call, const Array& source, const std::vector<std::size_t>& axes,
                   const std::function<double(Row)>& reduce) {
    Dims dims = source.dims;
    for (const std::size_t axis : axes)
        dims[axis] = 1;
    return reducedRows(call, rowsAlong(call, source, axes), reduce).withDims(dims);
}

Moments momentsOf(Call& call, const Array& source, const std::vector<std::size_t>& axes) {
    return {reducedAlong(call, source, axes, meanOf), reducedAlong(call, source, axes, [](Row row) {
                const double mean = meanOf(row);
                for (double& x : row)
                    x -= mean;
                return meanSquareOf(row);
            })};
}

Array inverseRoots(Call& call, const Array& variance, double epsilon) {
    return call.mapped(variance, DType::F64, [&](double x) { return 1 / std::sqrt(x + epsilon); });
}

Array wideInput(Call& call) {
    return call.as(0, computeTypeOf(call.dtype()));
}

Array standardised(Call& call, const Array& source, const Moments& moments, double epsilon) {
    return combined(call, Binary::Multiply, combined(call, Binary::Subtract, source, moments.mean),
                    inverseRoots(call, moments.variance, epsilon));
}

/// Times the input 1, plus the input 2. Those get the shape `dims`, if there is one.
Array scaledAndShifted(Call& call, const Array& source, const Dims& dims = {}) {
    const auto operand = [&](std::size_t index) {
        return dims.empty() ? call.input(index) : call.input(index).withDims(dims);
    };
    const Array scaled = combined(call, Binary::Multiply, source, operand(1));
    return call.has(2) ? combined(call, Binary::Add, scaled, operand(2)) : scaled;
}

std::vector<std::size_t> axesFrom(std::size_t first, std::size_t rank) {
    std::vector<std::size_t> axes(rank - std::min(first, rank));
    std::iota(axes.begin(), axes.end(), first);
    return axes;
}

void trainBatchNorm(Call& call, const Array& source, const Dims& dims, const Moments& running) {
    std::vector<std::size_t> axes =
        call.attributes().flag("spatial", true) ? axesFrom(2, source.rank()) : std::vector<std::size_t>();
    axes.insert(axes.begin(), 0);
    const Moments moments = momentsOf(call, source, axes);
    call.give(0, scaledAndShifted(call, standardised(call, source, moments, epsilonOf(call)), dims));
    const Array momentum = call.scalar(call.attributes().real("momentum", 0.9F));
    const auto blended = [&](const Array& old, const Array& now) {
        const Array gap = combined(call, Binary::Subtract, call.converted(old, DType::F64), now);
        return combined(call, Binary::Add, now, combined(call, Binary::Multiply, gap, momentum));
    };
    call.give(1, blended(running.mean, moments.mean));
    call.give(2, blended(running.variance, moments.variance));
    call.give(3, moments.mean);
    call.give(4, moments.variance);
}

void batchNorm(Call& call) {
    const bool trains = call.opset() >= 14 ? call.attributes().flag("training_mode")
                                           : call.wants(1) || call.wants(2) || call.wants(3) || call.wants(4);
    const bool isSpatial = call.attributes().flag("spatial", true);
    const std::size_t rank = call.dims(0).size();
    if (computeTypeOf(call.dtype()) == DType::F32 && !trains && isSpatial && rank >= 2 && rank <= 5) {
        const Array source = call.floats(0);
        if (auto* primitive = primitiveFor(call, [&] { return onednn::batchNormalisation(source, epsilonOf(call)); }))
            return call.give(primitive->run(call.memory(), {{Role::Source, source},
                                                            {Role::Scale, call.as(1, DType::F32)},
                                                            {Role::Shift, call.as(2, DType::F32)},
                                                            {Role::Mean, call.as(3, DType::F32)},
                                                            {Role::Variance, call.as(4, DType::F32)}}));
    }
    Array source = wideInput(call);
    source.dims.resize(std::max<std::size_t>(rank, 2), 1);
    Dims dims = isSpatial ? channelDims(source.dims[1], rank) : source.dims;
    dims[0] = 1;
    const Moments running{call.input(3).withDims(dims), call.input(4).withDims(dims)};
    if (trains)
        return trainBatchNorm(call, source, dims, running);
    call.give(scaledAndShifted(call, standardised(call, source, running, epsilonOf(call)), dims));
}

void normaliseGroups(Call& call, Index groups) {
    const Array source = wideInput(call);
    require(source.rank() >= 2, "the input needs a batch and a channel axis");
    const Index batch = source.dims[0];
    const Array rows = source.withDims({batch * groups, source.count() / batch / groups});
    // Opset 18 has a scale for each group, and later ones for each channel.
    const Index scales = call.stored(1).count();
    require(scales == groups || scales == source.dims[1], "the scale does not fit the channels");
    Array result;
    if (source.dtype == DType::F32) {
        const bool isWhole = scales == groups;
        const auto operand = [&](std::size_t index, double neutral) {
            return isWhole ? call.as(index, DType::F32).withDims({groups, 1}) : call.scalar(neutral, DType::F32);
        };
        result = standardisedRows(call, rows.withDims({batch, groups, rows.dims[1]}),
                                  static_cast<float>(epsilonOf(call)), operand(1, 1), operand(2, 0));
        if (result.isTensor() && isWhole)
            return call.give(result);
    }
    if (!result.isTensor())
        result = standardised(call, rows, momentsOf(call, rows, {1}), epsilonOf(call));
    call.give(scaledAndShifted(call, result.withDims({batch, scales, source.count() / batch / scales}), {scales, 1}));
}

void layerNorm(Call& call) {
    const Array source = wideInput(call);
    const std::size_t axis = call.axis(-1);
    const Index length = volumeOf(source.dims, axis);
    const auto isRow = [&](std::size_t index) {
        return call.stored(index).count() == length && call.dims(index).size() <= source.rank() - axis;
    };
    if (source.dtype == DType::F32 && !call.wants(1) && !call.wants(2) && isRow(1) && (!call.has(2) || isRow(2))) {
        const Array scale = call.as(1, DType::F32);
        const Array shift = call.has(2) ? call.as(2, DType::F32) : Array();
        return call.give(layerNormalised(call, source.floats(), source.count() / length, length, scale.floats(),
                                         shift.floats(), static_cast<float>(epsilonOf(call))));
    }
    const Moments moments = momentsOf(call, source, axesFrom(axis, source.rank()));
    call.give(0, scaledAndShifted(call, standardised(call, source, moments, epsilonOf(call))));
    call.give(1, moments.mean);
    call.give(2, inverseRoots(call, moments.variance, epsilonOf(call)));
}

void rmsNorm(Call& call) {
    const Array source = wideInput(call);
    const std::size_t axis = call.axis(-1);
    const Index length = volumeOf(source.dims, axis);
    if (source.dtype == DType::F32 && call.stored(1).count() == length && call.dims(1).size() <= source.rank() - axis) {
        const Array scale = call.as(1, DType::F32);
        return call.give(rmsNormalised(call, source.floats(), source.count() / length, length, scale.floats(),
                                       static_cast<float>(epsilonOf(call))));
    }
    const Array squares = reducedAlong(call, source, axesFrom(axis, source.rank()), meanSquareOf);
    call.give(
        scaledAndShifted(call, combined(call, Binary::Multiply, source, inverseRoots(call, squares, epsilonOf(call)))));
}

void meanVarianceNorm(Call& call) {
    const Array source = wideInput(call);
    std::vector<std::size_t> axes = resolveAxes(call.attributes().integers("axes", {0, 2, 3}), source.rank());
    if (axes.empty())
        axes = orderWithLast({}, source.rank());
    const Moments moments = momentsOf(call, source, axes);
    const double epsilon = call.attributes().real("epsilon", 1e-9F);
    const Array deviation = call.mapped(moments.variance, DType::F64, [&](double x) { return std::sqrt(x) + epsilon; });
    call.give(combined(call, Binary::Divide, combined(call, Binary::Subtract, source, moments.mean), deviation));
}

void lpNorm(Call& call) {
    const Array source = wideInput(call);
    const bool squares = call.attributes().integer("p", 2) == 2;
    call.give(combined(call, Binary::Divide, source, reducedAlong(call, source, {call.axis(-1)}, [&](Row row) {
                           double sum = 0;
                           for (const double x : row)
                               sum += squares ? x * x : std::abs(x);
                           return sum == 0 ? 1 : squares ? std::sqrt(sum) : sum;
                       })));
}

void localResponse(Call& call) {
    const Attributes attributes = call.attributes();
    const Index size = attributes.integer("size");
    const float alpha = attributes.real("alpha", 1e-4F);
    const float beta = attributes.real("beta", 0.75F);
    const float bias = attributes.real("bias", 1);
    const Dims& dims = call.dims(0);
    require(size > 0 && dims.size() >= 2, "it needs a positive size and a channel axis");
    if (computeTypeOf(call.dtype()) == DType::F32 && size % 2 == 1 && dims.size() == 4) {
        const Array source = call.floats(0);
        if (auto* primitive =
                primitiveFor(call, [&] { return onednn::localResponse(source, size, alpha, beta, bias); }))
            return call.give(primitive->run(call.memory(), {{Role::Source, source}}));
    }
    const Array source = call.as(0, DType::F64);
    const Array result = call.make(DType::F64, dims);
    const Index area = volumeOf(dims, 2);
    call.parallel(result.count(), 64, [&](Index begin, Index end) {
        for (Index position = begin; position < end; ++position) {
            const Index channel = position / area % dims[1];
            const double* centre = source.doubles() + position;
            double sum = 0;
            for (Index step = -std::min(channel, (size - 1) / 2); step <= std::min(dims[1] - 1 - channel, size / 2);
                 ++step)
                sum += centre[step * area] * centre[step * area];
            result.doubles()[position] = *centre / std::pow(bias + alpha * sum / static_cast<double>(size), beta);
        }
    });
    call.give(result);
}

void softmax(Call& call) {
    const bool logarithm = call.node().op == "LogSoftmax";
    const Array rows = call.moved(wideInput(call).withDims(softmaxDims(call)), 1, 2);
    const Index length = rows.dims[2];
    call.setImplementation({});
    // oneDNN's logarithm is off by 1.4e-6, which is all there is to the logarithm of a near certainty.
    auto* primitive = rows.dtype == DType::F32 && !logarithm && staysWithin(call, rows)
                          ? primitiveFor(call, [&] { return onednn::softmax(rows.count() / length, length); })
                          : nullptr;
    const Array result = primitive != nullptr ? primitive->run(call.memory(), {{Role::Source, rows}})
                                              : softmaxOfRows(call, rows, logarithm);
    call.give(call.moved(result.withDims(rows.dims), 2, 1));
}

}  // namespace

Array softmaxOfRows(Workspace& workspace, const Array& source, bool logarithm) {
    const Index length = source.dims.back();
    Array result = workspace.make(DType::F64, source.dims);
    workspace.parallel(source.count() / std::max<Index>(length, 1), 16 * length, [&](Index begin, Index end) {
        for (Index index = begin; index < end; ++index) {
            const Row row(result.doubles() + index * length, length);
            loadReals(source, index * length, row);
            const double* peak = &*std::ranges::max_element(row);
            const double largest = *peak;
            double rest = 0;  // the sum without the peak's 1, beside which small weights would vanish
            for (double& x : row) {
                const double weight = std::exp(x - largest);
                x = logarithm ? x - largest : weight;
                rest += &x == peak ? weight - 1 : weight;
            }
            const double shift = std::log1p(rest);
            for (double& x : row)
                x = logarithm ? x - shift : x / (1 + rest);
        }
    });
    return result;
}

Kernels normalisationKernels() {
    return {{"BatchNormalization", batchNorm},
            {"GroupNormalization", [](Call& call) { normaliseGroups(call, call.attributes().integer("num_groups")); }},
            {"InstanceNormalization", [](Call& call) { normaliseGroups(call, call.stored(1).count()); }},
            {"LayerNormalization", layerNorm},
            {"LogSoftmax", softmax},
            {"LpNormalization", lpNorm},
            {"LRN", localResponse},
            {"MeanVarianceNormalization", meanVarianceNorm},
            {"RMSNormalization", rmsNorm},
            {"Softmax", softmax}};
}

}  // namespace ember::runtime
