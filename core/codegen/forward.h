#pragma once

#include "core/codegen/blocks.h"

namespace ember::codegen {

/// Adds each line of `text`.
void addLines(std::vector<Line>& lines, std::string_view text, Nodes nodes = {}, const std::string& module = {});

/// By type: what its first caller calls the arguments, which its parameters are then named after.
using ArgumentNames = std::map<std::size_t, std::vector<std::string>>;

/// The `forward` of one struct. Callers must be written before the structs that they call.
std::vector<Line> forwardOf(std::size_t type, const Structure& structure, const Program& program, const Source& source,
                            ArgumentNames& argumentNames);

}  // namespace ember::codegen
