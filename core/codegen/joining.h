#pragma once

#include "core/codegen/blocks.h"

#include <unordered_map>

namespace ember::codegen {

/// The statements of a struct's `forward`, with the nodes of all its blocks. A short value that is used once is
/// written where it is used. `reads` counts those of each variable.
std::vector<Statement> joinedStatements(const BlockType& type, const Structure& structure, const Program& program,
                                        const std::unordered_map<std::size_t, std::size_t>& reads);

}  // namespace ember::codegen
