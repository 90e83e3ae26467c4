#pragma once

#include "core/codegen/program.h"

namespace ember::codegen {

/// The source of the functions of our own that the statements call.
std::vector<std::string_view> helpersCalledBy(const Program& program);

}  // namespace ember::codegen
