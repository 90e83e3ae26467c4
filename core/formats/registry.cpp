#include "core/formats/registry.h"

#include "core/base/file_names.h"
#include "core/base/text.h"
#include "core/formats/burn/formats.h"
#include "core/formats/onnx/onnx.h"
#include "core/formats/pt2/pt2.h"
#include "core/formats/tflite/tflite.h"

#include <algorithm>

namespace ember {
namespace {

bool usesExtension(const Format& format, const std::string& extension) {
    return std::ranges::count(format.info().extensions, extension) > 0;
}

}  // namespace

const std::vector<std::unique_ptr<const Format>>& allFormats() {
    // Where two formats write one extension, the earlier is chosen.
    static const auto formats = [] {
        std::vector<std::unique_ptr<const Format>> all;
        all.push_back(burn::burnpackFormat());
        all.push_back(burn::messagePackFormat());
        all.push_back(burn::bincodeFormat());
        all.push_back(burn::jsonFormat());
        all.push_back(safetensorsFormat());
        all.push_back(pytorchFormat());
        all.push_back(pt2Format());
        all.push_back(onnxFormat());
        all.push_back(onnxTensorFormat());
        all.push_back(npzFormat());
        all.push_back(npyFormat());
        all.push_back(ggufFormat());
        all.push_back(tfliteFormat());
        all.push_back(cartonFormat());
        all.push_back(distributedCheckpointFormat());
        all.push_back(kerasFormat());
        all.push_back(hdf5Format());
        all.push_back(pickleFormat());
        all.push_back(archiveFormat());
        return all;
    }();
    return formats;
}

const Format* formatWithId(std::string_view id) {
    const auto found = std::ranges::find_if(allFormats(), [id](const auto& format) { return format->info().id == id; });
    return found != allFormats().end() ? found->get() : nullptr;
}

std::vector<std::string> choicesOfSetting(std::string_view name) {
    std::vector<std::string> choices;
    if (name == presetSetting)
        std::ranges::transform(allPresets(), std::back_inserter(choices),
                               [](const Preset& preset) { return std::string(preset.name); });
    for (const auto& format : allFormats()) {
        for (const FormatSetting& setting : format->settings()) {
            if (setting.name == name && choices.empty())
                choices = setting.choices;
        }
    }
    return choices;
}

const std::vector<Preset>& allPresets() {
    static const auto presets = [] {
        std::vector<Preset> all;
        for (const auto& format : allFormats())
            std::ranges::copy(format->presets(), std::back_inserter(all));
        return all;
    }();
    return presets;
}

const Preset& presetNamed(std::string_view name) {
    std::string wanted = toLowerAscii(name);
    std::erase_if(wanted, [](char letter) { return letter == '-' || letter == '_'; });
    for (const Preset& preset : allPresets()) {
        const std::string lower = toLowerAscii(preset.name);
        if (wanted == lower || wanted == lower + "recorder" || wanted == lower + "recordsettings")
            return preset;
    }
    fail(ErrorCode::InvalidArgument, "Burn has no preset '" + std::string(name) + "'",
         "Choose one of " + join(choicesOfSetting(presetSetting), ", ") + ".");
}

const Format* detectFormat(ByteSpan head, const std::filesystem::path& name) {
    const std::string extension = knownExtension(name);
    const Format* best = nullptr;
    std::pair bestScore{Confidence::No, true};
    for (const auto& format : allFormats()) {
        const std::pair score{format->probe(head), usesExtension(*format, extension)};
        if (score > bestScore) {
            best = format.get();
            bestScore = score;
        }
    }
    return best;
}

const Format* formatForName(const std::filesystem::path& name) {
    const std::string extension = knownExtension(name);
    const auto found =
        std::ranges::find_if(allFormats(), [&](const auto& format) { return usesExtension(*format, extension); });
    return found != allFormats().end() ? found->get() : nullptr;
}

std::string knownExtension(const std::filesystem::path& name) {
    std::string longest;
    for (const auto& format : allFormats()) {
        for (const std::string& extension : format->info().extensions) {
            if (extension.size() > longest.size() && hasExtension(name, "." + extension))
                longest = extension;
        }
    }
    return longest;
}

std::filesystem::path withExtension(const std::filesystem::path& file, const std::string& extension) {
    const std::string old = knownExtension(file);
    const std::string name = file.string();
    return name.substr(0, name.size() - (old.empty() ? 0 : old.size() + 1)) + "." + extension;
}

}  // namespace ember
