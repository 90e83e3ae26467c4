#include "core/base/platform/system.h"

#include "core/base/error.h"
#include "core/base/platform/hashing.h"
#include "core/base/platform/heap.h"
#include "core/base/platform/native.h"
#include "core/base/platform/windows/api.h"

#include <bcrypt.h>
#include <fmt/format.h>
#include <malloc.h>

#include <bit>

namespace ember {

using namespace windows;

std::uint64_t availableMemory() {
    MEMORYSTATUSEX memory{.dwLength = sizeof memory};
    // Windows promises no memory that it could not supply, so what is left to promise is a limit too.
    return ::GlobalMemoryStatusEx(&memory) ? std::min(memory.ullAvailPhys, memory.ullAvailPageFile) : UINT64_MAX;
}

// Large pages need a privilege that users lack.
std::byte* allocateAligned(std::uint64_t size) {
    constexpr std::uint64_t cacheLine = 64;
    constexpr std::uint64_t page = 4 << 10;
    void* address = ::_aligned_malloc(std::max(size, cacheLine), size >= 2 << 20 ? page : cacheLine);
    if (address == nullptr)
        throw std::bad_alloc();
    return static_cast<std::byte*>(address);
}

void freeAligned(void* address) {
    ::_aligned_free(address);
}

void releaseFreeHeap() {
    ::_heapmin();
}

unsigned availableCores() {
    DWORD_PTR ours = 0;
    DWORD_PTR all = 0;
    // The mask is empty where the process spans several groups of 64.
    ::GetProcessAffinityMask(::GetCurrentProcess(), &ours, &all);
    return ours != 0 ? std::popcount(ours) : std::max<unsigned>(1, ::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

// No thread inherits it; thread_pool.c passes it on to the pool.
void runInBackground() {
    ::SetThreadPriority(::GetCurrentThread(), THREAD_PRIORITY_BELOW_NORMAL);
}

// Without futexes, GCC 12's `atomic::wait` can sleep through the only notification (its bug 106183).
void waitWhileEqual(std::atomic<std::uint32_t>& value, std::uint32_t old) {
    ::WaitOnAddress(&value, &old, sizeof old, INFINITE);
}

void wakeWaiters(std::atomic<std::uint32_t>& value) {
    ::WakeByAddressAll(&value);
}

SharedLibrary::SharedLibrary(const std::string& name, const std::string& /*version*/) {
    // Neither it nor what it needs is looked for on the PATH or in the current folder.
    const std::string file = fmt::format("lib{}.dll", name);
    m_handle = ::LoadLibraryExW((programFile().parent_path() / file).c_str(), nullptr,
                                LOAD_LIBRARY_SEARCH_APPLICATION_DIR | LOAD_LIBRARY_SEARCH_SYSTEM32);
    if (const std::error_code error = native::lastError(); m_handle == nullptr)
        m_failure = fmt::format("{}: {}", file, error.message());
}

std::string SharedLibrary::remedy(std::string_view /*package*/) {
    return "Install or unpack Emberscope again, with all of its folder bin.";
}

void* SharedLibrary::addressOf(const char* name) {
    if (m_handle == nullptr)
        return nullptr;
    void* address = functionOf<void*>(static_cast<HMODULE>(m_handle), name);
    if (address == nullptr)
        m_failure = fmt::format("it has no function {}", name);
    return address;
}

void startCryptography() {}

Hasher::Hasher(Digest digest) : m_state(nullptr, [](void* state) { ::BCryptDestroyHash(state); }) {
    const auto open = [](const wchar_t* name) {
        BCRYPT_ALG_HANDLE algorithm = nullptr;
        ::BCryptOpenAlgorithmProvider(&algorithm, name, nullptr, 0);
        return algorithm;
    };
    static const std::array algorithms{open(BCRYPT_SHA256_ALGORITHM), open(BCRYPT_SHA1_ALGORITHM)};
    BCRYPT_HASH_HANDLE state = nullptr;
    if (::BCryptCreateHash(algorithms[digest == Digest::Sha1 ? 1 : 0], &state, nullptr, 0, nullptr, 0, 0) != 0)
        fail(ErrorCode::Internal, digest == Digest::Sha1 ? "Windows offers no SHA-1" : "Windows offers no SHA-256");
    m_state.reset(state);
}

void Hasher::add(ByteSpan bytes) {
    while (!bytes.empty()) {
        const ULONG size = std::min<std::size_t>(bytes.size(), 1 << 30);
        if (::BCryptHashData(m_state.get(), reinterpret_cast<PUCHAR>(const_cast<std::byte*>(bytes.data())), size, 0) !=
            0)
            fail(ErrorCode::Internal, "Windows could not hash the data");
        bytes = bytes.subspan(size);
    }
}

std::vector<unsigned char> Hasher::finish() {
    DWORD size = 0;
    ULONG unused = 0;
    ::BCryptGetProperty(m_state.get(), BCRYPT_HASH_LENGTH, reinterpret_cast<PUCHAR>(&size), sizeof size, &unused, 0);
    std::vector<unsigned char> digest(size);
    if (::BCryptFinishHash(m_state.get(), digest.data(), size, 0) != 0)
        fail(ErrorCode::Internal, "Windows could not hash the data");
    return digest;
}

}  // namespace ember
