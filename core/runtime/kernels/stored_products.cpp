// Products and embeddings whose weights stay in the type that their file has.
#include "core/runtime/engine/stored_weights.h"
#include "core/runtime/kernels/rows.h"
#include "core/runtime/kernels/toolkit.h"

#include <fmt/format.h>

#include <array>

namespace ember::runtime {
namespace {

std::vector<Array> typesOfProducts(const Step& step, const std::vector<Array>& inputs) {
    const Array& source = inputs[0];
    const Index depth = step.weights[0]->inputs;
    if (source.elementType() != ElementType::F32 || source.dims.empty() || source.dims.back() != depth ||
        (step.node->op == "Gemm" && step.opset < 29 && !step.fusion && source.rank() != 2))
        require(false, fmt::format("{} {} cannot be multiplied by a matrix of f32 {}", nameOf(source.elementType()),
                                   formatDims(source.dims), formatDims({depth, step.weights[0]->outputs})));
    std::vector<Array> types;
    for (std::size_t index = 0; index < step.outputs.size(); ++index) {
        Dims dims = source.dims;
        dims.back() = step.weights[index]->outputs;
        types.push_back(describeArray(ElementType::F32, std::move(dims)));
    }
    return types;
}

std::vector<Array> typesOfRows(const Step& step, const std::vector<Array>& inputs) {
    require(inputs[1].dtype == DType::I64 || inputs[1].dtype == DType::I32, "its indices must be i32 or i64");
    Dims dims = inputs[1].dims;
    dims.push_back(step.weights[0]->inputs);
    return {describeArray(ElementType::F32, std::move(dims))};
}

/// Null for an input that is absent. The call keeps it alive.
const float* floatsAt(Call& call, std::size_t index, std::vector<Array>& copies) {
    if (!call.has(index))
        return nullptr;
    const Array& array = call.input(index);
    return array.isAligned() ? array.floats() : copies.emplace_back(call.as(index, DType::F32)).floats();
}

/// The input 0, after the normalisation that may be ahead of the product.
const float* sourceOf(Call& call, std::vector<Array>& copies) {
    const float* source = floatsAt(call, 0, copies);
    const std::optional<float> epsilon = call.fusion().epsilon;
    if (!epsilon)
        return source;
    const float* scale = floatsAt(call, 1, copies);
    const Index depth = call.step().weights[0]->inputs;
    return copies.emplace_back(rmsNormalised(call, source, call.stored(0).count() / depth, depth, scale, *epsilon))
        .floats();
}

const stored::PackedMatrix& matrixAt(Call& call, std::size_t index) {
    const stored::PackedMatrix& matrix = call.step().weights[index]->packed(call.state());
    if (call.step().cache.implementation.empty())
        call.setImplementation(stored::implementationOf(matrix));
    return matrix;
}

void multiplyStored(Call& call) {
    std::vector<Array> copies;
    std::array<Array, mostJoinedProducts> results;
    std::array<stored::Product, mostJoinedProducts> products;
    const std::size_t count = call.outputCount();
    for (std::size_t index = 0; index < count; ++index) {
        results[index] = call.makeOutput(index);
        products[index] = {&matrixAt(call, index), results[index].floats(),
                           floatsAt(call, Fusion::biasOf(index), copies),
                           floatsAt(call, Fusion::addendOf(index), copies)};
    }
    stored::multiply(sourceOf(call, copies), results[0].count() / call.step().weights[0]->outputs,
                     std::span(products).first(count), precisionOf(call.state()));
    for (std::size_t index = 0; index < count; ++index)
        call.give(index, std::move(results[index]));
}

void multiplyGated(Call& call) {
    std::vector<Array> copies;
    Array result = call.makeOutput();
    const bool isSilu = call.fusion().activation->kind == Eltwise::Kind::Swish;
    stored::multiplyGated(sourceOf(call, copies), result.count() / call.step().weights[0]->outputs, matrixAt(call, 0),
                          matrixAt(call, 1), isSilu ? stored::Gate::Silu : stored::Gate::GeluTanh, result.floats(),
                          precisionOf(call.state()));
    call.give(std::move(result));
}

void gatherStored(Call& call) {
    StoredWeight& table = *call.step().weights[0];
    const stored::MatrixSource& source = table.source;
    const Integers indices = call.integers(1);
    const stored::PackedMatrix* matrix = table.isMultiplied ? &matrixAt(call, 0) : nullptr;
    Array result = call.makeOutput();
    call.parallel(std::ssize(indices), 4 * table.inputs, [&](Index begin, Index end) {
        Scratch scratch;
        for (Index index = begin; index < end; ++index) {
            const Index row = resolveIndex(indices[index], table.outputs);
            float* values = result.floats() + index * table.inputs;
            if (matrix != nullptr)
                stored::readRow(*matrix, row, values);
            else
                source.tensor.readValues((source.rows.empty() ? row : source.rows[row]) * table.inputs,
                                         std::span(values, table.inputs), scratch);
        }
    });
    if (matrix == nullptr)
        source.tensor.verifyUnchanged();
    call.give(std::move(result));
}

}  // namespace

const Kernel storedProduct{"stored product", multiplyStored, Trait::Ordinary, typesOfProducts, false};
const Kernel gatedProduct{"gated product", multiplyGated, Trait::Ordinary, typesOfProducts, false};
const Kernel storedRows{"stored rows", gatherStored, Trait::Ordinary, typesOfRows, false};

}  // namespace ember::runtime
