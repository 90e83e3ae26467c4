#pragma once

#include "core/base/limits.h"

namespace ember::media::text {

inline constexpr Limit fileBytes{"bytes in a tokenizer's file", std::uint64_t{256} << 20};
inline constexpr Limit tokenCount{"tokens in a vocabulary", 1 << 21};
inline constexpr Limit mergeCount{"merges", 1 << 22};
inline constexpr Limit tokenBytes{"bytes in a token", 1 << 12};
inline constexpr Limit prefixCount{"distinct beginnings of tokens", 1 << 23};
inline constexpr Limit stepCount{"steps in a part of a tokenizer", 64};
inline constexpr Limit patternBytes{"bytes in a pattern", 1 << 14};
inline constexpr Limit textBytes{"bytes in a text", 1 << 24};

/// How long a text may get on its way through a tokenizer. One Arabic ligature of 3 bytes stands for 33.
constexpr Limit growthOf(std::uint64_t bytes) {
    constexpr std::uint64_t most = 4 * textBytes.most;
    return {"bytes that the tokenizer's steps make of this text", bytes < most / 64 ? 4096 + 64 * bytes : most};
}

}  // namespace ember::media::text
