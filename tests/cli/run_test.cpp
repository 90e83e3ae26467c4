// `run`, as scripts see it.
#include "tests/support/graphs.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

using namespace ember;
using namespace ember::test;

class RunTest : public QObject {
    Q_OBJECT

    TempFolder m_folder;

    std::string path(const std::string& name) const { return (m_folder / name).string(); }

    /// Runs y = log(x · factor).
    CliRun run(Names arguments, double factor = 2) {
        GraphBuilder builder;
        builder.input("x", "batch,3")
            .weight("w", tensorOf(DType::F32, {}, {factor}))
            .node("/scaled", "Mul", {"x", "w"})
            .node("y", "Log", {"/scaled"})
            .output("y");
        save(builder.model(), path("model.onnx"));
        arguments.insert(arguments.begin(), {"run", path("model.onnx")});
        return runCli(arguments);
    }
    static QJsonDocument jsonOf(const CliRun& done) {
        return QJsonDocument::fromJson(QByteArray::fromStdString(done.output));
    }

private slots:
    void outputsAreSavedAndNotReplaced() {
        save(modelOf({{"any", tensorOf(DType::F32, {1, 3}, {0.5, 0.5, 0})}}), path("x.npy"));
        const Names arguments{"--input", "x=" + path("x.npy"), "--output", path("y.npz"), "--bench", "3", "--json"};
        const QJsonDocument json = jsonOf(run(arguments));
        QCOMPARE(valuesOf(tensorAt(*open(path("y.npz")), "y")), (std::vector<double>{0, 0, -INFINITY}));
        QVERIFY(json["min_ms"].toDouble() > 0 && json["min_ms"].toDouble() <= json["median_ms"].toDouble());
        QVERIFY_CONTAINS(run(arguments).errors, "--force");
    }

    void scoresGetTheirLabels() {
        const CliRun done = run(
            {"--value", "1,3,1", "--top", "1", "--labels", m_folder.write("labels.txt", "ant\nbee\ncat\n").string()});
        QVERIFY_CONTAINS(done.output, "60.0%  bee");
        QVERIFY(done.output.find("ant") == std::string::npos);
    }

    void theFirstNanIsFound() {
        const QJsonDocument json =
            jsonOf(run({"--value", "x=-1", "--size", "batch=2", "--ranges", "--profile", "--json"}));
        QCOMPARE(json["first_nan"].toString(), "y");
        QCOMPARE(json["ranges"][1]["nan"].toInt(), 6);
        QCOMPARE(json["profile"][0]["operation"].toString(), "Mul");
    }

    void savedActivationsAreTheOtherSide() {
        QCOMPARE(run({"--random", "--activations", path("inner.npz")}).status, 0);
        QCOMPARE(pathsOf(*open(path("inner.npz"))), (Names{"scaled", "y"}));
        QCOMPARE(run({"--random", "--against", path("inner.npz")}).status, 0);
        const CliRun changed = run({"--random", "--against", path("inner.npz")}, 3);
        QCOMPARE(changed.status, 1);
        QVERIFY_CONTAINS(changed.output, "first diverge at the node '/scaled'");
        QCOMPARE(run({"--value", "1,3,1", "--activations", path("finite.npz")}).status, 0);
        QVERIFY_CONTAINS(run({"--value", "1,3,1", "--against", path("finite.npz"), "--outputs-only"}, 3).output,
                         "The output 'y' diverges.");
    }

    void badInputsAreExplained() {
        QVERIFY_CONTAINS(run({}).errors, "no value was given for 'x' (f32 batch × 3)");
        QVERIFY_CONTAINS(run({"--value", "z=1"}).errors, "The graph takes 'x'");
        QVERIFY_CONTAINS(run({"--random", "--size", "width=2"}).errors, "The symbols are batch");
        const CliRun cut = run({"--input", m_folder.write("cut.jpg", "\xff\xd8\xff\xe0").string()});
        QCOMPARE(cut.status, 2);
        QVERIFY_CONTAINS(cut.errors, "cut.jpg: the picture cannot be decoded");
    }
};

QTEST_GUILESS_MAIN(RunTest)
#include "run_test.moc"

#include <cmath>
