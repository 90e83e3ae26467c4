#include "core/api/export_choices.h"

#include "core/formats/registry.h"
#include "core/model/burn_release.h"
#include "core/model/foreign_layout.h"

#include <algorithm>

namespace ember::api {
namespace {

/// Whether the model has the layout of the other framework than its format's.
bool wasPorted(const Model& model) {
    const std::optional<Layout> usual = model.origin.format.framework;
    return usual && !model.layoutGuessed && model.layout != *usual;
}

/// A match gives the model the format of its target, and leaves it its file.
bool wasMatched(const Origin& origin) {
    const std::string extension = knownExtension(origin.file);
    return origin.format.canWrite && !extension.empty() && std::ranges::count(origin.format.extensions, extension) == 0;
}

}  // namespace

std::string formatOf(Purpose purpose) {
    switch (purpose) {
    case Purpose::Burn: return "burnpack";
    case Purpose::OlderBurn: return "burn-mpk";
    case Purpose::PyTorch: return "pytorch";
    case Purpose::HuggingFace:
    case Purpose::HubFolder: return "safetensors";
    case Purpose::LlamaCpp: return "gguf";
    case Purpose::OnnxRuntime: return "onnx";
    case Purpose::Carton: return "carton";
    case Purpose::AsItIs:
    case Purpose::Other: break;
    }
    return {};
}

Purpose purposeOf(const FormatInfo& format) {
    if (format.isRecord)
        return Purpose::OlderBurn;
    // safetensors serves both frameworks, so by itself it is no reason to port.
    for (const Purpose purpose : allPurposes) {
        if (formatOf(purpose) != formatOf(Purpose::HuggingFace) && formatOf(purpose) == format.id)
            return purpose;
    }
    return Purpose::Other;
}

Purpose purposeFor(const Model& model, const ExportOptions& options) {
    if (options.format.empty()) {
        if (wasMatched(model.origin))
            return Purpose::AsItIs;
        if (purposeOf(model.origin.format) == Purpose::LlamaCpp)
            return Purpose::LlamaCpp;
        if (model.graph)
            return Purpose::OnnxRuntime;
        if (!foreignLayoutOf(model).empty())
            return Purpose::Other;
        return wasPorted(model) && model.layout == Layout::PyTorch ? Purpose::PyTorch : Purpose::Burn;
    }
    const Format* format = formatWithId(options.format);
    if (format == nullptr)
        return Purpose::Other;
    const FormatInfo info = format->info();
    const std::string& version = options.setting(releaseSetting);
    const bool changesNothing = info == model.origin.format && !options.precision && !options.shardSize &&
                                options.setting(presetSetting).empty() && version.empty() && !wasPorted(model);
    if (changesNothing && !info.holds.package)
        return Purpose::AsItIs;
    if (const Purpose usual = purposeOf(info); usual != Purpose::Burn)
        return usual;
    // A burnpack that is to be like another one may be meant for any release.
    if (version.empty() && !options.templateFile.empty())
        return Purpose::Other;
    return BurnRelease::parse(version).value_or(burn::newestKnown) < burn::newestKnown ? Purpose::OlderBurn
                                                                                       : Purpose::Burn;
}

const std::vector<Recorder>& allRecorders() {
    static const std::vector<Recorder> recorders = [] {
        std::vector<Recorder> all{{"NamedMpkFileRecorder", "burn-mpk", "mpk", ""},
                                  {"NamedMpkGzFileRecorder", "burn-mpk", "mpk.gz", ""},
                                  {"BinFileRecorder", "burn-bin", "bin", ""},
                                  {"BinGzFileRecorder", "burn-bin", "bin.gz", ""},
                                  {"PrettyJsonFileRecorder", "burn-json", "json", ""},
                                  {"JsonGzFileRecorder", "burn-json", "json.gz", ""},
                                  {"BurnpackStore", "burnpack", "bpk", ""}};
        for (const Preset& preset : allPresets())
            all.push_back({std::string(preset.name) + "Recorder", std::string(preset.format),
                           std::string(preset.extension.empty() ? "bin" : preset.extension), std::string(preset.name)});
        return all;
    }();
    return recorders;
}

}  // namespace ember::api
