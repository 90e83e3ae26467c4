#include "core/base/text.h"
#include "core/formats/templates.h"
#include "core/model/tree.h"
#include "tests/support/burn_fixtures.h"

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

namespace {

std::string_view flagOf(Option option) {
    return option == Option::Template ? "--template" : "another flag";
}

const Texts mlpPaths{"hidden.weight", "hidden.bias", "output.weight", "output.bias"};

Error errorOf(const fs::path& file, const fs::path& templateFile) {
    const Result<> outcome = attempt([&] { open(file, {templateFile}); });
    return outcome ? Error{.cause = "the file opened"} : outcome.error();
}

Error errorOfSaving(const Model& model, const fs::path& target, const ExportOptions& options = {}) {
    const Result<> outcome = attempt([&] { save(model, target, options); });
    return outcome || fs::exists(target) ? Error{.cause = "a file was written"} : outcome.error();
}

std::string rustOf(const std::string& record) {
    return readFile(BurnFixture{.record = record}.rustSource());
}

fs::path put(const TempFolder& folder, const std::string& name, const std::string& content) {
    fs::create_directories((folder / name).parent_path());
    return folder.write(name, content);
}

fs::path putFixture(const TempFolder& folder, const std::string& name, const std::string& source) {
    return put(folder, name, readFile(fixture("burn/" + source)));
}

}  // namespace

class BurnTemplatesTest : public QObject {
    Q_OBJECT

private slots:
    void aTemplateSettlesWhatAHalfValueListHolds() {
        const TempFolder folder;
        const fs::path file = folder.write(
            "a.json",
            R"({"metadata":{"float":"half::binary16::f16","int":"i16","format":"","version":"0.13.2","settings":""},)"
            R"("item":{"steps":{"id":"a","param":{"value":[15360],"shape":[1]}}}})");
        const Snapshot guessed = open(file);
        QCOMPARE(tensorAt(*guessed, "steps").elementText(0), "1");
        QVERIFY_CONTAINS(guessed->warnings.at(0).message, "the dtype of steps is a guess");
        QVERIFY_CONTAINS(errorOfSaving(*guessed, folder / "a.safetensors").message(), "floats, integers or bools");
        QVERIFY_CONTAINS(errorOfSaving(*guessed, folder / "a.mpk", {.precision = Precision::Full}).message(), "steps");
        save(*guessed, folder / "a.mpk");
        const Snapshot settled =
            open(file, {folder.write("a.rs", "#[derive(Module)] struct A<B> { steps: Param<Tensor<B, 1, Int>> }")});
        QCOMPARE(tensorAt(*settled, "steps").elementText(0), "15360");
        QCOMPARE(settled->warnings, Diagnostics());
    }

    void anyNamedFileNamesBincode_data() {
        QTest::addColumn<QString>("pattern");
        for (const char* name : {"0.16/zoo-half.mpk", "0.21/zoo-full.json.gz", "0.20/zoo-full.bpk", "0.22/zoo-full.bpk",
                                 "0.21/zoo-full.safetensors"})
            QTest::newRow(name) << name;
    }

    void anyNamedFileNamesBincode() {
        QFETCH(QString, pattern);
        const Snapshot named = open(fixture("burn/0.21/zoo-full.bin"), {fixture("burn/" + pattern.toStdString())});
        QVERIFY(!named->namesGuessed);
        QCOMPARE(differenceBetween(*named, *open(fixture("burn/0.21/zoo-full.mpk"))), "");
    }

    void aTemplateThatDoesNotFitIsRefused() {
        const Error named = errorOf(fixture("burn/0.21/mlp-full.bin"), fixture("burn/0.21/zoo-full.mpk"));
        QCOMPARE(named.code, ErrorCode::TemplateMismatch);
        QVERIFY_CONTAINS(named.cause, "'embedding.weight'");

        const TempFolder folder;
        const std::string source = readFile(sourceFile("tests/interop/burn/src/models/zoo.rs"));
        const Error rust = errorOf(fixture("burn/0.21/zoo-full.bin"),
                                   folder.write("zoo.rs", withReplaced(source, "conv1d: Conv1d", "conv1d: Conv2d")));
        QCOMPARE(rust.code, ErrorCode::TemplateMismatch);
        QVERIFY_CONTAINS(rust.cause, "'conv1d.weight'");

        const Error unknown = errorOf(fixture("burn/0.21/zoo-full.bin"),
                                      folder.write("zoo.rs", withReplaced(source, "Vec<Block<B>>", "Vec<Brick<B>>")));
        QVERIFY_CONTAINS(unknown.cause, "'Brick'");
        const Error broken = errorOf(fixture("burn/0.21/zoo-full.bin"),
                                     folder.write("zoo.rs", "#[derive(Module)]\nstruct A<B> { x Linear<B> }"));
        QCOMPARE(broken.place, "line 2, column 17");
    }

    void rustSourceIsReadAsPeopleWriteIt() {
        const TempFolder folder;
        folder.write("layers.rs", "#[derive(burn::module::Module, Debug)] pub(crate) struct Pair<B: Backend, M> where "
                                  "M: Module<B> { pub r#in: M }");
        const fs::path main =
            folder.write("model.rs", "\xef\xbb\xbfuse burn::nn::{Linear as Dense};\r\nconst N: usize = 1;\r\n"
                                     "/* #[derive(Module)] struct No { /* } */ } */ const S: &str = r#\"struct \"#;\r\n"
                                     "#[derive(Debug, Module)] // }\r\n#[module(custom_display)]\r\n"
                                     "pub struct Net<B: Backend> { a: Pair<B, Dense<B>>, b: [nn::Linear<B>; N], }");
        QCOMPARE(pathsOf(*open(fixture("burn/0.20/mlp-full.bin"), {main})),
                 (Texts{"a.in.weight", "a.in.bias", "b.0.weight", "b.0.bias"}));
    }

    void guessedNamesAreNeverWritten() {
        const TempFolder folder;
        const Snapshot model = open(putFixture(folder, "model.bin", "0.21/mlp-full.bin"));
        for (const char* name : {"a.mpk", "a.json.gz", "a.bpk", "a.safetensors", "a.pt", "a.npz"}) {
            const Error error = errorOfSaving(*model, folder / name);
            QCOMPARE(error.code, ErrorCode::Harmful);
            QVERIFY_CONTAINS(error.message(flagOf), "--template");
        }
        save(*model, folder / "copy.bin");
        save(*model, folder / "guessed.mpk", {.acceptsLoss = true});
        QVERIFY2(open(folder / "model.bin")->namesGuessed, "our own guesses came back as a template");
    }

    void aTemplateBesideTheFileIsTaken() {
        const TempFolder folder;
        for (const char* name : {"mlp-full.bin", "mlp-half.mpk", "zoo-full.mpk"})
            fs::copy_file(fixture("burn/0.21") / name, folder / name);
        const Snapshot model = open(folder / "mlp-full.bin");
        QCOMPARE(pathsOf(*model), mlpPaths);
        QVERIFY_CONTAINS(model->warnings.at(0).message, "mlp-half.mpk");
        save(*model, folder / "a.mpk");
        QVERIFY(readFile(folder / "a.mpk") == readFile(fixture("burn/0.21/mlp-full.mpk")));
    }

    void theSourceOfTheProjectIsTaken() {
        const TempFolder folder;
        put(folder, "Cargo.toml", "");
        put(folder, "src/nets/mlp.rs", rustOf("mlp"));
        put(folder, "src/nets/tree.rs", rustOf("tree"));
        put(folder, "src/wide.rs",
            withReplaced(withReplaced(withReplaced(rustOf("mlp"), "new(8, 4)", "new(8, 5)"), "hidden: L", "wide: L"),
                         "hidden: L", "wide: L"));
        QCOMPARE(pathsOf(*open(putFixture(folder, "runs/1/checkpoint/model.bin", "0.21/mlp-full.bin"))), mlpPaths);

        // Neither the empty Vec nor the constants are in a burnpack.
        save(*open(putFixture(folder, "runs/2/model.bpk", "0.21/tree-full.bpk")), folder / "runs/2/model.mpk");
        QVERIFY(readFile(folder / "runs/2/model.mpk") == readFile(fixture("burn/0.21/tree-full.mpk")));
    }

    void theTypeIsFoundAnywhereInTheWorkspace() {
        const TempFolder folder;
        put(folder, "Cargo.toml", "[workspace]\nmembers = [\"apps/*\", \"libs/*\"]");
        put(folder, "apps/serve/Cargo.toml", "[package]\nname = \"serve\"");
        put(folder, "libs/net/Cargo.toml", "[package]\nname = \"net\"\n[dependencies]\nburn = \"0.21\"");
        put(folder, "libs/net/src/lib.rs", R"(
            mod decoy { #[derive(Module)] pub struct Block<B> { wrong: Linear<B> } }
            mod real { macro_rules! block { ($f:ident) => { #[derive(Module)] pub struct Block<B> { $f: Linear<B> } } } block!(dense); }
            use real::Block as Layer;
            const DEPTH: usize = 3 - 1;
            #[derive(Module)] pub struct Net<K: Backend> { #[cfg(test)] probe: Linear<K>, layers: [Layer<K>; DEPTH] })");
        QCOMPARE(
            pathsOf(*open(putFixture(folder, "apps/serve/assets/model.bin", "0.20/mlp-full.bin"))),
            (Texts{"layers.0.dense.weight", "layers.0.dense.bias", "layers.1.dense.weight", "layers.1.dense.bias"}));
    }

    void templatesThatDisagreeAreAskedAbout() {
        const TempFolder folder;
        const fs::path file = putFixture(folder, "model.bin", "0.21/mlp-full.bin");
        folder.write("a.rs", "#[derive(Module)] struct A<B> { one: Linear<B>, two: Linear<B> }");
        folder.write("b.rs", "#[derive(Module)] struct Z<B> { two: Linear<B>, one: Linear<B> }");
        const Snapshot model = open(file);
        QVERIFY(model->namesGuessed);
        QVERIFY_CONTAINS(errorOfSaving(*model, folder / "a.bpk").message(), "b.rs#Z");
        Progress progress;
        const std::vector<fs::path> rivals = suggestTemplates(file, progress);
        QCOMPARE(rivals.size(), 2U);
        QCOMPARE(pathsOf(*open(file, {rivals.back()})).front(), "two.weight");
    }

    void theLockFileNamesTheRelease() {
        const TempFolder folder;
        put(folder, "Cargo.lock", "[[package]]\nname = \"burn\"\nversion = \"0.16.1\"\n");
        put(folder, "src/mlp.rs", rustOf("mlp"));
        save(*openAlone(fixture("burn/0.22/mlp-full.bpk")), folder / "model.bin");
        QCOMPARE(open(folder / "model.bin")->origin.writer, "Burn 0.16.0");
    }

    void constantSizesMustAgree_data() {
        QTest::addColumn<QString>("code");
        QTest::addColumn<bool>("fits");
        const auto row = [](const char* name, const QString& hidden, bool fits, const QString& before = {},
                            const QString& items = {}) {
            QTest::newRow(name) << items + "impl<B: Backend> Net<B> { pub fn new(size: usize, device: &B::Device) -> " +
                                       "Self { " + before + " Self { hidden: " + hidden +
                                       ", output: LinearConfig::new(size, 8).init(device) } } }"
                                << fits;
        };
        row("the same literal", "LinearConfig::new(8, 4).init(device)", true);
        row("another literal", "LinearConfig::new(8, 128).init(device)", false);
        row("a path and a builder", "nn::LinearConfig::new(8, 2).with_bias(true).init::<B>(device)", false);
        row("a constant", "LinearConfig::new(8, WIDTH).init(device)", false, {}, "const WIDTH: usize = 2;");
        row("arithmetic", "LinearConfig::new(2 * (N + 2), N * 2).init(device)", true, {}, "const N: usize = 2;");
        row("a local", "first", false, "let n = 3; let first = LinearConfig::new(8, n).init(device);");
        row("a helper", "dense(8, 3, device)", false, {},
            "fn dense<B: Backend>(a: usize, b: usize, d: &B::Device) -> Linear<B> { LinearConfig::new(a, b).init(d) }");
        row("an argument", "LinearConfig::new(8, size).init(device)", true);
        row("an argument beside a wrong literal", "LinearConfig::new(7, size).init(device)", false);
        row("a variable", "LinearConfig::new(8, n).init(device)", true, "let mut n = 2; n *= 2;");
        row("a branch", "LinearConfig::new(8, if size > 1 { 4 } else { 2 }).init(device)", true);
        row("a field that is replaced", "LinearConfig::new(8, 2).init(device)", true, {},
            "fn widen<B: Backend>(net: &mut Net<B>, layer: Linear<B>) { net.hidden = layer; }");
        row("a second constructor", "LinearConfig::new(8, 2).init(device)", true, {},
            "fn large<B: Backend>(d: &B::Device) -> Net<B> { Net { hidden: LinearConfig::new(8, 4).init(d), "
            "output: LinearConfig::new(4, 8).init(d) } }");
    }

    void constantSizesMustAgree() {
        QFETCH(QString, code);
        QFETCH(bool, fits);
        const TempFolder folder;
        const fs::path rust = folder.write(
            "net.rs",
            "#[derive(Module)] struct Net<B: Backend> { hidden: Linear<B>, output: Linear<B> }\n" + code.toStdString());
        const Error reading = errorOf(fixture("burn/0.21/mlp-full.bin"), rust);
        const Error writing =
            errorOfSaving(*openAlone(fixture("burn/0.21/mlp-full.bpk")), folder / "a.bin", {.templateFile = rust});
        QVERIFY_CONTAINS(reading.cause, fits ? "the file opened" : "'hidden.weight': the source makes it");
        QVERIFY_CONTAINS(writing.cause, fits ? "a file was written" : "and the file has 8 × 4");
    }

    void sizesAreFollowedIntoBlocks() {
        const TempFolder folder;
        const auto causeWith = [&](const std::string& part, const std::string& with) {
            const fs::path rust = folder.write("zoo.rs", withReplaced(rustOf("zoo"), part, with));
            return errorOf(fixture("burn/0.21/zoo-full.bin"), rust).cause;
        };
        QVERIFY_CONTAINS(causeWith("HIDDEN: usize = 3", "HIDDEN: usize = 5"), "'lstm.input_gate");
        QVERIFY_CONTAINS(causeWith("new([1, 3], [2, 3])", "new([1, 3], [3, 3])"), "'conv2d.weight'");
        QVERIFY_CONTAINS(causeWith("new(WIDTH, WIDTH)", "new(WIDTH, 9)"), "'blocks.0.dense.weight'");
        QVERIFY_CONTAINS(causeWith("vec![block(), block()]", "vec![block()]"), "a list of 1");
        QVERIFY_CONTAINS(causeWith("new(WIDTH, 6, 2, 1)", "new(WIDTH, 6, 2, 4)"), "'encoder.layers'");
    }

    void aRecordThatBurnWouldRefuseIsNotWritten_data() {
        QTest::addColumn<QString>("source");
        QTest::addColumn<QString>("release");
        QTest::addColumn<QString>("reason");
        QTest::newRow("a store omits an empty Vec") << "0.22/tree-full.bpk" << "0.21" << "enums";
        QTest::newRow("0.21 collapses an array") << "0.21/tree-full.mpk" << "0.20" << "a list of constants";
        QTest::newRow("an old Gru") << "0.16/zoo-full.mpk" << "0.18" << "reset gate";
        QTest::newRow("a new Gru") << "0.18/zoo-full.mpk" << "0.16" << "reset gate";
    }

    void aRecordThatBurnWouldRefuseIsNotWritten() {
        QFETCH(QString, source);
        QFETCH(QString, release);
        QFETCH(QString, reason);
        const TempFolder folder;
        const Snapshot model = openAlone(fixture("burn/" + source.toStdString()));
        const ExportOptions options{.settings = {{releaseSetting, release.toStdString()}}};
        const Error error = errorOfSaving(*model, folder / "a.mpk", options);
        QCOMPARE(error.code, ErrorCode::Harmful);
        QVERIFY_CONTAINS(error.message(), reason.toStdString());
        QVERIFY_CONTAINS(error.message(flagOf), "--template");

        folder.write("model.rs", rustOf(source.contains("zoo") ? "zoo" : "tree"));
        QVERIFY_CONTAINS(save(*model, folder / "a.mpk", options), "The template is");
    }

    void aPlainModelNeedsNoTemplate() {
        for (const char* source : {"0.13/mlp-full.mpk", "0.21/mlp-full.mpk", "0.22/mlp-full.bpk"}) {
            for (const char* release : {"0.13", "0.18", "0.21"}) {
                const TempFolder folder;
                const Snapshot model = openAlone(fixture("burn") / source);
                save(*model, folder / "a.mpk", {.settings = {{releaseSetting, release}}});
                QCOMPARE(differenceBetween(*open(folder / "a.mpk"), *model), "");
            }
        }
        const TempFolder folder;
        const Snapshot cnn = openAlone(sourceFile("resources/samples/fashion-mnist/model.mpk"));
        save(*cnn, folder / "a.mpk", {.settings = {{releaseSetting, "0.16"}}});
        QCOMPARE(differenceBetween(*open(folder / "a.mpk"), *cnn), "");
    }
};

QTEST_GUILESS_MAIN(BurnTemplatesTest)
#include "burn_templates_test.moc"
