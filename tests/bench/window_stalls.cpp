// Uses the real window on FILE, and prints for each step the longest time for which its event loop stood still:
// "step<TAB>milliseconds by the clock<TAB>milliseconds of the UI thread's own work". With OTHER it also compares.
// With "--tabs COUNT" it opens that many copies of the sample instead, and changes the theme.
// With "--generate MODEL COUNT" it writes a reply to a prompt of about that many tokens, and looks inside it.

#include "tests/ui/driver.h"
#include "ui/generate/head_grid.h"
#include "ui/generate/token_view.h"

#include <QElapsedTimer>
#include <QHeaderView>
#include <QPlainTextEdit>
#include <QSpinBox>
#include <QTabWidget>
#include <QTimer>

#include <cstdio>
#include <ctime>

using namespace ember;
using namespace ember::test;

namespace {

double millisecondsOn(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_nsec) / 1e6;
}

/// The longest time between two of its ticks.
struct Stopwatch {
    clockid_t clock;
    double last = millisecondsOn(clock);
    double longest = 0;

    void tick() {
        const double now = millisecondsOn(clock);
        longest = std::max(longest, now - std::exchange(last, now));
    }
};

/// The step lasts until `isOver`, and then a little longer, so that its painting and its clearing up count too.
void measure(const char* step, const std::function<void()>& act, const std::function<bool()>& isOver = {}) {
    constexpr double afterwards = 150;
    Stopwatch wall{CLOCK_MONOTONIC};
    Stopwatch work{CLOCK_THREAD_CPUTIME_ID};
    double lastBusy = wall.last;
    QEventLoop loop;
    QTimer timer;
    timer.setTimerType(Qt::PreciseTimer);
    QObject::connect(&timer, &QTimer::timeout, [&] {
        wall.tick();
        work.tick();
        if (isOver ? !isOver() : ui::anyJobIsRunning())
            lastBusy = wall.last;
        else if (wall.last - lastBusy > afterwards)
            loop.quit();
    });
    timer.start(1);
    QTimer::singleShot(0, &loop, act);
    loop.exec();
    std::printf("%s\t%.1f\t%.1f\n", step, wall.longest, work.longest);
}

void useTheWindow(const std::filesystem::path& file, const std::filesystem::path& other) {
    Driver app;
    const auto command = [&app](const char* id) { return [&app, id] { app.window.commands()[id]->trigger(); }; };
    const auto filter = [&app](const char* text) {
        return [&app, text] { app.visible<QLineEdit>("treeFilter").setText(text); };
    };
    const auto sort = [&app](int column) {
        return [&app, column] { emit app.visible<QTreeView>("moduleTree").header()->sectionClicked(column); };
    };
    QTest::qWait(100);

    measure("open and check health", [&] { app.window.open(file); });
    measure("select", [&] { app.document().select({app.document().params().entries().back().path}); });
    measure("view", command("viewer"));
    measure("filter", filter("weight"));
    measure("filter", filter("7.part3"));
    measure("filter", filter(""));
    measure("sort", sort(0));
    measure("expand all", command("expandAll"));
    measure("sort", sort(3));
    measure("plan an export", command("export"));
    measure("plan an export", [&] { app.visible<QComboBox>("precision").setCurrentIndex(1); });
    measure("plan an export", [&] { app.button("Close").click(); });
    measure("edit and undo", command("rename_matching"));
    measure("edit and undo", [&] { app.visible<QLineEdit>("match").setText("^lay"); });
    measure("edit and undo", [&] { app.button("Apply").click(); });
    measure("edit and undo", command("undo"));
    if (!other.empty()) {
        measure("compare", [&] { app.window.compare(app.window.currentModel()->source(), {other}); });
        measure("close a tab", command("closeTab"));
    }
    measure("close a tab", command("closeTab"));
    QElapsedTimer closed;
    measure(
        "open and check health", [&] { app.window.open(file); }, [&] { return app.window.currentModel() != nullptr; });
    closed.start();
    // While its statistics run. The file is unmapped in the background, which must not hold the window up either.
    measure("close a tab", command("closeTab"), [&] { return closed.elapsed() > 1000; });
}

void generate(const std::filesystem::path& model, int tokens) {
    constexpr int replyLength = 16;
    Driver app;
    const auto command = [&app](const char* id) { return [&app, id] { app.window.commands()[id]->trigger(); }; };
    const auto click = [&app](const char* text) { return [&app, text] { app.button(text).click(); }; };
    const auto view = [&app](int index) {
        return [&app, index] { app.visible<QTabWidget>("tokenViews").setCurrentIndex(index); };
    };
    const auto text = [&app]() -> ui::TokenView& { return app.visible<ui::TokenView>("reply"); };
    QTest::qWait(100);

    measure("open and check health", [&] { app.window.open(model); });
    measure("show the Run page", command("runPage"));
    auto& kind = app.visible<QComboBox>("promptKind");
    kind.setCurrentIndex(kind.count() - 1);
    const QString fiveTokens = kind.currentText() == "Token ids" ? "5, 6, 7, 8, 9, " : " the cat and a dog";
    measure("paste the prompt",
            [&] { app.visible<QPlainTextEdit>("prompt").setPlainText(fiveTokens.repeated(tokens / 5)); });
    app.visible<QSpinBox>("replyLength").setValue(replyLength);
    measure("load and generate", click("Generate"));
    Driver::require(text().reply().isComplete(), "there is no reply");
    measure("look inside", view(1));
    measure("look inside", [&] { text().select(text().reply().firstWritten / 2); });
    measure("choose a head", [&] { app.visible<ui::HeadGrid>().choose({1, 1}); });
    measure("look inside", view(2));
    measure("look inside", view(1));
    measure("resize", [&] { app.window.resize(1200, 800); });
    measure("zero a head", click("Zero the Head"));
    measure("undo that", click("Undo"));
    app.visible<QSpinBox>("replyLength").setValue(100 * replyLength);
    measure("load and generate", click("Generate"), [&] {
        return !ui::anyJobIsRunning() || (!text().reply().isComplete() && !text().reply().written().empty());
    });
    QElapsedTimer closed;
    closed.start();
    measure("close a tab", command("closeTab"), [&] { return closed.elapsed() > 1000; });
}

void changeTheTheme(int tabs) {
    Driver app;
    for (int tab = 0; tab < tabs; ++tab)
        app.open(app.folder.write(std::to_string(tab) + ".mpk", readFile(sample("model.mpk"))));
    for (const char* theme : {"themeDark", "themeLight"}) {
        measure("change the theme", [&] { app.window.commands()[theme]->trigger(); });
        measure("show another tab", [&] { app.window.commands()["nextTab"]->trigger(); });
    }
}

}  // namespace

int main(int argc, char** argv) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    const Result<> outcome = attempt([&] {
        Driver::require(argc >= 2, "usage: bench_window_stalls FILE [OTHER] | --tabs COUNT | --generate MODEL COUNT");
        if (argc == 3 && std::string_view(argv[1]) == "--tabs")
            changeTheTheme(std::stoi(argv[2]));
        else if (argc == 4 && std::string_view(argv[1]) == "--generate")
            generate(argv[2], std::stoi(argv[3]));
        else
            useTheWindow(argv[1], argc > 2 ? argv[2] : "");
    });
    if (!outcome)
        std::fprintf(stderr, "%s\n", outcome.error().message().c_str());
    return outcome ? 0 : 2;
}
