// A checkpoint inside its Cargo project, as scripts see it.
#include "core/model/tree.h"
#include "tests/support/steps_project.h"
#include "tests/support/systems.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

namespace {

using Words = std::vector<std::string>;
using Values = std::vector<double>;

const Values inOrder{0, 1, 2, 3};
const Values turned{0, 2, 1, 3};

QJsonDocument jsonOf(Words arguments) {
    arguments.emplace_back("--json");
    return QJsonDocument::fromJson(QByteArray::fromStdString(runCli(arguments).output));
}

std::string refusal(const Words& arguments) {
    const CliRun run = runCli(arguments);
    return run.status == 2 ? run.errors : "not refused";
}

void run(const Words& arguments) {
    if (const CliRun done = runCli(arguments); done.status != 0)
        fail(ErrorCode::Internal, done.errors);
}

}  // namespace

class SourceTest : public QObject {
    Q_OBJECT

    std::string path(const std::string& name) const { return (*m_folder / name).make_preferred(); }
    Values valuesIn(const std::string& file, const std::string& tensor) const {
        return valuesOf(tensorAt(*open(path(file)), tensor));
    }
    Values outputOf(Words arguments) const {
        arguments.insert(arguments.end(), {"--output", path("out.npy"), "--force"});
        run(arguments);
        return valuesOf(*tensorsOf(open(path("out.npy"))->tree).front().node->tensor);
    }
    /// A project `net` whose model has these fields, and builds them so.
    void writeNet(const std::string& fields, const std::string& values, const std::string& more = {}) const {
        m_folder->write("net/Cargo.toml", readFile(fixture("projects/steps/Cargo.toml")));
        m_folder->write("net/src/lib.rs", "use burn::{module::Param, nn::{gru::*, transformer::*, *}, prelude::*};\n"
                                          "#[derive(Module, Debug)]\npub struct Net<B: Backend> { " +
                                              fields +
                                              " }\nimpl<B: Backend> Net<B> {\n"
                                              "    pub fn new(device: &B::Device) -> Self { Self { " +
                                              values + " } }\n}\n" + more);
    }

    std::optional<TempFolder> m_folder;
    std::string m_model;

private slots:
    void init() {
        m_folder.emplace();
        m_model = writeStepsProject(path("steps"));
    }

    void theSampleNeedsNoSketch() {
        const std::string sample = sourceFile("resources/samples/fashion-mnist/checkpoint/model-2.mpk");
        const QJsonValue wanted =
            jsonOf({"run", sample, "--random", "--sketch", fixture("sketches/fashion.sketch")})["outputs"][0]["top"];
        QVERIFY(!wanted[0]["label"].toString().isEmpty());
        QCOMPARE(jsonOf({"run", sample, "--random"})["outputs"][0]["top"], wanted);
    }

    void theListingHasShapesMethodsAndSettings() {
        const CliRun listed = runCli({"sketch", m_model, "--source"});
        QCOMPARE(listed.status, 0);
        const std::string text = QString::fromStdString(listed.output).simplified().toStdString();
        QVERIFY_CONTAINS(text, "method Steps::forward (shown) method Steps::scaled");
        QVERIFY_CONTAINS(text, "27 f32 batch × 1 self.head.forward(state) 28 }");
        QVERIFY_CONTAINS(text, "16 f32 batch × 2 let mixed = self.mix.forward(item);");
        QVERIFY(text.find("LinearConfig") == std::string::npos);

        const QJsonDocument json = jsonOf({"sketch", m_model, "--source", "--method", "scaled", "--set", "gain=2"});
        QCOMPARE(json["method"].toString(), "Steps::scaled");
        QCOMPARE(json["settings"][0]["name"].toString(), "gain");
        QCOMPARE(json["settings"][0]["value"].toString(), "2");
        QCOMPARE(json["settings"][1]["input"].toString(), "series");
        QCOMPARE(json["settings"][1]["axis"].toInt(), 1);
        QCOMPARE(json["files"][1]["path"].toString().toStdString(), path("steps/src/cell.rs"));
        QCOMPARE(json["files"][1]["lines"][1]["result"].toString(), "f32 batch × 2");
        QVERIFY(json["refusal"].isNull());
    }

    void aRefusalIsListedAtItsLine() {
        replaceIn(path("steps/src/cell.rs"), "relu(mixed + state)", "other::kernel(mixed + state)");
        const CliRun listed = runCli({"sketch", m_model, "--source"});
        QCOMPARE(listed.status, 1);
        QVERIFY_CONTAINS(listed.output, "^^^");
        QVERIFY_CONTAINS(listed.errors, "cell.rs, line 17");
        QCOMPARE(jsonOf({"sketch", m_model, "--source"})["refusal"]["line"].toInt(), 17);
        QVERIFY_CONTAINS(runCli({"sketch", m_model}).output, "# guess");
        replaceIn(path("steps/src/lib.rs"), "head: Linear<B>,", "head: Linear<B, (");
        QCOMPARE(jsonOf({"sketch", m_model, "--source"})["refusal"]["line"].toInt(), 12);
        QVERIFY_CONTAINS(runCli({"sketch", m_model}).output,
                         "# This draft does not follow the source: lib.rs, line 12");
        QVERIFY_CONTAINS(refusal({"sketch", fixture("burn/0.21/mlp-full.mpk"), "--source"}), "--template");
    }

    void inputsOfAnyLengthRunAndArePacked() {
        QCOMPARE(outputOf({"run", m_model, "--value", "[[[1, 1], [2, 0], [0, 2]]]"}), Values{12});
        QCOMPARE(outputOf({"run", m_model, "--value", "1, 1, 2, 0"}), Values{6});
        QCOMPARE(outputOf({"run", m_model, "--value", "1", "--size", "series_1=3"}), Values{12});
        QCOMPARE(outputOf({"run", m_model, "--value", "1", "--method", "scaled", "--set", "gain=0.5"}), Values{16});
        QVERIFY_CONTAINS(refusal({"run", m_model, "--random", "--method", "scaled"}), "--set");

        save(modelOf({{"x", counting({1, 3, 2})}}), path("x.npy"));
        QCOMPARE(outputOf({"run", m_model, "--input", path("x.npy")}), Values{33});
        run({"pack", m_model, path("m.carton"), "--self-test", "series=" + path("x.npy")});
        QCOMPARE(jsonOf({"check", path("m.carton")})["self_tests"][0]["status"].toString(), "passed");
        run({"codegen", m_model, path("crate"), "--input", path("x.npy")});
        QVERIFY_CONTAINS(readFile(path("crate/src/tests.rs")), "&[1, 3, 2]");
    }

    void aModelWithoutWeightsRuns() {
        writeNet("", "", "impl<B: Backend> Net<B> { pub fn forward(&self, x: Tensor<B, 1>) -> Tensor<B, 1> { -x } }\n");
        save(Model{.tree = groupNode(NodeKind::Struct, {}), .layout = Layout::Burn}, path("net/a.bpk"));
        QCOMPARE(outputOf({"run", path("net/a.bpk"), "--value", "1, 2"}), (Values{-1, -2}));
    }

    void aSavedSketchWins() {
        m_folder->write("steps/model.sketch", "sketch 1\ninput x: f32[1, 2]\noutput y = head(x)\n");
        QCOMPARE(outputOf({"run", m_model, "--value", "5, 7"}), Values{7});
        QCOMPARE(outputOf({"run", m_model, "--value", "5, 7", "--method", "forward"}), Values{26});
    }

    void aProjectStandsForItsCheckpoint() {
        for (const char* ignored : {"target/debug/old.bpk", "checkpoint/model-1.bpk", "optim.bpk"})
            m_folder->write(std::string("steps/") + ignored, readFile(m_model));
        for (const char* project : {"steps", "steps/Cargo.toml", "steps/src/cell.rs"})
            QCOMPARE(outputOf({"run", path(project), "--value", "1, 1"}), Values{4});

        m_folder->write("steps/runs/best.bpk", readFile(m_model));
        QVERIFY_CONTAINS(refusal({"inspect", path("steps")}), "the project has 2 checkpoints");
        fs::remove_all(path("steps/runs"));
        fs::remove_all(path("steps/checkpoint"));
        fs::rename(m_model, path("model.bpk"));
        QVERIFY_CONTAINS(refusal({"inspect", path("steps")}), "no checkpoint lies with it");
        QCOMPARE(outputOf({"run", path("model.bpk"), "--template", path("steps"), "--value", "1, 1"}), Values{4});
    }

    void inspectHasTheRealTypes() {
        QVERIFY_CONTAINS(runCli({"inspect", m_model}).output, "Cargo.toml, as Steps");
        const QJsonDocument json = jsonOf({"inspect", m_model});
        QCOMPARE(json["source"]["type"].toString(), "Steps");
        QCOMPARE(json["tensors"][0]["containers"].toArray(),
                 (QJsonArray{"Struct:Steps", "Struct:Cell", "Struct:Linear"}));
        QCOMPARE(json["tensors"][0]["guessed"].toArray(), QJsonArray());
    }

    void typesChangeNoFileThatIsWritten() {
        const fs::path sample = sourceFile("resources/samples/fashion-mnist/model.mpk");
        copyInto(sample, m_folder->path());
        fs::create_directory(path("alone"));
        fs::create_directory(path("typed"));
        for (const std::string name : {"a.mpk", "a.bpk", "a.json", "a.safetensors", "a.pt"}) {
            run({"convert", path("model.mpk"), path("alone/" + name)});
            run({"convert", sample, path("typed/" + name)});
            QVERIFY2(readFile(path("alone/" + name)) == readFile(path("typed/" + name)), name.c_str());
        }
        QCOMPARE(runCli({"diff", sample, path("model.mpk")}).status, 0);
    }

    void aRefusedSourceBlocksNothingElse_data() {
        QTest::addColumn<QString>("file");
        QTest::addColumn<QString>("old");
        QTest::addColumn<QString>("text");
        QTest::newRow("not followed") << "src/cell.rs" << "relu(mixed" << "other::kernel(mixed";
        QTest::newRow("other sizes") << "src/lib.rs" << "new(2, 1)" << "new(2, 5)";
        QTest::newRow("half typed") << "src/lib.rs" << "head: Linear<B>," << "head: Linear<B, (";
        QTest::newRow("manifest") << "Cargo.toml" << "[package]" << "[package";
        QTest::newRow("release") << "Cargo.toml" << "0.21" << "0.7";
    }
    void aRefusedSourceBlocksNothingElse() {
        QFETCH(const QString, file);
        QFETCH(const QString, old);
        QFETCH(const QString, text);
        replaceIn(path("steps/" + file.toStdString()), old.toStdString(), text.toStdString());
        QCOMPARE(runCli({"run", m_model, "--random"}).status, 2);
        run({"inspect", m_model});
        run({"check", m_model});
        run({"sketch", m_model});
        run({"convert", m_model, path("m.safetensors")});
        run({"diff", m_model, path("m.safetensors")});
        run({"convert", m_model, path("m.pt"), "--module", "mix=Linear"});
        run({"edit", m_model, path("steps/half.bpk"), "--cast", "head=f16"});
        run({"convert", path("steps"), path("all"), "--to", "safetensors"});
        m_folder->write(
            "carton.toml",
            "[runner]\nrunner_name = \"burn\"\nrequired_framework_version = \"*\"\nrunner_compat_version = 1\n");
        run({"pack", m_model, path("m.carton"), "--manifest", path("carton.toml")});
    }

    void aPortKnowsLinearsFromEmbeddingsAndTheirLayout() {
        writeNet("mix: Linear<B>, mux: Embedding<B>, col: Linear<B>",
                 "mix: LinearConfig::new(2, 2).with_bias(false).init(device), "
                 "mux: EmbeddingConfig::new(2, 2).init(device), "
                 "col: LinearConfig::new(2, 2).with_layout(LinearLayout::Col).init(device)");
        const Tensor square = counting({2, 2});
        for (const auto& [layout, from, to] :
             {std::tuple(Layout::PyTorch, "net/a.pt", "a.bpk"), std::tuple(Layout::Burn, "net/b.bpk", "b.pt")}) {
            save(modelOf({{"mix.weight", square},
                          {"mux.weight", square},
                          {"col.weight", square},
                          {"col.bias", counting({2})}},
                         layout),
                 path(from));
            run({"convert", path(from), path(to)});
            QCOMPARE(valuesIn(to, "mix.weight"), turned);
            QCOMPARE(valuesIn(to, "mux.weight"), inOrder);
            QCOMPARE(valuesIn(to, "col.weight"), inOrder);
        }
    }

    void aPortFindsTheLayersOfASequentialWithGaps() {
        writeNet("layers: Vec<Linear<B>>",
                 "layers: [LinearLayout::Row, LinearLayout::Row, LinearLayout::Col]"
                 ".map(|layout| LinearConfig::new(2, 2).with_layout(layout).init(device)).to_vec()");
        std::vector<std::pair<std::string, Tensor>> tensors;
        for (const std::string layer : {"layers.0", "layers.2", "layers.4"}) {
            tensors.emplace_back(layer + ".weight", counting({2, 2}));
            tensors.emplace_back(layer + ".bias", counting({2}));
        }
        save(modelOf(tensors, Layout::PyTorch), path("net/a.pt"));
        run({"convert", path("net/a.pt"), path("a.bpk")});
        QCOMPARE(valuesIn("a.bpk", "layers.1.weight"), turned);
        QCOMPARE(valuesIn("a.bpk", "layers.2.weight"), inOrder);
    }

    void aProjectsOwnTypeIsNotTakenForABurnLayerByItsName() {
        writeNet("out: EmbeddingHead<B>",
                 "out: EmbeddingHead { weight: Param::from_tensor(Tensor::ones([2, 2], device)), "
                 "bias: Param::from_tensor(Tensor::ones([2], device)) }",
                 "#[derive(Module, Debug)]\n"
                 "pub struct EmbeddingHead<B: Backend> { weight: Param<Tensor<B, 2>>, bias: Param<Tensor<B, 1>> }\n");
        save(modelOf({{"out.weight", counting({2, 2})}, {"out.bias", counting({2})}}), path("net/a.bpk"));
        QVERIFY_CONTAINS(runCli({"inspect", path("net/a.bpk")}).output, "EmbeddingHead");
        run({"convert", path("net/a.bpk"), path("a.pt")});
        QCOMPARE(valuesIn("a.pt", "out.weight"), turned);
    }

    void aPortKnowsTheOrderOfNorms_data() {
        QTest::addColumn<bool>("first");
        QTest::addColumn<bool>("second");
        QTest::newRow("before") << true << true;
        QTest::newRow("after") << false << false;
        QTest::newRow("by layer") << true << false;
    }
    void aPortKnowsTheOrderOfNorms() {
        QFETCH(const bool, first);
        QFETCH(const bool, second);
        const auto encoder = [](bool normFirst) {
            return std::string("encoder(") + (normFirst ? "true" : "false") + ", device)";
        };
        writeNet("a: TransformerEncoder<B>, b: TransformerEncoder<B>",
                 "a: " + encoder(first) + ", b: " + encoder(second),
                 "fn encoder<B: Backend>(early: bool, device: &B::Device) -> TransformerEncoder<B> {\n"
                 "    TransformerEncoderConfig::new(4, 8, 2, 1).with_norm_first(early).init(device)\n}\n");
        const Snapshot layer = open(fixture("port/encoder.pt"));
        std::vector<std::pair<std::string, Tensor>> tensors;
        for (const std::string prefix : {"a.layers.0.", "b.layers.0."}) {
            for (const std::string& name : pathsOf(*layer))
                tensors.emplace_back(prefix + name, tensorAt(*layer, name));
        }
        save(modelOf(tensors, Layout::PyTorch), path("a.pt"));
        QVERIFY_CONTAINS(refusal({"convert", path("a.pt"), path("unaided.bpk")}), "--norm-first");

        // With norm_first, Burn starts with its last norm.
        const Values early = valuesOf(tensorAt(*layer, "norm1.weight"));
        run({"convert", path("a.pt"), path("net/a.bpk"), "--template", path("net")});
        QCOMPARE(valuesIn("net/a.bpk", first ? "a.layers.0.norm_2.gamma" : "a.layers.0.norm_1.gamma"), early);
        QCOMPARE(valuesIn("net/a.bpk", second ? "b.layers.0.norm_2.gamma" : "b.layers.0.norm_1.gamma"), early);
        run({"convert", path("net/a.bpk"), path("back.pt")});
        QCOMPARE(valuesIn("back.pt", "a.layers.0.norm1.weight"), early);
        QCOMPARE(valuesIn("back.pt", "b.layers.0.norm1.weight"), early);
    }

    void aPortKnowsWhenAGruResets() {
        writeNet("gru: Gru<B>", "gru: GruConfig::new(3, 2, true).with_reset_after(AFTER).init(device)",
                 "const AFTER: bool = true;\n");
        save(modelOf({{"gru.weight_ih_l0", counting({6, 3})},
                      {"gru.weight_hh_l0", counting({6, 2})},
                      {"gru.bias_ih_l0", counting({6})},
                      {"gru.bias_hh_l0", counting({6})}},
                     Layout::PyTorch),
             path("net/a.pt"));
        run({"convert", path("net/a.pt"), path("net/a.bpk")});
        run({"convert", path("net/a.bpk"), path("back.pt")});
        replaceIn(path("net/src/lib.rs"), "bool = true", "bool = false");
        QVERIFY_CONTAINS(refusal({"convert", path("net/a.pt"), path("b.bpk")}), "reset gate");
        QVERIFY_CONTAINS(refusal({"convert", path("net/a.bpk"), path("b.pt")}), "reset gate");
    }
};

QTEST_GUILESS_MAIN(SourceTest)
#include "source_test.moc"
