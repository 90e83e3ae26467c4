// This process: its start, console, interrupts and environment.
#include "core/base/platform/process.h"

#include "core/base/platform/bundle.h"
#include "core/base/platform/environment.h"
#include "core/base/platform/held_signals.h"
#include "core/base/platform/system.h"
#include "core/base/platform/user_folders.h"
#include "core/base/platform/windows/api.h"

#include <fcntl.h>
#include <io.h>
#include <knownfolders.h>
#include <winternl.h>

#include <cstdio>

// The C runtime's own splitting of the command line, which no header declares.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __wgetmainargs(int* count, wchar_t*** arguments, wchar_t*** variables, int expands, int* newMode);

namespace ember {
namespace {

using namespace windows;

constexpr std::array consoleStreams{STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
std::array<std::optional<DWORD>, consoleStreams.size()> earlierModes;
UINT earlierCodePage = 0;

SRWLOCK holdersLock = SRWLOCK_INIT;
CONDITION_VARIABLE holderLeft = CONDITION_VARIABLE_INIT;
int holders = 0;

/// The console outlives us, and the shell's other programs count on its settings.
void restoreConsole() {
    if (earlierCodePage != 0)
        ::SetConsoleOutputCP(earlierCodePage);
    for (std::size_t index = 0; index < consoleStreams.size(); ++index) {
        if (const std::optional<DWORD> mode = earlierModes[index])
            ::SetConsoleMode(::GetStdHandle(consoleStreams[index]), *mode);
    }
}

void prepareConsole() {
    // Redirected output is then the same bytes as on any other system.
    for (FILE* stream : {stdin, stdout, stderr}) {
        if (::_fileno(stream) >= 0)
            ::_setmode(::_fileno(stream), _O_BINARY);
    }
    // The C library would hand a console each byte by itself. It has no buffering by lines, so writers flush.
    if (::_fileno(stdout) >= 0 && ::_isatty(::_fileno(stdout)) != 0)
        static_cast<void>(std::setvbuf(stdout, nullptr, _IOFBF, 16 << 10));
    // It would hold back what goes to a redirected stderr, such as the note before a long download.
    if (::_fileno(stderr) >= 0)
        static_cast<void>(std::setvbuf(stderr, nullptr, _IONBF, 0));
    // Both streams may be one screen, so all modes are read before one is set.
    for (std::size_t index = 0; index < consoleStreams.size(); ++index) {
        if (DWORD mode = 0; ::GetConsoleMode(::GetStdHandle(consoleStreams[index]), &mode))
            earlierModes[index] = mode;
    }
    for (std::size_t index = 0; index < consoleStreams.size(); ++index) {
        if (const std::optional<DWORD> mode = earlierModes[index])
            ::SetConsoleMode(::GetStdHandle(consoleStreams[index]),
                             *mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
    if (earlierModes[0] || earlierModes[1]) {
        earlierCodePage = ::GetConsoleOutputCP();
        ::SetConsoleOutputCP(CP_UTF8);
        static_cast<void>(std::atexit([] {
            std::fflush(stdout);
            restoreConsole();
        }));
    }
}

/// Runs on a thread of its own. The next handler ends the process, so the lock is kept, and no new holder begins.
BOOL WINAPI waitForHolders(DWORD /*event*/) {
    ::AcquireSRWLockExclusive(&holdersLock);
    while (holders > 0)
        ::SleepConditionVariableSRW(&holderLeft, &holdersLock, INFINITE, 0);
    restoreConsole();
    return FALSE;
}

/// This folder's own calls need nothing of the kind, but std::filesystem's do. The manifest's `longPathAware` sets this
/// bit only where an administrator has allowed it. Setting it directly is undocumented; Go's runtime does the same.
void allowLongPaths() {
    constexpr BYTE isLongPathAware = 0x80;
    PROCESS_BASIC_INFORMATION process{};
    if (::NtQueryInformationProcess(::GetCurrentProcess(), ProcessBasicInformation, &process, sizeof process,
                                    nullptr) == 0)
        process.PebBaseAddress->Reserved2[0] |= isLongPathAware;
}

/// Python reads the variable too, so huggingface_hub and we agree.
std::filesystem::path userFolder(const std::string& variable, const GUID& id) {
    const std::string chosen = environmentVariable(variable).value_or("");
    return chosen.empty() ? knownFolder(id) : std::filesystem::path(toWide(chosen));
}

}  // namespace

// MinGW's OpenMP never spins, so it needs no settings.
void prepareProcess() {
    // No library comes from the current folder, which may be a model's, and no empty drive brings up a dialog.
    ::SetDllDirectoryW(L"");
    ::SetErrorMode(::GetErrorMode() | SEM_FAILCRITICALERRORS);
    allowLongPaths();
    serveIfChild();
    [[maybe_unused]] static const bool isPrepared = [] {
        prepareConsole();
        return ::SetConsoleCtrlHandler(waitForHolders, TRUE);
    }();
}

void prepareHostedProcess() {}

void useUtf8Arguments(int& count, char**& arguments) {
    static std::vector<std::string> texts;
    static std::vector<char*> pointers;
    int wideCount = 0;
    wchar_t** wide = nullptr;
    wchar_t** variables = nullptr;
    int newMode = 0;
    if (__wgetmainargs(&wideCount, &wide, &variables, FALSE, &newMode) != 0)
        return;
    texts.resize(wideCount);
    pointers.assign(wideCount + 1, nullptr);
    for (int index = 0; index < wideCount; ++index)
        pointers[index] = (texts[index] = toUtf8(wide[index])).data();
    count = wideCount;
    arguments = pointers.data();
}

std::int64_t processId() {
    return ::GetCurrentProcessId();
}

HeldSignals::HeldSignals() {
    ::AcquireSRWLockExclusive(&holdersLock);
    ++holders;
    ::ReleaseSRWLockExclusive(&holdersLock);
}

HeldSignals::~HeldSignals() {
    ::AcquireSRWLockExclusive(&holdersLock);
    --holders;
    ::ReleaseSRWLockExclusive(&holdersLock);
    ::WakeAllConditionVariable(&holderLeft);
}

bool errorsGoToTerminal() {
    // _isatty is also true of NUL, and an old console would print our control sequences.
    DWORD mode = 0;
    return ::GetConsoleMode(::GetStdHandle(STD_ERROR_HANDLE), &mode) &&
           (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

std::optional<std::string> environmentVariable(const std::string& name) {
    const std::wstring key = toWide(name);
    if (::GetEnvironmentVariableW(key.c_str(), nullptr, 0) == 0)
        return std::nullopt;
    return toUtf8(
        textFrom([&](wchar_t* buffer, DWORD room) { return ::GetEnvironmentVariableW(key.c_str(), buffer, room); }));
}

std::filesystem::path homeFolder() {
    return userFolder("USERPROFILE", FOLDERID_Profile);
}

// Not the roaming folder, since the settings hold this computer's paths and screens.
std::filesystem::path settingsFolder() {
    const std::filesystem::path folder = userFolder("LOCALAPPDATA", FOLDERID_LocalAppData);
    return folder.empty() ? folder : folder / "Emberscope";
}

std::filesystem::path cacheFolder() {
    const std::filesystem::path folder = settingsFolder();
    return folder.empty() ? folder : folder / "cache";
}

// libcurl asks Windows' own store.
std::filesystem::path systemCertificates() {
    return {};
}

bool isBundled() {
    return true;
}

// Windows draws text without fontconfig.
void useBundledFonts() {}

}  // namespace ember
