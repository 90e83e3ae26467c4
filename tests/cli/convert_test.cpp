#include "core/model/tree.h"
#include "tests/support/support.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

namespace {

std::string burnFile(const std::string& name) {
    return fixture("burn/" + name).string();
}

QJsonObject jsonOf(const CliRun& run) {
    return QJsonDocument::fromJson(QByteArray::fromStdString(run.output)).object();
}

/// "severity topic path" for each reason why the first file would not load where the second does.
QStringList reasons(const std::string& file, const std::string& other) {
    QStringList lines;
    for (const auto& entry : jsonOf(runCli({"check", file, "--against", other, "--json"}))["findings"].toArray()) {
        const QJsonObject finding = entry.toObject();
        if (finding["check"] == "load" && !finding["remedy"].toString().isEmpty())
            lines << QStringList{finding["severity"].toString(), finding["topic"].toString(),
                                 finding["path"].toString()}
                         .join(' ')
                         .trimmed();
    }
    return lines;
}

}  // namespace

class ConvertTest : public QObject {
    Q_OBJECT

private slots:
    void safetensorsForABurnReleaseHaveItsNesting() {
        const TempFolder folder;
        const std::string file = folder / "zoo.safetensors";
        // Its Gru is from before Burn moved the reset gate.
        QCOMPARE(
            runCli({"convert", burnFile("0.13/zoo-full.mpk"), file, "--burn-version", "0.21", "--accept-loss"}).status,
            0);
        QVERIFY(nodeAt(open(file)->tree, "instance_norm.gamma"));
    }

    void inspectKeepsItsContract() {
        const QJsonObject model =
            jsonOf(runCli({"inspect", burnFile("0.21/tree-half.mpk"), "--json", "--threads", "1"}));
        QCOMPARE(model["format"], "burn-mpk");
        QCOMPARE(model["metadata"]["version"], "0.21.0");
        QVERIFY(model["graph"].isNull() && model["manifest"].isNull() && model["warnings"].isArray());
        const QJsonValue weight = model["tensors"][3];
        QCOMPARE(weight["path"], "present.weight");
        QCOMPARE(weight["dtype"], "f16");
        QCOMPARE(weight["kind"], "float");
        QCOMPARE(weight["shape"].toArray(), (QJsonArray{3, 3}));
        QCOMPARE(weight["containers"].toArray(), (QJsonArray{"Struct", "Struct:Linear"}));
        QCOMPARE(weight["guessed"].toArray(), QJsonArray{"containers"});
        QCOMPARE(weight["id"].toString().size(), 13);
        QVERIFY_CONTAINS(runCli({"inspect", burnFile("0.21/mlp-full.bpk")}).output, "Linear 8 → 4");
    }

    void aNamelessFileTakesTheTemplateBesideIt() {
        const TempFolder folder;
        const std::string file = folder.write("run/mlp.bin", readFile(burnFile("0.21/mlp-full.bin")));
        const auto guessed = [&] {
            return jsonOf(runCli({"inspect", file, "--json"})).value("tensors")[0]["guessed"].toArray();
        };
        QCOMPARE(guessed(), (QJsonArray{"path", "containers"}));
        folder.write("run/mlp.mpk", readFile(burnFile("0.21/mlp-full.mpk")));
        QCOMPARE(guessed(), QJsonArray{"containers"});
    }

    void badInputGivesStatusTwoAndNoResult() {
        const TempFolder folder;
        const std::string cut = folder.write("cut.mpk", readFile(burnFile("0.21/zoo-full.mpk")).substr(0, 3000));
        const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
            {{"inspect", folder / "none.mpk"}, "none.mpk: cannot open the file"},
            {{"inspect", cut}, "cut.mpk, byte"},
            {{"inspect", folder.write("page.bpk", "<html>")}, "an HTML page"},
            {{"convert", burnFile("0.21/mlp-full.mpk"), folder / "a.unknown"}, ".bpk"},
            {{"convert", burnFile("0.21/mlp-full.mpk"), cut}, "--force"},
            {{"convert", burnFile("0.21/mlp-full.mpk"), folder / "a.mpk", "--preset", "Debug"}, "end in .json"},
            {{"convert", burnFile("0.21/mlp-full.mpk"), folder / "a.mpk", "--precision", "quarter"}, "quarter"},
            {{"convert", burnFile("0.21"), folder / "all", "--tensor", "a"}, "not for a folder"},
            {{"inspect", cut, "--threads", "many"}, "--threads"}};
        for (const auto& [arguments, message] : cases) {
            const CliRun run = runCli(arguments);
            QVERIFY_CONTAINS(run.errors, message);
            QCOMPARE(run.status, 2);
            QCOMPARE(run.output, "");
        }
        QCOMPARE(fs::file_size(cut), 3000U);
    }

    void aConversionReportsItsLosses() {
        const TempFolder folder;
        const CliRun run = runCli(
            {"convert", burnFile("0.21/state-full.mpk"), folder / "a b.SAFETENSORS", "--precision", "bf16", "--json"});
        QCOMPARE(run.status, 0);
        QVERIFY_CONTAINS(run.output, "other values: name, flag");
        QVERIFY_CONTAINS(run.output, "rounded to bf16");
        QCOMPARE(jsonOf(run)["bytes"].toInteger(), static_cast<qint64>(fs::file_size(folder / "a b.SAFETENSORS")));
    }

    void aFolderIsConvertedFileByFile() {
        const TempFolder folder;
        folder.write("run/checkpoint/model-1.mpk.gz", readFile(burnFile("0.13/tree-full.mpk.gz")));
        folder.write("run/checkpoint/model-2.mpk", readFile(burnFile("0.16/zoo-full.mpk")).substr(0, 999));
        folder.write("run/checkpoint/optim-1.bin", readFile(burnFile("0.13/adam-full.bin")));
        folder.write("run/config.json", "{}");
        const CliRun run = runCli({"convert", folder / "run", folder / "new", "--json"});
        QStringList statuses;
        for (const auto& file : jsonOf(run)["files"].toArray())
            statuses << file.toObject()["status"].toString();
        QCOMPARE(statuses, (QStringList{"converted", "failed", "converted", "skipped"}));
        QCOMPARE(run.status, 2);
        QCOMPARE(open(folder / "new/checkpoint/model-1.bpk")->origin.format.id, "burnpack");
        QVERIFY(fs::exists(folder / "new/checkpoint/optim-1.bpk"));
    }

    void aFailedLoadIsExplained() {
        QCOMPARE(reasons(burnFile("0.21/mlp-full.mpk"), burnFile("0.21/mlp-full.mpk")), QStringList());
        QCOMPARE(reasons(burnFile("0.13/mlp-half.mpk"), burnFile("0.21/mlp-full.bin")),
                 (QStringList{"error format", "error version", "warning float type", "warning int type"}));
        QVERIFY(reasons(burnFile("0.13/mlp-half.mpk"), burnFile("0.13/mlp-full.mpk")).contains("error float type"));
        const QStringList older = reasons(burnFile("0.18/zoo-full.mpk"), burnFile("0.20/zoo-full.mpk"));
        QCOMPARE(older.filter("error"),
                 (QStringList{"error missing lstm.gate_activation", "error missing lstm.cell_activation",
                              "error missing lstm.hidden_activation"}));
        QVERIFY(reasons(burnFile("0.21/zoo-full.mpk"), burnFile("0.20/zoo-full.mpk"))
                    .contains("error missing conv2d.stride"));
        QVERIFY(
            !reasons(burnFile("0.20/zoo-full.bin"), burnFile("0.21/zoo-full.bin")).filter("error structure").isEmpty());
        QCOMPARE(runCli({"check", burnFile("0.13/mlp-full.mpk"), "--against", burnFile("0.21/mlp-full.mpk")}).status,
                 1);
    }

    void shapesAndFieldsAreExplained() {
        const TempFolder folder;
        save(modelOf({{"a.weight", counting({2, 3})}, {"b", counting({2})}, {"c", counting({2}, DType::I32)}}),
             folder / "ours.bpk");
        save(modelOf({{"a.weight", counting({3, 2})}, {"c", counting({2})}, {"d", counting({2})}}),
             folder / "theirs.bpk");
        QCOMPARE(reasons(folder / "ours.bpk", folder / "theirs.bpk"),
                 (QStringList{"error shape a.weight", "error dtype c", "error missing d", "error extra b"}));
    }

    void anExtraStatelessFieldIsNamed() {
        const TempFolder folder;
        Model model = *open(burnFile("0.21/mlp-full.mpk"));
        Children fields = model.tree->children;
        fields.push_back({"dropout", noneNode()});
        model.tree = groupNode(NodeKind::Struct, fields);
        save(model, folder / "extra.mpk");
        QCOMPARE(reasons(folder / "extra.mpk", burnFile("0.21/mlp-full.mpk")), QStringList{"note extra dropout"});
        const CliRun diff = runCli({"diff", burnFile("0.21/mlp-full.mpk"), folder / "extra.mpk", "--json"});
        QCOMPARE(jsonOf(diff)["summary"].toObject()["same"].toInt(), 4);
        QVERIFY_CONTAINS(diff.output, "dropout");
    }
};

QTEST_GUILESS_MAIN(ConvertTest)
#include "convert_test.moc"
