#pragma once

#include "ui/common/message_list.h"

// How the window words what core reports.

namespace ember::ui {

/// Core's causes and names start in lower case.
QString capitalised(const QString& text);
Banner::Tone toneOf(Severity severity);
Message messageOf(const Diagnostic& diagnostic);
std::string formatSeconds(double seconds);  ///< "31 µs", "4.52 ms"

/// With the name of its file alone, where the folder is known.
QString textOfRefusal(Error refusal);

}  // namespace ember::ui
