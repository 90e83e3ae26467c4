#include "core/base/parallel.h"

#include "core/base/error.h"
#include "core/base/platform/system.h"

#include <atomic>
#include <exception>
#include <tuple>

namespace ember {
namespace {

std::atomic<unsigned> chosenThreadCount = 0;
thread_local bool isInTeam = false;

/// The functions of platform/openmp.c. Without them, all work stays on its caller's thread.
struct OpenMp {
    SharedLibrary file{"ember_openmp", "1"};
    void (*runOnThreads)(unsigned count, void (*work)(void*), void* data) = nullptr;
    void (*setDefaultThreads)(unsigned count) = nullptr;

    OpenMp() {
        file.find("emberRunOnThreads", runOnThreads);
        file.find("emberSetDefaultThreads", setDefaultThreads);
    }
};

const OpenMp& openMp() {
    static const OpenMp loaded;
    return loaded;
}

}  // namespace

void setThreadCount(unsigned count) {
    chosenThreadCount = count;
}

unsigned threadCount() {
    static const unsigned cores = availableCores();
    const unsigned chosen = chosenThreadCount;
    return chosen != 0 ? chosen : cores;
}

void onEveryThread(const std::function<void()>& work) {
    if (isInTeam || threadCount() == 1 || openMp().runOnThreads == nullptr)
        return work();
    // OpenMP orders the start and the end already, but where ThreadSanitizer cannot see it.
    struct Team {
        std::atomic<const std::function<void()>*> work;
        std::atomic<int> finished;
    } team;
    team.work.store(&work, std::memory_order_release);
    const auto takePart = [](void* data) {
        Team& shared = *static_cast<Team*>(data);
        isInTeam = true;
        (*shared.work.load(std::memory_order_acquire))();
        isInTeam = false;
        shared.finished.fetch_add(1, std::memory_order_release);
    };
    // Always all of them: OpenMP ends the threads that a smaller team leaves out.
    openMp().runOnThreads(threadCount(), takePart, &team);
    std::ignore = team.finished.load(std::memory_order_acquire);
}

void parallelFor(std::size_t count, const std::function<void(std::size_t, unsigned)>& work) {
    if (count == 1)
        work(0, 0);
    if (count <= 1)
        return;
    std::atomic<unsigned> workers = 0;
    std::atomic<std::size_t> next = 0;
    std::atomic<bool> failed = false;
    std::exception_ptr firstFailure;
    onEveryThread([&] {
        const unsigned worker = workers++;
        try {
            for (std::size_t item = next++; item < count && !failed; item = next++)
                work(item, worker);
        } catch (...) {
            if (!failed.exchange(true))
                firstFailure = std::current_exception();
        }
    });
    if (firstFailure)
        std::rethrow_exception(firstFailure);
}

void shareThreadsWithLibraries() {
    if (openMp().setDefaultThreads == nullptr)
        fail(ErrorCode::Unsupported, "OpenMP cannot be loaded: " + openMp().file.failure(),
             "Install Emberscope again, with its folder lib/emberscope.");
    openMp().setDefaultThreads(threadCount());
}

}  // namespace ember
