#pragma once

#include "core/base/progress.h"

#include <vector>

namespace ember {

/// What a program on the PATH prints when it is given `input`. Nothing where it is absent, fails or takes longer than a
/// minute. It runs in the root folder, so that no file beside a model can configure it.
std::optional<std::string> filterThrough(std::vector<std::string> command, std::string_view input, Progress& progress);

}  // namespace ember
