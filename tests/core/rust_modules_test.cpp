// Burn's modules in the Rust reader, and loading a checkpoint into them.
#include "core/frontends/rust/modules/loading.h"
#include "core/frontends/rust/source.h"
#include "core/model/json_tree.h"
#include "core/model/tree.h"
#include "core/runtime/session.h"
#include "tests/support/rust_run.h"
#include "tests/support/support.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

using namespace ember;
using namespace ember::test;

namespace {

const std::string goldens = "tests/fixtures/goldens/modules/";

/// A model of tests/interop/burn as its build.rs spells it for the release.
std::string judgeSource(const std::string& model, BurnRelease release) {
    QString text = QString::fromStdString(readFile(sourceFile("tests/interop/burn/src/models/" + model + ".rs")));
    text.replace("use super::BatchNorm;", "");
    if (release.minor <= 13)
        text.replace("[Linear<B>; 2]", "(Linear<B>, Linear<B>)");
    if (release.minor >= 22)
        text.replace("<B: Backend, ", "<").remove("<B: Backend>").remove("::<B>").replace("<B, ", "<").remove("<B>");
    return text.toStdString();
}

rust::ProjectPtr layOut(const TempFolder& folder, const std::string& source, BurnRelease release) {
    std::string flags;
    for (int minor = 14; minor <= release.minor; ++minor)
        flags += fmt::format(R"("--cfg", "since_0_{}", )", minor);
    std::filesystem::create_directories(folder / "src");
    std::filesystem::create_directories(folder / ".cargo");
    folder.write(".cargo/config.toml", fmt::format("[build]\nrustflags = [{}]\n", flags));
    folder.write("Cargo.toml",
                 fmt::format("[package]\nname = \"model\"\n[dependencies]\nburn = \"{}\"\n", release.text()));
    folder.write("src/lib.rs", source);
    Progress progress;
    return rust::Project::load(folder.path(), progress);
}

const std::string prelude = "use burn::{module::*, nn::*, nn::conv::*, nn::transformer::*, prelude::*};\n";

/// A struct M of these fields, which `build` makes with a `device` and an unknown `open`.
class Built {
public:
    Built(const std::string& fields, const std::string& values, Model checkpoint, const std::string& more = {},
          BurnRelease release = {21})
        : run(fmt::format("{}#[derive(Module)] struct M<B: Backend> {{ {} }}\n"
                          "fn build<B: Backend>(device: &B::Device, open: usize) -> M<B> {{\n M {{ {} }}\n}}\n{}",
                          prelude, fields, values, more),
              {.release = release, .checkpoint = std::move(checkpoint)}),
          loaded(rust::load(run.interpreter,
                            run.call("build", {run.interpreter.unknown("a device"),
                                               rust::unknownValue({.name = "open", .type = {"usize"}})}),
                            run.checkpoint)) {}

    std::string difference() const { return loaded.difference ? loaded.difference->cause : ""; }
    /// What the function `forward` gives for the model and an input.
    std::string forward(const SymbolicShape& shape) {
        try {
            const rust::Value result = run.call("forward", {loaded.model, run.input("x", shape)});
            return result.unknown() != nullptr ? result.unknown()->why.cause : shown(result);
        } catch (const Failure& failure) {
            return failure.error().cause;
        }
    }

    RustRun run;
    rust::Loaded loaded;
};

Model linearAt(const std::string& path, const Shape& shape = {3, 2}) {
    return modelOf({{path + ".weight", counting(shape)}, {path + ".bias", counting({shape.back()})}});
}

const std::string linear = "LinearConfig::new(3, 2).init(device)";

}  // namespace

class RustModulesTest : public QObject {
    Q_OBJECT

    Progress m_progress;

private slots:
    void modelsAgreeWithBurn_data() {
        QTest::addColumn<QString>("name");
        const NodePtr cases = parseJsonTree(readFile(sourceFile(goldens + "cases.json")));
        for (const Child& each : cases->children)
            QTest::newRow(each.name.c_str()) << QString::fromStdString(each.name);
    }

    void modelsAgreeWithBurn() {
        QFETCH(QString, name);
        const NodePtr golden = nodeAt(parseJsonTree(readFile(sourceFile(goldens + "cases.json"))), name.toStdString());
        const BurnRelease release = BurnRelease::parse(*textOf(golden->find("release"))).value();
        const Snapshot tensors = open(sourceFile(goldens + "tensors.safetensors"));
        const std::string call = name.toStdString() + "/0/";
        const Tensor input = tensorAt(*tensors, call + "in/input");

        const TempFolder folder;
        const rust::ProjectPtr project = layOut(folder, judgeSource(*textOf(golden->find("source")), release), release);
        Model model = *open(sourceFile(*textOf(golden->find("model"))));
        const rust::Reading reading =
            rust::read(*project, model, {.inputShapes = {{"input", input.shape()}}}, m_progress);
        QVERIFY2(!reading.refusal, reading.refusal ? reading.refusal->message().c_str() : "");
        model.graph = reading.graph;
        const auto outputs = runtime::Session(model).run({{"input", input}}, m_progress);
        QCOMPARE(std::ssize(outputs), std::ranges::count_if(pathsOf(*tensors), [&](const std::string& path) {
                     return path.starts_with(call + "out/");
                 }));
        for (const auto& output : outputs) {
            const std::vector<double> found = valuesOf(output.tensor);
            // An output that has the name of a weight gets a number.
            const std::string plain = output.name.substr(0, output.name.size() - (output.name.ends_with("_1") ? 2 : 0));
            const std::vector<double> wanted = valuesOf(tensorAt(*tensors, fmt::format("{}out/{}", call, plain)));
            QCOMPARE(found.size(), wanted.size());
            const double scale = std::abs(std::ranges::max(wanted, {}, [](double value) { return std::abs(value); }));
            for (std::size_t index = 0; index < found.size(); ++index)
                QVERIFY2(std::abs(found[index] - wanted[index]) <= 1e-4 * scale, output.name.c_str());
        }
    }

    void theFirstDifferenceHasBothSides_data() {
        QTest::addColumn<QString>("fields");
        QTest::addColumn<QString>("values");
        QTest::addColumn<QString>("path");
        QTest::addColumn<QString>("cause");
        const auto row = [](const char* fields, const std::string& values, const char* path, const char* cause) {
            QTest::newRow(*cause != 0 ? cause : path) << fields << QString::fromStdString(values) << path << cause;
        };
        row("a: Linear<B>", "a: " + linear, "a", "");
        row("a: Linear<B>", "a: LinearConfig::new(4, 2).init(device)", "a",
            "'a.weight' is 4 × 2 in the source and 3 × 2 in the checkpoint");
        row("a: Linear<B>", "a: LinearConfig::new(open, 5).init(device)", "a",
            "'a.weight' is open × 5 in the source and 3 × 2 in the checkpoint");
        row("a: Linear<B>", "a: LinearConfig::new(3, 2).with_layout(LinearLayout::Col).init(device)", "a",
            "'a.weight' is 2 × 3 in the source and 3 × 2 in the checkpoint");
        row("a: Linear<B>", "a: LinearConfig::new(3, 2).with_bias(false).init(device)", "a",
            "the checkpoint has 'a.bias', and in the source 'a.bias' is None");
        row("b: Linear<B>", "b: " + linear, "a", "the source has 'b.weight', and the checkpoint does not");
        row("b: Relu", "b: Relu", "a", "the checkpoint has 'a.weight', and the source's M has no field 'a'");
        row("a: Vec<Linear<B>>", "a: vec![" + linear + "; 2]", "a.0",
            "'a' has 2 entries in the source and 1 in the checkpoint");
        row("a: Vec<Linear<B>>", "a: vec![" + linear + "]", "a.2",
            "'a' has 1 entry in the source and 3 in the checkpoint");
        row("a: (Relu, Linear<B>, Relu)", "a: (Relu, " + linear + ", Relu)", "a.1", "");
        row("a: Tensor<B, 1>", "a: Tensor::zeros([2], device)", "a",
            "the checkpoint has 'a.weight', and in the source 'a' is a Tensor and no Param, so it is not saved");
        row("#[module(skip)] a: Linear<B>", "a: " + linear, "a",
            "the checkpoint has 'a.weight', and in the source 'a' is skipped");
        row("a: E<B>", "a: E::One(" + linear + ")", "a.One", "");
        row("a: E<B>", "a: E::One(" + linear + ")", "a.Two",
            "'a' is E::One in the source and E::Two in the checkpoint");
        row("plain: E<B>", "plain: E::One(" + linear + ")", "plain", "");
        row("foreign: Linear<B>", "foreign: other::layer()", "foreign", "");
    }

    void theFirstDifferenceHasBothSides() {
        QFETCH(QString, fields);
        QFETCH(QString, values);
        QFETCH(QString, path);
        QFETCH(QString, cause);
        const Built built(fields.toStdString(), values.toStdString(), linearAt(path.toStdString()),
                          "#[derive(Module)] enum E<B: Backend> { One(Linear<B>), Two(Linear<B>) }");
        QCOMPARE(built.difference(), cause.toStdString());
        if (built.loaded.difference)
            QCOMPARE(built.loaded.difference->span.value().line, 4);
    }

    void openSizesAreReportedAndNeverDemanded() {
        const Built built("a: Linear<B>, b: Dropout",
                          "a: LinearConfig::new(open, 2).with_initializer(other::any()).init(device), "
                          "b: DropoutConfig::new(other::rate()).init()",
                          linearAt("a"));
        QCOMPARE(built.difference(), "");
        QCOMPARE(built.loaded.agreeing, 2);
        QCOMPARE(built.loaded.sizes.size(), 1);
        QCOMPARE(built.loaded.sizes.front().first.unknown()->name, "open");
        QCOMPARE(built.loaded.sizes.front().second, 3);
    }

    void aMissingBiasNamesItsRemedy() {
        const Built built("a: Linear<B>", "a: " + linear, modelOf({{"a.weight", counting({3, 2})}}));
        QCOMPARE(built.difference(), "'a.bias' is Some in the source and None in the checkpoint");
        QVERIFY_CONTAINS(built.loaded.difference->remedy, "with_bias(false)");
    }

    void aSquareMatrixInPyTorchsLayoutIsRefused() {
        Model model = linearAt("a", {2, 2});
        model.layout = Layout::PyTorch;
        QVERIFY_CONTAINS(Built("a: Linear<B>", "a: LinearConfig::new(2, 2).init(device)", model).difference(),
                         "PyTorch's layout");
    }

    void aValueReadBeforeLoadingIsUnknown() {
        Built built("a: Linear<B>, copy: Tensor<B, 2>", "a: " + linear + ", copy: " + linear + ".weight.val()",
                    linearAt("a"),
                    "fn forward<B: Backend>(m: M<B>, x: Tensor<B, 2>) -> Tensor<B, 2> { x.matmul(m.copy) }");
        QVERIFY_CONTAINS(built.forward({5, 3}), "no value from the checkpoint");
    }

    void whatCannotBeFollowedIsRefused_data() {
        QTest::addColumn<QString>("body");
        QTest::addColumn<QString>("result");
        const auto row = [](const char* body, const char* result) { QTest::newRow(body) << body << result; };
        row("m.a.forward(x)", "f32 1 × 4 × 2");
        row("LinearConfig::new(3, 2).init(&x.device()).forward(x)", "no value from the checkpoint");
        row("m.load_record(other::record()).a.forward(x)", "changes a module's parameters");
        row("LstmConfig::new(3, 2, true).init(&x.device()).forward(x, None).0", "does not have its own parameters");
    }

    void whatCannotBeFollowedIsRefused() {
        QFETCH(QString, body);
        QFETCH(QString, result);
        Built built("a: Linear<B>", "a: " + linear, linearAt("a"),
                    "fn forward<B: Backend>(m: M<B>, x: Tensor<B, 3>) -> Tensor<B, 3> { " + body.toStdString() + " }");
        QVERIFY_CONTAINS(built.forward({1, 4, 3}), result.toStdString());
    }

    void aGateMayLackOneOfItsBiases() {
        Built built("r: Rnn<B>",
                    "r: { let mut r = RnnConfig::new(2, 2, true).init(device); r.gate.input_transform.bias = None; r }",
                    modelOf({{"r.gate.input_transform.weight", counting({2, 2})},
                             {"r.gate.hidden_transform.weight", counting({2, 2})},
                             {"r.gate.hidden_transform.bias", counting({2})}}),
                    "fn forward<B: Backend>(m: M<B>, x: Tensor<B, 3>) -> Tensor<B, 3> { m.r.forward(x, None).0 }");
        const rust::Value result = built.run.call("forward", {built.loaded.model, built.run.input("x", {1, 1, 2})});
        built.run.tracer.output("y", result.tensor()->traced);
        Model model = built.run.checkpoint;
        model.graph = built.run.tracer.finish().graph;
        const auto outputs = runtime::Session(model).run({{"x", counting({1, 1, 2})}}, m_progress);
        QVERIFY(std::abs(valuesOf(outputs.front().tensor).back() - std::tanh(3.0 + 1.0)) < 1e-6);
    }

    void factsHaveTheSettingsOfSketches() {
        const Built built(
            "a: Conv1d<B>, pool: pool::MaxPool1d",
            "a: Conv1dConfig::new(2, 3, 5).with_stride(2).with_padding(PaddingConfig1d::Same).init(device), "
            "pool: pool::MaxPool1dConfig::new(3).init()",
            modelOf({{"a.weight", counting({3, 2, 5})}, {"a.bias", counting({3})}}));
        const auto facts = rust::factsOf(built.loaded.model);
        QCOMPARE(facts.at("").type, "M");
        QCOMPARE(facts.at("a").type, "Conv1d");
        QCOMPARE(facts.at("a").settings.at("stride"), "2");
        QCOMPARE(facts.at("a").settings.at("padding"), "same");
        QCOMPARE(facts.at("pool").settings.at("stride"), "3");

        const Built encoder("e: TransformerEncoder<B>",
                            "e: TransformerEncoderConfig::new(6, 8, 3, 1).with_norm_first(true).init(device)", Model());
        const auto settings = rust::factsOf(encoder.loaded.model).at("e").settings;
        QCOMPARE(settings.at("heads"), "3");
        QCOMPARE(settings.at("norm_first"), "true");
        QCOMPARE(settings.at("activation"), "gelu");
    }

    void namesAloneRuleOutMostTypes() {
        RustRun run(prelude +
                    "#[derive(Module)] struct Fits<B: Backend> { a: Linear<B>, b: Option<Linear<B>>, c: Relu }\n"
                    "#[derive(Module)] struct Lacks<B: Backend> { b: Linear<B> }\n"
                    "#[derive(Module)] struct Wants<B: Backend> { a: Linear<B>, b: Linear<B> }\n"
                    "#[derive(Module)] struct Norm<B: Backend> { a: LayerNorm<B> }\n");
        const Model model = linearAt("a");
        for (const std::string_view type : {"Fits", "Lacks", "Wants", "Norm"})
            QCOMPARE(rust::mayHold(run.interpreter, run.item(type), *model.tree), type == "Fits");
    }

    void oldReleasesInitialiseWithoutADevice() {
        for (int minor = 9; minor <= 12; ++minor) {
            Built built(
                "a: Linear<B>, relu: ReLU",
                "a: LinearConfig::new(3, 2).init_with(other::record().a), relu: ReLU::new()", linearAt("a"),
                "fn forward<B: Backend>(m: M<B>, x: Tensor<B, 2>) -> Tensor<B, 2> { m.relu.forward(m.a.forward(x)) }",
                {minor});
            QCOMPARE(built.difference(), "");
            QCOMPARE(built.forward({5, 3}), "f32 5 × 2");
        }
    }
};

QTEST_GUILESS_MAIN(RustModulesTest)
#include "rust_modules_test.moc"
