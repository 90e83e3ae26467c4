#include "core/runtime/onednn/library.h"

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/platform/system.h"
#include "core/runtime/onednn/team.h"

#include <fmt/core.h>

#include <atomic>
#include <cfenv>
#include <cstdlib>
#include <tuple>

namespace ember::runtime::onednn {
namespace {

/// By default OpenMP's threads spin for milliseconds, and every primitive loses that long when another program holds a
/// core. A short spin still bridges the gap between two primitives. This runs before there are threads to race with.
[[gnu::constructor]] void chooseWaitPolicy() {
    if (std::getenv("OMP_WAIT_POLICY") != nullptr)
        return;
    setDefaultVariable("OMP_WAIT_POLICY", "passive");
    setDefaultVariable("GOMP_SPINCOUNT", "3000");
}

[[noreturn]] void failToLoad(const SharedLibrary& file) {
    fail(ErrorCode::Unsupported, fmt::format("oneDNN cannot be loaded: {}", file.failure()),
         fmt::format("Running a model needs oneDNN {}; on Debian, install libdnnl{}.", DNNL_VERSION_MAJOR,
                     DNNL_VERSION_MAJOR));
}

Library loadLibrary() {
    SharedLibrary file("dnnl", DNNL_VERSION_MAJOR);
    Library loaded;
#define EMBER_FIND(name)                                                                                               \
    if (!file.find("dnnl_" #name, loaded.name))                                                                        \
        failToLoad(file);
    EMBER_ONEDNN_FUNCTIONS(EMBER_FIND)
#undef EMBER_FIND
    if (file.find("omp_set_num_threads", loaded.setTeamSize) && file.find("omp_in_parallel", loaded.isInsideTeam))
        file.find("GOMP_parallel", loaded.runOnTeam);
    check(loaded.engine_create(&loaded.engine, dnnl_cpu, 0));
    check(loaded.stream_create(&loaded.stream, loaded.engine, dnnl_stream_default_flags));
    return loaded;
}

template <typename Work>
void onEveryThread(Work work) {
    const Library& loaded = library();
    if (threadCount() == 1 || loaded.runOnTeam == nullptr || loaded.isInsideTeam() != 0)
        return work();
    // OpenMP orders the start and the end already, but where ThreadSanitizer cannot see it.
    struct Shared {
        std::atomic<Work*> work;
        std::atomic<int> finished;
    } shared;
    shared.work.store(&work, std::memory_order_release);
    const auto takePart = [](void* data) {
        auto& team = *static_cast<Shared*>(data);
        (*team.work.load(std::memory_order_acquire))();
        team.finished.fetch_add(1, std::memory_order_release);
    };
    loaded.runOnTeam(takePart, &shared, threadCount(), 0);
    std::ignore = shared.finished.load(std::memory_order_acquire);
}

}  // namespace

const Library& library() {
    static const Library loaded = loadLibrary();
    return loaded;
}

void check(dnnl_status_t status) {
    if (status == dnnl_out_of_memory)
        throw std::bad_alloc();
    if (status != dnnl_success)
        fail(ErrorCode::Internal, fmt::format("oneDNN failed with status {}", static_cast<int>(status)),
             "This is a fault in Emberscope; please report it.");
}

void adoptThreadCount() {
    if (library().setTeamSize != nullptr)
        library().setTeamSize(static_cast<int>(threadCount()));
}

void shareOut(std::int64_t count, const std::function<void(std::int64_t)>& work) {
    if (count == 1)
        work(0);
    if (count <= 1)
        return;
    std::atomic<std::int64_t> next = 0;
    std::atomic<bool> failed = false;
    std::exception_ptr firstFailure;
    onEveryThread([&] {
        try {
            for (std::int64_t item = next++; item < count && !failed; item = next++)
                work(item);
        } catch (...) {
            if (!failed.exchange(true))
                firstFailure = std::current_exception();
        }
    });
    if (firstFailure)
        std::rethrow_exception(firstFailure);
}

bool takeInvalidFlags() {
    std::atomic<bool> raised = false;
    onEveryThread([&] {
        if (std::fetestexcept(FE_INVALID) != 0)
            raised = true;
        std::feclearexcept(FE_INVALID);
    });
    return raised;
}

}  // namespace ember::runtime::onednn
