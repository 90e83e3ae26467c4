// The parts of a model that do not depend on its format.

#include "core/model/package.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

using namespace ember;
using namespace ember::test;

class ModelTest : public QObject {
    Q_OBJECT

private slots:
    void tensorIdsAreDistinctAndSurviveCasts() {
        const Model model = modelOf({{"a", counting({2})}, {"b", counting({2})}});
        const TensorId id = nodeAt(model.tree, "a")->tensorId;
        QVERIFY(id != TensorId::None);
        QVERIFY(id != nodeAt(model.tree, "b")->tensorId);
        const NodePtr half =
            mapTensors(model.tree, [](const std::string&, const Tensor& tensor) { return cast(tensor, DType::F16); });
        QVERIFY(nodeAt(half, "a")->tensorId == id);
    }

    void metadataKeepsIntegerWidths() {
        const TempFolder folder;
        // Version 3, no tensors, and the one key "n" with the u16 7.
        std::string header("GGUF\3\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0n\2\0\0\0\7\0", 39);
        header.resize(64);
        const Snapshot model = open(folder.write("a.gguf", header));
        const Node* value = ember::findChild(model->metadata, "n");
        QVERIFY(unsignedOf(value) == 7U);
        QVERIFY(value->storedType == DType::U16);
    }

    void assetsAreTheFilesBesideTheModel() {
        const TempFolder folder;
        save(modelOf({{"a", counting({2})}}), folder / "model.safetensors");
        folder.write("config.json", R"({"layers": 2})");
        const Snapshot model = open(folder / "model.safetensors");
        QVERIFY(unsignedOf(model->assets.json("config.json")->find("layers")) == 2U);
        QVERIFY(!model->assets.read("labels.txt"));
        QVERIFY(!attempt([&] { return model->assets.read("../config.json"); }));
    }

    void aPackagedModelKeepsItsOwnFormatAndFiles() {
        const Snapshot model = open(sourceFile("resources/samples/fashion-mnist.carton"));
        QVERIFY(model->package && model->origin.format.holds.package);
        QVERIFY(model->assets.read("model.onnx"));
        const Model plain = unpackaged(*model);
        QVERIFY(!plain.package);
        QCOMPARE(plain.origin.format.id, std::string("onnx"));
    }
};

QTEST_GUILESS_MAIN(ModelTest)
#include "model_test.moc"
