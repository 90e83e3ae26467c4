#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ember {

using Version = std::array<std::uint64_t, 3>;

/// Whether a release meets a requirement in Cargo's dialect, such as ">=1.2, <2". Fails with InvalidArgument and
/// the cause where the text is no requirement.
bool meets(const Version& release, std::string_view requirement);
/// Fails with InvalidArgument unless the text is a target triple: arch[-vendor][-os][-environment][-format].
void checkTriple(std::string_view triple);

}  // namespace ember
