#pragma once

#include "core/base/limits.h"
#include "core/rust/source_file.h"

namespace ember::rust {

namespace most {
inline constexpr Limit files{"files of source", 20'000};
inline constexpr Limit packages{"Cargo packages", 2'000};
inline constexpr Limit manifestBytes{"bytes of Cargo files", 16 << 20};
inline constexpr Limit fileBytes{"bytes in a file of source", 16 << 20};
inline constexpr Limit bytes{"bytes of source", 128 << 20};
/// A file counts each time that it is made a module.
inline constexpr Limit tokens{"tokens of source", 8'000'000};
inline constexpr Limit declarationTokens{"tokens in one declaration", 500'000};
inline constexpr Limit declarations{"declarations and imports", 500'000};
/// Each link of a chain of operators or calls is a level.
inline constexpr Limit nesting{"levels of nesting", 256};
inline constexpr Limit nameBytes{"bytes in a name or a path", 4096};
inline constexpr Limit genericParameters{"generic parameters", 256};
inline constexpr Limit importChain{"imports in a chain", 64};
inline constexpr Limit lookupSteps{"steps to resolve names", 20'000'000};
inline constexpr Limit expansion{"tokens from the macros of one declaration", 250'000};
inline constexpr Limit allExpansions{"tokens from macros", 2'000'000};
inline constexpr Limit macroSteps{"steps to match macros", 50'000'000};
}  // namespace most

/// `Limit::check`, with the place.
inline void checkAt(Location where, const Limit& limit, std::uint64_t amount) {
    if (amount <= limit.most)
        return;
    Error error = errorAt(where, attempt([&] { limit.check(amount); }).error().cause,
                          "Simplify the source, or write the forward pass as a sketch.");
    error.code = ErrorCode::LimitExceeded;
    fail(std::move(error));
}

}  // namespace ember::rust
