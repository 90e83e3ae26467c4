#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

// What the layers above ask of the operating system, other than files.
namespace ember {

/// The bytes that this process can still take without swapping or passing its control group's limit.
std::uint64_t availableMemory();
/// Aligned for SIMD, and on huge pages if it is large. `freeAligned` releases it.
std::byte* allocateAligned(std::uint64_t size);
void freeAligned(void* address);

/// Those that this process may run on.
unsigned availableCores();
/// Lowers the priority of the calling thread, and of the threads that it starts, below the main thread's.
void runInBackground();
/// Sleeps until `wakeWaiters` is called, unless `value` is no longer `old`. It may also return without cause.
void waitWhileEqual(std::atomic<std::uint32_t>& value, std::uint32_t old);
void wakeWaiters(std::atomic<std::uint32_t>& value);

bool errorsGoToTerminal();

/// A shared library that is loaded at run time, and stays loaded.
class SharedLibrary {
public:
    /// `name` has no prefix or extension: "dnnl".
    SharedLibrary(const std::string& name, const std::string& version);

    bool isLoaded() const { return m_handle != nullptr; }
    /// Why the library or the last function was not found.
    const std::string& failure() const { return m_failure; }

    /// What to do about that, given Debian's package of the library.
    static std::string remedy(std::string_view package);

    template <typename Function>
    bool find(const char* name, Function& function) {
        function = reinterpret_cast<Function>(addressOf(name));
        return function != nullptr;
    }

private:
    void* addressOf(const char* name);

    void* m_handle;
    std::string m_failure;
};

}  // namespace ember
