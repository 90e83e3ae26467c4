// Which type, constructor, settings, method and input sizes a checkpoint gets from its project.
#include "core/frontends/rust/source.h"
#include "core/runtime/session.h"
#include "core/rust/project.h"
#include "tests/support/support.h"

#include <fmt/format.h>

using namespace ember;
using namespace ember::test;

namespace {

/// Its result is the product of its layers times `scale`.
constexpr std::string_view scaledNet = R"(
use burn::{nn::*, prelude::*, tensor::activation::*};

#[derive(Module, Debug)]
pub struct Net<B: Backend> { layers: Vec<Linear<B>>, scale: f64 }

#[derive(Config, Debug)]
pub struct NetConfig {
    width: usize,
    #[config(default = 1)]
    depth: usize,
    #[config(default = 2.0)]
    scale: f64,
}

impl NetConfig {
    pub fn init<B: Backend>(&self, device: &B::Device) -> Net<B> {
        let layer = |_| LinearConfig::new(self.width, self.width).with_bias(false).init(device);
        Net { layers: (0..self.depth).map(layer).collect(), scale: self.scale }
    }
}

impl<B: Backend> Net<B> {
    pub fn forward(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
        self.layers.iter().fold(x, |x, layer| layer.forward(x)) * self.scale
    }
}
)";

constexpr std::string_view training = R"(
#[derive(Config, Debug)]
pub struct TrainingConfig { model: NetConfig, optimizer: burn::optim::AdamConfig, epochs: usize }
)";

std::string programOf(std::string_view body, std::string_view more = {}) {
    return fmt::format("{}{}\nfn main() {{\n let device = Default::default();\n {}\n}}\n", scaledNet, more, body);
}

/// A model of one Linear with no bias, around the given methods.
std::string netWith(std::string_view methods, std::string_view sizes = "2, 2") {
    return fmt::format(R"(
use burn::{{nn::*, prelude::*, tensor::activation::*}};
#[derive(Module, Debug)]
pub struct Net<B: Backend> {{ layers: Vec<Linear<B>> }}
impl<B: Backend> Net<B> {{
    pub fn new(device: &B::Device) -> Self {{
        Self {{ layers: vec![LinearConfig::new({}).with_bias(false).init(device)] }}
    }}
    {}
}})",
                       sizes, methods);
}

struct Case {
    std::string source;
    rust::Choices choices;
    std::map<std::string, std::string> files;
    std::vector<std::pair<std::string, Tensor>> weights{{"layers.0.weight", counting({2, 2})}};
};

struct Outcome {
    rust::Reading reading;
    Model model;

    std::string refusal() const { return reading.refusal ? reading.refusal->message() : ""; }
    Option remedy() const { return reading.refusal ? reading.refusal->option : Option::None; }

    std::string inputs() const {
        std::string text = refusal();
        for (const Value& input : text.empty() ? reading.graph->inputs : std::vector<Value>())
            text += fmt::format("{}{}: {}", text.empty() ? "" : "; ", input.name, formatType(input.type));
        return text;
    }

    /// What the model makes of [0, 1], which the weight turns into [2, 3].
    std::vector<double> result() const {
        if (reading.refusal) {
            qWarning("%s", refusal().c_str());
            return {};
        }
        Progress progress;
        return valuesOf(runtime::Session(model).run({{"x", counting({1, 2})}}, progress).front().tensor);
    }
};

Outcome outcomeOf(const Case& given) {
    const TempFolder folder;
    std::filesystem::create_directories(folder / "src/bin");
    std::filesystem::create_directories(folder / "run/checkpoint");
    folder.write("Cargo.toml", "[package]\nname = \"net\"\nedition = \"2021\"\n[dependencies]\nburn = \"0.21\"\n");
    folder.write(given.source.find("fn main") != std::string::npos ? "src/main.rs" : "src/lib.rs", given.source);
    for (const auto& [name, text] : given.files)
        folder.write(name, text);
    Outcome outcome{.model = modelOf(given.weights)};
    outcome.model.origin.file = folder / "run/checkpoint/model-1.mpk";
    Progress progress;
    outcome.reading =
        rust::read(*rust::Project::load(folder / "Cargo.toml", progress), outcome.model, given.choices, progress);
    outcome.model.graph = outcome.reading.graph;
    return outcome;
}

std::vector<double> scaledBy(double scale) {
    return {2 * scale, 3 * scale};
}

}  // namespace

class RustConstructionTest : public QObject {
    Q_OBJECT

private slots:
    void aLibraryHasItsDefaultsAndTheSizesOfTheWeights() {
        QCOMPARE(outcomeOf({std::string(scaledNet)}).result(), scaledBy(2));
    }

    void theProgramsArgumentsComeBeforeTheDefaults_data() {
        QTest::addColumn<QString>("body");
        QTest::newRow("builder") << "let m = NetConfig::new(2).with_scale(5.0).init(&device);";
        QTest::newRow("literal") << "let m = NetConfig { width: 2, depth: 1, scale: 5.0 }.init(&device);";
        QTest::newRow("assignment") << "let mut c = NetConfig::new(2); c.scale = 5.0; c.init(&device);";
        QTest::newRow("size from elsewhere") << "NetConfig::new(data::count()).with_scale(5.0).init(&device);";
        QTest::newRow("in a thread") << "std::thread::spawn(move || NetConfig::new(2).with_scale(5.0).init(&device));";
        QTest::newRow("in one arm")
            << "match cli::parse() { 1 => { NetConfig::new(2).with_scale(5.0).init(&device); } _ => {} }";
        QTest::newRow("changed afterwards")
            << "let mut m = NetConfig::new(2).init(&device); m.scale = 5.0; m.save_file(p, &r);";
        QTest::newRow("changed and never saved")
            << "let mut m = NetConfig::new(2).init(&device); m.scale = 5.0; m.forward(x());";
        QTest::newRow("loaded elsewhere")
            << "NetConfig::new(2).with_scale(5.0).init(&device); NetConfig::load(\"c\").unwrap().init(&device);";
    }
    void theProgramsArgumentsComeBeforeTheDefaults() {
        QFETCH(const QString, body);
        QCOMPARE(outcomeOf({programOf(body.toStdString())}).result(), scaledBy(5));
    }

    void aTrainedOrRefittedModelIsStillFound() {
        const std::string more = R"(
            fn soften<B: Backend>(mut a: Net<B>, b: &Net<B>) -> Net<B> {
                a.layers[0].weight = a.layers[0].weight.clone().map(|w| w + b.layers[0].weight.val());
                a
            }
            fn train<B: Backend>(rows: &[Vec<f32>], device: &B::Device) -> Net<B> {
                let mut m = NetConfig::new(2).with_scale(5.0).init(device);
                for row in rows { m = optimizer::step(m, row); }
                m
            })";
        for (const char* body :
             {"train(&data::rows(), &device).save_file(p, &r);",
              "let m = NetConfig::new(2).with_scale(5.0).init(&device); soften(m.clone(), &m).save_file(p, &r);",
              "let mut m = NetConfig::new(9).with_scale(5.0).init(&device);\n"
              "m.layers[0] = LinearConfig::new(2, 2).with_bias(false).init(&device); m.save_file(p, &r);"})
            QCOMPARE(outcomeOf({programOf(body, more)}).result(), scaledBy(5));
    }

    void aMethodThatChangesTheModelIsMadeAgain() {
        const std::string more =
            "impl<B: Backend> Net<B> { fn louder(mut self, by: f64) -> Self { self.scale *= by; self } }";
        QCOMPARE(outcomeOf({programOf("NetConfig::new(data::count()).init(&device).louder(4.0);", more)}).result(),
                 scaledBy(8));
    }

    void theSavedConfigComesBeforeTheProgram_data() {
        QTest::addColumn<QString>("body");
        QTest::newRow("nested")
            << "let c = TrainingConfig::new(NetConfig::new(2), o(), 3); c.save(p); c.model.init(&device);";
        QTest::newRow("made before")
            << "let m = NetConfig::new(2); let c = TrainingConfig::new(m.clone(), o(), 3); m.init(&device); c.save(p);";
        QTest::newRow("loaded") << "TrainingConfig::load(path()).expect(\"no\").model.init(&device);";
        QTest::newRow("field by field") << "let c = TrainingConfig::new(NetConfig::new(2), o(), 3); c.save(p); "
                                           "NetConfig::new(2).with_scale(c.model.scale).init(&device);";
    }
    void theSavedConfigComesBeforeTheProgram() {
        QFETCH(const QString, body);
        const Outcome outcome = outcomeOf(
            {.source = programOf(body.toStdString(), training),
             .files = {{"run/config.json",
                        R"({"model": {"width": 2, "depth": 1, "scale": 7}, "optimizer": {}, "epochs": 1})"}}});
        QCOMPARE(outcome.result(), scaledBy(7));
        QVERIFY_CONTAINS(outcome.reading.notes.at(0).message, "config.json");
    }

    void whatTheProgramDoesToItsConfigCounts() {
        const auto outcomeFor = [](const char* body, const std::string& method = {}) {
            return outcomeOf(
                {programOf(body), {method}, {{"run/config.json", R"({"width": 2, "depth": 1, "scale": 7})"}}});
        };
        QCOMPARE(outcomeFor("let mut c = NetConfig::load(p).unwrap(); c.scale = 5.0; c.init(&device);").result(),
                 scaledBy(5));
        QCOMPARE(outcomeFor("let c = NetConfig::new(2); c.save(p); c.with_scale(5.0).init(&device);").result(),
                 scaledBy(5));
        QCOMPARE(outcomeFor("NetConfig::new(2).with_scale(cli::scale()).init(&device);").result(), scaledBy(7));
        QCOMPARE(outcomeFor("let train = || { let c = NetConfig::new(2); c.save(p); c.init(&device); };"
                            "if cli::gpu() { train() } else { train() }; NetConfig::load(p).unwrap().init(&device);")
                     .result(),
                 scaledBy(7));
        // Nothing ties this program to the file, so either may be right.
        const char* const unrelated = "NetConfig::new(2).with_scale(5.0).init(&device);";
        QCOMPARE(outcomeFor(unrelated).remedy(), Option::Method);
        QCOMPARE(outcomeFor(unrelated, "@config").result(), scaledBy(7));
    }

    void theFileThatTheProgramNamesIsRead() {
        const std::string source = programOf(R"(NetConfig::load("src/big.json").unwrap().init(&device);)");
        Case given{.source = source, .files = {{"run/config.json", R"({"width": 2, "depth": 1, "scale": 7})"}}};
        QCOMPARE(outcomeOf(given).remedy(), Option::Setting);
        given.files["src/big.json"] = R"({"width": 2, "depth": 1, "scale": 9})";
        QCOMPARE(outcomeOf(given).result(), scaledBy(9));
        QVERIFY_CONTAINS(outcomeOf(given).reading.notes.at(0).message, "big.json");
    }

    void weightsThatChangeAfterLoadingAreRefused() {
        const std::string source = R"(
            use burn::{nn::*, prelude::*};
            #[derive(Module, Debug)]
            pub struct Net<B: Backend> { a: Linear<B>, b: Linear<B> }
            impl<B: Backend> Net<B> { fn forward(&self, x: Tensor<B, 2>) -> Tensor<B, 2> { self.b.forward(self.a.forward(x)) } }
            fn main() {
                let layer = || LinearConfig::new(2, 2).with_bias(false).init(&d());
                let mut m = Net { a: layer(), b: layer() }.load_file("m", &r(), &d()).unwrap();
                m.b = m.a.clone();
                m.forward(x());
            })";
        QVERIFY_CONTAINS(
            outcomeOf({.source = source, .weights = {{"a.weight", counting({2, 2})}, {"b.weight", counting({2, 2})}}})
                .refusal(),
            "has changed 'b' since it loaded the weights");
    }

    void aSettingThatChangesAfterLoadingIsOffered() {
        const Outcome outcome = outcomeOf(
            {programOf("let mut m = NetConfig::new(2).init(&device).load_record(r);\nm.scale = 5.0; m.forward(x());")});
        QCOMPARE(outcome.remedy(), Option::Method);
        QCOMPARE(outcome.reading.methods.size(), 2U);
    }

    void aDefaultOfTheTrainingsConfigCounts() {
        const std::string source = std::string(scaledNet) + R"rust(
            #[derive(Config)]
            pub struct Training { #[config(default = "NetConfig::new(2).with_scale(5.0)")] model: NetConfig }
            pub fn train(config: Training) { config.model.init(&d()).save_file(p, &r); })rust";
        QCOMPARE(outcomeOf({source}).result(), scaledBy(5));
    }

    void aFeatureThatSetsASizeComesFromTheWeights() {
        const std::string source =
            programOf("NetConfig::new(if cfg!(feature = \"wide\") { 2 } else { 1 }).init(&device);");
        const std::string manifest =
            "[package]\nname = \"net\"\n[features]\nwide = []\n[dependencies]\nburn = \"0.21\"\n";
        QCOMPARE(outcomeOf({.source = source, .files = {{"Cargo.toml", manifest}}}).result(), scaledBy(2));
        const std::string hardWired =
            netWith("fn forward(&self, x: Tensor<B, 2>) -> Tensor<B, 2> { self.layers[0].forward(x) * SIZE as f32 }",
                    "SIZE, 2") +
            "const SIZE: usize = if cfg!(feature = \"wide\") { 2 } else { 1 };";
        QCOMPARE(outcomeOf({.source = hardWired, .files = {{"Cargo.toml", manifest}}}).result(), scaledBy(2));
    }

    void aModelThatIsOnlyPrintedSaysNothing() {
        const std::string train = "pub fn train() { NetConfig::new(2).with_scale(5.0).init(&d()).save_file(p, &r); }";
        QCOMPARE(
            outcomeOf({programOf("println!(\"{}\", NetConfig::new(2).init(&device).num_params());", train)}).result(),
            scaledBy(5));
    }

    void aNumberThatOnlyABranchShowsIsAskedFor() {
        for (const auto& [type, condition] : {std::pair("usize", "n > 16"), std::pair("f64", "n > 5.0")}) {
            const QString source =
                QString::fromUtf8(scaledNet.data())
                    .replace("    width: usize,", QString("width: usize, n: %1,").arg(type))
                    .replace("scale: self.scale", QString("scale: if self.%1 { 5.0 } else { 3.0 }").arg(condition));
            QVERIFY_CONTAINS(outcomeOf({source.toStdString()}).refusal(), "depends on 'n'");
        }
    }

    void aConfigThatCannotBeReadIsNotPassedOver() {
        const Outcome outcome = outcomeOf({.source = programOf("NetConfig::new(2).init(&device);"),
                                           .files = {{"run/config.json", R"({"width": 2, "scale": 7)"}}});
        QVERIFY_CONTAINS(outcome.refusal(), "config.json");
    }

    void whatNothingSettlesIsAskedFor_data() {
        QTest::addColumn<QString>("body");
        QTest::newRow("command line") << "NetConfig::new(2).with_scale(cli::parse().scale).init(&device);";
        QTest::newRow("missing file") << "NetConfig::load(\"c.json\").unwrap().init(&device);";
        QTest::newRow("set in one arm")
            << "let mut c = NetConfig::new(2); if cli::loud() { c.scale = 5.0; } c.init(&device);";
        QTest::newRow("deep in a cell") << "let c = (((0, std::cell::Cell::new(2.0)),),); cli::amend(&c);"
                                           "NetConfig::new(2).with_scale(c.0.0.1.get()).init(&device);";
        QTest::newRow("ending of a path")
            << "let s = if std::path::Path::new(\"a.big\").ends_with(\"big\") { 5.0 } else { 2.0 };"
               "NetConfig::new(2).with_scale(s).init(&device);";
        QTest::newRow("lent out") << "let mut c = NetConfig::new(2); cli::amend(&mut c); c.init(&device);";
    }
    void whatNothingSettlesIsAskedFor() {
        QFETCH(const QString, body);
        const std::string source = programOf(body.toStdString());
        const Outcome asked = outcomeOf({source});
        QCOMPARE(asked.remedy(), Option::Setting);
        QVERIFY_CONTAINS(asked.refusal(), "'scale' (f64)");
        QCOMPARE(asked.reading.settings.at(0).name, "scale");
        QCOMPARE(outcomeOf({source, {.settings = {{"scale", "3"}}}}).result(), scaledBy(3));
    }

    void aDefaultThatSomeCodeSetsIsNoAnswer() {
        for (const char* code :
             {"#[cfg(test)] mod t { fn train() { NetConfig::new(2).with_scale(5.0).init(d).save_file(p, r); } }",
              "pub fn tuned(c: NetConfig) -> NetConfig { c.with_scale(5.0) }",
              "pub fn big() -> NetConfig { NetConfig { width: 2, depth: 1, scale: 5.0 } }",
              "impl NetConfig { pub fn big() -> Self { Self::new(2).with_scale(5.0) } }",
              "pub fn of(args: &Args) -> NetConfig { NetConfig::new(2).with_scale(args.scale) }"})
            QCOMPARE(outcomeOf({std::string(scaledNet) + code}).remedy(), Option::Setting);
    }

    void aSettingIsChecked() {
        QVERIFY_CONTAINS(outcomeOf({std::string(scaledNet), {.settings = {{"scael", "3"}}}}).refusal(),
                         "Did you mean 'scale'?");
        QVERIFY_CONTAINS(outcomeOf({std::string(scaledNet), {.settings = {{"scale", "loud"}}}}).refusal(),
                         "takes a value of f64");
    }

    void theNumberOfLayersComesFromTheWeights() {
        const Outcome outcome =
            outcomeOf({.source = programOf("NetConfig::new(cli::width()).with_depth(cli::depth()).init(&device);"),
                       .weights = {{"layers.0.weight", counting({2, 2})}, {"layers.1.weight", counting({2, 2})}}});
        QCOMPARE(outcome.result(), (std::vector<double>{12, 22}));
    }

    void sourceThatStatesOtherSizesIsRefused() {
        const Outcome outcome = outcomeOf({programOf("NetConfig::new(3).init(&device);")});
        QVERIFY_CONTAINS(outcome.refusal(), "'layers.0.weight' is 3 × 3 in the source and 2 × 2 in the checkpoint");
    }

    void callsThatDifferAreOffered() {
        const std::string source =
            programOf("NetConfig::new(2).with_scale(3.0).init(&device);\nNetConfig::new(2).init(&device);");
        const Outcome offered = outcomeOf({source});
        QCOMPARE(offered.remedy(), Option::Method);
        QCOMPARE(offered.reading.methods.size(), 2U);
        QCOMPARE(outcomeOf({source, {offered.reading.methods[0]}}).result(), scaledBy(3));
        QCOMPARE(outcomeOf({source, {offered.reading.methods[1]}}).result(), scaledBy(2));
        QCOMPARE(outcomeOf({programOf("NetConfig::new(2).init(&device);\nNetConfig::new(2).init(&device);")}).result(),
                 scaledBy(2));
    }

    void typesThatDifferAreOffered() {
        const QString twin = QString::fromUtf8(scaledNet.data()).replace("Net", "Twin").replace("2.0", "4.0");
        const std::string source = fmt::format("{}\npub mod twin {{ {} }}", scaledNet, twin.toStdString());
        QCOMPARE(outcomeOf({source}).reading.methods, (std::vector<std::string>{"Net::forward", "Twin::forward"}));
        QCOMPARE(outcomeOf({source}).remedy(), Option::Method);
        QCOMPARE(outcomeOf({source, {"Twin"}}).result(), scaledBy(4));
    }

    void aFlagThatOnlyTheForwardPassShowsIsAskedFor() {
        const std::string source = R"(
            use burn::{nn::*, prelude::*};
            #[derive(Module, Debug)]
            pub struct Net<B: Backend> { layers: Vec<Linear<B>>, squash: Option<Tanh>, dropout: Option<Dropout> }
            impl<B: Backend> Net<B> {
                pub fn new(squashes: bool, drops: bool, device: &B::Device) -> Self {
                    let layers = vec![LinearConfig::new(2, 2).with_bias(false).init(device)];
                    let dropout = if drops { Some(DropoutConfig::new(0.5).init()) } else { None };
                    Self { layers, squash: if squashes { Some(Tanh::new()) } else { None }, dropout }
                }
                pub fn forward(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
                    let x = self.dropout.iter().fold(self.layers[0].forward(x), |x, d| d.forward(x));
                    self.squash.iter().fold(x, |x, s| s.forward(x))
                }
            })";
        QVERIFY_CONTAINS(outcomeOf({source}).refusal(), "depends on 'squashes' (bool), which");
        QCOMPARE(outcomeOf({source, {.settings = {{"squashes", "false"}}}}).result(), scaledBy(1));
    }

    void theMethodIsForwardOrTheOutermost() {
        const std::string inner = "fn project(&self, x: Tensor<B, 2>) -> Tensor<B, 2> { self.layers[0].forward(x) }";
        const auto outer = [](std::string_view name, int scale) {
            return fmt::format("pub fn {}(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {{ self.project(x) * {} }}", name,
                               scale);
        };
        QCOMPARE(outcomeOf({netWith(inner + outer("predict", 3))}).result(), scaledBy(3));
        QCOMPARE(outcomeOf({netWith(inner + outer("predict", 3) + outer("forward", 4))}).result(), scaledBy(4));
        const std::string both = netWith(inner + outer("predict", 3) + outer("score", 5));
        QCOMPARE(outcomeOf({both}).remedy(), Option::Method);
        QCOMPARE(outcomeOf({both, {"score"}}).result(), scaledBy(5));
    }

    void plainArgumentsAreSettings() {
        const std::string source = netWith(R"(
            pub fn forward(&self, x: Tensor<B, 2>, temperature: f32, unused: usize, training: bool, extra: Option<Tensor<B, 2>>)
                -> Tensor<B, 2> {
                let y = self.layers[0].forward(x) / temperature;
                let y = if training { y * 0.0 } else { y };
                match extra { Some(extra) => y + extra, None => y }
            })");
        QVERIFY_CONTAINS(outcomeOf({source}).refusal(), "depends on 'temperature' (f32), which");
        rust::Choices choices{.settings = {{"temperature", "0.25"}}};
        QCOMPARE(outcomeOf({source, choices}).result(), scaledBy(4));
        choices.inputShapes["extra"] = {1, 2};
        QCOMPARE(outcomeOf({source, choices}).reading.graph->inputs.at(1).name, "extra");
    }

    void axesAreFixedOnlyWhereTheCodeNeedsIt() {
        const auto inputsOf = [](std::string_view body, int rank, std::string_view more = {},
                                 const rust::Choices& choices = {}) {
            const std::string method =
                fmt::format("pub fn forward(&self, x: Tensor<B, {}>) -> Tensor<B, 2> {{ {} }}", rank, body);
            return outcomeOf({.source = netWith(method, "36, 2") + std::string(more),
                              .choices = choices,
                              .weights = {{"layers.0.weight", counting({36, 2})}}})
                .inputs();
        };
        QCOMPARE(inputsOf("self.layers[0].forward(x)", 2), "x: f32 batch × 36");
        QCOMPARE(inputsOf("self.layers[0].forward(x).mean_dim(1).squeeze_dim(1)", 3), "x: f32 batch × x_1 × 36");
        const std::string flat = "self.layers[0].forward(x.flatten(1, 2))";
        QCOMPARE(inputsOf(flat, 3, "const WIDTH: usize = 6;"), "x: f32 batch × 6 × 6");
        QCOMPARE(inputsOf(flat, 3, {}, {.inputShapes = {{"x", {5, 4, 9}}}}), "x: f32 batch × 4 × 9");
        const std::string loop =
            "let [n, length, _] = x.dims(); let mut sum = Tensor::zeros([n, 2], &x.device());"
            "for t in 0..length { sum = sum + self.layers[0].forward(x.clone().narrow(1, t, 1).squeeze_dim(1)); } sum";
        QCOMPARE(inputsOf(loop, 3), "x: f32 batch × 8 × 36");
        const std::string looping = netWith("fn forward(&self, x: Tensor<B, 3>) -> Tensor<B, 2> {" + loop + "}");
        QVERIFY_CONTAINS(outcomeOf({looping}).reading.notes.at(0).message, "axis 1 of 'x', and the graph has 8");
        QCOMPARE(inputsOf(loop, 3, {}, {.inputShapes = {{"", {2, 3, 36}}}}), "x: f32 batch × 3 × 36");
        QCOMPARE(inputsOf(loop, 3, {}, {.settings = {{"x_1", "5"}}}), "x: f32 batch × 5 × 36");
    }

    void whatCannotBeFollowedIsNamedAndTheRestIsSketched() {
        const Outcome outcome = outcomeOf({netWith(R"(pub fn forward(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
            let x = kernels::swirl(self.layers[0].forward(x));
            relu(x) })")});
        QVERIFY_CONTAINS(outcome.refusal(), "lib.rs, line 10");
        QVERIFY_CONTAINS(outcome.refusal(), "swirl");
        for (const char* part : {"layers.0(", "# guess", "relu("})
            QVERIFY_CONTAINS(outcome.reading.sketch, part);
    }

    void labelsComeFromTheOneListThatFits() {
        const std::string source =
            std::string(scaledNet) +
            R"(const CLASS_NAMES: [&str; 2] = ["cat", "dog"]; const FILES: [&str; 2] = ["a", "b"];)";
        QCOMPARE(outcomeOf({source}).reading.labels, (std::vector<std::string>{"cat", "dog"}));
        QVERIFY(outcomeOf({source + R"(const LABELS: &[&str] = &["dog", "cat"];)"}).reading.labels.empty());
    }
};

QTEST_GUILESS_MAIN(RustConstructionTest)
#include "rust_construction_test.moc"
