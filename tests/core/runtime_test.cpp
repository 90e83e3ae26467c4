// What a session promises beyond the right numbers, which conformance_test and tests/interop judge.
#include "core/api/running/comparison.h"
#include "core/api/running/finished_run.h"
#include "core/api/running/inputs.h"
#include "core/base/platform/mapped_file.h"
#include "core/media/scores.h"
#include "core/runtime/activations.h"
#include "tests/support/graphs.h"

#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <thread>

using namespace ember;
using namespace ember::api;
using namespace ember::media;
using namespace ember::runtime;
using namespace ember::test;
using Values = std::vector<double>;

namespace {

Value inputOf(std::string_view axes, ElementType element = ElementType::F32) {
    return GraphBuilder().input("x", axes, element).graph.inputs[0];
}

Tensor noise(const std::string& name, std::string_view axes) {
    return randomInput({name, inputOf(axes).type}, 1);
}

/// A residual block under PyTorch's scope names.
GraphBuilder block(const std::string& secondWeight = "v") {
    const std::vector<Attribute> padded{{"pads", Ints{1, 1, 1, 1}}};
    GraphBuilder builder;
    builder.input("x", "batch,16,8,8")
        .weight("w", noise("w", "16,16,3,3"))
        .weight("v", noise(secondWeight, "16,16,3,3"))
        .node("/body/body.0/Conv", "Conv", {"x", "w"}, padded)
        .node("/body/body.0/Relu", "Relu", {"/body/body.0/Conv"})
        .node("/body/body.1/Conv", "Conv", {"/body/body.0/Relu", "v"}, padded)
        .node("sum", "Add", {"/body/body.1/Conv", "x"})
        .node("y", "Relu", {"sum"})
        .output("y");
    return builder;
}

Inputs blockInputs() {
    return {{"x", noise("x", "1,16,8,8")}};
}

Values firstOutput(const Model& model, const Inputs& inputs, const SessionOptions& options = {}) {
    Progress progress;
    return valuesOf(Session(model, options).run(inputs, progress).at(0).tensor);
}

Error errorOf(const std::function<void()>& work) {
    const Result<> result = attempt(work);
    return result ? Error{.cause = "it succeeded"} : result.error();
}

}  // namespace

class RuntimeTest : public QObject {
    Q_OBJECT

    Progress m_progress;

private slots:
    void missingOperatorsAreListedWithTheirNodes() {
        GraphBuilder builder;
        builder.input("x", "2")
            .node("a", "Frobnicate", {"x"})
            .node("b", "Frobnicate", {"a"})
            .node("c", "Relu", {"b"})
            .output("c");
        builder.graph.nodes[2].domain = "com.example";
        const Error error = errorOf([&] { const Session session(builder.model()); });
        QCOMPARE(error.code, ErrorCode::Unsupported);
        QVERIFY_CONTAINS(error.cause, "Frobnicate (in a, b); com.example.Relu (in c)");
    }

    void wrongInputsNameBothSides() {
        const auto causeFor = [](const Inputs& inputs) {
            return errorOf([&] { firstOutput(block().model(), inputs); }).cause;
        };
        QVERIFY_CONTAINS(causeFor({{"x", counting({1, 16, 8, 8}, DType::F64)}}),
                         "must be f32 batch × 16 × 8 × 8, but f64 1 × 16 × 8 × 8");
        QVERIFY_CONTAINS(causeFor({{"x", counting({3})}}), "but f32 3 was given");
        QVERIFY_CONTAINS(causeFor({}), "no value was given for 'x'");
    }

    void aFaultWhileRunningNamesItsNode() {
        const Model model = GraphBuilder()
                                .input("i", "1", ElementType::I64)
                                .weight("table", counting({3}))
                                .node("pick", "Gather", {"table", "i"})
                                .output("pick")
                                .model();
        const Error error = errorOf([&] { firstOutput(model, {{"i", tensorOf(DType::I64, {1}, {3})}}); });
        QCOMPARE(error.place, "node 'pick' (Gather)");
        QVERIFY_CONTAINS(error.cause, "index 3 lies outside an axis of 3");
    }

    void aChangedFileOfAnyWeightOrInputFails() {
        const TempFolder folder;
        const Tensor mapped(DType::F32, {1}, mapFile(folder.write("bytes", "four")));
        const auto modelWith = [](const Tensor& small) {
            GraphBuilder builder;
            builder.input("x", "1").weight("large", counting({8})).weight("small", small);
            return builder.node("y", "Sum", {"x", "large", "small"}).output("y").model();
        };
        Session ofWeight(modelWith(mapped));
        Session ofInput(modelWith(counting({1})));
        Session ofConstant(GraphBuilder().node("y", "Constant", {}, {{"value", mapped}}).output("y").model());
        ofWeight.run({{"x", counting({1})}}, m_progress);
        ofConstant.run({}, m_progress);
        std::filesystem::resize_file(folder / "bytes", 2);
        QCOMPARE(errorOf([&] { ofConstant.run({}, m_progress); }).code, ErrorCode::FileChanged);
        QCOMPARE(errorOf([&] { ofWeight.run({{"x", counting({1})}}, m_progress); }).code, ErrorCode::FileChanged);
        QCOMPARE(errorOf([&] { surveyActivations(ofInput, {{"x", mapped}}, m_progress); }).code,
                 ErrorCode::FileChanged);
    }

    void aScalarWindowIsRefused() {
        GraphBuilder builder;
        builder.input("x", "1,8,1").integers("four", {4}).weight("window", counting({}));
        builder.node("y", "STFT", {"x", "four", "window", "four"}).output("y");
        QCOMPARE(errorOf([&] { firstOutput(builder.model(), {{"x", counting({1, 8, 1})}}); }).code,
                 ErrorCode::InvalidArgument);
    }

    void theFirstScanIgnoresLaterAttributes() {
        const GraphPtr body = GraphBuilder().input("row", "3").output("row").shared();
        GraphBuilder builder;
        builder.graph.opsets = {{"", 8}};
        builder.input("x", "1,2,3")
            .node("y", "Scan", {"", "x"},
                  {{"body", body}, {"num_scan_inputs", std::int64_t{1}}, {"scan_input_axes", Ints{1}}});
        QCOMPARE(firstOutput(builder.output("y").model(), {{"x", counting({1, 2, 3})}}), (Values{0, 1, 2, 3, 4, 5}));
    }

    void aRunThatWouldNotFitIsRefused() {
        const Model huge = GraphBuilder()
                               .input("x", "1")
                               .integers("shape", {1e6, 1e6, 100})
                               .node("y", "Expand", {"x", "shape"})
                               .output("y")
                               .model();
        QCOMPARE(errorOf([&] { firstOutput(huge, {{"x", counting({1})}}); }).code, ErrorCode::LimitExceeded);
        QCOMPARE(errorOf([] { firstOutput(block().model(), blockInputs(), {.memoryLimit = 4096}); }).code,
                 ErrorCode::LimitExceeded);
    }

    void anEndlessLoopCanBeCancelled() {
        const GraphPtr body = GraphBuilder()
                                  .input("turn", "", ElementType::I64)
                                  .input("going", "", ElementType::Bool)
                                  .input("state", "1")
                                  .output("going")
                                  .output("state")
                                  .shared();
        Session session(
            GraphBuilder().input("x", "1").node("y", "Loop", {"", "", "x"}, {{"body", body}}).output("y").model());
        Progress progress;
        const std::jthread canceller([&] {
            while (progress.task() != "Running" && !progress.isCancelled())
                std::this_thread::yield();
            progress.cancel();
        });
        const ErrorCode code = errorOf([&] { session.run({{"x", counting({1})}}, progress); }).code;
        progress.cancel();
        QCOMPARE(code, ErrorCode::Cancelled);
    }

    void fusionKeepsTheResultAndTheInputs() {
        Session session(block().model());
        const Inputs inputs = blockInputs();
        const std::vector<StepProfile> steps = session.profile(inputs, 1, m_progress);
        QCOMPARE(steps.size(), 2U);
        QCOMPARE(steps[1].operation, "Conv + Add + Relu");
        QCOMPARE(steps[1].nodes, (std::vector<std::size_t>{2, 3, 4}));
        QCOMPARE(steps[1].implementation, "built-in packed product");
        const Tensor fused = session.run(inputs, m_progress)[0].tensor;
        session.run({{"x", noise("other", "2,16,8,8")}}, m_progress);
        const Tensor unfused = Session(block().model(), {.fuse = false}).run(blockInputs(), m_progress)[0].tensor;
        QVERIFY(differenceOf(unfused, fused, {}, m_progress).relL2 < 1e-5);
        QCOMPARE(valuesOf(inputs.at("x")), valuesOf(blockInputs().at("x")));
    }

    void aScaleThatFollowsTheShapeRepacksNoWeight() {
        GraphBuilder builder;
        builder.input("x", "length,2").weight("w", counting({2, 2})).node("count", "Size", {"x"});
        builder.node("n", "Cast", {"count"}, {{"to", idOf(ElementType::F32)}}).node("product", "MatMul", {"x", "w"});
        builder.node("shifted", "Add", {"product", "n"}).node("y", "Mul", {"shifted", "n"}).output("y");
        Session session(builder.model());
        for (const std::uint64_t length : {1, 2, 3}) {
            const Tensor y = session.run({{"x", counting({length, 2})}}, m_progress)[0].tensor;
            QCOMPARE(valuesOf(y)[0], (2 + 2.0 * length) * 2 * length);
            QCOMPARE(session.packedWeightCount(), 1U);
        }
    }

    void newShapesRepackNoWeight() {
        const std::vector<Attribute> padded{{"pads", Ints{1, 1, 1, 1}}};
        const GraphPtr branch = GraphBuilder()
                                    .node("turned", "Transpose", {"w"})
                                    .node("inner", "MatMul", {"rows", "turned"})
                                    .output("inner")
                                    .shared();
        GraphBuilder builder;
        builder.input("x", "batch,32,length,32")
            .weight("filters", noise("filters", "32,32,3,3"))
            .weight("points", noise("points", "32,32,1,1"))
            .weight("w", noise("w", "32,96"))
            .weight("bias", noise("bias", "96"))
            .weight("yes", tensorOf(DType::Bool, {}, {1}))
            .node("wide", "Conv", {"x", "filters"}, padded)
            .node("narrow", "Conv", {"wide", "points"})
            .node("product", "MatMul", {"narrow", "w"})
            .node("rows", "Add", {"product", "bias"})
            .node("y", "If", {"yes"}, {{"then_branch", branch}, {"else_branch", branch}})
            .output("y");
        for (const Arithmetic arithmetic : {Arithmetic::F32, Arithmetic::BF16, Arithmetic::SimulatedBF16}) {
            Session session(builder.model(), {.arithmetic = arithmetic});
            QCOMPARE(session.packedWeightCount(), 0U);
            for (const char* axes :
                 {"1,32,32,32", "1,32,33,32", "3,32,7,32", "1,32,1,32", "2,32,40,32", "1,32,32,32"}) {
                const Inputs inputs{{"x", noise("x", axes)}};
                const Tensor result = session.run(inputs, m_progress)[0].tensor;
                QCOMPARE(session.packedWeightCount(), 4U);
                const Tensor fresh =
                    Session(builder.model(), {.arithmetic = arithmetic}).run(inputs, m_progress)[0].tensor;
                QVERIFY(differenceOf(fresh, result, {}, m_progress).relL2 <
                        (arithmetic == Arithmetic::F32 ? 1e-4 : 1e-2));
            }
        }
    }

    void anInputGivenInPlaceOfItsDefaultIsNoWeight() {
        GraphBuilder builder;
        builder.input("x", "1,1").input("w", "1,1").weight("w", tensorOf(DType::F32, {1, 1}, {2}));
        Session session(builder.node("v", "Neg", {"w"}).node("y", "MatMul", {"x", "v"}).output("y").model());
        const Tensor three = tensorOf(DType::F32, {1, 1}, {3});
        QCOMPARE(valuesOf(session.run({{"x", three}}, m_progress)[0].tensor), Values{-6});
        QCOMPARE(valuesOf(session.run({{"x", three}, {"w", three}}, m_progress)[0].tensor), Values{-9});
        QCOMPARE(valuesOf(session.run({{"x", three}}, m_progress)[0].tensor), Values{-6});
    }

    void fusedKernelsAgreeWithTheUnfusedOnEveryInstructionSet() {
        GraphBuilder builder;
        builder.input("x", "1,32,27,29")
            .weight("w", noise("w", "32,32,3,3"))
            .weight("factor", tensorOf(DType::F32, {}, {1e-3}))
            .node("large", "Conv", {"x", "w"}, {{"pads", Ints{1, 1, 1, 1}}})
            .node("sum", "Add", {"large", "x"})
            .node("pooled", "AveragePool", {"sum"}, {{"kernel_shape", Ints{11, 11}}})
            .node("small", "Conv", {"pooled", "w"})
            .node("keys", "Transpose", {"small"}, {{"perm", Ints{0, 1, 3, 2}}})
            .node("scores", "MatMul", {"small", "keys"})
            .node("scaled", "Mul", {"scores", "factor"})
            .node("weights", "Softmax", {"scaled"})
            .node("y", "MatMul", {"weights", "small"})
            .output("y");
        const Inputs inputs{{"x", noise("x", "1,32,27,29")}};
        const Tensor unfused = Session(builder.model(), {.fuse = false}).run(inputs, m_progress)[0].tensor;
        const auto restore = qScopeGuard([] { hwy::SetSupportedTargetsForTest(0); });
        for (const auto target : hwy::SupportedAndGeneratedTargets()) {
            hwy::SetSupportedTargetsForTest(target);
            Session session(builder.model());
            const std::vector<StepProfile> steps = session.profile(inputs, 1, m_progress);
            QCOMPARE(steps.size(), 4U);
            QVERIFY_CONTAINS(steps[0].implementation, "Winograd 4");
            QVERIFY_CONTAINS(steps[2].implementation, "Winograd 2");
            const Difference difference =
                differenceOf(unfused, session.run(inputs, m_progress)[0].tensor, {}, m_progress);
            QVERIFY2(difference.nonFinite == 0 && difference.relL2 < 1e-4, hwy::TargetName(target));
        }
    }

    void aFusedReluDoesNotHideNan() {
        Values values(std::size_t{16} * 64, 1);
        values[0] = NAN;
        const Inputs inputs{{"x", tensorOf(DType::F32, {1, 16, 8, 8}, values)}};
        const Values output = firstOutput(block().model(), inputs);
        QVERIFY(std::isnan(output.front()));
        QVERIFY(!std::isnan(output.back()));
        Session session(block().model());
        QCOMPARE(firstNan(surveyActivations(session, inputs, m_progress))->node, 0U);
    }

    void randomOperatorsFollowTheSeed() {
        const Model model = GraphBuilder()
                                .node("y", "RandomNormal", {}, {{"shape", Ints{4000}}, {"mean", 3.0F}, {"scale", 2.0F}})
                                .output("y")
                                .model();
        const Values drawn = firstOutput(model, {}, {.seed = 5});
        QCOMPARE(firstOutput(model, {}, {.seed = 5}), drawn);
        QVERIFY(firstOutput(model, {}, {.seed = 6}) != drawn);
        const Statistics moments = statisticsOf(tensorOf(DType::F64, {4000}, drawn), m_progress);
        QVERIFY(std::abs(moments.mean - 3) < 0.15 && std::abs(moments.std - 2) < 0.15);
        const Model coin = GraphBuilder()
                               .weight("p", tensorOf(DType::F32, {4000}, Values(4000, 0.25)))
                               .node("y", "Bernoulli", {"p"})
                               .output("y")
                               .model();
        QVERIFY(std::abs(std::ranges::count(firstOutput(coin, {}), 1) - 1000) < 120);
    }

    void gemmIgnoresACWhoseBetaIsZero() {
        for (const bool fuses : {false, true}) {
            GraphBuilder builder;
            builder.input("x", "1,2")
                .weight("w", counting({2, 2}))
                .weight("c", tensorOf(DType::F32, {2}, {NAN, INFINITY}));
            builder.node("p", "Gemm", {"x", "w", "c"}, {{"alpha", 2.0F}, {"beta", 0.0F}})
                .node("y", "Relu", {"p"})
                .output("y");
            QCOMPARE(firstOutput(builder.model(), {{"x", counting({1, 2})}}, {.fuse = fuses}), (Values{4, 6}));
        }
    }

    void nanIsQuantisedToTheLeastCode() {
        for (const auto& [dtype, least, most] : {std::tuple{DType::I8, -128.0, 127.0}, {DType::U8, 0.0, 255.0}}) {
            GraphBuilder builder;
            builder.input("x", "3")
                .weight("step", tensorOf(DType::F32, {}, {1}))
                .weight("zero", tensorOf(dtype, {}, {3}));
            builder.node("y", "QuantizeLinear", {"x", "step", "zero"}).output("y");
            QCOMPARE(firstOutput(builder.model(), {{"x", tensorOf(DType::F32, {3}, {NAN, INFINITY, 1})}}),
                     (Values{least, most, 4}));
        }
    }

    void aSharedAxisTakesItsSizeFromTheInputsThatHaveData() {
        const auto named = [](const char* name, std::string_view axes) {
            return Value{name, inputOf(axes, ElementType::I64).type};
        };
        for (const InputSource& ids : {InputSource{named("ids", "batch,length"), "1 2 3 4 5 6"},
                                       {named("ids", "batch,length"), "[[1, 2, 3], [4, 5, 6]]"},
                                       {named("ids", "batch,length"), counting({2, 3}, DType::I64)}}) {
            const Inputs inputs = inputsFrom({{named("a_mask", "batch,length"), "1"},
                                              {named("a_noise", "length")},
                                              ids,
                                              {named("rows", "batch"), "7 8"}},
                                             {}, 0);
            QCOMPARE(inputs.at("ids").shape(), (Shape{2, 3}));
            QCOMPARE(inputs.at("a_mask").shape(), (Shape{2, 3}));
            QCOMPARE(inputs.at("a_noise").shape(), Shape{3});
        }
    }

    void aFailureNamesTheAxisOnWhichInputsDisagree() {
        GraphBuilder builder;
        builder.input("a", "n").input("b", "n").node("y", "Add", {"a", "b"}).output("y");
        const Error error =
            errorOf([&] { firstOutput(builder.model(), {{"a", counting({5})}, {"b", counting({3})}}); });
        QVERIFY_CONTAINS(error.cause, "the axis 'n' is 5 in 'a' and 3 in 'b'");
    }

    void bf16FallsBackOrRounds() {
        Session exact(block().model());
        Session asked(block().model(), {.arithmetic = Arithmetic::BF16});
        QCOMPARE(asked.options().arithmetic, processorHasBF16() ? Arithmetic::BF16 : Arithmetic::SimulatedBF16);
        QCOMPARE(asked.notes().empty(), processorHasBF16());
        Session simulated(block().model(), {.arithmetic = Arithmetic::SimulatedBF16});
        const double error = compareRuns(simulated, exact, blockInputs(), defaultRunTolerance, m_progress)
                                 .values.back()
                                 .difference->relL2;
        QVERIFY(error > 1e-4 && error < 2e-2);
    }

    void activationsStayWithinTheirBudget() {
        const auto session = std::make_shared<Session>(block().model());
        constexpr std::uint64_t budget = 9000;
        ActivationCache cache(session, blockInputs(), budget);
        for (const NamedTensor& each : recordActivations(*session, blockInputs(), m_progress)) {
            QCOMPARE(valuesOf(cache.valueOf(each.name, m_progress)), valuesOf(each.tensor));
            QVERIFY(cache.bytesHeld() > 0 && cache.bytesHeld() <= budget);
        }
        QCOMPARE(errorOf([&] { cache.valueOf("absent", m_progress); }).code, ErrorCode::NotFound);
    }

    void comparingFindsTheFirstDivergence() {
        Session session(block().model());
        Session changed(block("other").model());
        QCOMPARE(compareRuns(session, changed, blockInputs(), defaultRunTolerance, m_progress).firstDivergence()->name,
                 "/body/body.1/Conv");
        const std::vector<NamedTensor> values = recordActivations(changed, blockInputs(), m_progress);
        const Model saved =
            modelOf({{"body.0", values[1].tensor}, {"body.1", values[2].tensor}, {"stray", counting({1})}});
        const api::ComparedRuns comparison =
            compareWithSaved(session, blockInputs(), saved, defaultRunTolerance, m_progress);
        QCOMPARE(comparison.values.at(0).name, "/body/body.0/Relu");
        QCOMPARE(comparison.firstDivergence()->otherName, "body.1");
        QCOMPARE(comparison.unmatched, Names{"stray"});
    }

    void textBecomesATensor() {
        QCOMPARE(inputFromText("1, 2 3,4", inputOf("batch,2")).shape(), (Shape{2, 2}));
        QCOMPARE(inputFromText("[[1], [2], [3]]", inputOf("?,?")).shape(), (Shape{3, 1}));
        QCOMPARE(valuesOf(inputFromText("true", inputOf("n", ElementType::Bool), {{"n", 2}})), (Values{1, 1}));
        QCOMPARE(inputFromText("9007199254740993", inputOf("1", ElementType::I64)).elementText(0), "9007199254740993");
        for (const char* bad : {"", "1 2 3", "[[1], [2, 3]]", "[1, [2]]", "[1, 2", "1.5", "300", "-1", "one"})
            QVERIFY2(errorOf([&] { inputFromText(bad, inputOf("2", ElementType::U8)); }).code ==
                         ErrorCode::InvalidArgument,
                     bad);
    }

    void picturesAreFittedAndNormalised() {
        const Picture redBlue{2, 1, 3, {255, 0, 0, 0, 0, 255}};
        const Tensor planes =
            inputFromPicture(redBlue, inputOf("2,3,?,?"), {.bgr = true, .normalisation = "symmetric"});
        QCOMPARE(planes.shape(), (Shape{2, 3, 1, 2}));
        QCOMPARE(valuesOf(planes), (Values{-1, 1, -1, -1, 1, -1, -1, 1, -1, -1, 1, -1}));
        const Picture bar{3, 1, 1, {10, 20, 30}};
        const Value square = inputOf("1,3,3,1", ElementType::U8);
        QCOMPARE(fitted(bar, {1, false, 3, 3}, {.fit = ImageOptions::Fit::Pad}).pixels,
                 (std::vector<std::uint8_t>{0, 0, 0, 10, 20, 30, 0, 0, 0}));
        QCOMPARE(fitted(bar, {1, false, 1, 1}, {.fit = ImageOptions::Fit::Crop, .invert = true}).pixels.at(0), 235);
        QCOMPARE(valuesOf(inputFromPicture(bar, square, {})), (Values{10, 20, 30, 10, 20, 30, 10, 20, 30}));
        QVERIFY(imageLayoutOf(inputOf("batch,784").type) &&
                !imageLayoutOf(inputOf("batch,tokens", ElementType::I64).type));
    }

    void scoresAreRankedAndLabelled() {
        const TempFolder folder;
        const Names labels = readLabels(folder.write("config.json", R"({"id2label": {"2": "c", "0": "a"}})"));
        QCOMPARE(labels, (Names{"a", "", "c"}));
        QCOMPARE(readLabels(folder.write("labels.txt", "a b\r\nc\r\n")), (Names{"a b", "c"}));
        const std::vector<Score> top = topScores(tensorOf(DType::F64, {1, 3}, {0, 0, std::log(2.0)}), 2, labels);
        QCOMPARE(top.at(0).label, "c");
        QCOMPARE(top.at(0).probability, 0.5);
        QCOMPARE(top.at(1).index, 0U);
        QCOMPARE(topScores(counting({3}), 3, {"cat", "dog"}).back().label, "");
        QCOMPARE(topScores(tensorOf(DType::F64, {2}, {0.25, 0.75}), 1).at(0).probability, 0.75);
    }
};

QTEST_GUILESS_MAIN(RuntimeTest)
#include "runtime_test.moc"
