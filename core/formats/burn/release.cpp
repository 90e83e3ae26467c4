#include "core/formats/burn/release.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fmt/core.h>

#include <array>

namespace ember::burn {
namespace {

constexpr std::array presets{
    Preset{"Default", "burn-mpk", "mpk", Precision::Full},
    Preset{"Compact", "burn-mpk", "mpk", Precision::Half},
    Preset{"SensitiveCompact", "burn-bin", "bin.gz", Precision::Half},
    Preset{"NoStdTraining", "burn-bin", "bin", Precision::Full},
    Preset{"NoStdInference", "burn-bin", "", Precision::Full},
    Preset{"Debug", "burn-json", "json", Precision::Full},
};

}  // namespace

std::optional<Release> Release::parse(std::string_view text) {
    const std::vector<std::string_view> parts = split(text, '.');
    const auto minor = parts.size() >= 2 && parts[0] == "0" ? parseIndex(parts[1]) : std::nullopt;
    if (!minor || *minor > 999)
        return std::nullopt;
    return Release{static_cast<int>(*minor)};
}

std::string Release::text() const {
    return fmt::format("0.{}", minor);
}

std::optional<Release> chosenRelease(const ExportOptions& options) {
    if (options.burnVersion.empty())
        return std::nullopt;
    const std::optional<Release> release = Release::parse(options.burnVersion);
    if (!release || *release < oldestWritten || *release > newestKnown)
        fail(ErrorCode::InvalidArgument, fmt::format("files cannot be written for Burn '{}'", options.burnVersion),
             fmt::format("Choose a version from {} to {}.", oldestWritten.text(), newestKnown.text()));
    return release;
}

std::span<const Preset> allPresets() {
    return presets;
}

const Preset& presetNamed(std::string_view name) {
    std::string wanted = toLowerAscii(name);
    std::erase_if(wanted, [](char letter) { return letter == '-' || letter == '_'; });
    std::vector<std::string> names;
    for (const Preset& preset : presets) {
        const std::string lower = toLowerAscii(preset.name);
        if (wanted == lower || wanted == lower + "recorder" || wanted == lower + "recordsettings")
            return preset;
        names.emplace_back(preset.name);
    }
    fail(ErrorCode::InvalidArgument, fmt::format("Burn has no preset '{}'", name),
         "Choose one of " + join(names, ", ") + ".");
}

}  // namespace ember::burn
