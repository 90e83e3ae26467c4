#include "tests/ui/driver.h"
#include "ui/common/message_list.h"
#include "ui/common/widgets.h"

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
namespace fs = std::filesystem;

namespace {

fs::path copyOf(const Driver& app, const std::string& burnFixture, const std::string& name) {
    return app.folder.write(name, readFile(fixture("burn/" + burnFixture)));
}

std::vector<std::string> shownPaths(const Driver& app) {
    return pathsOf(*app.document().snapshot());
}

std::vector<std::string> pathsOfMlp() {
    return pathsOf(*test::open(fixture("burn/0.21/mlp-full.mpk")));
}

std::string listed(const Driver& app, const char* name) {
    return app.visible<MessageList>(name).text().toStdString();
}

bool showsStateOfMlp(const Driver& app) {
    return shownPaths(app).front().starts_with(pathsOfMlp().front() + ".");
}

}  // namespace

class UnloadableFilesTest : public QObject {
    Q_OBJECT
private slots:
    void theOneTemplateBesideANamelessFileIsTaken() {
        Driver app;
        copyOf(app, "0.21/mlp-full.mpk", "twin.mpk");
        app.open(copyOf(app, "0.21/mlp-full.bin", "model.bin"));
        QCOMPARE(shownPaths(app), pathsOfMlp());
        QVERIFY_CONTAINS(app.banner(), "The names come from twin.mpk");
    }

    void templatesThatDisagreeAreSuggested() {
        Driver app;
        const fs::path twin = copyOf(app, "0.21/mlp-full.mpk", "twin.mpk");
        const std::string first = test::open(twin)->tree->children.front().name;
        QCOMPARE(runCli({"edit", twin, app.folder / "rival.mpk", "--rename", "^" + first + "=other"}).status, 0);
        app.open(copyOf(app, "0.21/mlp-full.bin", "model.bin"));
        QVERIFY_CONTAINS(app.banner(), "guesses");
        app.document().select({shownPaths(app).front()});
        QVERIFY(app.visible<PropertyList>("properties").value("Path").endsWith("(guessed)"));
        app.click("Use twin.mpk");
        QCOMPARE(shownPaths(app), pathsOfMlp());
        app.run("reload");
        QCOMPARE(shownPaths(app), pathsOfMlp());
    }

    void aTemplateThatDoesNotFitIsRefusedAndAnotherCanBeChosen() {
        Driver app;
        app.open(copyOf(app, "0.21/mlp-full.bin", "model.bin"));
        app.click("Choose Template…");
        app.pick(sample("model.mpk"));
        QVERIFY(app.window.currentTab()->banner().tone() == Banner::Tone::Error);
        QVERIFY(app.document().snapshot()->namesGuessed);
        app.click("Choose Template…");
        app.pick(fixture("burn/0.21/mlp-full.mpk"));
        QCOMPARE(shownPaths(app), pathsOfMlp());
    }

    void optimizerStateTakesTheNamesOfTheModelItIsDroppedOn() {
        Driver app;
        app.open(fixture("burn/0.21/mlp-full.mpk"));
        app.open(sample("model.mpk"));
        app.drop({copyOf(app, "0.21/adam-full.mpk", "adam.mpk")}, DropZone::Open);
        QVERIFY_CONTAINS(app.banner(), "names of mlp-full.mpk");
        QVERIFY(showsStateOfMlp(app));
    }

    void optimizerStateTakesTheNamesOfTheModelBesideIt() {
        Driver app;
        app.open(sample("checkpoint/optim-6.mpk"));
        QVERIFY_CONTAINS(app.banner(), "names of model-6.mpk");
        QVERIFY(shownPaths(app).front().starts_with("blocks.0.conv.weight."));
        app.run("closeTab");
        app.open(sample("checkpoint/model-6.mpk"));
        app.click("Open optim-6.mpk");
        QCOMPARE(app.window.windowTitle(), "optim-6.mpk — Emberscope");
    }

    void loneOptimizerStateAsksForItsModel() {
        Driver app;
        app.open(copyOf(app, "0.21/adam-full.mpk", "adam.mpk"));
        QVERIFY(!showsStateOfMlp(app));
        app.click("Choose Its Model…");
        app.pick(fixture("burn/0.21/mlp-full.mpk"));
        QVERIFY(showsStateOfMlp(app));
    }

    void aFailedLoadIsExplainedAndItsButtonMendsIt() {
        Driver app;
        const fs::path loading = fixture("burn/0.21/tree-full.mpk.gz");
        app.open(copyOf(app, "0.13/tree-half.mpk", "old.mpk"));
        app.run("checkAgainst");
        app.pick(loading);
        QVERIFY_CONTAINS(listed(app, "verdict"), "old.mpk would not load where tree-full.mpk.gz does");
        for (const char* reason : {"Format: ", "Version: ", "Float type: "})
            QVERIFY_CONTAINS(listed(app, "reasons"), reason);

        app.click("Convert…");
        app.click("Export");
        app.click("Open");
        QCOMPARE(app.window.windowTitle(), "old.mpk.gz — Emberscope");
        app.run("checkAgainst");
        app.pick(loading);
        QVERIFY_CONTAINS(listed(app, "verdict"), "old.mpk.gz would load");
    }

    void aDifferenceThatNoConversionMendsHasNoButton() {
        Driver app;
        save(modelOf({{"weight", counting({2, 3})}}), app.folder / "a.safetensors");
        save(modelOf({{"weight", counting({3, 2})}}), app.folder / "b.safetensors");
        app.open(app.folder / "a.safetensors");
        app.run("checkAgainst");
        app.pick(app.folder / "b.safetensors");
        QVERIFY_CONTAINS(listed(app, "reasons"), "Transpose it");
        QVERIFY_THROWS_EXCEPTION(Failure, app.button("Convert…"));
    }

    void aFolderIsConvertedWithAReportPerFile() {
        Driver app;
        copyOf(app, "0.16/mlp-full.mpk", "run/checkpoint/model-1.mpk");
        app.folder.write("run/checkpoint/model-2.mpk", "");
        app.folder.write("run/experiment.log", "epoch 1");
        app.run("convertFolder");
        app.pick(app.folder / "run");
        app.click("Convert");
        QCOMPARE(app.visible<QLabel>("tally").text(), "1 converted, 1 failed, 1 copied.");
        QVERIFY_CONTAINS(listed(app, "report"),
                         QDir::toNativeSeparators("checkpoint/model-2.mpk: Failed: the file is empty").toStdString());
        QCOMPARE(pathsOf(*test::open(app.folder / "run-converted/checkpoint/model-1.bpk")), pathsOfMlp());

        app.click("Convert");
        QCOMPARE(app.visible<QLabel>("tally").text(), "0 converted, 2 failed, 1 copied.");
        app.button("Replace files that &exist").setChecked(true);
        app.click("Convert");
        QCOMPARE(app.visible<QLabel>("tally").text(), "1 converted, 1 failed, 1 copied.");
    }
};

QTEST_MAIN(UnloadableFilesTest)
#include "unloadable_files_test.moc"
