#include "core/model/burn_release.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fmt/format.h>

namespace ember {

std::optional<BurnRelease> BurnRelease::parse(std::string_view text) {
    const std::vector<std::string_view> parts = split(text, '.');
    const auto minor = parts.size() >= 2 && parts[0] == "0" ? parseIndex(parts[1]) : std::nullopt;
    if (!minor || *minor > 999)
        return std::nullopt;
    return BurnRelease{static_cast<int>(*minor)};
}

std::string BurnRelease::text() const {
    return fmt::format("0.{}", minor);
}

std::vector<std::string> burn::writtenReleases() {
    std::vector<std::string> releases;
    for (BurnRelease release = newestKnown; release >= oldestWritten; --release.minor)
        releases.push_back(release.text());
    return releases;
}

std::optional<BurnRelease> burn::releaseToWrite(std::string_view version) {
    if (version.empty())
        return std::nullopt;
    const std::optional<BurnRelease> release = BurnRelease::parse(version);
    if (!release || *release < oldestWritten || *release > newestKnown)
        fail(ErrorCode::InvalidArgument, fmt::format("files cannot be written for Burn '{}'", version),
             fmt::format("Choose a version from {} to {}.", oldestWritten.text(), newestKnown.text()));
    return release;
}

}  // namespace ember
