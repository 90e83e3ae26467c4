#include "core/formats/registry.h"

#include "core/base/file_names.h"
#include "core/formats/burn/formats.h"
#include "core/formats/carton/carton.h"
#include "core/formats/gguf/gguf.h"
#include "core/formats/numpy/numpy.h"
#include "core/formats/onnx/onnx.h"
#include "core/formats/pytorch/pytorch.h"
#include "core/formats/safetensors/safetensors.h"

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
        all.push_back(onnxFormat());
        all.push_back(onnxTensorFormat());
        all.push_back(npzFormat());
        all.push_back(npyFormat());
        all.push_back(ggufFormat());
        all.push_back(cartonFormat());
        return all;
    }();
    return formats;
}

const Format* formatWithId(std::string_view id) {
    const auto found = std::ranges::find_if(allFormats(), [id](const auto& format) { return format->info().id == id; });
    return found != allFormats().end() ? found->get() : nullptr;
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
