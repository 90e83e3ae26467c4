#pragma once

#include "ui/common/banner.h"

namespace ember::ui {

class RunWatcher;

/// What a run's banner says. What is normal while a run goes on, such as a file that is being written, is not in it.
struct RunFindings {
    Banner::Tone tone = Banner::Tone::Info;
    QString headline;  ///< Empty where there is nothing to say.
    QString detail;
};

RunFindings findingsOf(const RunWatcher& watcher);

}  // namespace ember::ui
