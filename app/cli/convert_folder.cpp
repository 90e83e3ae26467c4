#include "app/cli/convert_folder.h"

#include "app/cli/editing.h"
#include "app/cli/exporting.h"
#include "app/cli/json_values.h"
#include "app/cli/terminal.h"
#include "core/formats/burn/release.h"
#include "core/formats/folder_conversion.h"
#include "core/formats/registry.h"
#include "core/api/folder_preparation.h"

#include <fmt/core.h>

namespace ember::cli {
namespace {

using Status = ConvertedFile::Status;

std::string extensionFor(const Invocation& invocation, const ExportOptions& options) {
    if (const std::string chosen = invocation.text("--to"); !chosen.empty())
        return chosen.substr(chosen.starts_with('.') ? 1 : 0);
    if (!options.preset.empty()) {
        const std::string_view extension = burn::presetNamed(options.preset).extension;
        return extension.empty() ? "bin" : std::string(extension);
    }
    if (!options.format.empty())
        return formatWithId(options.format)->info().extensions.front();
    if (options.shardSize)
        return "safetensors";
    return burn::chosenRelease(options).value_or(burn::newestKnown) < burn::firstWithBurnpack ? "mpk" : "bpk";
}

Json fileJson(const ConvertedFile& file) {
    Json entry{{"input", file.source.string()},
               {"status", file.status == Status::Converted ? "converted"
                          : file.status == Status::Failed  ? "failed"
                                                           : "skipped"}};
    if (file.status == Status::Copied)
        entry["copied_to"] = file.target.string();
    if (file.status == Status::Converted)
        entry.update(Written::of(file.written, file.format, file.losses).json());
    else
        entry["error"] = file.error.message();
    return entry;
}

}  // namespace

bool isFolderOfModels(const Invocation& invocation) {
    std::error_code error;
    return std::filesystem::is_directory(invocation.text("IN"), error) &&
           (invocation.has("--to") || knownExtension(invocation.text("OUT")).empty());
}

ExitStatus convertEachFile(const Invocation& invocation) {
    const ExportOptions options = exportOptionsOf(invocation);
    const std::vector<ConvertedFile> files = orThrow(convertFolder(
        invocation.text("IN"), invocation.text("OUT"), extensionFor(invocation, options), options, invocation.replace(),
        invocation.progress(), folderPreparation(portRequestOf(invocation), invocation.progress())));
    const auto count = [&files](Status status) { return std::ranges::count(files, status, &ConvertedFile::status); };
    Json list = Json::array();
    for (const ConvertedFile& file : files) {
        if (file.status == Status::Failed)
            printErrorLine(fmt::format("error: {} was not converted: {}", file.source.string(), file.error.message()));
        if (invocation.wantsJson())
            list.push_back(fileJson(file));
        else if (file.status == Status::Converted)
            Written::of(file.written, file.format, file.losses).print();
    }
    if (invocation.wantsJson())
        printJson({{"summary",
                    {{"converted", count(Status::Converted)},
                     {"failed", count(Status::Failed)},
                     {"skipped", count(Status::Skipped) + count(Status::Copied)},
                     {"copied", count(Status::Copied)}}},
                   {"files", list}});
    else
        printLine(fmt::format("{} converted, {} failed, {} copied, {} skipped", count(Status::Converted),
                              count(Status::Failed), count(Status::Copied), count(Status::Skipped)));
    return count(Status::Failed) == 0 ? Success : Failed;
}

}  // namespace ember::cli
