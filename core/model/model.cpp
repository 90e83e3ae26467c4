#include "core/model/model.h"

namespace ember {

std::optional<BurnRelease> Origin::writerRelease() const {
    constexpr std::string_view prefix = "Burn ";
    return writer.starts_with(prefix) ? BurnRelease::parse(writer.substr(prefix.size())) : std::nullopt;
}

}  // namespace ember
