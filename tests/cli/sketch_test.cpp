// `sketch`, --sketch and --weights, as scripts see them.
#include "tests/support/graphs.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

using namespace ember;
using namespace ember::test;

class SketchTest : public QObject {
    Q_OBJECT

    TempFolder m_folder;
    const std::string m_model = sourceFile("resources/samples/fashion-mnist/model.mpk");
    const std::string m_epoch = sourceFile("resources/samples/fashion-mnist/checkpoint/model-1.mpk");

    std::string path(const std::string& name) const { return m_folder / name; }
    static QJsonDocument jsonOf(Names arguments) {
        arguments.emplace_back("--json");
        return QJsonDocument::fromJson(QByteArray::fromStdString(runCli(arguments).output));
    }

private slots:
    void aSavedDraftIsFoundAgain() {
        std::filesystem::copy(m_model, path("net-3.mpk"));
        QVERIFY_CONTAINS(runCli({"run", path("net-3.mpk"), "--random"}).errors, "--sketch");
        QVERIFY_CONTAINS(runCli({"sketch", path("net-3.mpk"), "--output", path("net.sketch")}).output,
                         "guesses to check");
        QCOMPARE(readFile(path("net.sketch")), runCli({"sketch", path("net-3.mpk")}).output);
        QVERIFY_CONTAINS(runCli({"sketch", path("net-3.mpk"), "--output", path("net.sketch")}).errors, "--force");
        const CliRun done = runCli({"run", path("net-3.mpk"), "--random"});
        QCOMPARE(done.status, 0);
        QVERIFY_CONTAINS(done.errors, "guesses marked");
    }

    void aDraftIsNotWrittenIntoAnythingUntilItIsReviewed() {
        std::filesystem::copy(m_model, path("alone.mpk"));
        const std::string draft = m_folder.write("draft.sketch", runCli({"sketch", path("alone.mpk")}).output);
        QCOMPARE(jsonOf({"run", m_model, "--sketch", draft, "--random"})["guesses"].toArray().size(), 1);
        for (const auto& [command, name] :
             {std::pair{"convert", "draft.onnx"}, {"pack", "draft.carton"}, {"codegen", "draft"}}) {
            const CliRun refused = runCli({command, m_model, path(name), "--sketch", draft});
            QCOMPARE(refused.status, 2);
            QVERIFY_CONTAINS(refused.errors, "remove its '# guess' comment");
            QVERIFY(!std::filesystem::exists(path(name)));
            const QJsonDocument accepted = jsonOf({command, m_model, path(name), "--sketch", draft, "--accept-loss"});
            QVERIFY2(accepted.toJson().contains("\"harmful\": true"), command);
            QVERIFY(std::filesystem::exists(path(name)));
        }
    }

    void aMistakeHasItsLineAndColumn() {
        const std::string file = m_folder.write("bad.sketch", "sketch 1\ninput x: f32[1, 3]\noutput y = hidden(x)\n");
        const CliRun refused = runCli({"run", m_model, "--sketch", file, "--random"});
        QCOMPARE(refused.status, 2);
        QVERIFY_CONTAINS(refused.errors, "bad.sketch, line 3, column 19: 'hidden' (Linear) needs a last axis of 400");
        QCOMPARE(runCli({"sketch", m_model, "--check", file}).status, 1);
        const QJsonDocument json = jsonOf({"sketch", m_model, "--check", file});
        QCOMPARE(json["mistake"]["column"].toInt(), 19);
        QCOMPARE(json["results"][0]["result"].toString(), "f32 1 × 3");
    }

    void epochsAreComparedByTheirActivations() {
        QCOMPARE(
            jsonOf({"run", m_model, "--random", "--against", m_epoch})["comparison"]["first_divergence"].toString(),
            "/blocks/blocks.0/conv/Conv");
        QCOMPARE(runCli({"run", m_model, "--random", "--activations", path("inner.npz")}).status, 0);
        QCOMPARE(runCli({"run", m_model, "--random", "--against", path("inner.npz")}).status, 0);
    }

    void onlyFormatsWithGraphsTakeTheForwardPass() {
        QVERIFY(jsonOf({"convert", m_model, path("plain.bpk")}).toJson().indexOf("graph") < 0);
        QCOMPARE(runCli({"convert", m_model, path("model.onnx")}).status, 0);
        const QJsonValue wanted = jsonOf({"run", m_model, "--random"})["outputs"];
        QCOMPARE(jsonOf({"run", path("model.onnx"), "--random"})["outputs"], wanted);
        QVERIFY(!wanted[0]["top"][0]["label"].toString().isEmpty());
        QCOMPARE(runCli({"graph", m_model, "--output", path("graph.svg")}).status, 0);
        QVERIFY_CONTAINS(readFile(path("graph.svg")), "classifier");
    }

    void aPackagesSelfTestJudgesOtherWeights() {
        save(modelOf({{"x", counting({1, 1, 28, 28})}}), path("x.npy"));
        QCOMPARE(runCli({"pack", m_model, path("model.carton"), "--self-test", "images=" + path("x.npy")}).status, 0);
        QCOMPARE(jsonOf({"check", path("model.carton")})["self_tests"][0]["status"].toString(), "passed");
        QCOMPARE(jsonOf({"check", path("model.carton"), "--weights", m_model})["self_tests"][0]["status"].toString(),
                 "passed");
        QCOMPARE(jsonOf({"check", path("model.carton"), "--weights", m_epoch})["self_tests"][0]["status"].toString(),
                 "failed");
    }

    void unmatchedWeightsAreShownAndRefused() {
        const std::string graph = sourceFile("resources/samples/fashion-mnist.carton");
        QCOMPARE(runCli({"edit", m_model, path("headless.bpk"), "--drop", "^classifier"}).status, 0);
        const CliRun refused = runCli({"run", graph, "--weights", path("headless.bpk"), "--random"});
        QCOMPARE(refused.status, 2);
        QVERIFY_CONTAINS(refused.output, "(nothing)");
        QVERIFY_CONTAINS(refused.errors, "--accept-unmatched");
        const QJsonArray rows =
            jsonOf({"run", path("headless.bpk"), "--weights", graph, "--random", "--accept-unmatched"})["weights"]
                .toArray();
        QVERIFY(rows.last()["tensor"].isNull());
        QCOMPARE(rows.first()["tensor"].toString(), "blocks.0.conv.weight");
    }
};

QTEST_GUILESS_MAIN(SketchTest)
#include "sketch_test.moc"
