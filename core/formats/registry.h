#pragma once

#include "core/base/error.h"
#include "core/formats/format.h"

namespace ember {

// Each is defined in its format's folder.
std::unique_ptr<const Format> safetensorsFormat();
std::unique_ptr<const Format> pytorchFormat();
std::unique_ptr<const Format> npyFormat();
std::unique_ptr<const Format> npzFormat();
std::unique_ptr<const Format> ggufFormat();
std::unique_ptr<const Format> cartonFormat();
std::unique_ptr<const Format> distributedCheckpointFormat();
std::unique_ptr<const Format> pickleFormat();
std::unique_ptr<const Format> kerasFormat();
std::unique_ptr<const Format> hdf5Format();
std::unique_ptr<const Format> archiveFormat();

const std::vector<std::unique_ptr<const Format>>& allFormats();
/// Null for an unknown id.
const Format* formatWithId(std::string_view id);

/// The values that formats declare for a setting, such as `schedulerSetting`.
std::vector<std::string> choicesOfSetting(std::string_view name);
const std::vector<Preset>& allPresets();
/// Ignores case, dashes and a trailing "Recorder". Fails for an unknown name.
const Preset& presetNamed(std::string_view name);

/// The format that is surest of these first bytes, or null. The name only decides between equals.
const Format* detectFormat(ByteSpan head, const std::filesystem::path& name);
/// The format that a file of this name is written in, or null.
const Format* formatForName(const std::filesystem::path& name);

/// The longest of the known extensions that ends `name`, in lower case and without its first dot; else empty.
std::string knownExtension(const std::filesystem::path& name);
/// With `extension` in place of the known one, or else added.
std::filesystem::path withExtension(const std::filesystem::path& file, const std::string& extension);

/// Says what a file that no format recognises really is, and what to do about it.
Error explainForeignFile(ByteSpan head);

}  // namespace ember
