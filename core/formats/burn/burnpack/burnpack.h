#pragma once

#include "core/formats/format.h"

namespace ember::burn {

inline constexpr std::string_view burnpackMagic = "NRUB";
inline constexpr std::uint16_t burnpackVersion = 1;
inline constexpr std::uint64_t burnpackHeaderSize = 10;
inline constexpr std::uint64_t burnpackAlignment = 256;
/// The metadata key whose value we lengthen until every release looks for the data in the same place.
inline constexpr std::string_view burnpackPaddingKey = "padding";

WritePlan planBurnpack(const Model& model, const std::filesystem::path& target, const ExportOptions& options,
                       Progress& progress);

}  // namespace ember::burn
