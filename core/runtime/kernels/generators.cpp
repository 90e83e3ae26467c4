#include "core/base/error.h"
#include "core/runtime/engine/random.h"
#include "core/runtime/engine/strings.h"
#include "core/runtime/kernels/toolkit.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace ember::runtime {
namespace {

void constant(Call& call) {
    if (call.attributes().has("value_string"))
        return call.give(arrayOfStrings({}, {call.attributes().text("value_string")}));
    if (call.attributes().has("value_strings")) {
        const StringList strings = call.attributes().texts("value_strings");
        return call.give(arrayOfStrings({std::ssize(strings)}, strings));
    }
    const std::optional<Tensor> tensor = constantOf(call.node());
    if (!tensor)
        fail(ErrorCode::Unsupported, "it has no value");
    call.give(arrayOf(*tensor, call.progress()));
}

void fillShape(Call& call) {
    const Tensor* value = call.attributes().tensor("value");
    const Array filling = value != nullptr ? arrayOf(*value, call.progress()) : call.zeros(DType::F32, {});
    call.give(call.expanded(filling.withDims({}), call.outputDims()));
}

void range(Call& call) {
    const bool isFloat = call.expected().isFloat();
    const Array result = call.make(isFloat ? DType::F64 : DType::I64, call.outputDims());
    const Index count = result.count();
    if (isFloat) {
        const double start = call.real(0, 0);
        const double step = call.real(2, 1);
        for (Index index = 0; index < count; ++index)
            result.doubles()[index] = start + static_cast<double>(index) * step;
    } else {
        const std::uint64_t start = call.integer(0, 0);
        const std::uint64_t step = call.integer(2, 1);
        for (Index index = 0; index < count; ++index)
            result.integers()[index] = static_cast<Index>(start + index * step);
    }
    call.give(result);
}

void eye(Call& call) {
    require(call.dims(0).size() == 2, "its input must be a matrix");
    const Array result = call.zeros(DType::U8, call.dims(0));
    const Index width = result.dims[1];
    const Index diagonal = std::clamp(call.attributes().integer("k", 0), -result.dims[0], width);
    for (Index row = std::max<Index>(-diagonal, 0); row < std::min(result.dims[0], width - diagonal); ++row)
        result.data[row * width + row + diagonal] = std::byte{1};
    call.give(result);
}

/// From the node's own seed if it has one, else from the session's.
Random randomFor(Call& call) {
    const std::uint64_t turn = call.state().draws[&call.node()]++;
    if (!call.attributes().has("seed"))
        return {call.state().options.seed, call.node().outputs.at(0), turn};
    const std::uint32_t seed = call.node().op == "Dropout"
                                   ? call.attributes().integer("seed")
                                   : std::bit_cast<std::uint32_t>(call.attributes().real("seed", 0));
    return turn == 0 ? Random(seed) : Random(seed, "", turn);
}

/// Draws in order, so that the result does not depend on the threads.
Array drawn(Call& call, const std::function<double(Random&, Index position)>& draw) {
    Random random = randomFor(call);
    Array result = call.make(DType::F64, call.outputDims());
    for (Index position = 0, count = result.count(); position < count; ++position) {
        if (position % (1 << 16) == 0)
            call.progress().checkCancelled();
        result.doubles()[position] = draw(random, position);
    }
    return result;
}

void drawNormal(Call& call) {
    const double mean = call.attributes().real("mean", 0);
    const double scale = call.attributes().real("scale", 1);
    call.give(drawn(call, [&](Random& random, Index) { return mean + scale * random.normal(); }));
}

void drawUniform(Call& call) {
    const double low = call.attributes().real("low", 0);
    const double high = call.attributes().real("high", 1);
    call.give(drawn(call, [&](Random& random, Index) { return low + (high - low) * random.uniform(); }));
}

void drawFlags(Call& call) {
    const Array chances = call.as(0, DType::F64);
    call.give(drawn(
        call, [&](Random& random, Index position) { return random.uniform() < chances.doubles()[position] ? 1 : 0; }));
}

void drawClasses(Call& call) {
    const Index classes = call.dims(0)[1];
    require(classes > 0, "there are no classes to draw from");
    const Array chances = softmaxOfRows(call, call.input(0), false);
    for (double* row = chances.doubles(); row != chances.doubles() + chances.count(); row += classes)
        std::partial_sum(row, row + classes, row);
    call.give(drawn(call, [&](Random& random, Index position) {
        const double* row = chances.doubles() + position / call.outputDims()[1] * classes;
        return static_cast<double>(std::upper_bound(row, row + classes - 1, random.uniform()) - row);
    }));
}

/// Old graphs often lack `is_test`, so only the input `training_mode` turns it on, as in other runtimes.
void dropout(Call& call) {
    if (call.integer(2, 0) == 0) {
        call.give(0, call.stored(0));
        if (call.wants(1))
            call.give(1, call.expanded(call.fromIntegers(Integers{1}, {}), call.dims(0)));
        return;
    }
    const double ratio = call.real(1, 0.5);
    require(ratio >= 0 && ratio < 1, "its ratio must be from 0 up to 1");
    const Array factors =
        drawn(call, [&](Random& random, Index) { return random.uniform() >= ratio ? 1 / (1 - ratio) : 0; });
    call.give(0, combined(call, Binary::Multiply, call.input(0), factors));
    call.give(1, factors);
}

}  // namespace

Kernels generatorKernels() {
    return {{"Bernoulli", drawFlags, Trait::Random},
            {"Constant", constant, Trait::SizesItself},
            {"ConstantOfShape", fillShape},
            {"Dropout", dropout, Trait::Random},
            {"EyeLike", eye},
            {"Multinomial", drawClasses, Trait::Random},
            {"RandomNormal", drawNormal, Trait::Random},
            {"RandomNormalLike", drawNormal, Trait::Random},
            {"RandomUniform", drawUniform, Trait::Random},
            {"RandomUniformLike", drawUniform, Trait::Random},
            {"Range", range}};
}

}  // namespace ember::runtime
