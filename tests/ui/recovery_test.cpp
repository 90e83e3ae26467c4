// What a person has typed or chosen is offered again after a crash.

#include "core/model/tree.h"
#include "tests/ui/driver.h"
#include "ui/document/edit_history.h"
#include "ui/document/forward_state.h"
#include "ui/document/journal.h"
#include "ui/document/journal_format.h"
#include "ui/forward/sketch_editor.h"

#include <QUndoStack>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
namespace fs = std::filesystem;

namespace {

/// One window after another, on the same files.
class Session {
public:
    Session() { fs::copy(sample("model.mpk"), model); }

    Driver* operator->() const { return m_app.get(); }
    fs::path journals() const { return m_app->folder / "unsaved"; }

    /// The next window finds the journals as they are now, with nobody holding their locks.
    void crash() {
        auto next = std::make_unique<Driver>();
        fs::create_directories(journals());
        fs::create_directory(next->folder / "unsaved");
        for (const fs::directory_entry& entry : fs::directory_iterator(journals())) {
            if (entry.path().extension() != ".lock")
                fs::copy(entry, next->folder / "unsaved" / entry.path().filename(), fs::copy_options::recursive);
        }
        m_app = std::move(next);
        m_app->window.openUnsaved();
        Driver::settle();
    }

    void apply(const Edit& edit) const {
        m_app->document().history().apply({edit});
        Driver::settle();
    }

    std::string offer() const { return m_app->visible<Banner>("recoveryBanner").text().toStdString(); }
    bool has(const std::string& path) const { return nodeAt(m_app->document().snapshot()->tree, path) != nullptr; }
    std::vector<double> values(const std::string& path) const {
        return valuesOf(tensorAt(*m_app->document().snapshot(), path));
    }

    TempFolder files;
    const fs::path model = files / "model.mpk";

private:
    std::unique_ptr<Driver> m_app = std::make_unique<Driver>();
};

const Edit renameHidden{"rename", {{"path", "hidden"}, {"to", "body"}}};

EditPtr shared(Edit edit) {
    return std::make_shared<const Edit>(std::move(edit));
}

}  // namespace

class RecoveryTest : public QObject {
    Q_OBJECT

private slots:
    void edits() {
        Session app;
        app->open(app.model);
        app.apply(renameHidden);
        app.apply({"delete", {{"path", "classifier"}}});
        app->run("undo");
        QVERIFY(leftoversIn(app.journals()).empty());  // its window still runs
        for (int crashes = 0; crashes < 2; ++crashes) {
            app.crash();
            QVERIFY_CONTAINS(app.offer(), "1 unsaved edit");
            app->click("Restore");
            QVERIFY(app.has("body.weight") && app.has("classifier"));
        }
        app->run("closeTab");
        app->click("Discard");
        QTRY_VERIFY(fs::is_empty(app.journals()));
    }

    void anOfferWaitsUntilItIsAnswered() {
        Session app;
        app->open(app.model);
        app.apply(renameHidden);
        app.crash();
        app->run("closeTab");
        app->open(app.model);
        app->click("Discard");
        QVERIFY(fs::is_empty(app.journals()) && app.has("hidden"));
    }

    void aStateFromBeforeTheLastSave() {
        Session app;
        app->open(app.model);
        const std::vector<double> bias = app.values("hidden.bias");
        app.apply(renameHidden);
        app.apply({"fill", {{"path", "body"}}});
        app->run("save");
        QVERIFY(fs::is_empty(app.journals()));
        app->run("undo");
        for (int crashes = 0; crashes < 2; ++crashes) {
            app.crash();
            QVERIFY_CONTAINS(app.offer(), "an unsaved state");
            app->click("Restore");
            QCOMPARE(app.values("body.bias"), bias);
        }
        app->run("undo");
        app.crash();
        app->click("Restore");
        app->run("save");
        QVERIFY(readFile(app.model) == readFile(sample("model.mpk")));
        app->run("closeTab");
        QTRY_VERIFY(fs::is_empty(app.journals()));
    }

    void aStateFromBeforeTheLastSaveOfAnyKindOfFile_data() {
        QTest::addColumn<QString>("name");
        for (const char* name : {"burn/0.21/mlp-full.bin", "burn/0.21/zoo-full.mpk.gz", "burn/0.21/adam-full.mpk",
                                 "peers/layers.pt", "peers/model.onnx"})
            QTest::addRow("%s", name) << name;
    }
    void aStateFromBeforeTheLastSaveOfAnyKindOfFile() {
        QFETCH(QString, name);
        Session app;
        // The record and the optimizer's state take their names from it.
        fs::copy(fixture("burn/0.21/mlp-full.mpk"), app.files / "named.mpk");
        const fs::path file = app.files / toPath(name).filename();
        fs::copy(fixture(name.toStdString()), file);
        app->open(file);
        const Snapshot opened = app->document().snapshot();
        const std::string path = pathsOf(*opened).front();
        app.apply({"fill", {{"path", path}, {"value", "3"}}});
        app->run("save");
        if (QApplication::activeModalWidget())
            app->click("Replace");
        QVERIFY(!app->window.currentTab()->isModified());
        app->run("undo");
        app.crash();
        app->click("Restore");
        QCOMPARE(pathsOf(*app->document().snapshot()), pathsOf(*opened));
        QCOMPARE(app.values(path), valuesOf(tensorAt(*opened, path)));
    }

    void editsAfterAnExportThatHasChangedTheFile() {
        Session app;
        const fs::path file = app.files / "w.safetensors";
        save(modelOf({{"w", counting({2})}}), file);
        app->open(file);
        app.apply({"set_scalar", {{"path", "epoch"}, {"value", "3"}, {"add", true}}});
        app->run("save");
        app->click("Replace");  // without the epoch
        app.apply({"rename", {{"path", "epoch"}, {"to", "step"}}});
        app.crash();
        app->click("Restore");
        QVERIFY(app.has("step"));
    }

    void aLargeModelIsNotCopiedUnasked() {
        Session app;
        const std::string header = R"({"b":{"dtype":"F32","shape":[2],"data_offsets":[0,8]},)"
                                   R"("w":{"dtype":"U8","shape":[5000000000],"data_offsets":[8,5000000008]}})";
        const fs::path file = app.files.write("large.safetensors", std::string(1, static_cast<char>(header.size())) +
                                                                       std::string(7, '\0') + header);
        fs::resize_file(file, fs::file_size(file) + 5'000'000'008);
        app->open(file);
        app.apply({"delete", {{"path", "b"}}});
        EditHistory& history = app->document().history();
        history.markSaved(history.state());
        app->run("undo");
        QVERIFY(app->button("Keep a Copy").isVisible());
        app->run("redo");
        QVERIFY_THROWS_EXCEPTION(Failure, app->button("Keep a Copy"));
    }

    void aNewSketchAndAChangedOne() {
        Session app;
        app->open(app.model);
        app->run("draftSketch");
        for (const char* comment : {"# new", "# changed"}) {
            app->visible<SketchEditor>().appendPlainText(comment);
            Driver::settle();
            const QString text = app->visible<SketchEditor>().toPlainText();
            app.crash();
            QVERIFY_CONTAINS(app.offer(), "an unsaved sketch");
            app->click("Restore");
            QCOMPARE(app->visible<SketchEditor>().toPlainText(), text);
            app->run("save");
            QCOMPARE(readFile(app.files / "model.sketch"), text.toStdString());
            QVERIFY(fs::is_empty(app.journals()));
        }
    }

    void aBindingWithItsChoicesAndTheEditsOfItsGraph() {
        Session app;
        app->open(sample("../fashion-mnist.carton"));
        app.apply({"fill", {{"path", "classifier.bias"}, {"value", "7"}}});
        app->drop({app.model}, DropZone::Bind);
        const BindOptions options{.pairs = {{"classifier.bias", ""}}, .acceptsUnmatched = true, .epsilon = 1e-3};
        app->document().forward().setBindOptions(options);
        Driver::settle();
        app.crash();
        app->open(app.model);
        QVERIFY_CONTAINS(app.offer(), "a binding to fashion-mnist.carton");
        app->click("Restore");
        const BindOptions& restored = app->document().forward().bound().value().binding;
        QVERIFY(restored.pairs == options.pairs && restored.epsilon == options.epsilon);
        QVERIFY(app->document().runnable());
        QCOMPARE(valuesOf(tensorAt(*app->document().runnable(), "classifier.bias")), std::vector<double>(10, 7));
    }

    void aTemplate() {
        Session app;
        fs::copy(fixture("burn/0.21/mlp-full.bin"), app.files / "nameless.bin");
        app->open(app.files / "nameless.bin");
        app->click("Choose Template…");
        app->pick(fixture("burn/0.21/mlp-full.mpk"));
        app.crash();
        QVERIFY(app->document().snapshot()->namesGuessed);
        app->click("Restore");
        QVERIFY(!app->document().snapshot()->namesGuessed);
    }

    void aManifestThatIsHalfTyped() {
        Session app;
        app->open(sample("../fashion-mnist.carton"));
        app->click("Edit the Manifest…");
        app->visible<QPlainTextEdit>("toml").appendPlainText("[[inp");
        Driver::settle();
        const QString text = app->visible<QPlainTextEdit>("toml").toPlainText();
        for (int crashes = 0; crashes < 2; ++crashes) {
            app.crash();
            QVERIFY_CONTAINS(app.offer(), "changes to the manifest");
            app->click("Restore");
            QCOMPARE(app->visible<QPlainTextEdit>("toml").toPlainText(), text);
        }
        app->click("Cancel");
        app->click("Discard");
        QVERIFY(fs::is_empty(app.journals()));
    }

    void editsThatTookAnotherTabWhichHasSinceBeenSaved() {
        Session app;
        fs::copy(app.model, app.files / "other.mpk");
        app->open(app.files / "other.mpk");
        app.apply({"fill", {{"path", "hidden.bias"}}});
        app->open(app.model);
        app->run("interpolate");
        app->click("Apply");
        const std::vector<double> halved = app.values("hidden.bias");
        app->open(app.files / "other.mpk");
        app->run("save");
        app.crash();
        app->click("Restore");
        app->click("Use the Other Files as Saved");
        QCOMPARE(app.values("hidden.bias"), halved);
    }

    void theJournalGrowsOnlyByWhatChanged() {
        const TempFolder folder;
        Journal journal(folder.path());
        UnsavedWork work{.model = "/models/a.bpk", .sketch = std::string(100'000, '#')};
        const auto recorded = [&] {
            journal.record(work);
            Driver::settle();
            for (const fs::directory_entry& entry : fs::directory_iterator(folder.path())) {
                if (entry.path().extension() == ".json")
                    return readFile(entry);
            }
            return std::string();
        };
        std::string before = recorded();
        for (int step = 0; step < 20; ++step) {
            work.edits.push_back(shared(renameHidden));
            const std::string after = recorded();
            QVERIFY(after.starts_with(before) && after.size() > before.size() && after.size() < before.size() + 150);
            before = after;
        }
        for (int key = 0; key < 40; ++key) {
            *work.sketch += 'x';
            QVERIFY(recorded().size() < 1'500'000);
        }
        const UnsavedWork read = readJournal(folder.write("copy", recorded()));
        QVERIFY(read.sketch == work.sketch && read.edits.size() == 20);
    }

    void everyArgumentComesBackAndACutLineIsLeftOut() {
        const TempFolder folder;
        const Edit edit{"any",
                        {{"a", true},
                         {"b", std::int64_t{INT64_MAX}},
                         {"c", 2.0},
                         {"d", "\xff\n\"é"},
                         {"e", Integers{-1, 0}},
                         {"f", Texts()},
                         {"g", TextPairs{{"z", "1"}, {"a", ""}}},
                         {"h", 0.1 + 0.2}}};
        const UnsavedWork first{.model = "/m\xfe.pt", .edits = {shared(edit)}};
        const UnsavedWork second{.model = first.model, .edits = {shared(renameHidden)}, .sketch = "x"};
        const std::string whole = (journalHeader() + journalLine({}, first)).toStdString();
        const std::string next = journalLine(first, second).toStdString();
        for (std::size_t length = 0; length + 1 < next.size(); ++length) {
            const UnsavedWork read = readJournal(folder.write("cut.json", whole + next.substr(0, length)));
            QVERIFY(read.model == first.model && copiesOf(read.edits) == std::vector{edit} && !read.sketch);
        }
    }

    void journalsOfEachVersionAreRead() {
        const UnsavedWork one = readJournal(fixture("journals/version-1.json"));
        QVERIFY(one.model == "/models/model.mpk" && copiesOf(one.edits) == std::vector{renameHidden});
        const UnsavedWork two = readJournal(fixture("journals/version-2.json"));
        QVERIFY(two.model == one.model && two.stamp == one.stamp);
        QVERIFY(copiesOf(two.edits) ==
                (std::vector<Edit>{renameHidden, {"scale", {{"path", "body.bias"}, {"by", 2.0}}}}));
        QVERIFY(two.sketch == "sketch 1\n# mine\n" && two.form->op == "set_manifest");
        QVERIFY(two.graph == "/models/net.onnx" && two.binding.acceptsUnmatched && two.binding.epsilon == 1e-3);
        QCOMPARE(two.binding.pairs.at("fc.weight"), "classifier.weight");

        Session app;
        const QString text = toQString(readFile(fixture("journals/version-1.json")));
        app->folder.write("unsaved/old.json",
                          QString(text).replace("/models", fromPath(app.files.path())).toStdString());
        app->folder.write("unsaved/newer.json", "{\"emberscope_journal\":3}\n");
        app.crash();
        app->click("Restore");
        QVERIFY(app.has("body.weight"));
        QVERIFY(fs::exists(app.journals() / "newer.json"));
    }
};

QTEST_MAIN(RecoveryTest)
#include "recovery_test.moc"
