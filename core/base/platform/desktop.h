#pragma once

#include <cstdio>
#include <string>

// What the window needs of the system, and Qt does not give.
namespace ember {

/// Whether the environment leads to a display. Only X11 and Wayland may have none.
bool hasDisplay();

/// Whether the user has asked for dark windows, where Qt's palette would not tell.
bool prefersDarkWindows();

/// Prints on stdout or stderr. A Windows program with a window may have neither: it then writes to the console that it
/// was started from, or else shows a message box.
void tellUser(const std::string& text, std::FILE* stream);

/// Passes on the right to come to the front, which Windows gives only to the program that the user has just started.
void letOthersComeForward();

/// Whether a local socket is a name that every user of the machine can take, and not a file.
bool socketsShareNames();

/// Whether a folder that we watch, or that is our current one, can be neither renamed nor removed by other programs.
bool usingHoldsFolders();

}  // namespace ember
