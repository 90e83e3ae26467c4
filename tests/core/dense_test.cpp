// The kernels of core/runtime/dense on odd sizes and every instruction set, judged by the general paths in f64.
#include "core/runtime/session.h"
#include "tests/support/graphs.h"

#include <hwy/targets.h>

#include <cmath>
#include <random>

using namespace ember;
using namespace ember::runtime;
using namespace ember::test;

namespace {

/// A graph in one dtype, whose values are the same in any other.
struct Case : GraphBuilder {
    DType dtype;
    std::mt19937 random;
    Inputs inputs;

    Case(DType type, unsigned seed) : dtype(type), random(seed) { graph.opsets = {{"", 20}}; }

    std::int64_t draw(std::int64_t least, std::int64_t most) {
        return least + static_cast<std::int64_t>(random() % (most - least + 1));
    }
    std::vector<double> noise(const Ints& dims) {
        std::vector<double> values(elementCount(Shape(dims.begin(), dims.end())));
        for (double& value : values)
            value = static_cast<double>(draw(-1024, 1024)) / 1024;
        return values;
    }
    void constant(const std::string& name, const Ints& dims) {
        weight(name, tensorOf(dtype, Shape(dims.begin(), dims.end()), noise(dims)));
    }
    /// Now and then with one NaN.
    void given(const std::string& name, const Ints& dims) {
        std::string axes;
        for (const std::int64_t size : dims)
            axes += (axes.empty() ? "" : ",") + std::to_string(size);
        std::vector<double> values = noise(dims);
        if (draw(0, 5) == 0)
            values[draw(0, std::ssize(values) - 1)] = NAN;
        input(name, axes, elementTypeOf(dtype));
        inputs.emplace(name, tensorOf(dtype, Shape(dims.begin(), dims.end()), values));
    }
    /// Ends the graph with some of what a layer's tail can take in.
    void tailAfter(std::string last, const Ints& dims) {
        if (draw(0, 1) == 0) {
            given("addend", dims);
            node("negated", "Neg", {"addend"}).node("sum", "Add", {last, "negated"});
            last = "sum";
        }
        static const Names functions{"Identity", "Relu", "Clip", "Gelu",     "LeakyRelu",
                                     "Sigmoid",  "Tanh", "Elu",  "HardSwish"};
        const std::string& function = functions[draw(0, std::ssize(functions) - 1)];
        weight("low", tensorOf(dtype, {}, {-0.5})).weight("high", tensorOf(dtype, {}, {2}));
        node("y", function, function == "Clip" ? Names{last, "low", "high"} : Names{last}).output("y");
    }
    /// Draws a window for each axis of an image, and makes `dims` the result's.
    std::vector<Attribute> window(Ints& dims, const Ints& kernel, std::int64_t mostDilation) {
        Ints strides(2);
        Ints dilations(2);
        Ints pads(4);
        for (std::size_t axis = 0; axis < 2; ++axis) {
            strides[axis] = draw(1, 2);
            dilations[axis] = draw(1, mostDilation);
            pads[axis] = draw(0, kernel[axis] - 1);
            pads[axis + 2] = draw(0, kernel[axis] - 1);
            const std::int64_t padded = dims[axis + 2] + pads[axis] + pads[axis + 2];
            dims[axis + 2] = (padded - (kernel[axis] - 1) * dilations[axis] - 1) / strides[axis] + 1;
        }
        return {{"kernel_shape", kernel}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}};
    }
};

/// One step has to be `wanted`, as its operation or its implementation starts.
void compareWithF64(unsigned cases, std::string_view wanted, void (*describe)(Case&)) {
    Progress progress;
    const auto targets = hwy::SupportedAndGeneratedTargets();
    const auto restore = qScopeGuard([] { hwy::SetSupportedTargetsForTest(0); });
    for (unsigned seed = 0; seed < cases; ++seed) {
        Case wide(DType::F64, seed);
        Case narrow(DType::F32, seed);
        describe(wide);
        describe(narrow);
        const std::vector<double> expected = valuesOf(Session(wide.model()).run(wide.inputs, progress)[0].tensor);
        for (const auto target : targets) {
            hwy::SetSupportedTargetsForTest(target);
            const QByteArray place = QString("seed %1 on %2").arg(seed).arg(hwy::TargetName(target)).toUtf8();
            Session session(narrow.model());
            const std::vector<double> actual = valuesOf(session.run(narrow.inputs, progress)[0].tensor);
            QCOMPARE(actual.size(), expected.size());
            for (std::size_t index = 0; index < actual.size(); ++index) {
                if (std::isnan(expected[index]) ? !std::isnan(actual[index])
                                                : !(std::abs(actual[index] - expected[index]) < 1e-4))
                    QFAIL(place + ", element " + QByteArray::number(qulonglong{index}));
            }
            const auto isWanted = [&](const StepProfile& step) {
                return step.implementation.starts_with(wanted) || step.operation.starts_with(wanted);
            };
            QVERIFY2(std::ranges::any_of(session.profile(narrow.inputs, 1, progress), isWanted), place);
        }
    }
}

void invertedBlock(Case& made, std::int64_t mostDilation) {
    constexpr std::int64_t wide = 83;
    const std::int64_t side = 2 * made.draw(0, 1) + 1;
    const std::int64_t filters = made.draw(1, 19);
    Ints dims{made.draw(1, 2), 3, 41, 39};
    made.given("x", dims);
    made.constant("w", {wide, 3, side, side});
    made.constant("d", {wide, 1, 3, 3});
    made.constant("p", {filters, wide, 1, 1});
    made.constant("b", {filters});
    dims[1] = filters;
    std::vector<Attribute> attributes = made.window(dims, {3, 3}, mostDilation);
    attributes.push_back({"group", wide});
    made.node("widened", "Conv", {"x", "w"}, {{"pads", Ints(4, side / 2)}})
        .node("positive", "Relu", {"widened"})
        .node("filtered", "Conv", {"positive", "d"}, attributes)
        .node("bent", "Tanh", {"filtered"})
        .node("layer", "Conv", {"bent", "p", "b"});
    made.tailAfter("layer", dims);
}

/// Gives the profile of the fused run.
std::vector<StepProfile> compareWithUnfused(const Case& made) {
    Progress progress;
    Session session(made.model());
    const auto actual = session.run(made.inputs, progress);
    const auto expected = Session(made.model(), {.fuse = false}).run(made.inputs, progress);
    const auto isClose = [](double a, double b) { return std::isnan(b) ? std::isnan(a) : std::abs(a - b) < 1e-4; };
    for (std::size_t index = 0; index < expected.size(); ++index) {
        if (actual[index].tensor.shape() != expected[index].tensor.shape() ||
            !std::ranges::equal(valuesOf(actual[index].tensor), valuesOf(expected[index].tensor), isClose))
            QTest::qFail("the fused run differs", __FILE__, __LINE__);
    }
    return session.profile(made.inputs, 1, progress);
}

/// A transformer's last layer, as far as it treats each token alone, and then some of its tokens.
void layerAndPick(Case& made) {
    const Ints dims{made.draw(1, 3), made.draw(6, 9), made.draw(2, 20)};
    made.given("x", dims);
    made.constant("positions", made.draw(0, 1) == 0 ? dims : Ints{1, 1, dims[2]});
    made.constant("scale", {dims[2]});
    made.constant("up", {dims[2], 11});
    made.constant("down", {11, dims[2]});
    made.integers("flat", {-1, static_cast<double>(dims[2])}).integers("shape", {dims.begin(), dims.end()});
    made.node("placed", "Add", {"x", "positions"})
        .node("normed", "LayerNormalization", {"placed", "scale"}, {{"axis", 2}, {"epsilon", 0.1F}})
        .node("matrix", "Reshape", {"normed", "flat"})
        .node("wide", "Gemm", {"matrix", "up"})
        .node("bent", "Gelu", {"wide"})
        .node("narrow", "MatMul", {"bent", "down"})
        .node("tokens", "Reshape", {"narrow", "shape"})
        .node("sum", "Add", {"tokens", "placed"});
    made.integers("starts", {-2, 0}).integers("ends", {0, 99}).integers("axes", {1, -1}).integers("steps", {-3, 1});
    made.weight("indices",
                made.draw(0, 1) == 0 ? tensorOf(DType::I64, {}, {0}) : tensorOf(DType::I64, {3}, {-1, 2, 2}));
    if (made.draw(0, 1) == 0)
        made.node("y", "Gather", {"sum", "indices"}, {{"axis", 1}});
    else
        made.node("y", "Slice", {"sum", "starts", "ends", "axes", "steps"});
    made.output("y");
}

}  // namespace

class DenseTest : public QObject {
    Q_OBJECT

private slots:
    // oneDNN would take the products with AVX-512.
    void initTestCase() { qputenv("ONEDNN_MAX_CPU_ISA", "AVX2"); }

    void products() {
        compareWithF64(60, "built-in packed product", [](Case& made) {
            const std::int64_t rows = made.draw(1, made.draw(0, 2) == 0 ? 300 : 14);
            const std::int64_t depth = made.draw(1, made.draw(0, 2) == 0 ? 300 : 20);
            const std::int64_t columns = made.draw(1, made.draw(0, 2) == 0 ? 300 : 40);
            const std::int64_t transposes = made.draw(0, 1);
            made.given("x", {rows, depth});
            made.constant("w", transposes != 0 ? Ints{columns, depth} : Ints{depth, columns});
            made.constant("b", {columns});
            made.node("layer", "Gemm", {"x", "w", made.draw(0, 1) == 0 ? "b" : ""}, {{"transB", transposes}});
            made.tailAfter("layer", {rows, columns});
        });
    }

    void convolutions() {
        compareWithF64(60, "built-in packed product", [](Case& made) {
            Ints dims{made.draw(1, 2), made.draw(1, 9), made.draw(7, 12), made.draw(7, 12)};
            const Ints kernel{made.draw(1, 4), made.draw(1, 3)};
            const std::int64_t filters = made.draw(1, 37);
            made.given("x", dims);
            made.constant("w", {filters, dims[1], kernel[0], kernel[1]});
            made.constant("b", {filters});
            dims[1] = filters;
            made.node("layer", "Conv", {"x", "w", made.draw(0, 1) == 0 ? "b" : ""}, made.window(dims, kernel, 2));
            made.tailAfter("layer", dims);
        });
    }

    void depthwiseConvolutions() {
        compareWithF64(40, "built-in depthwise", [](Case& made) {
            Ints dims{made.draw(1, 2), made.draw(16, 35), made.draw(7, 9), made.draw(7, 17)};
            const Ints kernel{made.draw(1, 7), 2 * made.draw(1, 3) + 1};
            made.given("x", dims);
            made.constant("w", {dims[1], 1, kernel[0], kernel[1]});
            made.constant("b", {dims[1]});
            std::vector<Attribute> attributes = made.window(dims, kernel, 1);
            attributes.push_back({"group", dims[1]});
            made.node("layer", "Conv", {"x", "w", made.draw(0, 1) == 0 ? "b" : ""}, attributes);
            made.tailAfter("layer", dims);
        });
    }

    void invertedBlocks() {
        compareWithF64(6, "built-in inverted block", [](Case& made) { invertedBlock(made, 1); });
    }

    void aBlockWithDilationRunsLayerByLayer() {
        compareWithF64(2, "Conv + Relu + Conv", [](Case& made) { invertedBlock(made, 9); });
    }

    void maxPools() {
        compareWithF64(20, "built-in channels last", [](Case& made) {
            Ints dims{made.draw(1, 2), 3, made.draw(4, 9), made.draw(4, 9)};
            made.given("x", dims);
            made.constant("w", {made.draw(16, 35), 3, 1, 1});
            std::vector<Attribute> attributes = made.window(dims, {made.draw(1, 4), made.draw(1, 4)}, 1);
            attributes.push_back({"ceil_mode", made.draw(0, 1)});
            made.node("layer", "Conv", {"x", "w"}).node("y", "MaxPool", {"layer"}, attributes).output("y");
        });
    }

    void attention() {
        compareWithF64(20, "Attention", [](Case& made) {
            const std::int64_t rows = made.draw(1, made.draw(0, 3) == 0 ? 290 : 20);
            const std::int64_t length = made.draw(2, 50);
            const std::int64_t depth = made.draw(1, 20);
            made.given("columns", {3, depth, rows});
            made.given("k", {3, length, depth});
            made.given("v", {3, length, made.draw(1, 35)});
            made.node("q", "Transpose", {"columns"}, {{"perm", Ints{0, 2, 1}}})
                .node("keys", "Transpose", {"k"}, {{"perm", Ints{0, 2, 1}}})
                .node("scores", "MatMul", {"q", "keys"})
                .node("weights", "Softmax", {"scores"})
                .node("y", "MatMul", {"weights", "v"})
                .output("y");
        });
    }

    void onlyPickedRowsAreComputed() {
        for (unsigned seed = 0; seed < 40; ++seed) {
            Case made(DType::F32, seed);
            layerAndPick(made);
            const std::vector<StepProfile> steps = compareWithUnfused(made);
            QVERIFY(steps.front().operation == "Gather" || steps.front().operation == "Slice");
        }
    }

    void rowsAreNotPickedAheadOfWhatNeedsOthers() {
        const std::function<void(Case&)> obstacles[] = {
            [](Case& made) { made.output("normed"); },
            [](Case& made) { made.output("sum"); },
            [](Case& made) { made.graph.nodes[1].attributes = {{"axis", 1}}; },
            [](Case& made) { made.graph.nodes[4].op = "Hardmax", made.graph.nodes[4].attributes = {{"axis", 0}}; },
            [](Case& made) {
                made.node("mean", "ReduceMean", {"placed", "tokenAxis"}).integers("tokenAxis", {1});
                std::rotate(made.graph.nodes.begin() + 1, made.graph.nodes.end() - 1, made.graph.nodes.end());
                made.graph.nodes[8].inputs[1] = "mean";
            },
            [](Case& made) {
                made.graph.nodes.pop_back();
                made.integers("column", {1}).node("y", "Gather", {"sum", "column"}, {{"axis", 2}});
            }};
        for (unsigned seed = 0; seed < 60; ++seed) {
            Case made(DType::F32, seed);
            layerAndPick(made);
            obstacles[seed % std::size(obstacles)](made);
            const std::vector<StepProfile> steps = compareWithUnfused(made);
            QCOMPARE(steps.front().operation, "Add");
        }
    }

    void geluIsExactToRounding() {
        std::vector<double> values{1e30, -1e30, INFINITY};
        for (int step = -1024; step <= 1024; ++step)
            values.push_back(step / 128.0);
        Case made(DType::F32, 0);
        made.input("x", "rows,1").weight("w", tensorOf(DType::F32, {1, 1}, {1}));
        made.node("layer", "MatMul", {"x", "w"}).node("y", "Gelu", {"layer"}).output("y");
        Progress progress;
        const Inputs inputs{{"x", tensorOf(DType::F32, {values.size(), 1}, values)}};
        const std::vector<double> actual = valuesOf(Session(made.model()).run(inputs, progress)[0].tensor);
        for (std::size_t index = 0; index < values.size(); ++index) {
            const double x = static_cast<float>(values[index]);
            const double expected = x * std::erfc(-x / std::numbers::sqrt2) / 2;
            QVERIFY(actual[index] == expected || std::abs(actual[index] - expected) <= 2e-7 * std::abs(x));
        }
    }
};

QTEST_GUILESS_MAIN(DenseTest)
#include "dense_test.moc"
