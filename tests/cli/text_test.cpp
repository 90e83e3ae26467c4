// Files as people save and name them, and names that must stay text.

#include "core/formats/registry.h"
#include "tests/support/marked_text.h"

#include <QRegularExpression>
#include <QXmlStreamReader>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

namespace {

/// In `line`, DIR stands for the folder and FIXTURES for tests/fixtures. In the result the folder is DIR again.
CliRun runIn(const fs::path& folder, const QString& line) {
    std::vector<std::string> arguments;
    for (QString word : line.split(' '))
        arguments.push_back(word.replace("DIR", folder.string().c_str())
                                .replace("FIXTURES", fixture("").string().c_str())
                                .toStdString());
    CliRun run = runCli(arguments);
    run.output = QString::fromStdString(run.output).replace(folder.string().c_str(), "DIR").toStdString();
    return run;
}

void addScorer(const TempFolder& folder) {
    save(GraphBuilder().input("x", "1,3").node("y", "Relu", {"x"}).output("y").model(), folder / "scorer.onnx");
    save(modelOf({{"x", counting({1, 3})}}), folder / "x.npy");
    save(modelOf({{"x", counting({1, 3})}}), folder / "x.npz");
}

}  // namespace

class TextTest : public QObject {
    Q_OBJECT

private slots:
    void anyWayOfSavingGivesOneResult_data() {
        QTest::addColumn<QString>("name");
        QTest::addColumn<QString>("text");
        QTest::addColumn<QString>("line");
        QTest::addColumn<QString>("expected");
        const auto textOf = [](const fs::path& file) { return QString::fromStdString(readFile(file)); };
        QTest::newRow("record") << "a.json" << textOf(fixture("burn/0.21/state-full.json"))
                                << "inspect DIR/a.json --stats --json" << "abs_sum";
        QTest::newRow("manifest") << "carton.toml"
                                  << "spec_version = 1\nmodel_name = \"Größe\"\n[runner]\nrunner_name = \"noop\"\n"
                                     "required_framework_version = \"*\"\nrunner_compat_version = 1\n"
                                  << "inspect DIR --json" << "Gr\\u00f6";
        QTest::newRow("manifest to pack") << "card.toml" << "model_name = \"Größe\"\nlicense = \"MIT\"\n"
                                          << "pack DIR/scorer.onnx DIR/a.carton --manifest DIR/card.toml --force;"
                                             "inspect DIR/a.carton --json"
                                          << "Gr\\u00f6";
        QTest::newRow("recipe") << "recipe.json"
                                << "{\"emberscope_recipe\": 1,\n\"steps\": [\n{\"op\": \"scale\", \"match\": \".\", "
                                   "\"by\": 0.25}]}\n"
                                << "edit DIR/x.npy DIR/y.npy --recipe DIR/recipe.json --force;"
                                   "inspect DIR/y.npy --stats --json"
                                << "\"sum\":0.75";
        QTest::newRow("sketch") << "X.SKETCH" << "sketch 1\ninput a: f32[1, 3]  # größe\noutput b = cat([a,\nx], 1)\n"
                                << "convert DIR/x.npz DIR/x.bpk --force;run DIR/x.bpk --sketch DIR/X.SKETCH --input "
                                   "DIR/x.npy --output DIR/y.npy --force;inspect DIR/y.npy --stats --json"
                                << "\"sum\":6";
        QTest::newRow("labels") << "labels.txt" << "cat\nhot dog\n猫\n"
                                << "run DIR/scorer.onnx --input x=DIR/x.npy --labels DIR/labels.txt" << "猫";
        QTest::newRow("labels in JSON") << "LABELS.JSON" << "[\n\"cat\",\n\"hot dog\",\n\"猫\"\n]\n"
                                        << "run DIR/scorer.onnx --input x=DIR/x.npy --labels DIR/LABELS.JSON" << "猫";
        QTest::newRow("metric log") << "train/epoch-1/Loss.LOG" << "0.5,1\n0.25,3\n"
                                    << "timeline DIR --json"
                                    << "0.3125";
        QTest::newRow("Rust source") << "tree.RS" << textOf(sourceFile("tests/interop/burn/src/models/mlp.rs"))
                                     << "inspect FIXTURES/burn/0.21/mlp-full.bin --template DIR/tree.RS --json"
                                     << ".weight";
        QTest::newRow("index of shards") << "M.SAFETENSORS.INDEX.JSON"
                                         << "{\n\"weight_map\": {\n\"x\": \"X.SAFETENSORS\"\n}\n}\n"
                                         << "convert DIR/x.npz DIR/X.SAFETENSORS --force;inspect DIR --stats --json"
                                         << "\"sum\":3";
    }
    /// Commands are joined by ";", and the last gives the result.
    void anyWayOfSavingGivesOneResult() {
        QFETCH(QString, name);
        QFETCH(QString, text);
        QFETCH(QString, line);
        QFETCH(QString, expected);
        const TempFolder folder;
        addScorer(folder);
        const auto resultOf = [&](const std::string& content) {
            backdate(folder.write(name.toStdString(), content));
            CliRun run{};
            for (const QString& command : line.split(';'))
                run = run.status == 0 ? runIn(folder.path(), command) : run;
            // A package's hashes are those of the bytes as saved.
            static const QRegularExpression ofTheBytes(R"x("[0-9a-f]{64}"|"(bytes|size)": \d+)x");
            return run.errors + QString::fromStdString(run.output).remove(ofTheBytes).toStdString();
        };
        const std::string usual = resultOf(text.toStdString());
        QVERIFY_CONTAINS(usual, expected.toStdString());
        for (const auto& [variant, content] : variantsOf(text.toStdString())) {
            const std::string result = resultOf(content);
            QVERIFY2(result == usual, join(Names{variant, result}, ": ").c_str());
        }
    }

    void utf16WithoutItsMarkIsNamed() {
        const TempFolder folder;
        addScorer(folder);
        for (const auto& [name, text, line] : {
                 std::tuple("a.json", R"({"metadata": {"float": "f32"}})", "inspect DIR/a.json"),
                 {"carton.toml", "spec_version = 1\n", "inspect DIR/carton.toml"},
                 {"r.json", R"({"emberscope_recipe": 1})", "edit DIR/x.npy DIR/y.npy --recipe DIR/r.json"},
                 {"s.sketch", "sketch 1\n", "sketch FIXTURES/burn/0.21/state-full.json --check DIR/s.sketch"},
                 {"l.txt", "cat\ndog\n", "run DIR/scorer.onnx --input x=DIR/x.npy --labels DIR/l.txt"},
             }) {
            folder.write(name, variantsOf(text).at("UTF-16LE").substr(2));
            const CliRun run = runIn(folder.path(), line);
            QCOMPARE(run.status, 2);
            QVERIFY_CONTAINS(run.errors, "UTF-16");
        }
    }

    void theContentDecidesWhateverTheName() {
        const TempFolder folder;
        for (const char* source :
             {"burn/0.21/mlp-full.mpk", "burn/0.21/mlp-full.bin", "burn/0.21/mlp-full.bpk", "burn/0.21/state-full.json",
              "burn/0.21/tree-full.mpk.gz", "burn/0.21/tree-full.safetensors", "peers/state.pt", "peers/state-old.pt",
              "torchscript/cnn.pt", "peers/model.onnx", "peers/tensor.pb", "peers/stored.npz", "peers/not-finite.npy",
              "peers/blocks.gguf", "../../resources/samples/fashion-mnist.carton"}) {
            std::set<std::string> names{"no extension", "A.TXT"};
            for (const auto& format : allFormats())
                names.insert("A." + QString::fromStdString(format->info().extensions.front()).toUpper().toStdString());
            const std::string usual = std::string(source) + " " + open(fixture(source))->origin.format.id;
            for (const std::string& name : names) {
                const Result<Snapshot> model =
                    attempt([&] { return open(folder.write(name, readFile(fixture(source)))); });
                QCOMPARE(std::string(source) + " " + (model ? (*model)->origin.format.id : model.error().message()),
                         usual);
            }
        }
    }

    void anExtensionInCapitalsWritesTheSame() {
        // On Windows the two names are one.
        const TempFolder folder;
        const TempFolder other;
        const Snapshot model = open(fixture("burn/0.21/mlp-full.mpk"));
        for (const QString name :
             {"a.bpk", "a.mpk.gz", "a.json", "a.bin", "a.safetensors", "a.npz", "b.safetensors.index.json"}) {
            const fs::path lower = folder / name.toStdString();
            const fs::path upper = other / (name.front() + name.mid(1).toUpper()).toStdString();
            save(*model, lower);
            save(*model, upper);
            QCOMPARE(open(upper)->origin.format.id, open(lower)->origin.format.id);
            QCOMPARE(open(upper)->origin.gzipped, open(lower)->origin.gzipped);
            QCOMPARE(pathsOf(*open(upper)), pathsOf(*open(lower)));
            QCOMPARE(fs::file_size(upper), fs::file_size(lower));
        }
    }

    void pathsMayHaveSpacesAndAnyScript() {
        const TempFolder home;
        const fs::path folder = home / "мои модели 模型 = #1 (é) {0} 50% نموذج";
        fs::create_directory(folder);
        for (const char* line : {
                 "convert FIXTURES/peers/external.onnx DIR/é.onnx",
                 "diff FIXTURES/peers/external.onnx DIR/é.onnx --html DIR/報告.html",
                 "graph DIR/é.onnx --output DIR/図.PNG",
                 "pack DIR/é.onnx DIR/包.CARTON",
                 "unpack DIR/包.CARTON DIR/開",
                 "diff DIR/包.CARTON DIR/開",
                 "convert FIXTURES/peers/layers.pt DIR/片.safetensors --shard-size 1KB",
                 "edit DIR/片.safetensors.index.json DIR/ζ.pt --drop rms --save-recipe DIR/ρ.json",
                 "edit FIXTURES/peers/layers.pt DIR/η.pt --recipe DIR/ρ.json",
                 "diff DIR/ζ.pt DIR/η.pt",
             }) {
            const CliRun run = runIn(folder, line);
            QVERIFY2(run.status == 0, (line + ("\n" + run.output) + run.errors).c_str());
        }
    }

    void namesStayText() {
        const TempFolder folder;
        save(markedModel(2), folder / "a.onnx");
        save(markedModel(3), folder / "b.onnx");
        save(modelOf({{"x", counting({1, 3})}}), folder / "x.npy");
        folder.write("labels.txt", markedName);
        for (const char* line : {
                 "inspect DIR/a.onnx --stats",
                 "check DIR/a.onnx --against DIR/x.npy",
                 "diff DIR/a.onnx DIR/b.onnx --html DIR/report.html",
                 "convert DIR/a.onnx DIR/a.npy --tensor missing",
                 "edit DIR/a.onnx DIR/a.bpk --rename w$=v --force",
                 "graph DIR/a.onnx --against DIR/b.onnx --blocks open --output DIR/graph.svg --force",
                 "run DIR/a.onnx --input DIR/x.npy --ranges --profile --labels DIR/labels.txt",
                 "pack DIR/a.onnx DIR/a.carton --force",
                 "inspect DIR/a.carton",
             }) {
            for (const char* form : {"", " --json"}) {
                const CliRun run = runIn(folder.path(), QString(line) + form);
                const std::string printed = run.output + run.errors;
                QVERIFY2(run.status < 2 || QString(line).contains("missing") || QString(line).contains("html"),
                         printed.c_str());
                for (const char* raw : {"\x1b", "\r", "\n=1+1", "\xe2\x80\xae"})
                    QVERIFY2(printed.find(raw) == std::string::npos, (line + ("\n" + printable(printed))).c_str());
            }
        }
        QVERIFY_CONTAINS(runIn(folder.path(), "inspect DIR/a.onnx").output, "<u>&m\"'\\x1b[2J\\x0d\\n=1+1");

        const std::string report = readFile(folder / "report.html");
        QVERIFY_CONTAINS(report, "&lt;u&gt;&amp;m&quot;");
        QCOMPARE(report.find("<u>"), std::string::npos);

        QXmlStreamReader picture(QByteArray::fromStdString(readFile(folder / "graph.svg")));
        QString text;
        while (!picture.atEnd()) {
            picture.readNext();
            QVERIFY(picture.name() != u"u");
            text += picture.text();
        }
        QVERIFY2(!picture.hasError(), qPrintable(picture.errorString()));
        QVERIFY(text.contains("<u>&m"));
    }

    /// A name cannot become a formula, as there is none in the file.
    void csvHoldsOnlyNumbers() {
        const TempFolder folder;
        save(modelOf({{"=1+1", counting({2, 2})}}), folder / "a.safetensors");
        QCOMPARE(runIn(folder.path(), "convert DIR/a.safetensors DIR/a.CSV --tensor =1+1").status, 0);
        QCOMPARE(readFile(folder / "a.CSV"), "0,1\n2,3\n");
    }
};

QTEST_GUILESS_MAIN(TextTest)
#include "text_test.moc"
