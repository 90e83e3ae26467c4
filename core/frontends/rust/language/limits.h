#pragma once

#include "core/base/limits.h"

namespace ember::rust::language::limit {

inline constexpr Limit steps{"steps of Rust code", 50'000'000};
/// What builtins go through or make, which also bounds the memory.
inline constexpr Limit elements{"elements of Rust values", 20'000'000};
inline constexpr Limit calls{"nested calls of Rust functions", 200};
inline constexpr Limit stack{"bytes of stack for nested Rust code", std::uint64_t{3} << 20};
inline constexpr Limit valueDepth{"levels of nesting in a Rust value", 256};
inline constexpr Limit typeParts{"parts of a Rust type", 1024};

}  // namespace ember::rust::language::limit
