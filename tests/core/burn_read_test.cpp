#include "core/base/text.h"
#include "core/formats/burn/record/optimizer.h"
#include "core/formats/burn/record/quant_scheme.h"
#include "core/formats/burn/record/quantised.h"
#include "core/formats/open.h"
#include "core/model/param_map.h"
#include "core/model/tree.h"
#include "tests/support/burn_fixtures.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

#include <cmath>
#include <numeric>
#include <random>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

namespace {

QJsonObject expectedFor(const BurnFixture& file) {
    const std::string text = readFile(file.path.parent_path() / "expected.json");
    return QJsonDocument::fromJson(QByteArray::fromStdString(text))[QString::fromStdString(file.stem)].toObject();
}

Error errorOf(const fs::path& file, const fs::path& templateFile) {
    return attempt([&] { open(file, {templateFile}); }).error();
}

}  // namespace

class BurnReadTest : public QObject {
    Q_OBJECT

private slots:
    void agreesWithRealBurn_data() {
        QTest::addColumn<BurnFixture>("file");
        for (const BurnFixture& file : burnFixtures())
            QTest::newRow(file.name().c_str()) << file;
    }

    void agreesWithRealBurn() {
        QFETCH(BurnFixture, file);
        const QJsonObject expected = expectedFor(file);
        const Snapshot model = open(file.path, {file.rustSource()});
        QCOMPARE(tensorsOf(model->tree).size(), static_cast<std::size_t>(expected["tensors"].toArray().size()));
        for (const auto& entry : expected["tensors"].toArray()) {
            const QJsonObject tensor = entry.toObject();
            const NodePtr node = nodeAt(model->tree, tensor["path"].toString().toStdString());
            QVERIFY2(node && node->tensor, qPrintable(tensor["path"].toString()));
            QCOMPARE(std::string(nameOf(node->tensor->kind())), tensor["kind"].toString().toStdString());
            QCOMPARE(formatIndex(node->tensor->shape()),
                     "[" + tensor["shape"].toVariant().toStringList().join(", ").toStdString() + "]");
            // Burn 0.22 gives running statistics new ids when it reads a file back.
            if (file.extension != "safetensors" &&
                !(file.release == "0.22" && tensor["path"].toString().contains("running_")))
                QCOMPARE(node->id ? node->id->text() : "", tensor["id"].toString().toStdString());
            const std::vector<double> values = valuesOf(*node->tensor);
            QCOMPARE_LE(std::abs(std::reduce(values.begin(), values.end()) - tensor["sum"].toDouble()),
                        1e-6 * tensor["abs_sum"].toDouble());
            const QJsonArray dequantised = tensor["dequantized"].toArray();
            for (qsizetype index = 0; index < dequantised.size(); ++index)
                QCOMPARE(static_cast<float>(values[index]), static_cast<float>(dequantised[index].toDouble()));
        }
        const QJsonObject scalars = expected["scalars"].toObject();
        for (const QString& path : scalars.keys()) {
            const NodePtr node = nodeAt(model->tree, path.toStdString());
            QVERIFY2(node && node->scalar, qPrintable(path));
            const QString text = QString::fromStdString(formatValue(*node));
            if (scalars[path].isDouble())
                QCOMPARE(static_cast<float>(text.toDouble()), static_cast<float>(scalars[path].toDouble()));
            else
                QCOMPARE(text, scalars[path].toVariant().toString());
        }
    }

    void bincodeGivesItsTensorsWithNoTemplate_data() {
        QTest::addColumn<BurnFixture>("file");
        for (const BurnFixture& file : burnFixtures()) {
            if (file.isBincode() && !file.isScheduler())
                QTest::newRow(file.name().c_str()) << file;
        }
    }

    void bincodeGivesItsTensorsWithNoTemplate() {
        QFETCH(BurnFixture, file);
        const Children found = tensorsOf(openAlone(file.path)->tree);
        const Children typed = tensorsOf(open(file.path, {file.rustSource()})->tree);
        QCOMPARE(found.size(), typed.size());
        for (std::size_t index = 0; index < found.size(); ++index) {
            QCOMPARE(found[index].node->tensor->shape(), typed[index].node->tensor->shape());
            QVERIFY(!typed[index].node->id || found[index].node->id == typed[index].node->id);
            if (!found[index].node->dtypeGuessed)
                QCOMPARE(valuesOf(*found[index].node->tensor), valuesOf(*typed[index].node->tensor));
        }
    }

    void guessesAreLabelled() {
        const Snapshot model = openAlone(fixture("burn/0.21/mlp-full.bin"));
        QVERIFY(model->namesGuessed);
        QCOMPARE(pathsOf(*model), (Texts{"linear_0.weight", "linear_0.bias", "linear_1.weight", "linear_1.bias"}));
        QVERIFY_CONTAINS(model->warnings.at(0).message, "cannot tell whether the file is complete");
    }

    void modulesAreRecognised() {
        const Snapshot model = open(fixture("burn/0.21/zoo-full.mpk"));
        Texts labels;
        for (const Child& child : model->tree->children) {
            if (const auto type = recogniseModule(*child.node, Layout::Burn))
                labels.push_back(type->label());
        }
        QCOMPARE(labels,
                 (Texts{"Embedding 5 × 4", "Linear 4 → 6", "Linear 6 → 4", "Conv1d 4 → 2, kernel 3",
                        "Conv2d 1 → 3, kernel 2 × 3", "ConvTranspose1d 4 → 3, kernel 2",
                        "ConvTranspose2d 1 → 2, kernel 3 × 2", "BatchNorm 3", "LayerNorm 4", "GroupNorm 4",
                        "InstanceNorm 4", "RmsNorm 4", "PRelu 4", "SwiGlu 4 → 2", "Lstm 4 → 3", "Gru 4 → 3",
                        "MultiHeadAttention 4", "TransformerEncoder 1 layer of 4, feed-forward 6", "Linear 4 → 2"}));
        const auto lone =
            recogniseModule(*open(fixture("burn/0.21/zoo-full.bpk"))->tree->find("projection"), Layout::Burn);
        QCOMPARE(lone->alternatives, Texts{"Linear"});
    }

    void theParamMapNamesEachContainer() {
        const auto containersOf = [](const Model& model, const std::string& path) {
            Texts containers;
            const ParamMap params(model);
            for (const PathStep& step : params.find(path)->steps)
                containers.push_back(step.container);
            return containers;
        };
        const Snapshot named = open(fixture("burn/0.21/tree-full.mpk"));
        QCOMPARE(containersOf(*named, "list.1.weight"), (Texts{"Struct", "Vec", "Struct:Linear"}));
        QCOMPARE(containersOf(*named, "second.Norm.gamma"), (Texts{"Struct", "Enum", "Struct:LayerNorm"}));
        const Snapshot typed =
            open(fixture("burn/0.21/tree-full.bin"), {sourceFile("tests/interop/burn/src/models/tree.rs")});
        QCOMPARE(containersOf(*typed, "array.0.bias"), (Texts{"Struct:Tree", "Array", "Struct:Linear"}));
        QCOMPARE(containersOf(*typed, "tuple.0.bias"), (Texts{"Struct:Tree", "Tuple", "Struct:Linear"}));
        QCOMPARE(ParamMap(*typed).find("mask")->kind(), Kind::Bool);
    }

    void idsKeepTheirNumber() {
        QCOMPARE(ParamId("72d17eukbtkma").number(), 0x65695fd4bb139a38U);
        QCOMPARE(ParamId::fromNumber(0x65695fd4bb139a38).text(), "72d17eukbtkma");
        QCOMPARE(ParamId("0400000000").number(), 1U);
        // Converted files hold the hash of an old id, so it may never change. This is FNV-1a's published value.
        QCOMPARE(ParamId("foobar").number(), 0x85944171f73967e8U);
    }

    void optimizerStateGetsItsParametersNames() {
        for (const auto& [optimizer, model] :
             {std::pair{"0.13/adam-full.bin", "0.13/mlp-full.mpk"}, {"0.22/adam-full.bpk", "0.22/mlp-full.bpk"}}) {
            const Snapshot named = open(fixture("burn") / optimizer, {fixture("burn") / model});
            QCOMPARE(tensorAt(*named, "hidden.weight.momentum.moment_1").shape(), (Shape{8, 4}));
            QCOMPARE(formatValue(*nodeAt(named->tree, "output.bias.momentum.time")), "3");
        }
    }

    void everyCutIsAnError_data() {
        QTest::addColumn<QString>("name");
        for (const char* name : {"0.21/mlp-full.mpk", "0.13/mlp-half.mpk", "0.21/mlp-full.bpk",
                                 "0.21/mlp_q8-full.json.gz", "0.21/adam-half.bin", "0.13/adam-half.bin"})
            QTest::newRow(name) << name;
    }

    void everyCutIsAnError() {
        QFETCH(QString, name);
        const std::string whole = readFile(fixture("burn/" + name.toStdString()));
        const std::size_t first = name.endsWith(".bin") ? whole.rfind("Settings") + 48 : 64;
        for (std::size_t size = first; size < whole.size(); size += 3) {
            const Error error = errorOfReading(whole.substr(0, size));
            QVERIFY2(error.code == ErrorCode::Truncated, (std::to_string(size) + ": " + error.message()).c_str());
        }
    }

    void bincodeThatIsCutNeverPassesForWhole() {
        for (const char* name : {"0.21/mlp-full.bin", "0.16/mlp-half.bin", "0.13/mlp-full.bin", "0.13/mlp-half.bin"}) {
            const std::string whole = readFile(fixture("burn") / name);
            const Children params = tensorsOf(open(fixture("burn") / name)->tree);
            std::vector<std::size_t> idStarts;
            for (const Child& param : params)
                idStarts.push_back(whole.find(param.node->id->text()) - 1);
            for (std::size_t size = idStarts.front() + 2; size < whole.size(); ++size) {
                const Bytes cut = Bytes::copyOf(asBytes(whole).first(size));
                Progress progress;
                // Only the tag of an optional bias lies between two parameters here.
                const bool isBetween =
                    size == idStarts[1] - 1 || size == idStarts[3] - 1 || std::ranges::count(idStarts, size) > 0;
                const auto bare = attempt([&] { return readModel(cut, name, progress); });
                QVERIFY2(isBetween ? bare.has_value() : !bare && bare.error().code == ErrorCode::Truncated,
                         (name + (" " + std::to_string(size))).c_str());
                if (isBetween)
                    QVERIFY(
                        !attempt([&] { return readModel(cut, name, progress, {fixture("burn/0.21/mlp-full.mpk")}); }));
            }
        }
    }

    void damageIsNeverAFault() {
        std::mt19937 random(3);
        for (const char* name :
             {"0.21/tree-full.mpk", "0.13/tree-half.json", "0.21/mlp_q8block-full.bpk", "0.16/mlp_q8affine-full.bin",
              "0.13/mlp-half.bin", "0.22/adam-full.bpk", "0.21/mlp_q4block-full.mpk"}) {
            const std::string whole = readFile(fixture("burn") / name);
            for (int round = 0; round < 120; ++round) {
                std::string damaged = whole;
                damaged[random() % damaged.size()] = static_cast<char>(random());
                Progress progress;
                const auto outcome = attempt([&] {
                    for (const Child& leaf :
                         tensorsOf(readModel(Bytes::copyOf(asBytes(damaged)), name, progress)->tree))
                        valuesOf(*leaf.node->tensor);
                });
                QVERIFY2(outcome || outcome.error().code != ErrorCode::Internal,
                         outcome ? "" : outcome.error().message().c_str());
            }
        }
    }

    void aBlockOfAnyLengthHasAScale() {
        using namespace std::string_view_literals;
        const NodePtr scheme = burn::QuantScheme{.block = {UINT64_MAX}}.spelledFor({21}, 1, 0);
        const Bytes codesAndScale = Bytes::copyOf(asBytes("\x01\x03\x00\x00\x00\x40"sv));
        QCOMPARE(valuesOf(burn::quantisedTensor(scheme, {2}, codesAndScale)), (std::vector<double>{2, 6}));
    }

    void burnpackOfBurn019IsReadUnshifted() {
        // Burn 0.19 starts the data right behind the index, with no padding.
        using namespace std::string_literals;
        const std::string index = "\xa1gtensors\xa1"
                                  "aw\xa3"
                                  "edtypebI8eshape\x81\x02ldata_offsets\x82\x00\x02"s;
        const TempFolder folder;
        const fs::path file =
            folder.write("old.bpk", "NRUB\x01\x00"s + static_cast<char>(index.size()) + "\0\0\0"s + index + "\x05\xfb");
        QCOMPARE(valuesOf(tensorAt(*open(file), "w")), (std::vector<double>{5, -5}));
    }

    void jsonIsReadAsPeopleSaveIt() {
        const TempFolder folder;
        const std::string clean = readFile(fixture("burn/0.13/tree-full.json"));
        const QString text = QString::fromStdString(clean).replace("\n", "\r\n");
        const std::string utf16 =
            "\xff\xfe" + std::string(reinterpret_cast<const char*>(text.utf16()), text.size() * 2);
        for (const std::string& variant : {"\xef\xbb\xbf\n\n" + clean, utf16})
            QCOMPARE(
                differenceBetween(*open(folder.write("a.TXT", variant)), *open(fixture("burn/0.13/tree-full.mpk"))),
                "");
        QCOMPARE(errorOfReading(withReplaced(clean, "\"int\":", "\"int\"")).place, "line 4, column 15");
    }

    void jsonMayHoldValuesThatAreNotFinite() {
        const std::string head =
            R"({"metadata":{"float":"f32","int":"i32","format":"NaN","version":"0.13.2","settings":""},"item":{"w":{"id":"a","param":{"value":)";
        const TempFolder folder;
        const Snapshot bare = open(folder.write("bare.json", head + R"([NaN,1,-Infinity,Infinity],"shape":[4]}}}})"));
        const std::vector<double> values = valuesOf(tensorAt(*bare, "w"));
        QVERIFY(std::isnan(values[0]) && values[1] == 1 && values[2] == -INFINITY && values[3] == INFINITY);
        QVERIFY_CONTAINS(bare->warnings.at(0).message, "bare NaN");
        QCOMPARE(*textOf(ember::findChild(bare->metadata, "format")), "NaN");
        QVERIFY_CONTAINS(
            open(folder.write("null.json", head + R"([null,1.0],"shape":[2]}}}})"))->omissions.at(0).message,
            "as null");
    }

    void anIntegerAboveTheSignedRangeKeepsItsValue() {
        const std::string head =
            R"({"metadata":{"float":"f32","int":"i32","format":"","version":"0.13.2","settings":""},"item":{"w":{"id":"a","param":{"shape":[2],"value":)";
        const TempFolder folder;
        const Snapshot wide = open(folder.write("wide.json", head + "[1,9223372036854775808]}}}}"));
        QCOMPARE(valuesOf(tensorAt(*wide, "w")), (std::vector{1.0, 0x1p63}));
        QVERIFY_CONTAINS(errorOf(folder.write("both.json", head + "[-1,9223372036854775808]}}}}"), {}).cause,
                         "negative");
    }

    void foreignFilesAreCalledWhatTheyAre() {
        QVERIFY_CONTAINS(
            errorOfReading("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "m.mpk").message(),
            "m.mpk: this is a Git LFS pointer");
        QVERIFY_CONTAINS(errorOfReading("\n<!DOCTYPE html><html>", "m.bin").cause, "an HTML page");
        QVERIFY_CONTAINS(errorOfReading("", "m.bpk").cause, "empty");
        QVERIFY_CONTAINS(errorOfReading(R"({"num_epochs": 10})", "config.json").cause, "configuration");
        QCOMPARE(errorOfReading(std::string("NRUB\x02\0\0\0\0\0", 10)).code, ErrorCode::UnsupportedVersion);
        QCOMPARE(errorOfReading("\x83\xa8metadata" + std::string(500, '\x91')).code, ErrorCode::LimitExceeded);
    }
};

QTEST_GUILESS_MAIN(BurnReadTest)
#include "burn_read_test.moc"
