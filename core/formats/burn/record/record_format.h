#pragma once

#include "core/formats/format.h"

namespace ember::burn {

enum class Recorder { MessagePack, Json, Bincode };

/// What the formats of Burn's recorders share: all but recognising and reading a file.
class RecordFormat : public Format {
public:
    explicit RecordFormat(Recorder recorder) : m_recorder(recorder) {}

    FormatInfo info() const override;
    std::vector<FormatSetting> settings() const override;
    std::vector<Preset> presets() const override;
    /// For the release that the options name, or else for the model's own.
    WritePlan plan(const Model& model, const std::filesystem::path& target, const ExportOptions& options,
                   Progress& progress) const override;

private:
    Recorder m_recorder;
};

}  // namespace ember::burn
