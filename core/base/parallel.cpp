#include "core/base/parallel.h"

#include "core/base/error.h"
#include "core/base/platform/system.h"
#include "core/base/thread_limit.h"
#include "core/base/thread_team.h"

#include <atomic>
#include <exception>
#include <thread>
#include <tuple>
#include <utility>

namespace ember {
namespace {

std::atomic<unsigned> chosenThreadCount = 0;
thread_local unsigned ownThreadCount = 0;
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

void relax() {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

/// Hands rounds of work from one thread to the helpers that happen to be ready for it.
class alignas(64) StandingTeam {
public:
    /// `work` must not throw.
    void share(const std::function<void()>& work) {
        m_work = &work;
        announce(round + isOpen);
        work();
        m_state -= isOpen;
        waitUntil([](State state) { return state % isOpen == 0; }, false);
    }

    void dismiss() { announce(isDismissed); }

    void serve() {
        State served = 0;
        const auto isCalled = [&](State state) {
            return (state & isDismissed) != 0 || ((state & isOpen) != 0 && state / round != served);
        };
        while ((waitUntil(isCalled, true) & isDismissed) == 0) {
            if (const State state = m_state++; (state & isOpen) != 0) {
                served = state / round;
                (*m_work)();
            }
            --m_state;
            wakeWaiters(m_state);
        }
    }

private:
    /// The lowest bits count the helpers that are at work, and the highest the rounds.
    using State = std::uint32_t;
    static constexpr State isOpen = 1 << 12;
    static constexpr State isDismissed = 1 << 13;
    static constexpr State round = 1 << 14;

    void announce(State change) {
        m_state += change;
        wakeWaiters(m_state);
    }

    /// Spins for some tenths of a millisecond, and then sleeps. Nobody waits for an idle helper, so it gives way.
    template <typename Condition>
    State waitUntil(Condition holds, bool givesWay) {
        constexpr unsigned mostSpins = 1 << 13;
        constexpr unsigned spinsPerYield = 1 << 11;
        for (unsigned spins = 1;; ++spins) {
            const State state = m_state;
            if (holds(state))
                return state;
            if (spins >= mostSpins)
                waitWhileEqual(m_state, state);
            else if (givesWay && spins % spinsPerYield == 0)
                std::this_thread::yield();
            else
                relax();
        }
    }

    std::atomic<State> m_state = 0;
    const std::function<void()>* m_work = nullptr;
};

/// The team that stands by for this thread; null while it is at work.
thread_local StandingTeam* idleTeam = nullptr;

}  // namespace

void setThreadCount(unsigned count) {
    chosenThreadCount = count;
}

void limitThreadsOfCaller(unsigned count) {
    ownThreadCount = count;
}

unsigned threadCount() {
    static const unsigned cores = availableCores();
    const unsigned chosen = ownThreadCount != 0 ? ownThreadCount : chosenThreadCount.load();
    return chosen != 0 ? chosen : cores;
}

void onEveryThread(const std::function<void()>& work) {
    if (isInTeam || threadCount() == 1 || openMp().runOnThreads == nullptr)
        return work();
    // OpenMP orders the start and the end already, but where ThreadSanitizer cannot see it.
    struct Team {
        std::atomic<const std::function<void()>*> work;
        std::atomic<int> finished;
        std::atomic<unsigned> threadCount;
    } team;
    team.threadCount = ownThreadCount;
    team.work.store(&work, std::memory_order_release);
    const auto takePart = [](void* data) {
        Team& shared = *static_cast<Team*>(data);
        isInTeam = true;
        ownThreadCount = shared.threadCount;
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
    const auto takeItems = [&] {
        const unsigned worker = workers++;
        try {
            for (std::size_t item = next++; item < count && !failed; item = next++)
                work(item, worker);
        } catch (...) {
            if (!failed.exchange(true))
                firstFailure = std::current_exception();
        }
    };
    if (StandingTeam* team = std::exchange(idleTeam, nullptr)) {
        team->share(std::cref(takeItems));
        idleTeam = team;
    } else {
        onEveryThread(std::cref(takeItems));
    }
    if (firstFailure)
        std::rethrow_exception(firstFailure);
}

void withStandingTeam(const std::function<void()>& work) {
    if (isInTeam || threadCount() == 1 || openMp().runOnThreads == nullptr)
        return work();
    StandingTeam team;
    std::exception_ptr failure;
    onEveryThread([&, leader = std::this_thread::get_id()] {
        if (std::this_thread::get_id() != leader)
            return team.serve();
        // OpenMP undoes this as the team ends.
        openMp().setDefaultThreads(1);
        idleTeam = &team;
        try {
            work();
        } catch (...) {
            failure = std::current_exception();
        }
        idleTeam = nullptr;
        team.dismiss();
    });
    if (failure)
        std::rethrow_exception(failure);
}

void shareThreadsWithLibraries() {
    if (openMp().setDefaultThreads == nullptr)
        fail(ErrorCode::Unsupported, "OpenMP cannot be loaded: " + openMp().file.failure(),
             "Install Emberscope again, with all of its libraries.");
    openMp().setDefaultThreads(threadCount());
}

}  // namespace ember
