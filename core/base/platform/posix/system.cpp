#include "core/base/platform/system.h"

#include "core/base/platform/bundle.h"
#include "core/base/platform/heap.h"
#include "core/base/platform/posix/features.h"
#include "core/base/text.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#if EMBER_LINUX
#include <malloc.h>
#endif
#ifdef __APPLE__
#include <pthread/qos.h>
#endif

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <thread>

namespace ember {
namespace {

/// The number after the word `key` in a file, or the file's first word where there is no key.
std::optional<std::uint64_t> numberIn(const std::string& file, std::string_view key = {}) {
    std::ifstream stream(file);
    std::string word;
    while (!key.empty() && stream >> word && word != key) {
    }
    return stream >> word ? parseIndex(word) : std::nullopt;
}

std::uint64_t roomInControlGroup() {
    std::string line;
    std::ifstream groups("/proc/self/cgroup");
    while (std::getline(groups, line) && !line.starts_with("0::")) {
    }
    const std::string folder = "/sys/fs/cgroup" + (line.starts_with("0::") ? line.substr(3) : "");
    const auto most = numberIn(folder + "/memory.max");
    return most ? *most - std::min(*most, numberIn(folder + "/memory.stat", "anon").value_or(0)) : UINT64_MAX;
}

std::string fileOfLibrary(const std::string& name, const std::string& version) {
#ifdef __APPLE__
    return fmt::format("lib{}.{}.dylib", name, version);
#else
    return fmt::format("lib{}.so.{}", name, version);
#endif
}

std::string loaderFailure() {
    const char* reason = ::dlerror();
    return reason != nullptr ? reason : "no reason";
}

}  // namespace

std::uint64_t availableMemory() {
    const auto kibibytes = numberIn("/proc/meminfo", "MemAvailable:");
    const auto installed = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
    return std::min(kibibytes ? *kibibytes * 1024 : installed, roomInControlGroup());
}

std::byte* allocateAligned(std::uint64_t size) {
    constexpr std::uint64_t cacheLine = 64;
    constexpr std::uint64_t hugePage = 2 << 20;
    void* address = nullptr;
    if (::posix_memalign(&address, size >= hugePage ? hugePage : cacheLine, std::max(size, cacheLine)) != 0)
        throw std::bad_alloc();
#if EMBER_LINUX
    // Faulting weights in page by page takes longer than reordering them.
    if (size >= hugePage)
        ::madvise(address, size, MADV_HUGEPAGE);
#endif
    return static_cast<std::byte*>(address);
}

void freeAligned(void* address) {
    std::free(address);
}

void releaseFreeHeap() {
#if EMBER_LINUX && defined(__GLIBC__)
    ::malloc_trim(0);
#endif
}

unsigned availableCores() {
#if EMBER_LINUX
    cpu_set_t cores;
    if (::sched_getaffinity(0, sizeof cores, &cores) == 0)
        return CPU_COUNT(&cores);
#endif
    return std::max(1U, std::thread::hardware_concurrency());
}

void runInBackground() {
#if EMBER_LINUX
    // On Linux niceness belongs to a thread, and new threads inherit it.
    constexpr int niceness = 5;
    ::setpriority(PRIO_PROCESS, ::gettid(), ::getpriority(PRIO_PROCESS, ::getpid()) + niceness);
#elif defined(__APPLE__)
    ::pthread_set_qos_class_self_np(QOS_CLASS_UTILITY, 0);
#endif
}

void waitWhileEqual(std::atomic<std::uint32_t>& value, std::uint32_t old) {
    value.wait(old);
}

void wakeWaiters(std::atomic<std::uint32_t>& value) {
    value.notify_all();
}

bool errorsGoToTerminal() {
    return ::isatty(STDERR_FILENO) != 0;
}

SharedLibrary::SharedLibrary(const std::string& name, const std::string& version) {
    // A bundle's own copy comes first. The loader finds it by the run path of the program or Python extension that
    // holds this code, and its name keeps it apart from any copy that the process has loaded already.
    const std::string bundled = fileOfLibrary(name + "-emberscope", version);
    for (const std::string& file : {bundled, fileOfLibrary(name, version)}) {
        // Binding at once keeps all of a library's calls with one OpenMP, even if another is loaded later.
        m_handle = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
        if (m_handle != nullptr) {
            m_failure.clear();
            return;
        }
        // What a bundled copy lacks says more than that the system has no copy.
        if (m_failure.empty() || m_failure.starts_with(bundled))
            m_failure = loaderFailure();
    }
}

std::string SharedLibrary::remedy(std::string_view package) {
    return isBundled() ? "Install Emberscope again." : fmt::format("On Debian, install {}.", package);
}

void* SharedLibrary::addressOf(const char* name) {
    if (m_handle == nullptr)
        return nullptr;
    void* address = ::dlsym(m_handle, name);
    if (address == nullptr)
        m_failure = loaderFailure();
    return address;
}

}  // namespace ember
