// The main tasks from start to end, by the buttons that each step offers for the next.
#include "core/tensor/views.h"
#include "tests/ui/driver.h"
#include "ui/common/message_list.h"

using namespace ember;
using namespace ember::test;
using namespace ember::ui;

namespace {

std::filesystem::path copyInto(const Driver& app, const std::string& name, const std::filesystem::path& source) {
    return app.folder.write(name, readFile(source));
}

/// Picks from the list that a click on the third cell of the proposal's first row opens.
void answerFirstRow(const Driver& app, const QString& choice) {
    auto& table = app.visible<QTreeView>("mending");
    QTest::mouseClick(table.viewport(), Qt::LeftButton, {}, table.visualRect(table.model()->index(0, 2)).center());
    auto& box = app.visible<QComboBox>("choice");
    Driver::require(box.findText(choice) >= 0, "no choice " + choice);
    emit box.activated(box.findText(choice));
    Driver::settle();
}

bool canApply(const Driver& app) {
    return app.visible<QAbstractButton>("apply").isEnabled();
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
        QVERIFY(app.visible<MessageList>("report").text().endsWith(": notes.txt.\n"));
        const Snapshot model = test::open(app.folder / "old-converted/first.bpk");
        QVERIFY(tensorAt(*model, pathsOf(*model).front()).dtype() == DType::F32);
    }

    void aFewNumberedFilesDoNotHideTheOtherModels() {
        Driver app;
        for (const std::string name : {"net18", "net50", "first", "second", "third"})
            copyInto(app, "zoo/" + name + ".mpk", fixture("burn/0.16/mlp-half.mpk"));
        app.open(app.folder / "zoo");
        QTRY_VERIFY(app.banner().find("5 models") != std::string::npos);
        app.click("List Them");
        QCOMPARE(app.rows("folderModels").size(), 5);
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

    void portAModelAndAnswerWhatIsOpen() {
        Driver app;
        save(modelOf({{"embedding.weight", counting({5, 2})}, {"omega.weight", counting({2, 2})}}, Layout::PyTorch),
             app.folder / "m.pt");
        app.open(app.folder / "m.pt");
        app.run("port");
        QCOMPARE(app.rows("mending").front(), "omega | 2 × 2 | (choose) | unknown");
        QVERIFY(!canApply(app));
        answerFirstRow(app, "Linear");
        app.click("Apply");
        app.click("Export…");
        app.click("Export");
        QCOMPARE(valuesOf(tensorAt(*test::open(app.folder / "m.bpk"), "omega.weight")),
                 (std::vector<double>{0, 2, 1, 3}));
    }

    void matchATargetAndConfirmTheGuesses() {
        for (const bool byTick : {true, false}) {
            Driver app;
            const Tensor ones = tensorOf(DType::F32, {2}, {1, 1});
            save(modelOf({{"left.gamma", counting({2})}, {"right.gamma", ones}}), app.folder / "source.bpk");
            save(modelOf({{"near.gamma", ones}, {"far.gamma", ones}}), app.folder / "target.bpk");
            app.open(app.folder / "target.bpk");
            app.open(app.folder / "source.bpk");
            app.run("match_target");
            QCOMPARE(app.rows("mending").filter("to be confirmed").size(), 2);
            QVERIFY(!canApply(app));
            if (byTick) {
                app.visible<QAbstractButton>("confirm").click();
                Driver::settle();
            } else {
                QVERIFY(app.rows("mending").front().startsWith("near.gamma | 2 | left.gamma"));
                answerFirstRow(app, "right.gamma");
            }
            QCOMPARE(app.rows("mending").filter("to be confirmed").size(), 0);
            app.click("Apply");
            app.run("export");
            app.click("Export");
            const Snapshot written = test::open(app.folder / "source.exported.bpk");
            QCOMPARE(pathsOf(*written), pathsOf(*test::open(app.folder / "target.bpk")));
            QCOMPARE(valuesOf(tensorAt(*written, "near.gamma")), (std::vector<double>{byTick ? 0.0 : 1.0, 1}));
        }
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
