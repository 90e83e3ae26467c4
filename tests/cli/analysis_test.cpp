// `inspect --stats`, `diff` and `check`, as scripts see them.
#include "core/tensor/views.h"
#include "tests/support/support.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

#include <cmath>

using namespace ember;
using namespace ember::test;

namespace {

QJsonDocument jsonOf(const CliRun& run) {
    return QJsonDocument::fromJson(QByteArray::fromStdString(run.output));
}

}  // namespace

class AnalysisTest : public QObject {
    Q_OBJECT

    TempFolder m_folder;

    std::string file(const std::string& name, const std::vector<std::pair<std::string, Tensor>>& tensors) {
        const std::filesystem::path path = m_folder / (name + ".safetensors");
        save(modelOf(tensors), path);
        return path.string();
    }
    static Tensor floats(const std::vector<double>& values) { return tensorOf(DType::F32, {values.size()}, values); }

private slots:
    void statisticsCoverTheFiniteValues() {
        const std::string model = file("odd", {{"a", floats({-3, 0, NAN, 3, 4, INFINITY})}, {"b", floats({NAN})}});
        const QJsonDocument json = jsonOf(runCli({"inspect", model, "--stats", "--json"}));
        const QJsonObject expected{{"min", -3}, {"max", 4},      {"mean", 1}, {"std", std::sqrt(7.5)},
                                   {"sum", 4},  {"abs_sum", 10}, {"nan", 1},  {"inf", 1},
                                   {"zeros", 1}};
        QCOMPARE(json["tensors"][0]["stats"].toObject(), expected);
        QVERIFY(json["tensors"][1]["stats"]["mean"].isNull());
        QVERIFY(jsonOf(runCli({"inspect", model, "--json"}))["tensors"][0]["stats"].isNull());
        QVERIFY_CONTAINS(runCli({"inspect", model, "--stats"}).output, "2.739");
    }

    void diffGivesFiguresAndAnExitStatus() {
        const std::string a = file("a", {{"w", floats({3, 4})}});
        const std::string b = file("b", {{"w", floats({3, 4.5})}});
        const CliRun run = runCli({"diff", a, b, "--json"});
        QCOMPARE(run.status, 1);
        const QJsonValue row = jsonOf(run)["tensors"][0];
        QCOMPARE(jsonOf(run)["summary"]["changed"].toInt(), 1);
        QCOMPARE(row["status"].toString(), "changed");
        QCOMPARE(row["other_path"].toString(), "w");
        QCOMPARE(row["changed"].toInt(), 1);
        QCOMPARE(row["max_abs"].toDouble(), 0.5);
        QCOMPARE(row["rms"].toDouble(), std::sqrt(0.125));
        QCOMPARE(row["rel_l2"].toDouble(), 0.1);
        QCOMPARE(row["cosine"].toDouble(), 27 / (5 * std::sqrt(29.25)));
        QVERIFY_CONTAINS(runCli({"diff", a, b}).output, "1 of 2");

        QCOMPARE(runCli({"diff", a, a}).status, 0);
        QCOMPARE(runCli({"diff", a, b, "--atol", "0.5"}).status, 0);
        QCOMPARE(runCli({"diff", a, b, "--rtol", "0.125"}).status, 0);
        QCOMPARE(runCli({"diff", a, b, "--rtol", "0.12"}).status, 1);
        QCOMPARE(runCli({"diff", a, file("half", {{"w", cast(floats({3, 4}), DType::F16)}})}).status, 1);
        QCOMPARE(runCli({"diff", a, b, "--atol", "nan"}).status, 2);
        QCOMPARE(runCli({"diff", a, b + ".missing"}).status, 2);
    }

    void whatCannotBeCheckedFails() {
        const std::string alone = m_folder.write("alone.onnx", readFile(fixture("peers/external.onnx")));
        const CliRun run = runCli({"check", alone, "--json"});
        QCOMPARE(run.status, 1);
        QCOMPARE(jsonOf(run)["findings"][0]["check"].toString(), "omission");
        QCOMPARE(jsonOf(run)["findings"][1]["check"].toString(), "no_values");
        QVERIFY_CONTAINS(runCli({"inspect", alone}).output, "'external.data' should be beside the model");
    }

    void aWrongChecksumFails() {
        const Tensor values = floats({1.5, 2.5, 3.5, 4.5});
        for (const char* name : {"damaged.pt", "damaged.npz"}) {
            save(modelOf({{"w", values}}, Layout::PyTorch), m_folder / name);
            std::string bytes = readFile(m_folder / name);
            Scratch scratch;
            bytes.at(bytes.find(asText(values.read(0, 4, scratch)))) ^= 1;
            const CliRun run = runCli({"check", m_folder.write(name, bytes), "--json"});
            QCOMPARE(run.status, 1);
            QCOMPARE(jsonOf(run)["findings"][0]["check"].toString(), "damage");
        }
    }

    void onlyWeightsAreParameters() {
        const QJsonDocument json = jsonOf(runCli({"inspect", fixture("onnx/roles.onnx"), "--json"}));
        QCOMPARE(json["parameters"].toInt(), 260);
        QCOMPARE(json["tensors"][0]["role"].toString(), "setting");
        QCOMPARE(runCli({"check", fixture("onnx/roles.onnx")}).status, 0);
    }

    void onlyErrorsFailACheck() {
        QCOMPARE(runCli({"check", file("zeros", {{"w", floats({0, 0})}})}).status, 0);
        const CliRun run = runCli({"check", file("nan", {{"w", floats({1, NAN})}}), "--json"});
        QCOMPARE(run.status, 1);
        const QJsonDocument json = jsonOf(run);
        QCOMPARE(json["ok"], QJsonValue(false));
        QCOMPARE(json["findings"][0]["severity"].toString(), "error");
        QCOMPARE(json["findings"][0]["path"].toString(), "w");
        QCOMPARE(json["findings"][0]["cell"].toArray(), QJsonArray{1});
        QVERIFY(json["self_tests"].isArray());
    }
};

QTEST_GUILESS_MAIN(AnalysisTest)
#include "analysis_test.moc"
