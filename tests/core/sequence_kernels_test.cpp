// The f32 kernels for sound and other sequences, beside the general ones in f64.
#include "core/base/parallel.h"
#include "core/runtime/session.h"
#include "tests/support/graphs.h"

#include <fmt/format.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <random>

using namespace ember;
using namespace ember::runtime;
using namespace ember::test;
using Values = std::vector<double>;

namespace {

/// A graph of one float type, with the same values in each.
struct Case : GraphBuilder {
    explicit Case(DType type) : dtype(type) {}

    Tensor noise(const Shape& shape, float scale = 1) {
        Values values(elementCount(shape));
        for (double& value : values)
            value = scale * (static_cast<float>(random() % 2001) / 1000 - 1);
        return tensorOf(dtype, shape, values);
    }
    Case& given(const std::string& name, const Tensor& tensor) {
        graph.inputs.push_back({name, {ValueType::Form::Tensor, elementTypeOf(tensor.dtype())}});
        inputs.emplace(name, tensor);
        return *this;
    }

    DType dtype;
    Inputs inputs;
    std::mt19937 random{1};
};

using Recipe = std::function<void(Case&)>;

Values resultOf(const Recipe& recipe, DType dtype, const SessionOptions& options = {}) {
    Case made(dtype);
    recipe(made);
    Progress progress;
    Session session(made.model(), options);
    session.run(made.inputs, progress);
    Values all;
    for (const NamedTensor& output : session.run(made.inputs, progress))
        std::ranges::copy(valuesOf(output.tensor), std::back_inserter(all));
    return all;
}

std::vector<StepProfile> stepsOf(const Recipe& recipe) {
    Case made(DType::F32);
    recipe(made);
    Progress progress;
    return Session(made.model()).profile(made.inputs, 1, progress);
}

/// The first place where f32 is off, on any instruction set and number of threads; empty if there is none.
std::string faultIn(const Recipe& recipe, double tolerance = 2e-5) {
    const Values expected = resultOf(recipe, DType::F64, {.fuse = false});
    const auto restore = qScopeGuard([] {
        hwy::SetSupportedTargetsForTest(0);
        setThreadCount(0);
    });
    unsigned threads = 0;
    for (const auto target : hwy::SupportedAndGeneratedTargets()) {
        hwy::SetSupportedTargetsForTest(target);
        setThreadCount(3 - threads++ % 3);
        for (const bool fuse : {true, false}) {
            const Values actual = resultOf(recipe, DType::F32, {.fuse = fuse});
            if (actual.size() != expected.size())
                return "the sizes differ";
            for (std::size_t index = 0; index < actual.size(); ++index) {
                const double ours = actual[index];
                const double right = static_cast<float>(expected[index]);
                const bool agrees = std::isfinite(right) ? std::abs(ours - right) <= tolerance * (1 + std::abs(right))
                                                         : ours == right || (std::isnan(ours) && std::isnan(right));
                if (!agrees)
                    return fmt::format("{}, fused {}: {} for {} at {}", hwy::TargetName(target), fuse, ours, right,
                                       index);
            }
        }
    }
    return {};
}

struct Convolution {
    bool transposed;
    std::int64_t groups, channels, filters, kernel, stride, dilation, padBegin, padEnd, length;
    double spike = 0;

    void operator()(Case& graph) const {
        const auto shapeOf = [](const Ints& sizes) { return Shape(sizes.begin(), sizes.end()); };
        const Tensor source = graph.noise(shapeOf({2, groups * channels, length}));
        Values values = valuesOf(source);
        values[length / 2] += spike;
        const Ints weights =
            transposed ? Ints{groups * channels, filters, kernel} : Ints{groups * filters, channels, kernel};
        graph.given("x", tensorOf(graph.dtype, source.shape(), values))
            .weight("w", graph.noise(shapeOf(weights), 0.125))
            .weight("b", graph.noise(shapeOf({groups * filters})))
            .node("other", transposed ? "ConvTranspose" : "Conv", {"x", "w", "b"},
                  {{"group", groups},
                   {"strides", Ints{stride}},
                   {"dilations", Ints{dilation}},
                   {"pads", Ints{padBegin, padEnd}}});
        GraphNode twin = graph.graph.nodes[0];
        graph.node("layer", twin.op, {"x", "w"}, twin.attributes)
            .node("sum", "Add", {"layer", "other"})
            .node("y", "LeakyRelu", {"sum"}, {{"alpha", 0.5F}})
            .output("y");
    }
};

/// An instance norm and Snake as Kokoro spells them, behind a step whose size depends on the data.
Recipe snake(const Shape& shape, const Shape& slopes, std::int64_t axis) {
    return [=](Case& graph) {
        const std::vector<Attribute> along{{"axes", Ints{axis}}};
        graph.given("flat", graph.noise({elementCount(shape)}))
            .given("shape", tensorOf(DType::I64, {shape.size()}, {shape.begin(), shape.end()}))
            .weight("alpha", graph.noise(slopes))
            .weight("two", tensorOf(graph.dtype, {}, {2}))
            .node("x", "Reshape", {"flat", "shape"})
            .node("mean", "ReduceMean", {"x"}, along)
            .node("centred", "Sub", {"x", "mean"})
            .node("squares", "Mul", {"centred", "centred"})
            .node("variance", "ReduceMean", {"squares"}, along)
            .node("padded", "Add", {"variance", "two"})
            .node("deviation", "Sqrt", {"padded"})
            .node("normal", "Div", {"centred", "deviation"})
            .node("angle", "Mul", {"alpha", "normal"})
            .node("sine", "Sin", {"angle"})
            .node("ripple", "Pow", {"sine", "two"})
            .node("size", "Abs", {"alpha"})
            .node("scaled", "Mul", {"size", "ripple"})
            .node("y", "Add", {"normal", "scaled"})
            .output("y");
    };
}

}  // namespace

class SequenceKernelsTest : public QObject {
    Q_OBJECT

private slots:
    void convolutionsAlongOneAxisAgree() {
        std::vector<Convolution> cases{{false, 1, 5, 7, 1, 1, 1, 0, 0, 1},       {false, 2, 3, 19, 12, 6, 1, 3, 1, 251},
                                       {false, 1, 4, 5, 3, 1, 300, 600, 0, 413}, {false, 1, 17, 1, 7, 1, 2, 6, 9, 2101},
                                       {false, 6, 1, 2, 3, 1, 9, 9, 9, 21},      {false, 3, 1, 1, 3, 2, 1, 1, 1, 30},
                                       {true, 1, 17, 5, 16, 8, 1, 4, 4, 61},     {true, 2, 3, 5, 7, 3, 1, 5, 0, 203},
                                       {true, 1, 22, 1, 20, 5, 1, 0, 0, 33},     {true, 5, 2, 3, 3, 2, 2, 1, 0, 19},
                                       {true, 1, 16, 17, 7, 1, 1, 2, 3, 9}};
        for (const Convolution& each : cases)
            QVERIFY_CONTAINS(stepsOf(each)[0].implementation, "1-D");
        for (std::int64_t kernel = 2; kernel <= 13; ++kernel) {
            cases.push_back({false, 1, 17, 19, kernel, 1, kernel % 4 + 1, kernel, 1, kernel == 7 ? 901 : 41});
            QVERIFY_CONTAINS(stepsOf(cases.back())[0].implementation, "Winograd 1-D");
        }
        for (const Convolution& each : cases)
            QCOMPARE(faultIn(each), "");
    }

    void whatIsNotFiniteStaysInItsWindows() {
        QCOMPARE(faultIn(Convolution{false, 1, 16, 16, 3, 1, 1, 1, 1, 40, NAN}), "");
        QCOMPARE(faultIn(Convolution{true, 1, 4, 4, 3, 2, 1, 0, 0, 9, INFINITY}), "");
    }

    void aChainIsOneStepWhateverItsShapes() {
        QCOMPARE(stepsOf(snake({2, 3, 17}, {3, 1}, -1)).size(), 2U);
        for (const Recipe& recipe : {snake({2, 3, 2077}, {3, 1}, -1), snake({5, 19}, {19}, 1), snake({19, 5}, {5}, 0),
                                     snake({40, 3}, {}, -1), snake({21}, {4, 1}, -1), snake({2, 1}, {}, -1)})
            QCOMPARE(faultIn(recipe), "");
    }

    void aChainLeavesItsInputsAndOtherReadersAlone() {
        const auto recipe = [](Case& graph) {
            graph.given("x", graph.noise({3, 17001}))
                .given("row", graph.noise({17001}))
                .integers("one", {1})
                .integers("three", {3})
                .node("a", "Cos", {"x"})
                .node("tail", "Slice", {"a", "one", "three"})
                .node("b", "Mul", {"tail", "row"})
                .node("c", "Tanh", {"b"})
                .node("d", "Neg", {"a"})
                .node("e", "Erf", {"d"})
                .node("f", "ReduceSum", {"e", "one"})
                .output("c")
                .output("f")
                .output("a");
        };
        QCOMPARE(faultIn(recipe, 2e-4), "");
    }

    void functionsHoldOverTheWholeRange() {
        Values values{NAN, INFINITY, -INFINITY, 0, 0.5, -2.5, 3.5, 88, 89, -120, 1e30F, -1e30F};
        for (float size = 1e-6F; size < 1e8F; size *= 1.37F)  // NOLINT(bugprone-float-loop-counter)
            values.insert(values.end(), {size, -size});
        for (const char* op : {"Abs", "Neg", "Reciprocal", "Floor", "Ceil", "Round", "Sin", "Cos", "Erf", "Exp", "Sqrt",
                               "LeakyRelu", "Relu", "Sigmoid", "Tanh", "Elu"}) {
            const auto recipe = [&](Case& graph) {
                graph.given("x", tensorOf(graph.dtype, {values.size()}, values)).node("y", op, {"x"}).output("y");
            };
            const std::string fault = faultIn(recipe, 3e-7);
            QVERIFY2(fault.empty(), fmt::format("{} on {}", op, fault).c_str());
        }
    }

    void aNegativeRealBinHasThePhasePlusPi() {
        const auto recipe = [](Case& graph) {
            graph.given("x", tensorOf(graph.dtype, {1, 4, 1}, {-3, 1, -2, 0}))
                .weight("length", tensorOf(DType::I64, {}, {4}))
                .node("y", "STFT", {"x", "length", "", "length"})
                .output("y");
        };
        const Values bins = resultOf(recipe, DType::F32);
        QCOMPARE(bins.size(), 6U);
        QVERIFY(bins[0] == -4 && bins[1] > 0 && bins[4] == -6 && bins[5] > 0);
        QCOMPARE(faultIn(recipe, 1e-10), "");
    }

    void instanceNormsAgree() {
        const auto recipe = [](Case& graph) {
            graph.given("x", graph.noise({2, 3, 37, 31}))
                .weight("scale", graph.noise({3}))
                .weight("shift", graph.noise({3}))
                .node("y", "InstanceNormalization", {"x", "scale", "shift"})
                .output("y");
        };
        QCOMPARE(faultIn(recipe), "");
    }

    void recurrentLayersAgree() {
        using Kind = std::tuple<const char*, std::uint64_t, std::int64_t, std::uint64_t>;
        for (const auto& [op, blocks, flag, directions] :
             {Kind{"RNN", 1, 0, 2}, {"GRU", 3, 0, 1}, {"GRU", 3, 1, 2}, {"LSTM", 4, 0, 1}, {"LSTM", 4, 1, 2}}) {
            const auto recipe = [&, op = op, blocks = blocks, flag = flag, directions = directions](Case& graph) {
                constexpr std::uint64_t hidden = 37;
                std::vector<Attribute> attributes{
                    {"hidden_size", std::int64_t{hidden}},
                    {"direction", std::string(directions == 2 ? "bidirectional" : "reverse")}};
                if (blocks > 1)
                    attributes.push_back({blocks == 3 ? "linear_before_reset" : "input_forget", flag});
                graph.given("x", graph.noise({6, 5, 11}))
                    .given("lengths", tensorOf(DType::I32, {5}, {6, 0, 3, 6, 1}))
                    .given("state", graph.noise({directions, 5, hidden}))
                    .weight("w", graph.noise({directions, blocks * hidden, 11}))
                    .weight("r", graph.noise({directions, blocks * hidden, hidden}, 0.25))
                    .weight("b", graph.noise({directions, 2 * blocks * hidden}))
                    .node("y", op, {"x", "w", "r", "b", "lengths", "state"}, attributes)
                    .output("y")
                    .output("last");
                graph.graph.nodes[0].outputs.emplace_back("last");
            };
            QCOMPARE(faultIn(recipe), "");
        }
    }
};

QTEST_GUILESS_MAIN(SequenceKernelsTest)
#include "sequence_kernels_test.moc"
