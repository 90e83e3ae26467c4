#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ember {

/// A release of Burn, whose formats change with the minor number only.
struct BurnRelease {
    int minor = 0;

    /// From "0.21", "0.21.0" or "0.22.0-pre.2".
    static std::optional<BurnRelease> parse(std::string_view text);
    std::string text() const;  ///< "0.21"
    auto operator<=>(const BurnRelease&) const = default;
};

}  // namespace ember

namespace ember::burn {

inline constexpr BurnRelease oldestWritten{13};
inline constexpr BurnRelease firstWithByteTensors{14};
inline constexpr BurnRelease firstWithBurnpack{19};
inline constexpr BurnRelease lastWithRecorders{21};
inline constexpr BurnRelease newestKnown{22};

/// The releases that we write files for, the newest first.
std::vector<std::string> writtenReleases();
/// Nothing for an empty text. Fails for a release that we cannot write.
std::optional<BurnRelease> releaseToWrite(std::string_view version);

}  // namespace ember::burn
