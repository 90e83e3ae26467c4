// What platform/openmp.c does elsewhere. MinGW's OpenMP never spins: each start and end of a team sleeps on a
// semaphore, which takes longer than a small layer's work. So our own loops have a pool, and only oneDNN uses OpenMP's.
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <windows.h>

/// Serves one thread, for as long as that lives.
typedef struct Pool {
    atomic_uint round;
    atomic_uint atWork;
    void (*work)(void*);  ///< Null tells the helpers to end.
    void* data;
    int priority;
    unsigned wanted;
    unsigned started;
} Pool;

static pthread_key_t poolOfThread;

/// A short spin bridges the gap between two layers.
static void waitWhileEqual(atomic_uint* value, unsigned old) {
    enum { mostSpins = 3000 };
    for (unsigned spins = 0; *value == old; ++spins) {
        if (spins < mostSpins)
            YieldProcessor();
        else
            WaitOnAddress(value, &old, sizeof old, INFINITE);
    }
}

static void* serve(void* data) {
    Pool* pool = data;
    // Windows starts every thread at the normal priority.
    SetThreadPriority(GetCurrentThread(), pool->priority);
    omp_set_num_threads(1);
    for (unsigned served = 0;; ++served) {
        waitWhileEqual(&pool->round, served);
        if (pool->work == NULL)
            return NULL;
        pool->work(pool->data);
        if (--pool->atWork == 0)
            WakeByAddressAll(&pool->atWork);
    }
}

static void announce(Pool* pool, void (*work)(void*), void* data) {
    pool->work = work;
    pool->data = data;
    pool->atWork = pool->started;
    ++pool->round;
    WakeByAddressAll(&pool->round);
}

/// A thread may end under the loader's lock, where it cannot wait for others. So the few bytes of the pool stay.
static void dismiss(void* pool) {
    announce(pool, NULL, NULL);
}

__attribute__((constructor)) static void makeKey(void) {
    pthread_key_create(&poolOfThread, dismiss);
}

static Pool* poolOf(unsigned helpers) {
    Pool* pool = pthread_getspecific(poolOfThread);
    if (pool != NULL && pool->wanted == helpers)
        return pool;
    if (pool != NULL)
        dismiss(pool);
    pool = calloc(1, sizeof(Pool));
    pthread_setspecific(poolOfThread, pool);
    if (pool == NULL)
        return NULL;
    pool->priority = GetThreadPriority(GetCurrentThread());
    pool->wanted = helpers;
    // At once: detaching a thread that is just ending makes winpthreads give its record away while it is in use.
    for (pthread_t helper; pool->started < helpers && pthread_create(&helper, NULL, serve, pool) == 0; ++pool->started)
        pthread_detach(helper);
    return pool;
}

void emberRunOnThreads(unsigned count, void (*work)(void*), void* data) {
    Pool* pool = poolOf(count - 1);
    // As within one of OpenMP's teams, oneDNN is to start no further threads.
    const int ofLibraries = omp_get_max_threads();
    omp_set_num_threads(1);
    if (pool != NULL)
        announce(pool, work, data);
    work(data);
    for (unsigned left = 0; pool != NULL && (left = pool->atWork) != 0;)
        waitWhileEqual(&pool->atWork, left);
    omp_set_num_threads(ofLibraries);
}

void emberSetDefaultThreads(unsigned count) {
    static _Thread_local int hasPassedOnPriority = 0;
    if (count > 1 && !hasPassedOnPriority) {
        hasPassedOnPriority = 1;
        const int priority = GetThreadPriority(GetCurrentThread());
#pragma omp parallel num_threads(count)
        SetThreadPriority(GetCurrentThread(), priority);
    }
    omp_set_num_threads((int)count);
}
