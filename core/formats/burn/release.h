#pragma once

#include "core/formats/format.h"

#include <compare>

namespace ember::burn {

/// A release of Burn, whose formats change with the minor number only.
struct Release {
    int minor = 0;

    /// From "0.21", "0.21.0" or "0.22.0-pre.2".
    static std::optional<Release> parse(std::string_view text);
    std::string text() const;  ///< "0.21"
    auto operator<=>(const Release&) const = default;
};

inline constexpr Release oldestWritten{13};
inline constexpr Release firstWithByteTensors{14};
inline constexpr Release firstWithBurnpack{19};
inline constexpr Release lastWithRecorders{21};
inline constexpr Release newestKnown{22};

/// The release that the options name, if any. Fails for one that we cannot write.
std::optional<Release> chosenRelease(const ExportOptions& options);

/// One of the recorders that Burn offers under a short name.
struct Preset {
    std::string_view name;
    std::string_view format;     ///< An id in the registry.
    std::string_view extension;  ///< Empty for the in-memory recorder, whose user picks the name.
    Precision precision;
};

std::span<const Preset> allPresets();
/// Ignores case, dashes and a trailing "Recorder". Fails for an unknown name.
const Preset& presetNamed(std::string_view name);

}  // namespace ember::burn
