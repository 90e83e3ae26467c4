#include "core/base/platform/desktop.h"

#include "core/base/platform/environment.h"

namespace ember {

bool hasDisplay() {
#ifdef __APPLE__
    return true;
#else
    const auto isSet = [](const char* name) { return !environmentVariable(name).value_or("").empty(); };
    return isSet("DISPLAY") || isSet("WAYLAND_DISPLAY") || isSet("QT_QPA_PLATFORM");
#endif
}

bool prefersDarkWindows() {
    return false;
}

void tellUser(const std::string& text, std::FILE* stream) {
    std::fputs(text.c_str(), stream);
}

void letOthersComeForward() {}

bool socketsShareNames() {
    return false;
}

bool usingHoldsFolders() {
    return false;
}

}  // namespace ember
