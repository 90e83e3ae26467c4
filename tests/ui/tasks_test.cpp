// The main tasks from start to end, by the buttons that each step offers for the next.
#include "tests/ui/driver.h"
#include "ui/common/message_list.h"

using namespace ember;
using namespace ember::test;
using namespace ember::ui;

namespace {

std::filesystem::path copyInto(const Driver& app, const std::string& name, const std::filesystem::path& source) {
    return app.folder.write(name, readFile(source));
}

}  // namespace

class TasksTest : public QObject {
    Q_OBJECT
private slots:
    void migrateAFolder() {
        Driver app;
        copyInto(app, "old/first.mpk", fixture("burn/0.16/mlp-half.mpk"));
        copyInto(app, "old/second.mpk", fixture("burn/0.13/mlp-full.mpk"));
        app.folder.write("old/notes.txt", "not a model");
        app.open(app.folder / "old");
        QCOMPARE(app.rows("folderModels").size(), 2);
        app.click("Convert All…");
        app.click("Convert");
        QVERIFY(app.visible<MessageList>("report").text().endsWith("not models: notes.txt.\n"));
        const auto dtypeWritten = [&app] {
            const Snapshot model = test::open(app.folder / "old-converted/first.bpk");
            return tensorAt(*model, pathsOf(*model).front()).dtype();
        };
        QVERIFY(dtypeWritten() == DType::F16);
        app.click("Convert Again in f32");
        QVERIFY(dtypeWritten() == DType::F32);
    }

    void aFolderWithNoModelSaysSo() {
        Driver app;
        app.folder.write("empty/notes.txt", "not a model");
        app.open(app.folder / "empty");
        QVERIFY_CONTAINS(app.banner(), "neither numbered checkpoints");
    }

    void aLossThatGoesBadIsReportedThoughNoCheckpointHasIt() {
        Driver app;
        copyInto(app, "run/checkpoint/model-1.mpk", sample("checkpoint/model-1.mpk"));
        app.folder.write("run/train/epoch-1/Loss.log", "0.5,8\n");
        app.folder.write("run/train/epoch-2/Loss.log", "0.4,8\nNaN,8\n");
        app.open(app.folder / "run");
        QVERIFY_CONTAINS(app.visible<Banner>().text().toStdString(), "Loss is first not finite in epoch 2");
        QCOMPARE(QApplication::focusWidget()->objectName(), "checkpointSlider");
    }

    void portAModelThatWasAboutToBeExportedAsItIs() {
        Driver app;
        app.open(copyInto(app, "tagger.pt", fixture("port/tagger.pt")));
        app.run("export");
        QVERIFY(app.visible<MessageList>("losses").text().contains("keep PyTorch's layout"));
        app.click("Port to Burn…");
        app.click("Apply");
        QVERIFY_CONTAINS(app.banner(), "have Burn's layout");
        app.click("Drop the Prefix “module”");
        app.click("Export…");
        QVERIFY(!app.visible<MessageList>("losses").text().contains("PyTorch's layout"));
        app.click("Export");
        QCOMPARE(tensorAt(*test::open(app.folder / "tagger.bpk"), "norm.gamma").elementCount(), 8);
    }

    void packAModelWithASelfTest() {
        Driver app;
        save(*test::open(sourceFile("resources/samples/fashion-mnist.carton")), app.folder / "fashion.onnx");
        app.open(app.folder / "fashion.onnx");
        app.run("pack");
        app.click("Go to the Run Page");
        app.click("Run");
        app.click("Keep as a Self-Test");
        app.click("Pack as Carton…");
        app.click("Export");
        app.click("Open");
        app.click("Run Self-Tests");
        QVERIFY(app.visible<MessageList>("selfTests").text().contains("Passed"));
    }
};

QTEST_MAIN(TasksTest)
#include "tasks_test.moc"
