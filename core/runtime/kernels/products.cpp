#include "core/runtime/dense/layers.h"
#include "core/runtime/kernels/toolkit.h"
#include "core/runtime/kernels/transposed_product.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace ember::runtime {
namespace {

Dims batchOf(const Array& array) {
    return {array.dims.begin(), array.dims.end() - 2};
}

/// One row of a product. Integers wrap around.
template <typename T>
void multiplyRow(const T* row, const T* b, Index depth, Index columns, T* target) {
    std::fill_n(target, columns, T{});
    for (Index level = 0; level < depth; ++level) {
        for (Index column = 0; column < columns; ++column)
            target[column] += row[level] * b[level * columns + column];
    }
}

/// A vector counts as a row on the left, and as a column on the right.
Array asMatrix(Array array, bool isLeft) {
    if (array.rank() == 1)
        array.dims.insert(isLeft ? array.dims.begin() : array.dims.end(), 1);
    return array;
}

struct LinearForm {
    bool transposesWeights = false;
    double alpha = 1;
    double beta = 1;
};

constexpr const char* byPanels = "panels";
constexpr const char* byMatMul = "matmul";
constexpr const char* byInnerProduct = "inner product";

onednn::PrimitivePtr productPrimitive(Call& call, std::string_view method, const onednn::ProductShape& shape, bool bf16,
                                      const Array& packed) {
    const onednn::Tail tail{call.fusion().sums, call.fusion().activation};
    std::string key = fmt::format("{} {} {} {} {} {} {} {} {}", method, shape.rows, shape.depth, shape.columns,
                                  shape.hasBias, bf16, packed.isTensor(), fmt::ptr(packed.blocking.get()), tail.sums);
    if (const auto& function = tail.activation)
        key += fmt::format(" {} {} {}", static_cast<int>(function->kind), function->alpha, function->beta);
    return sharedPrimitive(call, key, [&] {
        return method == byMatMul ? onednn::matMul(shape, tail, packed)
                                  : onednn::innerProduct(shape, tail, bf16, packed);
    });
}

/// Its weights are panels for our own product where it has no primitive.
Layer linearLayer(Call& call, Index rows, Index depth, const LinearForm& form) {
    const bool transposes = form.transposesWeights;
    const Index columns = call.dims(1)[transposes ? 0 : 1];
    const bool bf16 = call.state().options.arithmetic == Arithmetic::BF16 && call.dtype() == DType::F32;
    Layer layer{.bias = foldedBias(call, columns, form.beta)};
    const onednn::ProductShape shape{rows, depth, columns, layer.bias.isTensor()};
    const auto folded = [&] { return foldedWeights(call, transposes ? Dims{columns, 1} : Dims{columns}, form.alpha); };
    layer.weights = call.packed(1, byPanels);
    if (layer.weights.isTensor())
        return layer;
    // Left to itself, oneDNN would choose another layout for another number of rows.
    for (const char* method : {byMatMul, byInnerProduct}) {
        const Array& packed = call.packed(1, method);
        layer.primitive = packed.isTensor() ? productPrimitive(call, method, shape, bf16, packed) : nullptr;
        if (layer.primitive && !layer.primitive->isReference()) {
            layer.weights = layer.primitive->arrange(Role::Weights, packed, call.memory());
            return layer;
        }
    }
    const char* method = bf16 ? byInnerProduct : byMatMul;
    layer.primitive = productPrimitive(call, method, shape, bf16, {});
    if (!layer.primitive) {
        const bool isFinal = call.dtype(1) == DType::F32 && form.alpha == 1 && call.fusion().scale.empty();
        const Array weights = isFinal ? call.input(1) : folded();
        const onednn::MatrixView right{weights.floats(), transposes ? 1 : columns, transposes ? depth : 1};
        method = byPanels;
        call.keepPacked(1, method, dense::packed(call, right, depth, columns));
    } else if (!layer.primitive->takes(call.packed(1, method))) {
        const Dims strides = transposes == bf16 ? Dims() : Dims{1, transposes ? depth : columns};
        call.keepPacked(1, method, layer.primitive->arrange(Role::Weights, folded(), call.memory(), strides));
    }
    layer.weights = call.packed(1, method);
    return layer;
}

/// A product with a constant matrix, which is packed once. Returns whether its dtype and shape allow that.
bool tryLinearLayer(Call& call, const Array& source, const LinearForm& form) {
    const Index depth = source.dims.back();
    const Fusion& fusion = call.fusion();
    if (computeTypeOf(source.dtype) != DType::F32 || depth == 0)
        return false;
    auto& layer = call.prepared<Layer>([&] { return linearLayer(call, source.count() / depth, depth, form); });
    // Only a row-major addend can be read as a matrix.
    if (fusion.sums)
        call.input(Fusion::addend);
    if (layer.primitive)
        runLayer(call, layer, call.converted(source, DType::F32));
    else
        dense::runProduct(call, call.converted(source, DType::F32), layer.weights, layer.bias);
    return true;
}

void matMul(Call& call) {
    if (call.isConstant(1) && call.dims(1).size() == 2 && tryLinearLayer(call, call.input(0), {}))
        return;
    call.give(
        multiplied(call, asMatrix(call.input(0), true), asMatrix(call.as(1, computeTypeOf(call.dtype())), false)));
}

void multiplyTransposed(Call& call) {
    if (!tryLinearLayer(call, call.input(0), {.transposesWeights = true}))
        call.give(multiplied(call, asMatrix(call.input(0), true), call.input(1), true));
}

std::vector<Array> typesOfTransposed(const Step& step, const std::vector<Array>& inputs) {
    Array weights = inputs[1].type();
    std::swap(weights.dims[0], weights.dims[1]);
    return inferOutputs(
        {.node = step.node, .opset = step.opset, .kernel = findKernel(*step.node, step.opset), .outputs = step.outputs},
        {inputs[0], weights});
}

void gemm(Call& call) {
    const Attributes attributes = call.attributes();
    const LinearForm form{attributes.flag("transB"), attributes.real("alpha", 1), attributes.real("beta", 1)};
    Array a = call.input(0);
    if (a.rank() == 1)
        a.dims.insert(a.dims.begin(), 1);
    else if (attributes.flag("transA"))
        a = call.moved(a, a.rank() - 2, a.rank() - 1);
    const bool addsRow = !call.has(2) || call.dims(2).size() < 2 || call.dims(2)[0] == 1;
    if (call.isConstant(1) && call.isConstant(2) && addsRow && a.rank() == 2 && tryLinearLayer(call, a, form))
        return;
    const auto scaled = [&](const Array& array, double factor) {
        return factor == 1 ? array
                           : combined(call, Binary::Multiply, call.converted(array, DType::F64), call.scalar(factor));
    };
    const Array product = scaled(multiplied(call, a, call.input(1), form.transposesWeights), form.alpha);
    call.give(call.has(2) && form.beta != 0 ? combined(call, Binary::Add, product, scaled(call.input(2), form.beta))
                                            : product);
}

/// An operand of an Einsum, with a label for each axis.
struct Term {
    Array array;
    std::vector<std::size_t> labels;

    bool has(std::size_t label) const { return std::ranges::count(labels, label) > 0; }
};

/// With the axes of `labels`. A label that the term has twice gives a diagonal, and one that it lacks repeats it.
Array arranged(Workspace& workspace, const Term& term, const std::vector<std::size_t>& labels, const Dims& sizes) {
    const Dims own = stridesOf(term.array.dims);
    Dims dims;
    Dims strides;
    for (const std::size_t label : labels) {
        dims.push_back(sizes[label]);
        strides.push_back(0);
        for (std::size_t axis = 0; axis < own.size(); ++axis)
            strides.back() += term.labels[axis] == label && term.array.dims[axis] != 1 ? own[axis] : 0;
    }
    return workspace.gathered(term.array, dims, strides);
}

/// Multiplies two terms, and sums over the labels that are not `needed`.
Term contracted(Workspace& workspace, const Term& a, const Term& b, const std::set<std::size_t>& needed,
                const Dims& sizes) {
    enum Group { Batch, Rows, Depth, Columns };
    std::array<std::vector<std::size_t>, 4> labels;
    std::array<Index, 4> volumes{1, 1, 1, 1};
    for (std::size_t label = 0; label < sizes.size(); ++label) {
        if (!a.has(label) && !b.has(label))
            continue;
        const Group group = !needed.contains(label) ? Depth : !b.has(label) ? Rows : !a.has(label) ? Columns : Batch;
        labels[group].push_back(label);
        volumes[group] *= sizes[label];
    }
    const auto joined = [&](Group second, Group third) {
        std::vector<std::size_t> all = labels[Batch];
        for (const Group group : {second, third})
            all.insert(all.end(), labels[group].begin(), labels[group].end());
        return all;
    };
    const auto matrices = [&](const Term& term, Group second, Group third) {
        return arranged(workspace, term, joined(second, third), sizes)
            .withDims({volumes[Batch], volumes[second], volumes[third]});
    };
    Term product{multiplied(workspace, matrices(a, Rows, Depth), matrices(b, Depth, Columns)), joined(Rows, Columns)};
    product.array.dims.clear();
    for (const std::size_t label : product.labels)
        product.array.dims.push_back(sizes[label]);
    return product;
}

void einsum(Call& call) {
    std::vector<std::size_t> ranks(call.inputCount());
    for (std::size_t index = 0; index < ranks.size(); ++index)
        ranks[index] = call.dims(index).size();
    const EinsumTerms terms = parseEinsum(call.attributes().text("equation"), ranks);
    Dims sizes(terms.labelCount, 1);
    for (std::size_t index = 0; index < ranks.size(); ++index) {
        for (std::size_t axis = 0; axis < ranks[index]; ++axis) {
            if (call.dims(index)[axis] != 1)
                sizes[terms.inputs[index][axis]] = call.dims(index)[axis];
        }
    }
    Term result{call.input(0), terms.inputs[0]};
    // A lone operand is summed by a product with 1.
    for (std::size_t index = 1; index < std::max<std::size_t>(ranks.size(), 2); ++index) {
        std::set<std::size_t> needed(terms.output.begin(), terms.output.end());
        for (std::size_t later = index + 1; later < ranks.size(); ++later)
            needed.insert(terms.inputs[later].begin(), terms.inputs[later].end());
        const Term next = index < ranks.size() ? Term{call.input(index), terms.inputs[index]}
                                               : Term{call.fromIntegers(Integers{1}, {})};
        result = contracted(call, result, next, needed, sizes);
    }
    call.give(arranged(call, result, terms.output, sizes));
}

void determinant(Call& call) {
    const Index side = call.dims(0).back();
    const Array matrices = call.input(0).withDims({call.expected().count(), side * side});
    call.give(reducedRows(call, matrices, [&](std::span<double> cells) {
        double product = 1;
        for (Index column = 0; column < side && product != 0; ++column) {
            call.progress().checkCancelled();
            double* top = &cells[column * side];
            double* pivot = top;
            for (double* row = top; row != cells.data() + cells.size(); row += side)
                pivot = std::abs(row[column]) > std::abs(pivot[column]) ? row : pivot;
            if (pivot != top)
                std::swap_ranges(top, top + side, pivot);
            product *= pivot != top ? -top[column] : top[column];
            for (double* row = top + side; product != 0 && row != cells.data() + cells.size(); row += side) {
                const double factor = row[column] / top[column];
                for (Index each = column; each < side; ++each)
                    row[each] -= factor * top[each];
            }
        }
        return product;
    }));
}

}  // namespace

const Kernel transposedProduct{"transposed product", multiplyTransposed, Trait::Ordinary, typesOfTransposed};

Array multiplied(Workspace& workspace, const Array& a, const Array& b, bool transposeB) {
    require(a.rank() >= 2 && b.rank() >= 2 && a.dims.back() == b.dims[b.rank() - (transposeB ? 1 : 2)],
            "the inner axes of a product differ");
    const DType dtype = computeTypeOf(a.dtype);
    if (transposeB && dtype != DType::F32)
        return multiplied(workspace, a, workspace.moved(b, b.rank() - 1, b.rank() - 2));
    const Index rows = a.dims[a.rank() - 2];
    const Index depth = a.dims.back();
    const Index columns = b.dims[b.rank() - (transposeB ? 2 : 1)];
    const Dims batch = broadcastDims(batchOf(a), batchOf(b));
    const Dims stridesOfA = broadcastStrides(batchOf(a), batch);
    const Dims stridesOfB = broadcastStrides(batchOf(b), batch);
    Dims dims = batch;
    dims.insert(dims.end(), {rows, columns});
    if (depth == 0 || volumeOf(dims) == 0)
        return workspace.zeros(dtype, dims);
    const Array left = workspace.converted(a, dtype);
    const Array right = workspace.converted(b, dtype);
    Array result = workspace.make(dtype, dims);
    // A single block is shared among the threads by oneDNN.
    const Index block = dtype == DType::F32 ? 1024 : 1;
    const Index blocks = (rows + block - 1) / block;
    workspace.parallel(
        volumeOf(batch) * blocks, std::min(block, rows) * depth * columns / 8, [&](Index begin, Index end) {
            for (Index item = begin; item < end; ++item) {
                const Index first = item % blocks * block;
                const Index atA = (offsetAt(item / blocks, batch, stridesOfA) * rows + first) * depth;
                const Index atB = offsetAt(item / blocks, batch, stridesOfB) * depth * columns;
                const Index at = (item / blocks * rows + first) * columns;
                if (dtype == DType::F32)
                    onednn::multiply(std::min(block, rows - first), depth, columns, {left.floats() + atA, depth},
                                     {right.floats() + atB, transposeB ? 1 : columns, transposeB ? depth : 1},
                                     result.floats() + at, columns);
                else if (dtype == DType::F64)
                    multiplyRow(left.doubles() + atA, right.doubles() + atB, depth, columns, result.doubles() + at);
                else
                    multiplyRow(left.elements<Natural>() + atA, right.elements<Natural>() + atB, depth, columns,
                                result.elements<Natural>() + at);
            }
        });
    return result;
}

Kernels productKernels() {
    return {{"Det", determinant}, {"Einsum", einsum}, {"Gemm", gemm}, {"MatMul", matMul}};
}

}  // namespace ember::runtime
