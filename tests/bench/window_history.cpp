// Deletes STEPS tensors of FILE in the real window, one edit each, and prints
// "seconds<TAB>bytes that the heap has grown by<TAB>bytes of journal".

#include "tests/ui/driver.h"
#include "ui/document/edit_history.h"

#include <QElapsedTimer>

#include <malloc.h>

#include <cstdio>

using namespace ember;
using namespace ember::test;

namespace {

double heapBytes() {
    ui::waitForWorkers();
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<double>(heap.uordblks + heap.hblkhd);
}

void deleteTensors(const std::filesystem::path& file, int steps) {
    Driver app;
    app.open(file);
    const double before = heapBytes();
    QElapsedTimer clock;
    clock.start();
    for (int step = 0; step < steps; ++step) {
        app.document().history().apply({{"delete", {{"path", app.document().params().entries().back().path}}}});
        while (ui::anyJobIsRunning())
            QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
    }
    const double seconds = static_cast<double>(clock.elapsed()) / 1e3;
    Driver::require(std::ssize(app.document().history().edits()) == steps, "an edit was refused");
    std::uintmax_t journal = 0;
    for (const auto& entry : std::filesystem::directory_iterator(app.folder / "unsaved"))
        journal += entry.file_size();
    std::printf("%.3f\t%.0f\t%ju\n", seconds, heapBytes() - before, journal);
}

}  // namespace

int main(int argc, char** argv) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    const Result<> outcome = attempt([&] {
        Driver::require(argc == 3, "usage: bench_window_history FILE STEPS");
        deleteTensors(argv[1], QString(argv[2]).toInt());
    });
    if (!outcome)
        std::fprintf(stderr, "%s\n", outcome.error().message().c_str());
    return outcome ? 0 : 2;
}
