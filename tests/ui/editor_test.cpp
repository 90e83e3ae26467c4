#include "core/edit/edit_kind.h"
#include "core/model/tree.h"
#include "tests/support/burn_fixtures.h"
#include "tests/support/random_edits.h"
#include "tests/ui/driver.h"
#include "ui/common/message_list.h"
#include "ui/document/edit_history.h"
#include "ui/tensor/value_table.h"

#include <QPlainTextEdit>
#include <QUndoStack>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

fs::path openCopy(Driver& app, const fs::path& original = sample("model.mpk")) {
    const fs::path file = app.folder / original.filename();
    fs::copy(original, file, fs::copy_options::overwrite_existing);
    app.open(file);
    return file;
}

void apply(Driver& app, const Edit& edit) {
    app.document().history().apply({edit});
    Driver::settle();
}

void renameHidden(Driver& app) {
    apply(app, {"rename", {{"path", "hidden"}, {"to", "body"}}});
}

bool has(const Driver& app, const std::string& path) {
    return nodeAt(app.document().snapshot()->tree, path) != nullptr;
}

void press(const Driver& app, Qt::Key key) {
    QTest::keyClick(&app.visible<QTreeView>("moduleTree"), key);
    Driver::settle();
}

/// Picks from the list that a click on that row's third cell opens.
void mend(const Driver& app, const QString& row, const QString& choice) {
    auto& table = app.visible<QTreeView>("mending");
    const QModelIndex index = table.model()
                                  ->match(table.model()->index(0, 0), Qt::DisplayRole, row, 1, Qt::MatchExactly)
                                  .value(0)
                                  .siblingAtColumn(2);
    table.scrollTo(index);
    QTest::mouseClick(table.viewport(), Qt::LeftButton, {}, table.visualRect(index).center());
    auto& box = app.visible<QComboBox>("choice");
    Driver::require(box.findText(choice) >= 0, "no choice " + choice);
    emit box.activated(box.findText(choice));
    Driver::settle();
}

QString fileBanner(const Driver& app) {
    const auto* banner = app.window.currentTab()->findChild<Banner*>("fileBanner");
    return banner->isVisible() ? banner->text() : QString();
}

}  // namespace

class EditorTest : public QObject {
    Q_OBJECT

private slots:
    void aSaveAndTheExportOfATensorBothFinish() {
        Driver app;
        openCopy(app);
        renameHidden(app);
        app.document().select({"body.weight"});
        app.run("exportNpy");
        app.type("fileNameEdit", fromPath(app.folder / "weight.npy"));
        static_cast<QDialog&>(app.visible<QFileDialog>()).accept();
        app.run("save");
        QVERIFY(!app.window.currentTab()->isModified());
        QVERIFY(fs::exists(app.folder / "weight.npy"));
    }

    void aPatternShowsItsCollisionsAsOneTypes() {
        Driver app;
        openCopy(app);
        app.run("rename_matching");
        app.type("match", R"(^blocks\.(\d))");
        app.type("to", "stage");
        QCOMPARE(app.rows("changes").front(), "blocks.0.conv.weight | stage.conv.weight | collides");
        QVERIFY(!app.visible<QAbstractButton>("apply").isEnabled());
        app.type("to", "stage$1");
        QCOMPARE(app.rows("changes").front(), "blocks.0.conv.weight | stage0.conv.weight");
        app.click("Apply");

        QVERIFY(has(app, "stage1.norm.gamma"));
        QCOMPARE(app.window.windowTitle(), "• model.mpk — Emberscope");
        QCOMPARE(app.visible<QAbstractItemView>("history").model()->rowCount(), 2);
        app.run("undo");
        QVERIFY(has(app, "blocks.1.norm.gamma"));
        QCOMPARE(app.window.windowTitle(), "model.mpk — Emberscope");
    }

    void everyEditHasAForm() {
        Driver app;
        openCopy(app);
        app.clickRow({"hidden", "weight"});
        for (const EditKind& kind : allEditKinds()) {
            if (kind.op.starts_with("graph_") || kind.op == "link_files" || kind.op == "add_case")  // views offer these
                continue;
            QVERIFY2(app.window.commands()[kind.op.c_str()], kind.op.c_str());
            app.run(kind.op.c_str());
            QVERIFY(app.visible<QDialog>("editDialog").windowTitle() == toQString(kind.title));
            app.click("Cancel");
        }
        QVERIFY(!app.window.currentTab()->isModified());
    }

    void theTreeRenamesDeletesAndTakesDrops() {
        Driver app;
        openCopy(app);
        app.clickRow({"hidden"});
        press(app, Qt::Key_F2);
        app.visible<QLineEdit>("to").setText("body");
        QTest::keyClick(&app.visible<QLineEdit>("to"), Qt::Key_Return);  // before the preview is there
        Driver::settle();
        QCOMPARE(app.document().selection().path, "body"s);

        QAbstractItemModel& rows = *app.visible<QTreeView>("moduleTree").model();
        const std::unique_ptr<QMimeData> dragged(rows.mimeData({app.visible<QTreeView>("moduleTree").currentIndex()}));
        QVERIFY(!rows.canDropMimeData(dragged.get(), Qt::CopyAction, -1, -1, {}));
        QVERIFY(rows.dropMimeData(dragged.get(), Qt::CopyAction, -1, -1, rows.index(0, 0)));
        Driver::settle();
        QCOMPARE(tensorAt(*app.document().snapshot(), "blocks.2.weight").shape(), (Shape{400, 96}));
        press(app, Qt::Key_Delete);
        QVERIFY(!has(app, "blocks.2"));
    }

    void aCellIsTypedInto() {
        Driver app;
        openCopy(app);
        app.document().select({"classifier.weight", 23});
        app.run("viewer");
        app.click("Values");
        QTest::keyClick(&app.visible<ValueTable>(), Qt::Key_Return);
        Driver::settle();
        QCOMPARE(app.visible<QLineEdit>("index").text(), "2, 3");
        app.type("value", "big");
        QVERIFY(app.visible<MessageList>("notes").text().contains("'big' is not a number"));
        app.type("value", "-2.5");
        app.click("Apply");
        QCOMPARE(app.visible<ValueTable>().currentIndex().data(), "-2.5");
    }

    void anAssumptionOfAPortIsOverruled() {
        Driver app;
        openCopy(app, fixture("peers/layers.pt"));
        app.run("port");
        QVERIFY(app.rows("mending").contains("embedding | 20 × 2 | Embedding | assumed"));
        mend(app, "embedding", "Linear");
        QVERIFY(app.rows("mending").contains("embedding | 20 × 2 | Linear | your choice"));
        app.click("Apply");
        QCOMPARE(tensorAt(*app.document().snapshot(), "embedding.weight").shape(), (Shape{2, 20}));
    }

    void aMatchIsMended() {
        Driver app;
        save(modelOf({{"p", counting({4})}, {"q", counting({2, 2})}, {"r", counting({4}, DType::F16)}}),
             app.folder / "source.bpk");
        save(modelOf({{"x", counting({4}, DType::F64)}, {"q", counting({2, 2})}}), app.folder / "target.bpk");
        app.open(app.folder / "target.bpk");
        app.open(app.folder / "source.bpk");
        app.run("match_target");
        QCOMPARE(app.rows("mending"), (QStringList{"x | 4 | (nothing) | unfilled", "(no place) | 4 | p | unused",
                                                   "(no place) | 4 | r | unused", "q | 2 × 2 | q | by path"}));
        QVERIFY(!app.visible<QAbstractButton>("apply").isEnabled());
        mend(app, "x", "r");
        mend(app, "q", "(the same, transposed)");
        app.click("Apply");
        QCOMPARE(pathsOf(*app.document().snapshot()), (Texts{"x", "q"}));
        QCOMPARE(valuesOf(tensorAt(*app.document().snapshot(), "q")), (std::vector<double>{0, 2, 1, 3}));
        QVERIFY(app.visible<MessageList>("historyNotes").text().contains("cannot compute what the model does: p"));
    }

    void anyEditsAndAsManyUndosGiveTheOriginalBytes() {
        for (unsigned seed = 0; seed < 3; ++seed) {
            Driver app;
            const fs::path file = openCopy(
                app, fixture(Texts{"burn/0.21/zoo-half.mpk", "burn/0.18/zoo-full.bin", "peers/model.onnx"}[seed]));
            const QUndoStack& stack = app.document().history().stack();
            for (std::mt19937 random(seed); stack.count() < 15;)
                apply(app, randomEdit(*app.document().snapshot(), random));
            for (int undone = 0; undone < 15; ++undone)
                app.run("undo");
            const fs::path copy = app.folder / ("copy" + file.extension().string());
            save(*app.document().snapshot(), copy);
            QVERIFY(readFile(copy) == readFile(file));
        }
    }

    void savingOverTheOpenFileKeepsItsHistory() {
        Driver app;
        const fs::path file = openCopy(app);
        apply(app, {"fill", {{"path", "hidden"}}});
        app.click("Show My Changes");
        QVERIFY(app.window.currentTab()->title().contains("→"));
        app.run("closeTab");
        app.run("save");
        QVERIFY(!app.window.currentTab()->isModified());
        QCOMPARE(valuesOf(tensorAt(*open(file), "hidden.bias")), std::vector<double>(96));
        app.run("undo");
        app.run("save");
        QVERIFY(readFile(file) == readFile(sample("model.mpk")));
        QTest::qWait(400);
        QCOMPARE(fileBanner(app), "");
    }

    void aSaveThatWouldLoseSomethingShowsIt() {
        Driver app;
        save(modelOf({{"w", counting({2})}}), app.folder / "w.safetensors");
        app.open(app.folder / "w.safetensors");
        apply(app, {"set_scalar", {{"path", "epoch"}, {"value", "3"}, {"add", true}}});
        app.run("save");
        QVERIFY(app.visible<MessageList>("losses").text().contains("epoch"));
        QVERIFY(app.window.currentTab()->isModified());
        app.click("Replace");
        QVERIFY(!app.window.currentTab()->isModified());
    }

    void closingAsksFirst() {
        Driver app;
        const fs::path file = openCopy(app);
        renameHidden(app);
        app.run("closeTab");
        app.click("Cancel");
        QVERIFY(!app.window.close());
        app.click("Save");
        QVERIFY(!app.window.isVisible());
        QVERIFY(nodeAt(open(file)->tree, "body.weight"));
    }

    void aRecipeIsSavedAndApplied() {
        Driver app;
        openCopy(app);
        renameHidden(app);
        app.click("Save Recipe…");
        app.pick(app.folder / "steps.json");
        app.open(sample("checkpoint/model-1.mpk"));
        for (int times = 0; times < 2; ++times) {
            app.run("applyRecipe");
            app.pick(app.folder / "steps.json");
        }
        QVERIFY(has(app, "body.weight"));
        QVERIFY_CONTAINS(app.banner(), "has nothing at 'hidden'");
    }

    void aModuleIsExtracted() {
        Driver app;
        openCopy(app);
        app.clickRow({"classifier"});
        app.run("extractSelection");
        app.type("target", fromPath(app.folder / "head.safetensors"));
        app.click("Export");
        QCOMPARE(pathsOf(*open(app.folder / "head.safetensors")), (Texts{"weight", "bias"}));
        QVERIFY(!app.window.currentTab()->isModified());
    }

    void theHistoryKeepsNoStateThatIsNotShown() {
        Driver app;
        openCopy(app);
        const Texts paths = pathsOf(*app.document().snapshot());
        std::vector<std::weak_ptr<const void>> past;
        for (const std::string& path : std::span(paths).first(8)) {
            past.emplace_back(app.document().contents());
            apply(app, {"delete", {{"path", path}}});
            past.emplace_back(app.document().snapshot());
        }
        waitForWorkers();
        QVERIFY(std::ranges::count(past, false, &std::weak_ptr<const void>::expired) <= 2);

        // An edit may come before the document has followed an undo.
        app.document().history().stack().setIndex(1);
        apply(app, {"delete", {{"path", paths[1]}}});
        QCOMPARE(pathsOf(*app.document().snapshot()), Texts(paths.begin() + 2, paths.end()));
    }

    void anotherTabIsTakenAsItIsShown_data() {
        QTest::addColumn<QString>("op");
        QTest::addColumn<bool>("isUndonePastASave");
        for (const char* op : {"copy_in", "average", "interpolate", "match_target"}) {
            QTest::addRow("%s", op) << op << false;
            QTest::addRow("%s, undone past a save", op) << op << true;
        }
    }
    void anotherTabIsTakenAsItIsShown() {
        QFETCH(QString, op);
        QFETCH(bool, isUndonePastASave);
        Driver app;
        const fs::path other = app.folder / "other.bpk";
        save(modelOf({{"old", counting({2})}}), other);
        save(modelOf({{op == "copy_in" ? "own" : "w", counting({2})}}), app.folder / "own.bpk");
        app.open(other);
        apply(app, {"rename", {{"path", "old"}, {"to", "w"}}});
        apply(app, {"scale", {{"path", "w"}, {"by", 5.0}}});
        if (isUndonePastASave) {
            apply(app, {"rename", {{"path", "w"}, {"to", "saved"}}});
            app.run("save");
            app.run("undo");
        }
        app.open(app.folder / "own.bpk");
        app.run(qPrintable(op));
        if (op == "average")
            app.visible<QPlainTextEdit>("files").setPlainText(fromPath(other));
        if (op == "copy_in")
            app.type("from", "w");
        Driver::settle();
        QVERIFY_CONTAINS(app.visible<MessageList>("notes").text().toStdString(),
                         "other.bpk is taken as its tab shows it");
        app.click("Apply");
        const double second = op == "copy_in" ? 5 : op == "match_target" ? 1 : 3;
        QCOMPARE(valuesOf(tensorAt(*app.document().snapshot(), "w")), (std::vector<double>{0, second}));
    }

    void anotherTabIsTakenWithItsTemplate() {
        Driver app;
        openCopy(app, fixture("burn/0.21/mlp-full.bin"));
        app.click("Choose Template…");
        app.pick(fixture("burn/0.21/mlp-full.mpk"));
        app.open(fixture("burn/0.21/mlp-half.mpk"));
        app.run("interpolate");
        app.click("Apply");
        QVERIFY(app.window.currentTab()->isModified());
    }

    void aFileThatChangesOnDiskIsOfferedAgain() {
        Driver app;
        const fs::path file = openCopy(app);
        renameHidden(app);
        fs::resize_file(file, 100);
        app.clickRow({"body", "weight"});
        app.run("viewer");
        QTRY_VERIFY(fileBanner(app).contains("has changed on disk"));
        app.run("reload");
        QVERIFY(has(app, "body.weight"));

        const Snapshot earlier = open(sample("checkpoint/model-1.mpk"));
        save(*earlier, file);
        app.run("reload");
        QCOMPARE(fileBanner(app), "");
        QCOMPARE(valuesOf(tensorAt(*app.document().snapshot(), "body.bias")),
                 valuesOf(tensorAt(*earlier, "hidden.bias")));
        QVERIFY(app.window.currentTab()->isModified());
    }
};

QTEST_MAIN(EditorTest)
#include "editor_test.moc"
