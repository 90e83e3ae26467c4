// Each kind of job is started, and then loses its tab, its window or its file. The sanitizers see what goes wrong.

#include "core/model/tree.h"
#include "tests/support/faults.h"
#include "tests/ui/driver.h"
#include "ui/document/edit_history.h"
#include "ui/document/forward_state.h"

#include <QComboBox>
#include <QTabWidget>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
namespace fs = std::filesystem;

namespace {

/// Works on copies of the samples. Its `begin…` steps leave their job running.
class Scene : public Driver {
public:
    Scene() {
        fs::create_directories(files / "run");
        fs::copy(sample("model.mpk"), model);
        fs::copy(sample("../fashion-mnist.carton"), package);
        for (const char* name : {"model-1.mpk", "model-2.mpk"})
            fs::copy(sample("checkpoint") / name, files / "run");
    }

    void beginCommand(const char* command) const { window.commands()[command]->trigger(); }
    void beginClick(const QString& text) const { button(text).click(); }
    void beginPick(const fs::path& path) const {
        type("fileNameEdit", fromPath(path));
        static_cast<QDialog&>(visible<QFileDialog>()).accept();
    }
    void beginEdit() const { document().history().apply({{"prune", {{"match", "weight"}, {"fraction", 0.5}}}}); }
    void openEdited() {
        open(model);
        beginEdit();
        settle();
    }
    void openRun() {
        open(package);
        run("runPage");
    }
    void openDrafted() {
        open(model);
        run("forwardPage");
        click("Draft a Sketch");
    }

    const fs::path files = folder / "files";
    const fs::path model = files / "model.mpk";
    const fs::path package = files / "package.carton";
};

using Start = void (*)(Scene&);

const std::map<std::string, Start> jobs{
    {"opening", [](Scene& app) { app.window.open(app.model); }},
    {"opening a package", [](Scene& app) { app.window.open(app.package); }},
    {"looking for a template", [](Scene& app) { app.window.open(fixture("burn/0.21/zoo-full.bin")); }},
    {"reading a run", [](Scene& app) { app.window.open(app.files / "run"); }},
    {"comparing", [](Scene& app) { app.window.compare({app.model}, {app.files / "run/model-1.mpk"}); }},
    {"writing a report",
     [](Scene& app) {
         app.window.compare({app.model}, {app.files / "run/model-1.mpk"});
         Driver::settle();
         app.click("Save Report…");
         app.beginPick(app.files / "report.html");
     }},
    {"drawing a tensor",
     [](Scene& app) {
         app.open(app.model);
         app.document().select({"hidden.weight"});
         app.beginCommand("viewer");
     }},
    {"laying out a graph",
     [](Scene& app) {
         app.open(app.package);
         app.beginCommand("graph");
     }},
    {"editing",
     [](Scene& app) {
         app.open(app.model);
         app.beginEdit();
     }},
    {"reloading",
     [](Scene& app) {
         app.openEdited();
         app.beginCommand("reload");
     }},
    {"saving",
     [](Scene& app) {
         app.openEdited();
         app.beginCommand("save");
     }},
    {"planning an export",
     [](Scene& app) {
         app.open(app.model);
         app.beginCommand("export");
     }},
    {"exporting",
     [](Scene& app) {
         app.open(app.model);
         app.run("export");
         app.beginClick("Export");
     }},
    {"checking against",
     [](Scene& app) {
         app.open(app.model);
         app.run("checkAgainst");
         app.beginPick(app.files / "run/model-1.mpk");
     }},
    {"converting a folder",
     [](Scene& app) {
         app.run("convertFolder");
         app.pick(app.files / "run");
         app.beginClick("Convert");
     }},
    {"running",
     [](Scene& app) {
         app.openRun();
         app.beginClick("Run");
     }},
    {"tracing a run",
     [](Scene& app) {
         app.openRun();
         app.click("Run");
         app.visible<QTabWidget>("runViews").setCurrentIndex(1);
     }},
    {"self-testing",
     [](Scene& app) {
         app.open(app.package);
         app.beginClick("Run Self-Tests");
     }},
    {"drafting a sketch",
     [](Scene& app) {
         app.open(app.model);
         app.run("forwardPage");
         app.beginClick("Draft a Sketch");
     }},
    {"following a sketch",
     [](Scene& app) {
         app.openDrafted();
         app.document().forward().setText(readFile(fixture("sketches/fashion.sketch")));
     }},
    {"saving a sketch",
     [](Scene& app) {
         app.openDrafted();
         app.beginCommand("save");
     }},
    {"binding",
     [](Scene& app) {
         app.open(app.model);
         app.run("forwardPage");
         app.document().forward().bindTo(app.package);
     }},
    {"generating code",
     [](Scene& app) {
         app.open(app.package);
         app.run("codePage");
         app.visible<QComboBox>("burnVersion").setCurrentIndex(1);
     }},
    {"writing a crate",
     [](Scene& app) {
         app.open(app.package);
         app.run("codePage");
         app.click("Write Crate…");
         app.beginPick(app.folder.path());
     }},
};

/// Every file is whole: a text to its end, and a model so that it opens. No part of a file lies about.
void verifyWhole(const fs::path& folder) {
    waitForWorkers();
    for (const auto& [name, content] : contentsBelow(folder)) {
        if (name.extension() == ".html")
            QVERIFY_CONTAINS(content, "</html>");
        else if (name.extension() == ".sketch")
            QVERIFY_CONTAINS(content, "\noutput ");
        else
            QVERIFY(!tensorsOf(test::open(folder / name)->tree).empty());
    }
}

void discardIfAsked(const Scene& app) {
    if (const auto discard = attempt([&] { return &app.button("Discard"); }))
        (*discard)->click();
}

}  // namespace

class InterruptionTest : public QObject {
    Q_OBJECT

    static void addJobs(std::initializer_list<int> delays) {
        QTest::addColumn<QString>("job");
        QTest::addColumn<int>("delay");
        for (const auto& [name, start] : jobs) {
            for (const int delay : delays)
                QTest::addRow("%s, after %d ms", name.c_str(), delay) << name.c_str() << delay;
        }
    }

    /// With no delay the job's result is still to come. With one, it is the turn of the jobs that follow from it.
    static void start(Scene& app) {
        QFETCH(QString, job);
        QFETCH(int, delay);
        jobs.at(job.toStdString())(app);
        Driver::require(anyJobIsRunning(), "no job was started");
        if (delay > 0)
            QTest::qWait(delay);
    }

private slots:
    void initTestCase() { obeyPermissions(); }

    void closingTheTab_data() { addJobs({0, 5}); }
    void closingTheTab() {
        Scene app;
        start(app);
        app.window.closeTab(app.window.currentTab());
        discardIfAsked(app);
        QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
        Driver::settle();
        QVERIFY(app.window.tabs().empty());
        verifyWhole(app.files);
    }

    void quitting_data() { addJobs({0}); }
    void quitting() {
        {
            Scene app;
            start(app);
            app.window.close();
            discardIfAsked(app);
            QVERIFY(!app.window.isVisible());
            verifyWhole(app.files);
        }
        QVERIFY(!anyJobIsRunning());
    }

    void cuttingTheFiles_data() { addJobs({0}); }
    void cuttingTheFiles() {
        Scene app;
        start(app);
        for (const fs::path& file : {app.model, app.package, app.files / "run/model-1.mpk"})
            fs::resize_file(file, 100);
        Driver::settle();
        for (const Banner* banner : app.window.findChildren<Banner*>())
            QVERIFY2(!banner->text().contains("unexpected failure"), qPrintable(banner->text()));
    }

    void aFailedSaveKeepsTheEdits() {
        Scene app;
        app.openEdited();
        const auto saveUnder = [&app](const auto& /*fault*/) { app.run("save"); };
        saveUnder(FullDisk(4096));
        QVERIFY_CONTAINS(app.banner(), "Free some space");
        saveUnder(ReadOnlyFolder(app.files));
        QVERIFY_CONTAINS(app.banner(), "Check the permissions");
        QVERIFY(readFile(app.model) == readFile(sample("model.mpk")));
        QVERIFY(app.window.currentTab()->hasWorkToLose());

        // Asked to save on the way out, the window stays when that fails.
        const ReadOnlyFolder locked(app.files);
        app.window.close();
        app.click("Save");
        QVERIFY(app.window.isVisible());
        QVERIFY(app.window.currentTab()->hasWorkToLose());
    }

    void aFailedSaveKeepsTheSketch() {
        Scene app;
        app.openDrafted();
        app.document().forward().setText(readFile(fixture("sketches/fashion.sketch")));
        const auto saveUnder = [&app](const auto& /*fault*/) { app.run("save"); };
        saveUnder(FullDisk(100));
        QVERIFY_CONTAINS(app.banner(), "Free some space");
        QVERIFY(!fs::exists(app.files / "model.sketch") && app.window.currentTab()->hasWorkToLose());
        app.run("save");
        QCOMPARE(readFile(app.files / "model.sketch"), readFile(fixture("sketches/fashion.sketch")));
    }

    void editsOfARemovedFileCanStillBeSaved() {
        Scene app;
        app.openEdited();
        const std::vector<double> edited = valuesOf(tensorAt(*app.document().snapshot(), "hidden.weight"));
        fs::remove(app.model);
        app.run("save");
        app.type("target", "rescued.mpk");
        app.click("Export");
        QCOMPARE(valuesOf(tensorAt(*test::open(app.files / "rescued.mpk"), "hidden.weight")), edited);
    }

    void savingOnTheWayOutWaitsForASaveUnderWay() {
        Scene app;
        app.openEdited();
        app.beginCommand("save");
        app.window.close();
        app.click("Save");
        QVERIFY(!app.window.isVisible());
        QVERIFY(readFile(app.model) != readFile(sample("model.mpk")));
    }
};

QTEST_MAIN(InterruptionTest)
#include "interruption_test.moc"
