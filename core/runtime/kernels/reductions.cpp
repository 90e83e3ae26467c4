#include "core/runtime/kernels/toolkit.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace ember::runtime {
namespace {

using Row = std::span<double>;

double sumOf(Row row) {
    return std::reduce(row.begin(), row.end());
}

double sumOfMagnitudes(Row row) {
    return std::accumulate(row.begin(), row.end(), 0.0, [](double sum, double x) { return sum + std::abs(x); });
}

double logSumExp(Row row) {
    const double largest = row.empty() ? 0 : std::ranges::max(row);
    const double shift = std::isfinite(largest) ? largest : 0;
    for (double& x : row)
        x = std::exp(x - shift);
    return shift + std::log(sumOf(row));
}

struct Reduction {
    std::string_view op;
    double (*ofReals)(Row);
    /// For a result that is whole, which a double might not hold.
    Natural (*accumulate)(Natural total, Natural x) = nullptr;
    Natural start = 0;
};

constexpr Reduction reductions[] = {
    {"ReduceSum", sumOf, [](Natural total, Natural x) { return total + x; }},
    {"ReduceSumSquare", sumOfSquares, [](Natural total, Natural x) { return total + x * x; }},
    {"ReduceProd", [](Row row) { return std::accumulate(row.begin(), row.end(), 1.0, std::multiplies()); },
     [](Natural total, Natural x) { return total * x; }, 1},
    {"ReduceL1", sumOfMagnitudes, [](Natural total, Natural x) { return x > INT64_MAX ? total - x : total + x; }},
    {"ReduceL2", [](Row row) { return std::sqrt(sumOfSquares(row)); }},
    {"ReduceMean", meanOf},
    {"ReduceLogSum", [](Row row) { return std::log(sumOf(row)); }},
    {"ReduceLogSumExp", logSumExp},
};

void reduce(Call& call) {
    const Reduction& reduction = *std::ranges::find(reductions, call.node().op, &Reduction::op);
    const Array rows = rowsAlong(call, call.input(0), reducedAxes(call));
    const Index length = rows.dims[1];
    const bool isMean = reduction.op == "ReduceMean";
    // oneDNN sums in f32, which loses too much over a long row.
    if (rows.dtype == DType::F32 && (isMean || reduction.op == "ReduceSum") && length >= 16 && length <= 1 << 14) {
        if (auto* primitive = primitiveFor(call, [&] { return onednn::reduction(isMean, rows.dims[0], length); }))
            return call.give(primitive->run(call.memory(), {{Role::Source, call.converted(rows, DType::F32)}}));
    }
    if (rows.isFloat() || reduction.accumulate == nullptr)
        return call.give(reducedRows(call, rows, reduction.ofReals));
    const bool ignoresSign = reduction.op == "ReduceL1" && rows.dtype == DType::U64;
    const Array whole = call.converted(rows, DType::I64);
    const Array result = call.make(DType::I64, {rows.dims[0]});
    for (Index row = 0; row < rows.dims[0]; ++row) {
        const Natural* first = whole.elements<Natural>() + row * length;
        result.elements<Natural>()[row] = std::accumulate(first, first + length, reduction.start,
                                                          (ignoresSign ? reductions[0] : reduction).accumulate);
    }
    call.give(result);
}

template <typename T>
void accumulateAlong(const Array& values, std::size_t axis, bool reverses, bool excludes) {
    const Index length = values.dims[axis];
    const Index inner = volumeOf(values.dims, axis + 1);
    for (Index outer = 0; outer < volumeOf(values.dims, 0, axis); ++outer) {
        std::vector<T> totals(inner);
        for (Index step = 0; step < length; ++step) {
            T* row = values.elements<T>() + (outer * length + (reverses ? length - 1 - step : step)) * inner;
            for (Index index = 0; index < inner; ++index) {
                const T before = std::exchange(totals[index], totals[index] + row[index]);
                row[index] = excludes ? before : totals[index];
            }
        }
    }
}

void runningSum(Call& call) {
    const bool isFloat = call.stored(0).isFloat();
    const Array values = call.copied(call.as(0, isFloat ? DType::F64 : DType::I64));
    (isFloat ? accumulateAlong<double>
             : accumulateAlong<Natural>)(values, resolveAxis(call.integer(1, 0), values.rank()),
                                         call.attributes().flag("reverse"), call.attributes().flag("exclusive"));
    call.give(values);
}

/// Of log-probabilities against the labels and the weights in the inputs 1 and 2.
void giveLoss(Call& call, const Array& logarithms) {
    const Dims& dims = logarithms.dims;
    require(dims.size() >= 2 && call.stored(1).count() == dims[0] * volumeOf(dims, 2),
            "the labels do not fit the scores");
    const Index inner = volumeOf(dims, 2);
    const std::vector<double> weights = call.reals(2, dims[1], 1);
    const Integers labels = call.integers(1);
    const Index ignored = call.attributes().integer("ignore_index", INT64_MIN);
    std::vector<double> losses(labels.size());
    double totalWeight = 0;
    for (Index position = 0; position < std::ssize(labels); ++position) {
        if (labels[position] == ignored)
            continue;
        const Index label = resolveIndex(labels[position], dims[1]);
        losses[position] =
            -weights[label] * logarithms.doubles()[(position / inner * dims[1] + label) * inner + position % inner];
        totalWeight += weights[label];
    }
    const std::string reduction = call.attributes().text("reduction", "mean");
    if (reduction != "none")
        losses = {sumOf(losses) / (reduction == "mean" ? totalWeight : 1)};
    call.give(call.fromReals(losses, {std::ssize(losses)}));
}

void crossEntropy(Call& call) {
    const std::size_t last = call.dims(0).size() - 1;
    const Array logarithms = call.moved(softmaxOfRows(call, call.moved(call.input(0), 1, last), true), last, 1);
    giveLoss(call, logarithms);
    call.give(1, logarithms);
}

}  // namespace

double meanOf(Row row) {
    return sumOf(row) / static_cast<double>(row.size());
}

double sumOfSquares(Row row) {
    return std::transform_reduce(row.begin(), row.end(), row.begin(), 0.0);
}

std::vector<std::size_t> reducedAxes(Call& call) {
    const std::size_t rank = call.dims(0).size();
    std::set<std::size_t> axes;
    for (const Index axis : call.integersFrom("axes", 1))
        axes.insert(resolveAxis(axis, rank));
    const bool takesAll = axes.empty() && !call.attributes().flag("noop_with_empty_axes");
    return takesAll ? orderWithLast({}, rank) : std::vector(axes.begin(), axes.end());
}

Dims softmaxDims(Call& call) {
    const Dims& dims = call.dims(0);
    if (call.opset() >= 13) {
        const std::size_t axis = call.axis(-1);
        return {volumeOf(dims, 0, axis), dims[axis], volumeOf(dims, axis + 1)};
    }
    // Earlier, the axis is where the input is cut into a matrix, which may be at its very end.
    const std::size_t cut = call.attributes().integer("axis", 1) == std::ssize(dims) ? dims.size() : call.axis(1);
    return {volumeOf(dims, 0, cut), volumeOf(dims, cut), 1};
}

std::vector<std::size_t> orderWithLast(const std::vector<std::size_t>& axes, std::size_t rank) {
    std::vector<std::size_t> order;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        if (std::ranges::count(axes, axis) == 0)
            order.push_back(axis);
    }
    order.insert(order.end(), axes.begin(), axes.end());
    return order;
}

Array rowsAlong(Workspace& workspace, const Array& source, const std::vector<std::size_t>& axes) {
    const Array moved = workspace.transposed(source, orderWithLast(axes, source.rank()));
    const std::size_t cut = source.rank() - axes.size();
    return moved.withDims({volumeOf(moved.dims, 0, cut), volumeOf(moved.dims, cut)});
}

Array reducedRows(Workspace& workspace, const Array& rows, const std::function<double(std::span<double>)>& reduce) {
    const Index length = rows.dims[1];
    Array result = workspace.make(DType::F64, {rows.dims[0], 1});
    workspace.parallel(rows.dims[0], length, [&](Index begin, Index end) {
        std::vector<double> values(length);
        for (Index row = begin; row < end; ++row) {
            loadReals(rows, row * length, values);
            result.doubles()[row] = reduce(values);
        }
    });
    return result;
}

Kernels reductionKernels() {
    Kernels kernels{{"CumSum", runningSum},
                    {"NegativeLogLikelihoodLoss", [](Call& call) { giveLoss(call, call.as(0, DType::F64)); }},
                    {"SoftmaxCrossEntropyLoss", crossEntropy}};
    for (const Reduction& reduction : reductions)
        kernels.push_back({reduction.op, reduce});
    return kernels;
}

}  // namespace ember::runtime
