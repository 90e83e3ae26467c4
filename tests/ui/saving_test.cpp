// Ctrl+S writes what it was meant for, and harms no file.

#include "core/model/tree.h"
#include "tests/support/systems.h"
#include "tests/ui/driver.h"
#include "ui/document/edit_history.h"
#include "ui/export/export_dialog.h"
#include "ui/forward/sketch_editor.h"

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
namespace fs = std::filesystem;

namespace {

void apply(const Driver& app, const Edit& edit) {
    app.document().history().apply({edit});
    Driver::settle();
}

const Edit zeroBias{"fill", {{"path", "fc1.bias"}}};

/// Square layers, whose shapes would not betray the other layout.
Model squares(Layout layout) {
    Model model = modelOf({{"fc1.weight", counting({4, 4})}, {"fc1.bias", counting({4})}}, layout);
    model.layoutGuessed = false;
    return model;
}

/// With no word on its layout, as timm and others write them.
std::string bareSafetensors() {
    const std::string header = R"({"fc1.weight":{"dtype":"F32","shape":[2,2],"data_offsets":[0,16]},)"
                               R"("fc1.bias":{"dtype":"F32","shape":[2],"data_offsets":[16,24]}})";
    std::string file(8, '\0');
    file[0] = static_cast<char>(header.size());
    return file + header + "aaa?bbb?ccc?ddd?eee?fff?";
}

bool isZeroed(const fs::path& file) {
    return std::ranges::all_of(valuesOf(tensorAt(*test::open(file), "fc1.bias")), [](double x) { return x == 0; });
}

}  // namespace

class SavingTest : public QObject {
    Q_OBJECT

private slots:
    void aPortIsExportedAndItsOriginalStays_data() {
        QTest::addColumn<QString>("name");
        QTest::addColumn<QString>("target");
        for (const char* name : {"model.pt", "model.safetensors", "bare.safetensors"}) {
            QTest::addRow("%s, ported", name) << name << "";
            QTest::addRow("%s, matched", name) << name << "burn.bpk";
        }
        QTest::addRow("matched within its format") << "model.safetensors" << "burn.safetensors";
    }
    void aPortIsExportedAndItsOriginalStays() {
        QFETCH(QString, name);
        QFETCH(QString, target);
        Driver app;
        const fs::path file = app.folder.write(name.toStdString(), bareSafetensors());
        if (!name.startsWith("bare")) {
            fs::remove(file);
            save(squares(Layout::PyTorch), file);
        }
        const std::string original = readFile(file);
        app.open(file);
        if (target.isEmpty()) {
            apply(app, {"port", {{"to", "burn"}, {"force", name.startsWith("bare")}}});
        } else {
            const Model& own = *app.document().snapshot();
            save(modelOf({{"fc1.weight", tensorAt(own, "fc1.weight")}, {"fc1.bias", tensorAt(own, "fc1.bias")}}),
                 app.folder / target.toStdString());
            apply(app, {"match_target", {{"target", (app.folder / target.toStdString()).string()}}});
        }
        QVERIFY2(app.window.currentTab()->isModified(), app.banner().c_str());
        app.run("save");
        QVERIFY(toPath(app.visible<QLineEdit>("target").text()) != file);
        app.visible<ExportDialog>().reject();
        QVERIFY_CONTAINS(app.banner(), "is left as it is");
        app.run("closeTab");
        app.click("Export…");
        QVERIFY(toPath(app.visible<QLineEdit>("target").text()) != file);
        QVERIFY(readFile(file) == original);
    }

    void theDefaultButtonThenWritesTheOtherFrameworksFile() {
        Driver app;
        save(squares(Layout::PyTorch), app.folder / "model.pt");
        app.open(app.folder / "model.pt");
        app.run("port");
        app.click("Apply");
        app.run("save");
        app.click("Export");
        QCOMPARE(valuesOf(tensorAt(*test::open(app.folder / "model.bpk"), "fc1.weight"))[1], 4.0);
        QCOMPARE(valuesOf(tensorAt(*test::open(app.folder / "model.pt"), "fc1.weight"))[1], 1.0);

        app.run("undo");
        QCOMPARE(app.banner(), "");
        apply(app, zeroBias);
        app.run("save");
        QVERIFY(isZeroed(app.folder / "model.pt"));
    }

    void withTheSketchInFrontOnlyThatIsSaved() {
        Driver app;
        const fs::path file = app.folder.write("net.mpk", readFile(sample("model.mpk")));
        app.open(file);
        apply(app, {"fill", {{"path", "hidden.bias"}}});
        app.run("draftSketch");
        for (int times = 0; times < 2; ++times) {
            app.run("save");
            QCOMPARE(readFile(app.folder / "net.sketch"), app.visible<SketchEditor>().toPlainText().toStdString());
            QVERIFY(readFile(file) == readFile(sample("model.mpk")));
        }
        app.click("Save the Edits");
        QVERIFY(readFile(file) != readFile(sample("model.mpk")) && !app.window.currentTab()->isModified());
    }

    void aHarmIsWrittenOnlyOnRequest() {
        Driver app;
        save(squares(Layout::Burn), app.folder / "whole.mpk");
        const std::string original = readFile(app.folder / "whole.mpk") + "a second record";
        const fs::path file = app.folder.write("joined.mpk", original);
        app.open(file);
        apply(app, zeroBias);
        app.run("save");
        QVERIFY_CONTAINS(app.banner(), "could not be read");
        QVERIFY(readFile(file) == original && app.button("Export…").hasFocus());
        app.click("Save Anyway");
        QVERIFY(isZeroed(file) && !app.window.currentTab()->isModified());
    }

    void aReadOnlyFileIsReplacedOnlyOnRequest() {
        Driver app;
        const fs::path file = app.folder / "model.safetensors";
        save(squares(Layout::PyTorch), file);
        fs::permissions(file, fs::perms::owner_read);
        app.open(file);
        apply(app, zeroBias);
        app.run("save");
        QVERIFY_CONTAINS(app.banner(), "read-only");
        app.click("Export…");
        const fs::path copy = toPath(app.visible<QLineEdit>("target").text());
        app.click("Export");
        QVERIFY(isZeroed(copy) && !isZeroed(file));
        app.run("save");
        app.click("Replace It Anyway");
        QVERIFY(isZeroed(file));
    }

    void aCopyFromPythonTakesNoEditsAndIsNotRemembered() {
        Driver app;
        const fs::path file = app.folder.write("a1.emberscope-shown/model.safetensors", bareSafetensors());
        app.open(file);
        QVERIFY(app.window.settings().recent.empty());
        apply(app, zeroBias);
        app.run("save");
        QVERIFY_CONTAINS(app.banner(), "removed when the window closes");
        QCOMPARE(toPath(app.visible<QLineEdit>("target").text()).parent_path(), toPath(QDir::homePath()));
        QVERIFY(!isZeroed(file) && app.window.currentTab()->isModified());
    }

    void aCacheIsNotChangedUnaskedAndItsBlobNever() {
        SKIP_ON_WINDOWS(needsLinks);
        Driver app;
        const fs::path blob = app.folder.write("cache/blobs/" + std::string(64, 'e'), bareSafetensors());
        const fs::path link = app.folder / "cache/snapshots/main/model.safetensors";
        fs::create_directories(link.parent_path());
        fs::create_symlink("../../blobs" / blob.filename(), link);
        for (const fs::path& file : {blob, link}) {
            app.open(file);
            apply(app, zeroBias);
            app.run("save");
            QVERIFY_CONTAINS(app.banner(), "a cache");
            QVERIFY(app.button("Export…").hasFocus() && fs::is_symlink(link));
            QCOMPARE(attempt([&] { app.click("Replace the Link"); }).has_value(), file == link);
        }
        QVERIFY(isZeroed(link) && readFile(blob) == bareSafetensors());
    }

    void bannersGoWhenTheyAreNoLongerTrue() {
        Driver app;
        const fs::path file = app.folder / "model.bpk";
        save(squares(Layout::Burn), file);
        app.open(file);
        apply(app, {"delete", {{"path", "nothing"}}});
        QVERIFY(!app.banner().empty());
        apply(app, zeroBias);
        QCOMPARE(app.banner(), "");
        app.run("save");
        QVERIFY_CONTAINS(app.banner(), "Wrote");
        app.run("undo");
        QCOMPARE(app.banner(), "");

        const auto* onDisk = app.window.currentTab()->findChild<Banner*>("fileBanner");
        fs::rename(file, app.folder / "away");
        QTRY_VERIFY(onDisk->isVisible());
        fs::rename(app.folder / "away", file);
        QTRY_VERIFY(!onDisk->isVisible());
    }
};

QTEST_MAIN(SavingTest)
#include "saving_test.moc"
