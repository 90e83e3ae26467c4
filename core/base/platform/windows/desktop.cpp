#include "core/base/platform/desktop.h"

#include "core/base/platform/windows/api.h"

namespace ember {
namespace {

/// It stays attached no longer than it must, since a console that closes ends all its processes.
bool writeToParentConsole(const std::wstring& text) {
    if (!AttachConsole(ATTACH_PARENT_PROCESS))
        return false;
    HANDLE screen = CreateFileW(L"CONOUT$", GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE, nullptr,
                                OPEN_EXISTING, 0, nullptr);
    const bool isOpen = screen != INVALID_HANDLE_VALUE;
    DWORD count = 0;
    const bool isWritten =
        isOpen && WriteConsoleW(screen, text.data(), static_cast<DWORD>(text.size()), &count, nullptr);
    if (isOpen)
        CloseHandle(screen);
    FreeConsole();
    return isWritten;
}

}  // namespace

bool hasDisplay() {
    return true;
}

bool prefersDarkWindows() {
    DWORD isLight = 1;
    DWORD size = sizeof isLight;
    return RegGetValueW(HKEY_CURRENT_USER, LR"(Software\Microsoft\Windows\CurrentVersion\Themes\Personalize)",
                        L"AppsUseLightTheme", RRF_RT_REG_DWORD, nullptr, &isLight, &size) == ERROR_SUCCESS &&
           isLight == 0;
}

void tellUser(const std::string& text, std::FILE* stream) {
    const bool isError = stream == stderr;
    if (GetFileType(GetStdHandle(isError ? STD_ERROR_HANDLE : STD_OUTPUT_HANDLE)) != FILE_TYPE_UNKNOWN) {
        std::fputs(text.c_str(), stream);
        std::fflush(stream);
        return;
    }
    // The shell has not waited for us, and has shown its prompt again.
    if (const std::wstring wide = windows::toWide(text); !writeToParentConsole(L'\n' + wide))
        MessageBoxW(nullptr, wide.c_str(), L"Emberscope", isError ? MB_ICONERROR : MB_ICONINFORMATION);
}

void letOthersComeForward() {
    AllowSetForegroundWindow(ASFW_ANY);
}

bool socketsShareNames() {
    return true;
}

bool usingHoldsFolders() {
    return true;
}

}  // namespace ember
