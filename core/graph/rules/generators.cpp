#include "core/graph/rules/families.h"

#include <cmath>

namespace ember::rules {
namespace {

using enum ElementType;

void constant(NodeView& node) {
    if (const auto tensor = constantOf(node.node))
        node.output() = infoOf(*tensor);
    else if (node.has("value_strings"))
        node.output() = tensorInfo(String, SymbolicShape{std::ssize(node.texts("value_strings"))});
    else if (node.has("value_string"))
        node.output() = tensorInfo(String, SymbolicShape());
    else
        rejectNode("it has no value");
}

std::optional<std::size_t> fewElements(const SymbolicDim& count) {
    const auto number = static_cast<std::size_t>(count.number().value_or(-1));
    return number <= ValueInfo::mostElements ? std::optional(number) : std::nullopt;
}

void fillShape(NodeView& node) {
    const ValueInfo filling = node.has("value") ? infoOf(*node.tensor("value")) : tensorInfo(F32);
    node.output().element = filling.element;
    node.setShape(node.elements(0));
    const auto count = fewElements(productOf(*node.output().shape));
    if (count && filling.integers && !filling.integers->empty())
        node.output().integers.emplace(*count, filling.integers->front());
}

void range(NodeView& node) {
    node.requireOneElementType();
    node.setShape(SymbolicShape(1));
    if (!isInteger(node.output().element)) {
        const auto real = [&](std::size_t input) {
            const auto& reals = node.input(input).reals;
            return reals && reals->size() == 1 ? reals->front() : NAN;
        };
        const double span = real(1) - real(0);
        const double count = std::ceil((node.output().element == F32 ? static_cast<float>(span) : span) / real(2));
        if (std::abs(count) < 1e18)
            node.setShape({std::max<std::int64_t>(static_cast<std::int64_t>(count), 0)});
        return;
    }
    const SymbolicDim start = node.scalar(0);
    const SymbolicDim step = node.scalar(2);
    if (step.is(0))
        rejectNode("a range cannot have a step of 0");
    const SymbolicDim count = step.number() ? divideRoundingUp(node.scalar(1) - start, step) : SymbolicDim();
    node.setShape({count.number() ? greater(count, 0) : count});
    if (const auto few = fewElements(node.output().shape->front())) {
        SymbolicShape& elements = node.output().integers.emplace(*few);
        for (std::size_t index = 0; index < *few; ++index)
            elements[index] = start + step * static_cast<std::int64_t>(index);
    }
}

void drawShape(NodeView& node) {
    node.output() = tensorInfo(node.elementType("dtype", F32), node.list("shape", SIZE_MAX));
}

void retypedLike(NodeView& node) {
    if (node.has("dtype"))
        node.output().element = node.elementType("dtype");
    likeInput(node);
}

void drawClasses(NodeView& node) {
    node.output().element = node.elementType("dtype", I32);
    node.setShape({node.shape(0, 2)[0], node.integer("sample_size", 1)});
}

void taper(NodeView& node) {
    node.output() = tensorInfo(node.elementType("output_datatype", F32), SymbolicShape{node.scalar(0)});
}

void melWeights(NodeView& node) {
    node.output() =
        tensorInfo(node.elementType("output_datatype", F32), SymbolicShape{node.scalar(1) / 2 + 1, node.scalar(0)});
}

}  // namespace

void registerGenerators(Registry& all) {
    all.tableFor(OpFamily::Generator) = {
        {"Bernoulli", 15, "Draws 0 or 1 with the probabilities in the input.", retypedLike, nullptr, "dtype:i seed:f"},
        {"BlackmanWindow", 17, "A Blackman window of a given length.", taper, nullptr, "output_datatype:i periodic:i"},
        {"Constant", 1, "A fixed tensor.", constant, nullptr,
         "sparse_value:tensor@11- value:tensor@11- value:tensor!@-10 value_float:f@12- value_floats:floats@12- "
         "value_int:i@12- value_ints:ints@12- value_string:s@12- value_strings:strings@12-"},
        {"ConstantOfShape", 9, "A tensor of a given shape, filled with one value.", fillShape, nullptr, "value:tensor"},
        {"EyeLike", 9, "A matrix of the input's shape with ones on a diagonal.", retypedLike, nullptr, "dtype:i k:i"},
        {"HammingWindow", 17, "A Hamming window of a given length.", taper, nullptr,
         "alpha:f@29- beta:f@29- output_datatype:i periodic:i"},
        {"HannWindow", 17, "A Hann window of a given length.", taper, nullptr, "output_datatype:i periodic:i"},
        {"MelWeightMatrix", 17, "The matrix that maps a spectrum to mel bands.", melWeights, nullptr,
         "output_datatype:i"},
        {"Multinomial", 7, "Draws classes by their log-probabilities.", drawClasses, nullptr,
         "dtype:i sample_size:i seed:f"},
        {"RandomNormal", 1, "Draws from a normal distribution.", drawShape, nullptr,
         "dtype:i mean:f scale:f seed:f shape:ints!"},
        {"RandomNormalLike", 1, "Draws from a normal distribution, in the input's shape.", retypedLike, nullptr,
         "dtype:i mean:f scale:f seed:f"},
        {"RandomUniform", 1, "Draws evenly from a range.", drawShape, nullptr,
         "dtype:i high:f low:f seed:f shape:ints!"},
        {"RandomUniformLike", 1, "Draws evenly from a range, in the input's shape.", retypedLike, nullptr,
         "dtype:i high:f low:f seed:f"},
        {"Range", 11, "Counts from a start up to a limit, by a step.", range, nullptr, "stash_type:i@27-"},
    };
}

}  // namespace ember::rules
