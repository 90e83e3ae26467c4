#include "core/base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

namespace ember {
namespace {

std::atomic<unsigned> chosenThreadCount = 0;
thread_local bool insideParallelFor = false;

unsigned availableCores() {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        return CPU_COUNT(&cores);
    return std::max(1U, std::thread::hardware_concurrency());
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

void parallelFor(std::size_t count, const std::function<void(std::size_t, unsigned)>& work) {
    const std::size_t workers = insideParallelFor ? 1 : std::min<std::size_t>(count, threadCount());
    if (workers <= 1) {
        for (std::size_t item = 0; item < count; ++item)
            work(item, 0);
        return;
    }

    std::atomic<std::size_t> next = 0;
    std::atomic<bool> failed = false;
    std::exception_ptr firstFailure;
    const auto drain = [&](unsigned worker) {
        insideParallelFor = true;
        try {
            for (std::size_t item = next++; item < count && !failed; item = next++)
                work(item, worker);
        } catch (...) {
            if (!failed.exchange(true))
                firstFailure = std::current_exception();
        }
        insideParallelFor = false;
    };
    {
        std::vector<std::jthread> threads;
        for (unsigned worker = 1; worker < workers; ++worker)
            threads.emplace_back(drain, worker);
        drain(0);
    }
    if (firstFailure)
        std::rethrow_exception(firstFailure);
}

}  // namespace ember
