#include "core/base/text.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/burn/record/tensor_data.h"
#include "core/formats/load_check.h"
#include "core/formats/registry.h"
#include "core/model/layout.h"
#include "core/model/tree.h"
#include "tests/support/burn_fixtures.h"

#include <random>

using namespace ember;
using namespace ember::test;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

/// All that a tree holds, but for the values of the tensor at `edited`.
std::string contentOf(const Node& node, const std::string& edited, const std::string& path = {}) {
    std::string text = path + " " + std::to_string(static_cast<int>(node.kind)) + " " + formatValue(node) + " " +
                       (node.id ? node.id->text() : "");
    for (std::uint64_t index = 0; node.tensor && path != edited && index < node.tensor->elementCount(); ++index)
        text += " " + node.tensor->elementText(index);
    for (const Child& child : node.children)
        text += "\n" + contentOf(*child.node, edited, childPath(path, child.name));
    return text;
}

std::string contentOf(const Model& model, const std::string& edited) {
    std::string text = model.origin.writer + "\n" + contentOf(*model.tree, edited);
    for (const Child& entry : model.metadata)
        text += "\n" + contentOf(*entry.node, {}, entry.name);
    return text;
}

std::string errorsOfLoading(const Model& file, const Model& other) {
    std::vector<std::string> topics;
    for (const Diagnostic& finding : checkLoad(file, other).findings) {
        if (finding.severity == Severity::Error)
            topics.push_back(finding.check);
    }
    return join(topics, " ");
}

}  // namespace

/// Nothing of a Burn file is lost on the way in or out.
class BurnOmissionsTest : public QObject {
    Q_OBJECT

private slots:
    void aSaveKeepsAllThatWasNotEdited_data() {
        QTest::addColumn<BurnFixture>("file");
        for (const BurnFixture& file : burnFixtures()) {
            if (file.extension != "safetensors")
                QTest::newRow(file.name().c_str()) << file;
        }
    }

    void aSaveKeepsAllThatWasNotEdited() {
        QFETCH(BurnFixture, file);
        const Snapshot model = openAlone(file.path);
        QVERIFY2(model->omissions.empty(), model->omissions.empty() ? "" : model->omissions.front().message.c_str());
        Children floats = tensorsOf(model->tree);
        std::erase_if(floats, [](const Child& leaf) {
            return leaf.node->tensor->kind() != Kind::Float || leaf.node->tensor->encoding() || leaf.node->dtypeGuessed;
        });
        const std::string edited = floats.empty() ? "" : floats[m_random() % floats.size()].name;
        Model changed = *model;
        changed.tree = mapTensors(model->tree, [&](const std::string& path, const Tensor& tensor) {
            return path == edited ? counting(tensor.shape(), tensor.dtype()) : tensor;
        });

        const TempFolder folder;
        save(changed, folder / file.path.filename());
        const Snapshot saved = openAlone(folder / file.path.filename());
        QCOMPARE(contentOf(*saved, edited), contentOf(*model, edited));
        if (!edited.empty())
            QCOMPARE(valuesOf(tensorAt(*saved, edited)), valuesOf(tensorAt(changed, edited)));
    }

    void whatIsPassedOverIsAnOmission_data() {
        QTest::addColumn<QByteArray>("content");
        QTest::addColumn<QString>("expected");
        const auto row = [](const char* name, const std::string& content, const char* expected) {
            QTest::newRow(name) << QByteArray::fromStdString(content) << expected;
        };
        const auto bytesOf = [](const char* name) { return readFile(fixture("burn") / name); };
        row("after.mpk", bytesOf("0.21/mlp-full.mpk") + "abc", "3 bytes after the record");
        row("twice.mpk", bytesOf("0.21/mlp-full.mpk") + bytesOf("0.21/mlp-half.mpk"), "after the record");
        row("beside.json", withReplaced(bytesOf("0.21/tree-full.json"), "\"item\"", "\"ema\": 1, \"item\""),
            "'ema' beside its item");
        row("after.bpk", bytesOf("0.22/mlp-full.bpk") + "abc", "3 bytes outside its tensors");
        row("unknown.bpk", withReplaced(bytesOf("0.22/mlp-full.bpk"), "param_id", "param_ix"), "param_ix");
        row("after.json.gz", bytesOf("0.21/tree-full.json.gz") + "abc", "3 bytes after its gzip stream");
        row("after.bin", bytesOf("0.21/mlp-full.bin") + "something else", "at byte");
    }

    void whatIsPassedOverIsAnOmission() {
        QFETCH(QByteArray, content);
        QFETCH(QString, expected);
        const TempFolder folder;
        const std::string name = QTest::currentDataTag();
        const Snapshot model = open(folder.write(name, content.toStdString()), {fixture("burn/0.21/mlp-full.mpk")});
        QCOMPARE(model->omissions.size(), 1U);
        QVERIFY_CONTAINS(model->omissions.front().message, expected.toStdString());
        QVERIFY(!attempt([&] { save(*model, folder / "out.bpk"); }));
        save(*model, folder / "out.bpk", {.acceptsLoss = true});
    }

    void aKeyThatComesTwiceIsAnError() {
        const std::string json = readFile(fixture("burn/0.21/tree-full.json"));
        QVERIFY_CONTAINS(errorOfReading(withReplaced(json, "\"absent\"", "\"present\""), "a.json").cause, "twice");
    }

    void bincodeWithMoreThanItsTypeIsRefused() {
        const TempFolder folder;
        const fs::path file = folder.write("a.bin", readFile(fixture("burn/0.21/mlp-full.bin")) + "\0\0"s);
        QVERIFY_CONTAINS(attempt([&] { open(file, {BurnFixture{.record = "mlp"}.rustSource()}); }).error().cause,
                         "2 bytes more");
    }

    void aStateTreeOfHalvesStaysHalf() {
        const std::string state = "\0\1\1w\1\2\xfb\0\x3c\xfb\0\x40\1\2"s;
        const TempFolder folder;
        const Snapshot model = open(folder.write("a.bin", state));
        QCOMPARE(tensorAt(*model, "w").dtype(), DType::F16);
        save(*model, folder / "b.bin");
        QVERIFY(readFile(folder / "b.bin") == state);
    }

    void aStateTreeBecomesARecordOnlyWhenAsked() {
        const TempFolder folder;
        const Snapshot model =
            open(folder.write("a.json", R"({"StateNamed":{"values":{"w":{"Data":{"value":[0.5],"shape":[1]}}}}})"));
        QVERIFY(!attempt([&] { save(*model, folder / "b.json"); }));
        save(*model, folder / "b.json", {.settings = {{releaseSetting, "0.21"}}});
        QCOMPARE(differenceBetween(*open(folder / "b.json"), *model), "");
    }

    void metadataOfOnesOwnIsKept() {
        const TempFolder folder;
        const std::string json = readFile(fixture("burn/0.21/tree-full.json"));
        save(*open(folder.write("a.json", withReplaced(json, "\"int\":", "\"epoch\": 7, \"int\":"))), folder / "a.mpk");
        QCOMPARE(formatValue(*ember::findChild(open(folder / "a.mpk")->metadata, "epoch")), "7");
    }

    void dtypesKeepTheirSpelling() {
        const Bytes bytes = Bytes::copyOf(asBytes("\1\0\0\0\0\0\0\0"s));
        Model model =
            modelOf({{"flex", burn::tensorFrom(bytes, {2}, burn::variantNode("Flex32"))},
                     {"mask", burn::tensorFrom(bytes, {2}, burn::variantNode("Bool", burn::variantNode("U32")))}});
        model.origin.format = formatWithId("burnpack")->info();
        const TempFolder folder;
        save(model, folder / "a.bpk");
        save(*open(folder / "a.bpk"), folder / "b.bpk");
        QVERIFY_CONTAINS(readFile(folder / "b.bpk"), "Flex32");
        QVERIFY_CONTAINS(readFile(folder / "b.bpk"), "U32");
        QCOMPARE(valuesOf(tensorAt(*open(folder / "b.bpk"), "mask")), (std::vector<double>{1, 0}));
    }

    void aStoreOfAnotherPrecisionDoesNotLoad() {
        const auto errors = [](const char* file, const char* other) {
            return errorsOfLoading(*open(fixture("burn") / file), *open(fixture("burn") / other));
        };
        QVERIFY_CONTAINS(errors("0.22/zoo-half.bpk", "0.22/zoo-full.bpk"), "dtype");
        QVERIFY_CONTAINS(errors("0.22/tree-double.bpk", "0.22/tree-full.bpk"), "dtype");
        QVERIFY_CONTAINS(errors("0.22/tree-half.safetensors", "0.22/tree-full.safetensors"), "dtype");
        QCOMPARE(errors("0.21/zoo-full.bpk", "0.22/zoo-full.bpk"), "");
        // A recorder casts.
        QCOMPARE(errors("0.21/zoo-half.mpk", "0.21/zoo-full.mpk"), "");
    }

    void whatLoadsAndComputesSomethingElseDoesNotPass() {
        QCOMPARE(errorsOfLoading(*open(fixture("burn/0.16/zoo-full.mpk")), *open(fixture("burn/0.18/zoo-full.mpk"))),
                 "version");

        const TempFolder folder;
        const Model square = modelOf({{"fc.weight", counting({3, 3})}, {"fc.bias", counting({3})}});
        save(square, folder / "ported.bpk");
        save(withLayoutStated(square, Layout::PyTorch), folder / "raw.bpk");
        QCOMPARE(errorsOfLoading(*open(folder / "raw.bpk"), *open(folder / "ported.bpk")), "layout");
    }

private:
    std::mt19937 m_random{5};
};

QTEST_GUILESS_MAIN(BurnOmissionsTest)
#include "burn_omissions_test.moc"
