#include "ui/export/export_purpose.h"

#include "core/edit/conversion.h"
#include "core/formats/burn/release.h"
#include "core/formats/registry.h"
#include "ui/common/text.h"

#include <QCoreApplication>

#include <algorithm>

namespace ember::ui {
namespace {

QString tr(const char* text) {
    return QCoreApplication::translate("ExportDialog", text);
}

/// Whether the model has the layout of the other framework than its format's.
bool wasPorted(const Model& model) {
    const Format* own = formatWithId(model.origin.format);
    const std::optional<Layout> usual = own ? layoutOf(*own) : std::nullopt;
    return usual && !model.layoutGuessed && model.layout != *usual;
}

/// A match gives the model the format of its target, and leaves it its file.
bool wasMatched(const Origin& origin) {
    const Format* own = formatWithId(origin.format);
    const std::string extension = knownExtension(origin.file);
    if (own == nullptr || extension.empty())
        return false;
    const FormatInfo info = own->info();
    return info.canWrite && std::ranges::count(info.extensions, extension) == 0;
}

}  // namespace

QString titleOf(Purpose purpose) {
    switch (purpose) {
    case Purpose::Burn: return tr("For Burn %1").arg(toQString(burn::newestKnown.text()));
    case Purpose::OlderBurn: return tr("For an older Burn");
    case Purpose::PyTorch: return tr("For PyTorch");
    case Purpose::HuggingFace: return tr("For Hugging Face");
    case Purpose::OnnxRuntime: return tr("For onnxruntime");
    case Purpose::Carton: return tr("As a Carton");
    case Purpose::AsItIs: return tr("As it is");
    case Purpose::Other: break;
    }
    return tr("In another format");
}

QString descriptionOf(Purpose purpose) {
    switch (purpose) {
    case Purpose::Burn: return tr("A burnpack, with the weights in Burn's layout.");
    case Purpose::OlderBurn: return tr("What that release's recorder loads, with the weights in Burn's layout.");
    case Purpose::PyTorch: return tr("A file for torch.load, with the weights in PyTorch's layout.");
    case Purpose::HuggingFace: return tr("A safetensors file, with the weights in PyTorch's layout.");
    case Purpose::OnnxRuntime: return tr("An ONNX file, with the graph and its weights.");
    case Purpose::Carton: return tr("A package of the graph and its weights, with a manifest and self-tests.");
    case Purpose::AsItIs: return tr("A copy with your edits, in the same format, layout and precision.");
    case Purpose::Other: break;
    }
    return tr("Any format, with every choice that it has.");
}

std::string formatOf(Purpose purpose) {
    switch (purpose) {
    case Purpose::Burn: return "burnpack";
    case Purpose::PyTorch: return "pytorch";
    case Purpose::HuggingFace: return "safetensors";
    case Purpose::OnnxRuntime: return "onnx";
    case Purpose::Carton: return "carton";
    case Purpose::OlderBurn:
    case Purpose::AsItIs:
    case Purpose::Other: break;
    }
    return {};
}

Purpose purposeOf(std::string_view format) {
    if (format.starts_with("burn-"))
        return Purpose::OlderBurn;
    // safetensors serves both frameworks, so by itself it is no reason to port.
    for (const Purpose purpose : allPurposes) {
        if (purpose != Purpose::HuggingFace && formatOf(purpose) == format)
            return purpose;
    }
    return Purpose::Other;
}

Purpose purposeFor(const Model& model, const ExportOptions& options) {
    if (options.format.empty()) {
        if (wasMatched(model.origin))
            return Purpose::AsItIs;
        if (model.graph)
            return Purpose::OnnxRuntime;
        return wasPorted(model) && model.layout == Layout::PyTorch ? Purpose::PyTorch : Purpose::Burn;
    }
    const bool changesNothing = options.format == model.origin.format && !options.precision && !options.shardSize &&
                                options.preset.empty() && options.burnVersion.empty() && !wasPorted(model);
    if (changesNothing && options.format != "carton")
        return Purpose::AsItIs;
    // A burnpack that is to be like another one may be meant for any release.
    if (options.format == "burnpack" && options.burnVersion.empty() && !options.templateFile.empty())
        return Purpose::Other;
    const std::optional<burn::Release> release = burn::Release::parse(options.burnVersion);
    return release && *release < burn::newestKnown && options.format == "burnpack" ? Purpose::OlderBurn
                                                                                   : purposeOf(options.format);
}

}  // namespace ember::ui
