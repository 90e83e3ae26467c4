#pragma once

#include "core/formats/format.h"

namespace ember::burn {

enum class Recorder { MessagePack, Json, Bincode };

/// Lays out a record for the release that the options name, or else for the model's own.
WritePlan planRecord(Recorder recorder, const Model& model, const std::filesystem::path& target,
                     const ExportOptions& options, Progress& progress);

inline constexpr Capabilities recordCapabilities{
    .ids = true, .scalars = true, .metadata = true, .burnQuantisation = true};

}  // namespace ember::burn
