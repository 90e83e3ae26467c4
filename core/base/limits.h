#pragma once

#include <cstdint>
#include <string_view>

namespace ember {

/// A bound on input, far above what real models need. docs/limits.md lists them for users.
struct Limit {
    std::string_view what;
    std::uint64_t most;

    /// Fails with LimitExceeded when `amount` is past the limit.
    void check(std::uint64_t amount) const {
        if (amount > most)
            refuse(amount);
    }

private:
    [[noreturn]] void refuse(std::uint64_t amount) const;
};

namespace limits {
inline constexpr Limit headerBytes{"bytes of header", std::uint64_t{256} << 20};
inline constexpr Limit nesting{"levels of nesting", 128};
inline constexpr Limit rank{"tensor axes", 32};
inline constexpr Limit elements{"elements in a tensor", std::uint64_t{1} << 48};
inline constexpr Limit tensors{"tensors", 1'000'000};
inline constexpr Limit treeNodes{"tree entries", 8'000'000};
inline constexpr Limit graphNodes{"graph nodes", 2'000'000};
inline constexpr Limit decompressedBytes{"bytes after decompression", std::uint64_t{64} << 30};
}  // namespace limits

}  // namespace ember
