#include "core/formats/carton/carton.h"

#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/formats/zip/zip_reader.h"

#include <algorithm>

namespace ember {
namespace {

bool isManifestText(ByteSpan head) {
    const std::string text = textOfHead(head);
    return text.find('\0') == std::string_view::npos &&
           std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
               line = trimmed(line, " \t");
               return line.starts_with("spec_version") || line.starts_with("runner_name");
           });
}

class CartonFormat final : public Format {
public:
    FormatInfo info() const override {
        return {.id = "carton",
                .title = "Carton package",
                .extensions = {"carton", "toml"},
                .canWrite = true,
                .holds = {.metadata = true, .graph = true, .package = true}};
    }

    Confidence probe(ByteSpan head) const override {
        if (!isZip(head))
            return isManifestText(head) ? Confidence::Likely : Confidence::No;
        const std::string_view first = firstZipEntryName(head);
        if (first == manifestPath || first == "MANIFEST" || first == "LINKS" || first.starts_with("tensor_data/"))
            return Confidence::Certain;
        // PyTorch names the folder in its archives after the file, which is often "model".
        return first.starts_with("model/") || first.starts_with("misc/") ? Confidence::Possible : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        return carton::readPackage(request, progress);
    }

    WritePlan plan(const Model& model, const std::filesystem::path& target, const ExportOptions& options,
                   Progress& progress) const override {
        return carton::planPackage(model, target, options, progress);
    }

    std::filesystem::path entryPointOf(const std::filesystem::path& folder) const override {
        std::error_code ignored;
        return std::filesystem::exists(folder / manifestPath, ignored) ? folder / manifestPath : "";
    }
};

}  // namespace

std::unique_ptr<const Format> cartonFormat() {
    return std::make_unique<CartonFormat>();
}

}  // namespace ember
