// Runs and conversions give what onnxruntime, PyTorch and real Burn gave.
#include "tests/cli/goldens.h"

#include <QRegularExpression>

using namespace ember::test::goldens;

namespace {

/// The calls of one model, each with its inputs and the peer's outputs.
class Runs {
public:
    Runs(const Suite& suite, const QJsonValue& golden)
        : m_suite(suite), m_golden(golden), m_model{golden["model"].toString()} {}

    void check() {
        if (m_golden["sketch"].isString())
            m_model << "--sketch" << sketch();
        const int calls = m_golden["calls"].toInt();
        QVERIFY(calls > 0);
        for (int call = 0; call < calls; ++call) {
            checkRun(m_model, call);
            if (m_golden["fused_nodes"].isArray())
                checkFusion(call);
            if (m_golden["also_unfused"].toBool())
                checkRun(m_model + QStringList{"--no-fuse"}, call);
        }
        if (m_golden["input_shapes"].isObject())
            checkInputShapes();
        if (m_golden["also_exported"].toBool()) {
            const QString exported = m_folder.filePath("exported.onnx");
            cli(QStringList{"convert"} + m_model + QStringList{exported});
            checkRun({exported}, calls - 1);
        }
        if (m_golden["also_packed"].toBool())
            checkSelfTests(calls);
    }

private:
    QString sketch() const {
        QByteArray text = contentOf(inRepository(m_golden["sketch"].toString()));
        if (m_golden["release"].isString())
            text.replace("sketch 1\n", "sketch 1\nburn " + m_golden["release"].toString().toUtf8() + '\n');
        writeFile(m_folder.filePath("model.sketch"), text);
        return m_folder.filePath("model.sketch");
    }

    Arrays tensorsOf(int call, const QString& side) const {
        return m_suite.tensors(QString("%1/%2/").arg(call).arg(side));
    }

    /// Writes each input or output of a call to a file, and gives `flag NAME=FILE` for it.
    QStringList flagsFor(const QString& flag, int call, const QString& side) const {
        QStringList flags;
        for (const auto& [name, array] : tensorsOf(call, side)) {
            const QString file =
                m_folder.filePath(QString("%1-%2-%3.safetensors").arg(side).arg(call).arg(flags.size()));
            writeSafetensors(file, {{"value", array}});
            flags << flag << name + '=' + file;
        }
        return flags;
    }

    QJsonObject run(const QStringList& arguments, int call) const {
        // One core is enough for these sizes, and tests run side by side. The self-tests use all.
        return cli(QStringList{"run", "--threads", "1"} + arguments + flagsFor("--input", call, "in"));
    }

    void checkRun(const QStringList& model, int call) const {
        const QString file = m_folder.filePath("outputs.safetensors");
        run(model + QStringList{"--output", file, "--force"}, call);
        const QString mismatches = mismatchesOf(readSafetensors(file), tensorsOf(call, "out"));
        QVERIFY2(mismatches.isEmpty(),
                 qPrintable(QString("call %1 of %2").arg(call).arg(model.join(' ')) + mismatches));
    }

    /// Right outputs do not show that a fast path was taken.
    void checkFusion(int call) const {
        const QJsonArray steps = run(m_model + QStringList{"--profile", "--bench", "1"}, call)["profile"].toArray();
        qsizetype fused = 0;
        int winograd = 0;
        for (const QJsonValue step : steps) {
            fused += step["nodes"].toArray().size() - 1;
            winograd += step["implementation"].toString().contains("Winograd") ? 1 : 0;
        }
        QVERIFY2(fused >= m_golden["fused_nodes"][call].toInt(), qPrintable(QString("%1 nodes are fused").arg(fused)));
        QCOMPARE(winograd, m_golden["winograd_steps"][call].toInt());
    }

    void checkInputShapes() const {
        const QJsonArray inputs = cli(QStringList{"inspect"} + m_model).value("graph")["inputs"].toArray();
        QJsonObject shapes;
        for (const QJsonValue input : inputs)
            shapes[input["name"].toString()] = input["shape"];
        QCOMPARE(shapes, m_golden["input_shapes"].toObject());
    }

    /// A package's self-tests share a session, which so meets one shape after another.
    void checkSelfTests(int calls) const {
        const QString package = m_folder.filePath("model.carton");
        QStringList arguments = QStringList{"pack"} + m_model + QStringList{package};
        for (int call = 0; call < calls; ++call)
            arguments << flagsFor("--self-test", call, "in") << flagsFor("--expect", call, "out");
        cli(arguments);
        QCOMPARE(cli({"check", package})["self_tests"].toArray().size(), calls);
    }

    const Suite& m_suite;
    const QJsonValue m_golden;
    QTemporaryDir m_folder;
    QStringList m_model;  ///< The file, and the flags that give it a graph.
};

void checkRuns(const Suite& suite) {
    QFETCH(QJsonValue, golden);
    failOnError([&] { Runs(suite, golden).check(); });
}

}  // namespace

class GoldenOutputsTest : public QObject {
    Q_OBJECT

    Suite m_kernels{"kernels"};
    Suite m_torchScript{"torchscript"};
    Suite m_programs{"programs"};
    Suite m_sketches{"sketches"};
    Suite m_conversions{"conversions"};

private slots:
    void kernelsAgreeWithOnnxRuntime_data() { m_kernels.addRows("calls"); }
    void kernelsAgreeWithOnnxRuntime() { checkRuns(m_kernels); }

    void torchScriptAgreesWithPyTorch_data() { m_torchScript.addRows("calls"); }
    void torchScriptAgreesWithPyTorch() { checkRuns(m_torchScript); }

    void programsAgreeWithPyTorch_data() { m_programs.addRows("calls"); }
    void programsAgreeWithPyTorch() { checkRuns(m_programs); }

    void sketchesAgreeWithBurn_data() { m_sketches.addRows("calls"); }
    void sketchesAgreeWithBurn() { checkRuns(m_sketches); }

    void refusedTorchScriptOpensWithItsWeights_data() { m_torchScript.addRows("refusal"); }
    void refusedTorchScriptOpensWithItsWeights() {
        QFETCH(QJsonValue, golden);
        failOnError([&] {
            const QString model = golden["model"].toString();
            const QString warnings = stringsOf(cli({"inspect", model}).value("warnings")).join('\n');
            const QRegularExpression reason(R"(code/__torch__.*\.py, line \d+: .*)" + golden["refusal"].toString());
            QVERIFY2(warnings.contains(reason), qPrintable(warnings));
            const QTemporaryDir folder;
            cli({"convert", model, folder.filePath("model.onnx")}, 2);
            if (const Arrays weights = m_torchScript.tensors(); !weights.empty())
                QVERIFY_AGREES(tensorsIn(model), weights);
        });
    }

    void aGraphsMatricesAreTurnedForTheTarget_data() { m_conversions.addRows("command"); }
    void aGraphsMatricesAreTurnedForTheTarget() {
        QFETCH(QJsonValue, golden);
        failOnError([&] {
            const QTemporaryDir folder;
            const QString target = folder.filePath("model." + golden["extension"].toString());
            cli(QStringList{golden["command"].toString(), golden["model"].toString(), target} +
                stringsOf(golden["options"]));
            QVERIFY_AGREES(tensorsIn(target), m_conversions.tensors());
        });
    }
};

QTEST_GUILESS_MAIN(GoldenOutputsTest)
#include "golden_outputs_test.moc"
