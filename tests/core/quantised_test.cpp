// The quantised operators, whose random cases tests/interop/test_quantised.py judges by onnxruntime.
#include "core/base/parallel.h"
#include "core/runtime/quantised/integer_product.h"
#include "core/runtime/session.h"
#include "tests/support/graphs.h"

#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <random>

using namespace ember;
using namespace ember::runtime;
using namespace ember::test;
using Values = std::vector<double>;

namespace {

std::vector<std::int64_t> targets() {
    hwy::SetSupportedTargetsForTest(0);
    return hwy::SupportedAndGeneratedTargets();
}

/// Whole numbers from `low` to `high`, in a pattern that Python repeats in a line.
Values pattern(std::size_t count, int low, int high) {
    Values values(count);
    for (std::size_t index = 0; index < count; ++index)
        values[index] = low + static_cast<int>((index * index * 7 + index * 31 + 5) % (high - low + 1));
    return values;
}

Tensor patterned(DType dtype, const Shape& shape, int low, int high) {
    return tensorOf(dtype, shape, pattern(elementCount(shape), low, high));
}

Attribute integer(std::string name, std::int64_t value) {
    return {std::move(name), value};
}

/// Makes the last node one of com.microsoft, and the output.
Model endingInContrib(GraphBuilder& builder) {
    builder.graph.opsets.push_back({"com.microsoft", 1});
    builder.graph.nodes.back().domain = "com.microsoft";
    return builder.output(builder.graph.nodes.back().name).model();
}

Values outputOf(const Model& model, const Tensor& x, const SessionOptions& options = {}) {
    Progress progress;
    return valuesOf(Session(model, options).run({{"x", x}}, progress).at(0).tensor);
}

std::vector<std::string> operationsOf(const Model& model, const Tensor& x) {
    Progress progress;
    std::vector<std::string> operations;
    for (const StepProfile& step : Session(model, {}).profile({{"x", x}}, 1, progress))
        operations.push_back(step.operation);
    return operations;
}

double largestDifference(const Values& a, const Values& b) {
    double largest = a.size() == b.size() ? 0 : INFINITY;
    for (std::size_t index = 0; index < std::min(a.size(), b.size()); ++index)
        largest = std::isnan(a[index]) ? INFINITY : std::max(largest, std::abs(a[index] - b[index]));
    return largest;
}

/// Codes around a zero point. Where they are `aligned`, their signs follow the depth alone, so that all products are
/// positive and the sums come close to their bounds.
std::vector<std::uint8_t> codesAround(int zero, bool isSigned, Index rows, Index depth, bool aligned,
                                      std::mt19937& random) {
    const int reach = 1 << random() % 9;
    std::vector<std::uint8_t> codes(rows * depth);
    for (Index index = 0; index < rows * depth; ++index) {
        const int size = random() % 500 == 0 ? 255
                         : aligned           ? reach - static_cast<int>(random() % 2)
                                             : random() % reach;
        const bool isNegative = aligned ? index % depth / 50 % 3 == 2 : random() % 2 == 0;
        const int low = isSigned ? -128 : 0;
        codes[index] = static_cast<std::uint8_t>(std::clamp(zero + (isNegative ? -size : size), low, low + 255));
    }
    return codes;
}

GraphBuilder matMulOfBlocks(int bits, bool hasZeros, int level) {
    constexpr std::uint64_t outputs = 19;
    GraphBuilder builder;
    builder.input("x", "?,128")
        .weight("codes", patterned(DType::U8, {outputs, 2, 8U * bits}, 0, 255))
        .weight("scales", patterned(DType::F32, {outputs, 2}, -3, 3))
        .weight("zeros", patterned(DType::U8, {outputs, bits == 8 ? 2U : 1U}, 0, 255))
        .node("y", "MatMulNBits", {"x", "codes", "scales", hasZeros ? "zeros" : ""},
              {integer("K", 128), integer("N", outputs), integer("bits", bits), integer("block_size", 64),
               integer("accuracy_level", level)});
    return builder;
}

}  // namespace

class QuantisedTest : public QObject {
    Q_OBJECT

private slots:
    void aSoftmaxRoundsItsScaleAsOnnxruntimeDoes() {
        GraphBuilder builder;
        builder.input("x", "1,2", ElementType::U8).weight("zero", tensorOf(DType::U8, {}, {0}));
        builder.weight("in", tensorOf(DType::F32, {}, {1})).weight("out", tensorOf(DType::F32, {}, {1 / 100.9}));
        builder.node("y", "QLinearSoftmax", {"x", "in", "zero", "out", "zero"}, {integer("opset", 13)});
        QCOMPARE(outputOf(endingInContrib(builder), tensorOf(DType::U8, {1, 2}, {20, 0})), (Values{100, 0}));
    }

    void cleanup() {
        hwy::SetSupportedTargetsForTest(0);
        setThreadCount(0);
    }

    void productsAreExactForAllSizesOfCodes() {
        using namespace quantised;
        std::mt19937 random(1);
        Progress progress;
        const auto memory = std::make_shared<Memory>(0);
        Workspace workspace(*memory, progress);
        const std::vector<std::int64_t> all = targets();
        for (int turn = 0; turn < 600; ++turn) {
            hwy::SetSupportedTargetsForTest(turn % 4 == 0 ? all[turn / 4 % all.size()] : 0);
            setThreadCount(1 + turn % 3);
            const Index rows = 1 + random() % (turn % 20 == 0 ? 300 : 14);
            const Index depth = random() % 400;
            const Index columns = 1 + random() % (turn % 20 == 1 ? 600 : 40);
            const bool isSigned = random() % 2 == 0;
            const bool weightsAreSigned = random() % 2 == 0;
            const bool aligned = random() % 2 == 0;
            const Coding coding{isSigned, static_cast<int>(random() % 3 == 0 ? 0 : random() % 256) - 128 * isSigned};
            const std::vector zeros(columns, 100 + static_cast<int>(random() % 56) - 128 * weightsAreSigned);
            const auto left = codesAround(coding.zero, isSigned, rows, depth, aligned, random);
            const auto right = codesAround(zeros[0], weightsAreSigned, columns, depth, aligned, random);

            const auto valueOf = [](std::uint8_t code, bool hasSign) {
                return hasSign ? std::int8_t(code) : int{code};
            };
            std::vector<std::int32_t> expected(rows * columns);
            for (Index index = 0; index < rows * columns; ++index) {
                for (Index level = 0; level < depth; ++level)
                    expected[index] += (valueOf(left[index / columns * depth + level], isSigned) - coding.zero) *
                                       (valueOf(right[index % columns * depth + level], weightsAreSigned) - zeros[0]);
            }
            std::vector<std::int32_t> sums(rows * columns);
            multiply(workspace, rowsAt(left.data(), rows, depth, coding),
                     CodeMatrix(workspace, {right.data(), weightsAreSigned, depth, columns, true, zeros.data()}),
                     Epilogue(columns).into(DType::I32, reinterpret_cast<std::byte*>(sums.data())));
            QVERIFY2(sums == expected, std::to_string(turn).c_str());
        }
    }

    void theLargestCodesDoNotSaturate() {
        const Model model = GraphBuilder()
                                .input("x", "1,64", ElementType::U8)
                                .weight("w", tensorOf(DType::I8, {64, 1}, Values(64, 127)))
                                .node("y", "MatMulInteger", {"x", "w"})
                                .output("y")
                                .model();
        // Sums of pairs in 16 bits would give 32 × 32,767.
        QCOMPARE(outputOf(model, tensorOf(DType::U8, {1, 64}, Values(64, 255))), Values{64 * 255 * 127});
    }

    void winogradsMethodIsExact() {
        // Weights that are an input take the plain way. The first codes give the largest sums that there are.
        for (const int low : {255, 0}) {
            const Tensor x = patterned(DType::U8, {1, low == 0 ? 16U : 512U, 11, 13}, low, 255);
            const Tensor w = patterned(DType::U8, {17, x.shape()[1], 3, 3}, low, 255);
            GraphBuilder builder;
            builder.input("x", "1,?,11,13", ElementType::U8)
                .weight("zero", tensorOf(DType::U8, {}, {low == 0 ? 77.0 : 0}))
                .node("y", "ConvInteger", {"x", "w", "zero", "zero"}, {{"pads", Ints{1, 0, 1, 2}}})
                .output("y");
            Progress progress;
            Session plain(GraphBuilder(builder).input("w", "?,?,3,3", ElementType::U8).model(), {});
            const Values expected = valuesOf(plain.run({{"x", x}, {"w", w}}, progress)[0].tensor);
            const Model model = builder.weight("w", w).model();
            QVERIFY_CONTAINS(Session(model, {}).profile({{"x", x}}, 1, progress)[0].implementation, "winograd");
            for (const std::int64_t target : targets()) {
                hwy::SetSupportedTargetsForTest(target);
                QCOMPARE(outputOf(model, x), expected);
            }
        }
    }

    void blocksEqualTheirDefinition() {
        for (const std::int64_t target : targets()) {
            hwy::SetSupportedTargetsForTest(target);
            for (int variant = 0; variant < 24; ++variant) {
                const int bits = 2 << variant % 3;
                const bool hasZeros = variant / 3 % 2 == 1;
                const std::uint64_t rows = variant / 6 % 2 == 1 ? 7 : 1;
                GraphBuilder builder = matMulOfBlocks(bits, hasZeros, variant / 12 * 4);
                // With 127 in each group, rounding to 8 bits changes nothing.
                Values x = pattern(rows * 128, -9, 9);
                for (std::size_t index = 0; index < x.size(); index += 32)
                    x[index] = 127;
                const auto fieldAt = [&, bytes = pattern(19 * 128, 0, 255)](std::size_t index) {
                    return static_cast<int>(bytes[index * bits / 8]) >> index * bits % 8 & ((1 << bits) - 1);
                };
                const Values scales = pattern(38, -3, 3);
                Values expected(rows * 19);
                for (std::size_t index = 0; index < expected.size() * 128; ++index) {
                    const std::size_t output = index / 128 % 19;
                    const std::size_t input = index % 128;
                    const int zero = hasZeros ? fieldAt(output * std::max(2, 8 / bits) + input / 64) : 1 << (bits - 1);
                    expected[index / 128] += x[index / 128 / 19 * 128 + input] *
                                             (fieldAt(output * 128 + input) - zero) * scales[output * 2 + input / 64];
                }
                const Values actual = outputOf(endingInContrib(builder), tensorOf(DType::F32, {rows, 128}, x));
                QVERIFY2(largestDifference(actual, expected) < 0.05, std::to_string(variant).c_str());
            }
        }
    }

    void blocksThatDoNotFitAreRefused() {
        const auto causeWith = [](const std::function<void(Graph&)>& change) {
            GraphBuilder builder = matMulOfBlocks(4, true, 0);
            change(builder.graph);
            const auto result = attempt([&] { outputOf(endingInContrib(builder), counting({1, 128})); });
            return result ? std::string() : result.error().cause;
        };
        QVERIFY_CONTAINS(causeWith([](Graph& graph) { graph.initializers[0].tensor = counting({9}, DType::U8); }),
                         "its codes must have 1216 elements, and have 9");
        QVERIFY_CONTAINS(causeWith([](Graph& graph) { graph.initializers[1].tensor = counting({9}); }), "its scales");
        QVERIFY_CONTAINS(causeWith([](Graph& graph) { graph.initializers[2].tensor = counting({9}); }), "zero points");
        QVERIFY_CONTAINS(causeWith([](Graph& graph) { graph.nodes[0].attributes[2] = integer("bits", 3); }),
                         "com.microsoft.MatMulNBits with 3 bits");
    }

    void aResidualBlockRunsOnItsCodes() {
        GraphBuilder builder;
        builder.input("x", "1,3,4,4", ElementType::I8)
            .weight("step", tensorOf(DType::F32, {}, {0.11}))
            .weight("zero", tensorOf(DType::I8, {}, {-128}))
            .weight("codes", patterned(DType::I8, {3, 3, 3, 3}, -127, 127))
            .weight("steps", tensorOf(DType::F32, {3}, {0.001, 0.002, 0.0007}))
            .node("w", "DequantizeLinear", {"codes", "steps"}, {integer("axis", 0)})
            .node("source", "DequantizeLinear", {"x", "step", "zero"});
        const auto addMarked = [&](const std::string& op, const Names& inputs,
                                   const std::vector<Attribute>& attributes) {
            builder.node(op + " exact", op, inputs, attributes)
                .node(op + " codes", "QuantizeLinear", {op + " exact", "step", "zero"})
                .node(op, "DequantizeLinear", {op + " codes", "step", "zero"});
        };
        addMarked("Conv", {"source", "w"}, {{"pads", Ints{1, 1, 1, 1}}});
        addMarked("Add", {"Conv", "source"}, {});
        addMarked("MaxPool", {"Add"}, {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}});
        const Model model = builder.output("MaxPool codes").model();
        const Tensor x = patterned(DType::I8, {1, 3, 4, 4}, -128, -20);
        const Values ofOnnxruntime{-85, -27, -39, -25, -57, -21, -21, -35, -29, -24, -21, -98};
        QCOMPARE(outputOf(model, x), ofOnnxruntime);
        QCOMPARE(outputOf(model, x, {.fuse = false}), ofOnnxruntime);
        QCOMPARE(operationsOf(model, x), (Names{"Transpose", "Conv + QuantizeLinear", "Add + QuantizeLinear",
                                                "MaxPool + QuantizeLinear", "Transpose"}));
    }

    void aDynamicLayerIsTwoStepsWithTheSameResult() {
        GraphBuilder builder;
        builder.input("x", "5,70")
            .weight("w", patterned(DType::I8, {70, 21}, -127, 127))
            .weight("steps", patterned(DType::F32, {21}, 1, 9))
            .weight("bias", patterned(DType::F32, {21}, -50, 50))
            .node("codes", "DynamicQuantizeLinear", {"x"});
        builder.graph.nodes[0].outputs = {"codes", "step", "zero"};
        builder.node("sums", "MatMulInteger", {"codes", "w", "zero"})
            .node("floats", "Cast", {"sums"}, {integer("to", 1)})
            .node("scales", "Mul", {"steps", "step"})
            .node("product", "Mul", {"scales", "floats"})
            .node("y", "Add", {"bias", "product"});
        const Model model = builder.output("y").model();
        const Tensor x = patterned(DType::F32, {5, 70}, -7, 30);
        QCOMPARE(operationsOf(model, x), (Names{"DynamicQuantizeLinear", "MatMulInteger + Cast + Mul + Add"}));
        const Values unfused = outputOf(model, x, {.fuse = false});
        QVERIFY(largestDifference(outputOf(model, x), unfused) <= 2e-7 * std::ranges::max(unfused));
    }
};

QTEST_GUILESS_MAIN(QuantisedTest)
#include "quantised_test.moc"
