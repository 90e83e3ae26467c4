// Burn's tensor API in the Rust reader, and the sketch that the tracer writes.
#include "core/frontends/rust/source.h"
#include "core/frontends/rust/tensors/tensors.h"
#include "core/frontends/sketch/sketch.h"
#include "core/model/json_tree.h"
#include "core/model/tree.h"
#include "core/runtime/session.h"
#include "tests/support/rust_run.h"
#include "tests/support/support.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

using namespace ember;
using namespace ember::test;

namespace {

using Names = std::vector<std::string>;

const std::string goldens = "tests/fixtures/goldens/operations/";
const SymbolicDim batch = SymbolicDim::symbol("batch");
const SymbolicDim length = SymbolicDim::symbol("length");

/// The judge's model as its build.rs spells it for the release.
rust::ProjectPtr judgeProject(const TempFolder& folder, BurnRelease release) {
    std::string flags;
    for (int minor = 14; minor <= release.minor; ++minor)
        flags += fmt::format(R"("--cfg", "since_0_{}", )", minor);
    std::filesystem::create_directories(folder / "src");
    std::filesystem::create_directories(folder / ".cargo");
    folder.write(".cargo/config.toml", fmt::format("[build]\nrustflags = [{}]\n", flags));
    folder.write("Cargo.toml",
                 fmt::format("[package]\nname = \"model\"\n[dependencies]\nburn = \"{}\"\n", release.text()));
    folder.write("src/lib.rs", "mod later_operations;\nmod operations;\n");
    for (const std::string name : {"operations.rs", "later_operations.rs"}) {
        QString text = QString::fromStdString(readFile(sourceFile("tests/interop/burn/src/models/" + name)));
        if (release.minor >= 22)
            text.replace("<B: Backend, ", "<")
                .remove("<B: Backend>")
                .remove("::<B>")
                .replace("<B, ", "<")
                .remove("<B>");
        folder.write("src/" + name, text.toStdString());
    }
    Progress progress;
    return rust::Project::load(folder.path(), progress);
}

/// A line for each node, with its inputs by position, so that the names of nodes do not count.
Names structureOf(const Graph& graph) {
    std::map<std::string, std::string> sources;
    Names lines;
    for (const GraphNode& node : graph.nodes) {
        std::string line = node.op;
        for (const std::string& input : node.inputs)
            line += ' ' + (sources.contains(input) ? sources.at(input) : input);
        for (const Attribute& attribute : node.attributes)
            line += ' ' + attribute.name;
        for (std::size_t index = 0; index < node.outputs.size(); ++index)
            sources[node.outputs[index]] = fmt::format("{}.{}", lines.size(), index);
        lines.push_back(std::move(line));
    }
    return lines;
}

/// The function `f`, whose `x` is batch × length × 6.
class Body {
public:
    explicit Body(const std::string& body, int minor = 21, Model checkpoint = {})
        : run(fmt::format("use burn::{{prelude::*, tensor::{{*, activation::*}}}};\n"
                          "fn f<B: Backend>(x: Tensor<B, 3>, device: &B::Device) {{\n{}\n}}",
                          body),
              {.release = {minor}, .checkpoint = std::move(checkpoint)}) {}

    rust::Value value(const SymbolicShape& shape = {batch, length, 6}) {
        return run.call("f", {run.input("x", shape), run.interpreter.unknown("a device")});
    }

    /// What it gives, fails with, or waits for.
    std::string outcome() {
        try {
            const rust::Value result = value();
            if (result.tensor() != nullptr)
                return rust::tracedOf(run.interpreter, result).item.describe();
            return result.unknown() != nullptr ? "unknown: " + result.unknown()->why.cause : shown(result);
        } catch (const Failure& failure) {
            return failure.error().cause;
        } catch (const rust::Undecided& open) {
            return "needs " + open.value.describe();
        }
    }

    rust::Trace trace(const SymbolicShape& shape = {batch, length, 6}) {
        run.tracer.output("y", rust::tracedOf(run.interpreter, value(shape)));
        return run.tracer.finish();
    }

    RustRun run;
};

}  // namespace

class RustTensorsTest : public QObject {
    Q_OBJECT

    Progress m_progress;

    std::vector<double> resultOf(const GraphPtr& graph, const Shape& shape) {
        Model model = modelOf({});
        model.graph = graph;
        return valuesOf(runtime::Session(model).run({{"x", counting(shape)}}, m_progress).front().tensor);
    }

private slots:
    void everyOperationAgreesWithBurn_data() {
        QTest::addColumn<QString>("name");
        const NodePtr cases = parseJsonTree(readFile(sourceFile(goldens + "cases.json")));
        for (const Child& each : cases->children)
            QTest::newRow(each.name.c_str()) << QString::fromStdString(each.name);
    }

    /// And so does the sketch of it, which has the same nodes.
    void everyOperationAgreesWithBurn() {
        QFETCH(QString, name);
        const NodePtr golden = nodeAt(parseJsonTree(readFile(sourceFile(goldens + "cases.json"))), name.toStdString());
        const Snapshot tensors = open(sourceFile(goldens + "tensors.safetensors"));
        const std::string call = name.toStdString() + "/0/";
        const Tensor input = tensorAt(*tensors, call + "in/input");
        const TempFolder folder;
        const rust::ProjectPtr project =
            judgeProject(folder, BurnRelease::parse(*textOf(golden->find("release"))).value());
        Model model = *open(sourceFile(*textOf(golden->find("model"))));
        const rust::Reading reading = rust::read(*project, model, {}, m_progress);
        QVERIFY2(!reading.refusal, reading.refusal ? reading.refusal->message().c_str() : "");
        const std::vector<Dimension>& axes = *reading.graph->inputs.front().type.shape;
        QVERIFY(!axes[0].size && !axes[1].size && axes[2].size == 6);
        const sketch::Compiled compiled = sketch::compile(reading.sketch, model, m_progress);
        QVERIFY2(!compiled.mistake, compiled.mistake ? compiled.mistake->message().c_str() : "");
        QCOMPARE(structureOf(*compiled.graph), structureOf(*reading.graph));

        for (const GraphPtr& graph : {reading.graph, compiled.graph}) {
            model.graph = graph;
            const auto outputs = runtime::Session(model).run({{"input", input}}, m_progress);
            QCOMPARE(std::ssize(outputs), std::ranges::count_if(pathsOf(*tensors), [&](const std::string& path) {
                         return path.starts_with(call + "out/");
                     }));
            for (const auto& output : outputs) {
                const std::vector<double> found = valuesOf(output.tensor);
                const std::vector<double> wanted = valuesOf(tensorAt(*tensors, call + "out/" + output.name));
                QVERIFY2(found.size() == wanted.size(), output.name.c_str());
                const double scale =
                    std::abs(std::ranges::max(wanted, {}, [](double value) { return std::abs(value); }));
                for (std::size_t index = 0; index < found.size(); ++index)
                    QVERIFY2(std::abs(found[index] - wanted[index]) <= 1e-4 * scale, output.name.c_str());
            }
        }
    }

    void outcomes_data() {
        QTest::addColumn<QString>("body");
        QTest::addColumn<int>("minor");
        QTest::addColumn<QString>("outcome");
        const auto row = [](const char* body, const char* outcome, int minor = 21) {
            QTest::newRow(body) << body << minor << outcome;
        };
        // Types that a later use tells.
        row("let row = Tensor::ones([6], device).unsqueeze(); x * row.exp()", "f32 batch × length × 6");
        row("let ones = Tensor::ones([2, 3], device).transpose(); let typed: Tensor<B, 2, Int> = ones; typed",
            "i64 3 × 2");
        row("let row = x.clone().sum().unsqueeze(); let _ = x + row.clone(); row.dims()", "[1, 1, 1]");
        row("let [a, b, c, d] = x.unsqueeze().dims(); (a, d)", "(1, 6)");
        row("x.unsqueeze().flatten::<2>(0, 2)", "this needs the rank of what unsqueeze gives");
        row("x.sum_dim(1).squeeze::<2>()", "f32 batch × 6");
        row("x.sum_dim(1).squeeze::<1>()", "needs the size batch");
        row("let wrong: Tensor<B, 2> = x; wrong", "this needs a tensor of 2 axes, and has one of 3");
        row("let mut t = Tensor::ones([1], device); for _ in 0..99 { t = t.clone() + t; } t", "is still open after");
        // Sizes that have to be fixed.
        row("x.chunk(2, 1)", "needs the size length");
        row("x.cumprod(1)", "needs the size length");
        row("x.repeat_dim(1, 2).chunk(2, 1).remove(0)", "f32 batch × length × 6");
        row("x.slice(s![.., -3..])", "f32 batch × ? × 6");
        // Values.
        row("x.sum().into_scalar()", "unknown: into_scalar reads a tensor's values");
        row("x.clone() / (x.sum().into_scalar() as i32)", "unknown: into_scalar reads a tensor's values");
        row("let n = x.clone().int().max().into_scalar(); x.narrow(2, 0, n as usize)", "f32 batch × length × ?");
        row("let n = x.clone().int().max().into_scalar(); if n < 0 { -x } else { x }", "needs the size ?");
        row("(Tensor::<B, 1, Int>::arange(2..5, device) * 2).into_data().to_vec::<i64>().unwrap()", "[4, 6, 8]");
        row("Tensor::<B, 1>::from_floats([[1.0], [2.0, 3.0]], device)", "rows of different lengths");
        row("Tensor::<B, 1>::from_data(TensorData::new(vec![1.0], [2]), device)", "cannot be made of 1 values");
        // What differs between releases and backends.
        row("x.sum_dim(1).squeeze::<2>(1).powf(2.0)", "f32 batch × 6", 9);
        row("x.sum_dim(1).repeat(1, 3) + Tensor::ones([1, 1, 6])", "f32 batch × 3 × 6", 11);
        row("x.unsqueeze_dims::<5>(&[-1, -2])", "f32 batch × length × 6 × 1 × 1", 14);
        row("x.unsqueeze_dims::<5>(&[-2, -1])", "f32 batch × length × 6 × 1 × 1", 16);
        row("glu(x, 2)", "glu of Burn 0.19", 19);
        row("x.chunk(4, 2)", "where 6 is cut into 4 chunks");
        row("x.cast(DType::F16).cast(DType::F32)", "the dtype F16 is not followed");
        row("x.clone() * x.max().into_scalar().elem::<f32>()", "f32 batch × length × 6");
        row("x.clone() * x.max().into_scalar().elem::<i32>()", "unknown: into_scalar reads a tensor's values");
        row("x.int().cast(DType::U8)", "the dtype U8 is not followed");
        row("Tensor::ones([2], (device, DType::I8))", "the dtype I8 is not followed");
    }

    void outcomes() {
        QFETCH(QString, body);
        QFETCH(int, minor);
        QFETCH(QString, outcome);
        QVERIFY_CONTAINS(Body(body.toStdString(), minor).outcome(), outcome.toStdString());
    }

    void theSketchReadsLikeTheSource() {
        Body body("let [rows, length, _] = x.dims();\n"
                  "let unused = x.clone().exp();\n"
                  "let x = relu(x * 0.1f32 + 1).slice([0..rows, 1..length]);\n"
                  "let x = x.clone().mask_fill(x.lower_elem(2), f32::NEG_INFINITY);\n"
                  "softmax(x, 2).reshape([rows * (length - 1), 6])");
        QCOMPARE(body.trace().sketch, "sketch 1\nburn 0.21\ninput x: f32[batch, length, 6]\n\n"
                                      "x = slice_dim(relu(x * 0.1 + 1), 1, 1)\n"
                                      "x = mask_where(x, x < 2, -infinity())\n"
                                      "output y = reshape(softmax(x, 2), [-1, 6])\n");
    }

    void fieldsOfTheCheckpointHideNoWordOfTheSketch() {
        Body body("let relu_ = relu(x); let hidden = relu_.clone().exp(); let exp = hidden.clone() + relu_; "
                  "exp.clone() * exp * hidden",
                  21, modelOf({{"relu.weight", counting({2})}, {"hidden.weight", counting({2})}}));
        const rust::Trace trace = body.trace();
        const sketch::Compiled compiled = sketch::compile(trace.sketch, body.run.checkpoint, m_progress);
        QVERIFY2(!compiled.mistake, trace.sketch.c_str());
        QCOMPARE(structureOf(*compiled.graph), structureOf(*trace.graph));
    }

    void aLongLiteralStillCompiles() {
        Body body("let values: Vec<f32> = (0..12000).map(|index| index as f32).collect();\n"
                  "Tensor::<B, 3>::from_data(TensorData::new(values, [1, 2000, 6]), device) - x");
        const sketch::Compiled compiled = sketch::compile(body.trace().sketch, body.run.checkpoint, m_progress);
        QVERIFY(!compiled.mistake);
        QCOMPARE(resultOf(compiled.graph, {1, 2000, 6}), std::vector<double>(12000));
    }

    void operatorsTieSizes() {
        Body body("x.clone().matmul(Tensor::ones([1, 5, 2], device)) + x.flatten::<2>(1, 2).reshape([0, 10, 2])");
        body.value({batch, length, SymbolicDim::symbol("width")});
        Names ties;
        for (const auto& [one, other] : body.run.tracer.expectations())
            ties.push_back(one.text() + " = " + other.text());
        QCOMPARE(ties, (Names{"width = 5", "length·width = 20", "length = 10"}));
    }

    /// Burn's CPU backends lack this mode. The values are those of PyTorch, which its LibTorch backend calls.
    void nearestExactReadsUnderTheCentre() {
        const auto resized = [](int width) {
            return fmt::format("let options = ops::InterpolateOptions::new(ops::InterpolateMode::NearestExact);\n"
                               "module::interpolate(x.unsqueeze(), options.with_output_size([1, {}]))",
                               width);
        };
        QCOMPARE(resultOf(Body(resized(4), 22).trace({1, 1, 6}).graph, {1, 1, 6}), (std::vector<double>{0, 2, 3, 5}));
        QVERIFY_CONTAINS(attempt([&] { Body(resized(9), 22).trace({1, 1, 6}); }).error().cause,
                         "from 6 to 9 differently");
    }

    void aRandomTensorIsDrawnInTheRun() {
        Body body("Tensor::random(x.shape(), Distribution::Normal(3.0, 0.5), device) + "
                  "x.random_like(Distribution::Bernoulli(0.25))");
        const std::vector<double> values = resultOf(body.trace().graph, {40, 100, 6});
        QVERIFY(std::abs(std::accumulate(values.begin(), values.end(), 0.0) / 24000 - 3.25) < 0.03);
    }

    void aRandomTensorOfAConstructorKeepsOnlyItsShape() {
        RustRun run("use burn::tensor::*;\nfn f(open: usize) -> Tensor<B, 2> { Tensor::random([open, 4], "
                    "Distribution::Default, &d()).exp() * 0.1 }");
        const rust::Value tensor = run.call("f", {rust::unknownValue({.name = "open", .type = {"usize"}})});
        QVERIFY_CONTAINS(tensor.unknown()->why.cause, "is drawn when the model is made");
        QCOMPARE(shown(rust::listValue(rust::shapeOf(run.interpreter, tensor).value())), "[?, 4]");
    }
};

QTEST_GUILESS_MAIN(RustTensorsTest)
#include "rust_tensors_test.moc"
