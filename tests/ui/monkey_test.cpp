// A monkey is set down on every page and in every dialog, and must find no crash. EMBERSCOPE_MONKEY_SEED and
// EMBERSCOPE_MONKEY_STEPS change its run, and EMBERSCOPE_MONKEY_LOG prints each step.

#include "core/edit/edit_kind.h"
#include "tests/support/faults.h"
#include "tests/support/steps_project.h"
#include "tests/ui/monkey.h"
#include "ui/edit/edit_dialog.h"
#include "ui/edit/prefill.h"

#include <QDesktopServices>
#include <QElapsedTimer>
#include <QRegularExpression>
#include <QSettings>
#include <QTabWidget>

#include <map>
#include <typeinfo>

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
    int weight = 4;  ///< Its share of the steps.
};

fs::path yardOf(const Driver& app) {
    return fs::canonical(app.folder.path()) / "yard";
}

void fillYard(const fs::path& yard) {
    fs::create_directories(yard / "loose");
    fs::create_directories(yard / "nameless");
    fs::copy(sample("").parent_path(), yard / "run", fs::copy_options::recursive);
    fs::copy(fixture("runs/lightning_logs"), yard / "lightning_logs", fs::copy_options::recursive);
    fs::copy(sourceFile("resources/samples/fashion-mnist.carton"), yard / "model.carton");
    fs::copy(writeStepsProject(yard / "steps"), yard / "steps/other.bpk");
    fs::copy(fixture("hub/llama"), yard / "llama");
    fs::copy(fixture("hub/llama/golden/model.gguf"), yard / "llama.gguf");
    fs::copy(fixture("burn/0.21/mlp-full.bin"), yard / "nameless/model.bin");
    for (const char* name : {"model.onnx", "layers.pt", "quantised.pt", "blocks.gguf", "not-finite.npy"})
        fs::copy(fixture("peers") / name, yard / "loose");
}

std::function<void(Driver&)> picking(const char* file) {
    return [file](Driver& app) { app.pick(yardOf(app) / file); };
}

void viewLargestTensor(Driver& app) {
    Driver::require(!app.document().params().entries().empty(), "no tensor is left");
    const auto size = [](const ParamEntry& entry) { return entry.tensor().elementCount(); };
    app.document().select({std::ranges::max(app.document().params().entries(), {}, size).path});
    app.run("viewer");
}

std::function<void(Driver&)> showingRunView(int index) {
    return [index](Driver& app) { app.visible<QTabWidget>("runViews").setCurrentIndex(index); };
}

constexpr const char* record = "run/model.mpk";
constexpr const char* graph = "loose/model.onnx";
constexpr const char* package = "model.carton";
constexpr const char* state = "loose/layers.pt";

std::vector<Stop> pageStops() {
    return {
        {"WelcomePage", nullptr},
        {"ModelDialog", nullptr, {"compareFineTune"}},
        {"SummaryPage", "nameless/model.bin"},
        {"ModelTab", "loose/not-finite.npy"},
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
        {"TextsPage", "llama", {"textsPage"}},
        {"MetadataPage", "llama.gguf", {"metadataPage"}},
        {"ForwardPage", state, {"forwardPage"}},
        {"SourceView", record, {"forwardPage"}},
        {"sourceSettings", "steps/model.bpk", {"forwardPage"}},
        {"SketchView", record, {"draftSketch"}},
        {"SketchEditor", record, {"draftSketch"}},
        {"BindingView", record, {"bindGraph"}, picking(package)},
        {"GraphPage", graph, {"graph"}},
        {"RunPage", record, {"runModel"}},
        {"OutputsView", package, {"runModel"}},
        {"ActivationsView", graph, {"runModel"}, showingRunView(1)},
        {"ProfileView", package, {"runModel"}, showingRunView(2)},
        {"DivergenceView", graph, {"runModel"}, showingRunView(3)},
        {"GeneratePage", "llama", {"runModel"}},
        {"AttentionView",
         "llama",
         {"runModel"},
         [](Driver& app) { app.visible<QTabWidget>("tokenViews").setCurrentIndex(1); }},
        {"CodePage", record, {"codePage"}},
        {"ManifestPage", package},
        {"toml", package, {"set_manifest"}},
        {"mending", state, {"port"}},
        {"mending", record, {"match_target"}},
        {"SizeDialog", "llama", {"quantizeToSize"}},
        {"ExtractDialog", "llama", {"extractAdapter"}},
        {"tensorTypes", "llama", {"quantize"}},
        {"ExportDialog", state, {"export"}},
        {"ExportDialog", graph, {"pack"}},
        {"LoadCheckDialog", record, {"checkAgainst"}, picking("run/checkpoint/optim-6.mpk")},
        {"ComparePage", record, {"compare"}, picking("run/checkpoint/model-1.mpk")},
        {"ComparisonTab", graph, {"compare"}, picking(package)},
        {"TimelinePage", "run"},
        {"RunsPage", "lightning_logs"},
        {"RunsTab", "run", {"compareRuns"}, picking("lightning_logs/version_0")},
        {"FolderTab", "loose"},
        {"ProjectTab", "steps/Cargo.toml"},
        {"FolderDialog", "loose", {"convertFolder"}},
        {"ManualTab", nullptr, {"manual"}},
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

/// The pages, and the form of every kind of edit.
std::vector<Stop> allStops() {
    std::vector<Stop> stops = pageStops();
    for (const EditKind& kind : allEditKinds()) {
        const std::string op(kind.op);
        const bool needsPackage = op == "set_card" || op == "set_manifest" || op.ends_with("_package_file");
        const char* file = needsPackage ? package : op.starts_with("graph_") ? graph : state;
        stops.push_back({"EditDialog",
                         file,
                         {},
                         [op](Driver& app) {
                             if (!op.starts_with("graph_"))
                                 viewLargestTensor(app);
                             ui::showEditDialog(app.document(), ui::prefilled(op, app.document()),
                                                app.window.currentModel());
                         },
                         1});
    }
    return stops;
}

/// The classes of ui/ that are a page, a tab or a dialog.
QStringList pagesInTheSource() {
    static const QRegularExpression page(R"(class (\w+(Page|Tab|Dialog))( final)? : public)");
    QStringList names;
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(sourceFile("ui"))) {
        if (!file.is_regular_file())
            continue;
        for (const QRegularExpressionMatch& match : page.globalMatch(ui::toQString(readFile(file))))
            names << match.captured(1);
    }
    return names;
}

/// The only files outside the yard that the window can open by itself.
std::map<fs::path, fs::file_time_type> stampsOfTheSamples() {
    std::map<fs::path, fs::file_time_type> stamps;
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(sourceFile("resources/samples")))
        stamps[file.path()] = file.last_write_time();
    return stamps;
}

/// Null unless it is in sight.
QWidget* widgetIn(QWidget& window, std::string_view name) {
    // Not every class has a meta-object. The compiler spells a class as the length of its name and then the name.
    const std::string mangled = std::to_string(name.size()).append(name);
    const auto isIt = [&](const QWidget* widget) {
        return widget->isVisible() && (widget->objectName() == ui::toQString(name) ||
                                       std::string_view(typeid(*widget).name()).find(mangled) != std::string::npos);
    };
    const QList<QWidget*> widgets = window.findChildren<QWidget*>() << &window;
    const auto found = std::ranges::find_if(widgets, isIt);
    return found != widgets.end() ? *found : nullptr;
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

/// A monkey soon strays. After its edits the way back may be gone, and then it stays where it is.
void bringBack(Driver& app, Monkey& monkey, const Stop& stop) {
    if (!widgetIn(monkey.front(), stop.widget))
        Monkey::leaveDialogs();
    if (!widgetIn(monkey.front(), stop.widget))
        std::ignore = attempt([&] { goTo(app, stop); });
    monkey.setHome(widgetIn(monkey.front(), stop.widget));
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
        for (const char* variable : {"HOME", "USERPROFILE"})
            qputenv(variable, m_home.path().string().c_str());
        // What it types may pass for a name on the Hub.
        qputenv("HF_HUB_OFFLINE", "1");
        qputenv("HF_HUB_CACHE", (m_home / "hub").string().c_str());
        QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, ui::fromPath(m_home.path()));
        m_clock.start();
    }

    void cleanupTestCase() {
        for (const char* scheme : {"http", "https", "file", "mailto"})
            QDesktopServices::unsetUrlHandler(scheme);
        QVERIFY(stampsOfTheSamples() == m_samples);
        qInfo("%d steps in %lld s on %s", m_steps, m_clock.elapsed() / 1000, qPrintable(QApplication::platformName()));
    }

    // A visit fails unless its stop is in sight, so together they reach everything.
    void everyPageAndDialogHasAStop() {
        QStringList missing = pagesInTheSource();
        QVERIFY(missing.contains("TensorPage"));
        for (const Stop& stop : allStops())
            missing.removeAll(QLatin1String(stop.widget));
        QCOMPARE(missing, QStringList());
    }

    // Each visit starts afresh, so the one that crashed can be run alone: "ui_monkey nothingCrashes:17".
    void nothingCrashes_data() {
        QTest::addColumn<int>("visit");
        QTest::addColumn<int>("steps");
        const std::vector<Stop> stops = allStops();
        int weights = 0;
        for (const Stop& stop : stops)
            weights += stop.weight;
        const int steps = std::max(weights, setting("EMBERSCOPE_MONKEY_STEPS", 20 * weights));
        const int stepsPerWeight = std::min((steps + weights - 1) / weights, 80);
        for (int visit = 0, planned = 0; planned < steps || visit < std::ssize(stops); ++visit) {
            const int length = stepsPerWeight * stops[visit % stops.size()].weight;
            QTest::addRow("%d", visit) << visit << length;
            planned += length;
        }
    }

    void nothingCrashes() {
        QFETCH(const int, visit);
        QFETCH(const int, steps);
        const std::vector<Stop> stops = allStops();
        const Stop& stop = stops[visit % stops.size()];
        std::seed_seq seed{setting("EMBERSCOPE_MONKEY_SEED", 1), visit};
        std::mt19937 random(seed);

        Driver app;
        app.window.resize(1000, 640);
        fillYard(yardOf(app));
        fs::current_path(yardOf(app) / "loose");
        goTo(app, stop);
        Monkey monkey(app.window, yardOf(app), random);
        QVERIFY2(widgetIn(monkey.front(), stop.widget), stop.widget);
        for (int step = 0; step < steps; ++step, ++m_steps) {
            if (step % 20 == 0)
                bringBack(app, monkey, stop);
            monkey.step();
        }
        Monkey::leaveDialogs();
    }

    void cleanup() {
        ui::waitForWorkers();
        fs::current_path(m_home.path());
    }

private:
    TempFolder m_home;  ///< Qt's file dialog keeps its history there.
    std::map<fs::path, fs::file_time_type> m_samples = stampsOfTheSamples();
    QElapsedTimer m_clock;
    /// A typed size can make a lazy tensor of terabytes, and a key can save it.
    FullDisk m_disk{256 << 20};
    int m_steps = 0;
};

QTEST_MAIN(MonkeyTest)
#include "monkey_test.moc"
