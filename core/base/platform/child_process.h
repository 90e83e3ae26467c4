#pragma once

#include "core/base/output.h"
#include "core/base/progress.h"

#include <functional>

namespace ember {

/// Runs `work` in a copy of this process, and streams what it writes into `output`. For a library that bad input can
/// crash or hang. False where the work crashed, threw, or computed for `patience` seconds without writing. The copy has
/// only this thread, so the work must take no lock that another might hold.
bool runInChildProcess(const std::function<void(Output&)>& work, Output& output, unsigned patience, Progress& progress);

}  // namespace ember
