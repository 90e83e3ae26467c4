// `draw FILE` opens the real window, and ends once the graph has been painted. `pan FILE` opens every block, drags the
// picture, and prints for each zoom "zoom, median and 99th percentile of the milliseconds for a frame".

#include "tests/ui/driver.h"
#include "ui/graph/graph_view.h"
#include "ui/workspace/workspace.h"

#include <QElapsedTimer>

#include <algorithm>
#include <cstdio>

using namespace ember;
using namespace ember::test;

namespace {

ui::GraphView& waitForGraph(const ui::MainWindow& window) {
    const auto find = [&] { return window.findChild<ui::GraphView*>(); };
    while (!find() || !find()->scene()) {
        Driver::require(ui::anyJobIsRunning() || QTest::qWaitFor(ui::anyJobIsRunning, 1000), "no graph came");
        QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
        // A checkpoint opens at its summary.
        if (ui::Workspace* workspace = window.currentWorkspace())
            workspace->showPage("graph");
    }
    QCoreApplication::processEvents();
    find()->repaint();
    return *find();
}

void pan(ui::GraphView& view) {
    constexpr int frames = 400;
    view.refold(diagram::Folding::allOpen);
    Driver::settle();
    for (const double zoom : {1.0, 0.5, 0.25, 0.05}) {
        view.zoomBy(zoom / view.zoom());
        view.select(view.scene()->outline().itemOfNode[view.scene()->outline().itemOfNode.size() / 2]);
        Driver::settle();
        std::vector<double> times;
        for (int frame = 0; frame < frames; ++frame) {
            QElapsedTimer timer;
            timer.start();
            view.panBy({frame % 2 == 0 ? 3.0 : -3.0, -37});
            view.repaint();
            times.push_back(static_cast<double>(timer.nsecsElapsed()) / 1e6);
        }
        std::ranges::sort(times);
        std::printf("%g %.2f %.2f\n", zoom, times[frames / 2], times[frames * 99 / 100]);
    }
}

}  // namespace

int main(int argc, char** argv) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    const Result<> outcome = attempt([&] {
        Driver::require(argc == 3, "usage: bench_graph_window draw|pan FILE");
        const TempFolder folder;
        ui::MainWindow window(ui::fromPath(folder / "window.ini"));
        window.resize(1400, 900);
        window.open(argv[2]);
        window.show();
        ui::GraphView& view = waitForGraph(window);
        if (std::string_view(argv[1]) == "pan")
            pan(view);
    });
    if (!outcome)
        std::fprintf(stderr, "%s\n", outcome.error().message().c_str());
    return outcome ? 0 : 2;
}
