// A monkey is set down on every page and in every dialog, and must find no crash. EMBERSCOPE_MONKEY_SEED and
// EMBERSCOPE_MONKEY_STEPS change its run, and EMBERSCOPE_MONKEY_LOG prints each step.

#include "tests/ui/monkey.h"

#include <QDesktopServices>
#include <QTabWidget>

#include <csignal>
#include <sys/resource.h>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

namespace {

/// A page or a dialog, and the way to it.
struct Stop {
    const char* widget;  ///< Its class or its name.
    const char* file;
    std::vector<const char*> commands;
    std::function<void(Driver&)> then;
};

fs::path yardOf(const Driver& app) {
    return fs::canonical(app.folder.path()) / "yard";
}

void fillYard(const fs::path& yard) {
    fs::create_directories(yard / "loose");
    fs::create_directories(yard / "nameless");
    fs::copy(sample(""), yard / "run", fs::copy_options::recursive);
    fs::copy(sourceFile("resources/samples/fashion-mnist.carton"), yard / "model.carton");
    fs::copy(fixture("burn/0.21/mlp-full.bin"), yard / "nameless/model.bin");
    for (const char* name : {"model.onnx", "layers.pt", "quantised.pt", "blocks.gguf", "not-finite.npy"})
        fs::copy(fixture("peers") / name, yard / "loose");
}

std::function<void(Driver&)> picking(const char* file) {
    return [file](Driver& app) { app.pick(yardOf(app) / file); };
}

void viewLargestTensor(Driver& app) {
    const auto size = [](const ParamEntry& entry) { return entry.tensor().elementCount(); };
    app.document().select({std::ranges::max(app.document().params().entries(), {}, size).path});
    app.run("viewer");
}

std::function<void(Driver&)> showingRunView(int index) {
    return [index](Driver& app) { app.visible<QTabWidget>("runViews").setCurrentIndex(index); };
}

std::vector<Stop> allStops() {
    const char* record = "run/model.mpk";
    const char* graph = "loose/model.onnx";
    const char* package = "model.carton";
    const char* state = "loose/layers.pt";
    return {
        {"WelcomePage", nullptr},
        {"SummaryPage", "nameless/model.bin"},
        {"TensorPage", record, {}, viewLargestTensor},
        {"ValueTable",
         "loose/blocks.gguf",
         {},
         [](Driver& app) {
             viewLargestTensor(app);
             app.click("Values");
         }},
        {"HistoryPanel",
         state,
         {},
         [](Driver& app) {
             viewLargestTensor(app);
             app.run("deleteSelection");
         }},
        {"draftSketchButton", state, {"forwardPage"}},
        {"SketchEditor", record, {"forwardPage"}},
        {"BindingView", record, {"bindGraph"}, picking(package)},
        {"GraphView", graph, {"graph"}},
        {"RunPage", record, {"runModel"}},
        {"runViews", graph, {"runModel"}, showingRunView(1)},
        {"runViews", package, {"runModel"}, showingRunView(2)},
        {"otherFile", graph, {"runModel"}, showingRunView(3)},
        {"CodePage", record, {"codePage"}},
        {"ManifestPage", package},
        {"toml", package, {"set_manifest"}},
        {"editDialog", record, {"rename_matching"}},
        {"mending", state, {"port"}},
        {"mending", record, {"match_target"}},
        {"ExportDialog", state, {"export"}},
        {"ExportDialog", graph, {"pack"}},
        {"LoadCheckDialog", record, {"checkAgainst"}, picking("run/checkpoint/optim-6.mpk")},
        {"ComparePage", record, {"compare"}, picking("run/checkpoint/model-1.mpk")},
        {"compareViews", graph, {"compare"}, picking(package)},
        {"TimelinePage", "run"},
        {"folderModels", "loose"},
        {"FolderDialog", "loose", {"convertFolder"}},
        {"manualPage", nullptr, {"manual"}},
        {"CommandPalette", record, {"commands"}},
        {"QMessageBox",
         record,
         {},
         [](Driver& app) {
             viewLargestTensor(app);
             app.run("deleteSelection");
             app.run("closeTab");
         }},
    };
}

bool shows(const QWidget& window, const char* name) {
    const auto isIt = [name](const QWidget* widget) {
        return widget->isVisible() && (widget->objectName() == QLatin1String(name) ||
                                       QByteArray(widget->metaObject()->className()).split(':').back() == name);
    };
    return isIt(&window) || std::ranges::any_of(window.findChildren<QWidget*>(), isIt);
}

void goTo(Driver& app, const Stop& stop) {
    if (stop.file)
        app.open(yardOf(app) / stop.file);
    for (const char* command : stop.commands)
        app.run(command);
    if (stop.then)
        stop.then(app);
    Driver::settle();
}

int setting(const char* name, int usual) {
    return qEnvironmentVariableIsSet(name) ? qEnvironmentVariableIntValue(name) : usual;
}

}  // namespace

class MonkeyTest : public QObject {
    Q_OBJECT

public slots:
    void ignoreUrl(const QUrl& /*url*/) {}

private slots:
    void initTestCase() {
        QApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
        QApplication::setQuitOnLastWindowClosed(false);
        for (const char* scheme : {"http", "https", "file", "mailto"})
            QDesktopServices::setUrlHandler(scheme, this, "ignoreUrl");
        // A typed size can make a lazy tensor of terabytes, and a key can save it.
        const rlimit largestFile{256 << 20, 256 << 20};
        std::signal(SIGXFSZ, SIG_IGN);
        QCOMPARE(setrlimit(RLIMIT_FSIZE, &largestFile), 0);
    }

    void cleanupTestCase() {
        for (const char* scheme : {"http", "https", "file", "mailto"})
            QDesktopServices::unsetUrlHandler(scheme);
    }

    // Each visit starts afresh, so the one that crashed can be run alone: "ui_monkey nothingCrashes:17".
    void nothingCrashes_data() {
        QTest::addColumn<int>("visit");
        QTest::addColumn<int>("steps");
        const int stops = static_cast<int>(allStops().size());
        const int steps = std::max(stops, setting("EMBERSCOPE_MONKEY_STEPS", 50 * stops));
        const int stepsPerVisit = std::min(steps / stops, 200);
        for (int visit = 0; visit * stepsPerVisit < steps; ++visit)
            QTest::addRow("%d", visit) << visit << stepsPerVisit;
    }

    void nothingCrashes() {
        QFETCH(const int, visit);
        QFETCH(const int, steps);
        const std::vector<Stop> stops = allStops();
        const Stop& stop = stops[visit % stops.size()];
        std::seed_seq seed{setting("EMBERSCOPE_MONKEY_SEED", 1), visit};
        std::mt19937 random(seed);

        Driver app;
        app.window.resize(1100, 720);
        fillYard(yardOf(app));
        fs::current_path(yardOf(app) / "loose");
        goTo(app, stop);
        Monkey monkey(app.window, yardOf(app), random);
        QVERIFY2(shows(monkey.front(), stop.widget), stop.widget);
        for (int step = 0; step < steps; ++step)
            monkey.step();
        for (int depth = 0; depth < 5 && QApplication::activePopupWidget(); ++depth)
            QApplication::activePopupWidget()->close();
    }

    void cleanup() { ui::waitForWorkers(); }
};

QTEST_MAIN(MonkeyTest)
#include "monkey_test.moc"
