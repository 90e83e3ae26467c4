// Puts so many edits into the window's history, one by one, and prints the seconds and the bytes of heap that they
// took. The last state is read through, as a save would. Arguments: FILE delete|scale STEPS
#include "core/analysis/statistics/statistics.h"
#include "core/api/open.h"
#include "core/base/platform/process.h"
#include "ui/document/edit_history.h"

#include <QCoreApplication>
#include <fmt/format.h>

#include <malloc.h>

#include <algorithm>
#include <chrono>

using namespace ember;

namespace {

std::size_t heapInUse() {
    const struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

}  // namespace

int main(int argc, char** argv) {
    prepareProcess();
    const QCoreApplication application(argc, argv);
    const Result<> outcome = attempt([&] {
        Progress progress;
        const ui::ContentsPtr first = ui::contentsOf(api::openModel(argv[1], progress));
        ui::Document document(first);
        ui::EditHistory& history = document.history();
        const auto settle = [&] {
            while (history.jobs().isRunning())
                QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
        };
        const bool deletes = std::string_view(argv[2]) == "delete";
        const std::size_t heapBefore = heapInUse();
        const auto start = std::chrono::steady_clock::now();
        const std::size_t steps = std::stoul(argv[3]);
        for (std::size_t step = 0; step < steps; ++step) {
            const std::string& path = first->params.entries().at(deletes ? step : 0).path;
            history.apply({deletes ? Edit{"delete", {{"path", path}}} : Edit{"scale", {{"path", path}, {"by", -1.0}}}});
            settle();
        }
        if (history.edits().size() != steps)
            fail(ErrorCode::Internal, "an edit was refused");
        statisticsOf(document.params().entries().front().tensor(), progress);
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        ui::waitForWorkers();
        fmt::print("{} {}\n", taken.count(), std::max(heapInUse(), heapBefore) - heapBefore);
    });
    if (!outcome)
        fmt::print(stderr, "{}\n", outcome.error().message());
    return outcome ? 0 : 2;
}
