#include "core/api/convert_folder.h"

#include "core/api/forward.h"
#include "core/api/json/values.h"
#include "core/formats/registry.h"
#include "core/model/burn_release.h"

#include <algorithm>

namespace ember::api {
namespace {

using Status = ConvertedFile::Status;

std::string extensionFor(const std::string& chosen, const ExportOptions& options) {
    if (!chosen.empty())
        return chosen.substr(chosen.starts_with('.') ? 1 : 0);
    if (!options.setting(presetSetting).empty()) {
        const std::string_view extension = presetNamed(options.setting(presetSetting)).extension;
        return extension.empty() ? "bin" : std::string(extension);
    }
    if (!options.format.empty())
        return formatWithId(options.format)->info().extensions.front();
    if (options.shardSize)
        return "safetensors";
    return burn::releaseToWrite(options.setting(releaseSetting)).value_or(burn::newestKnown) < burn::firstWithBurnpack
               ? "mpk"
               : "bpk";
}

Json fileJson(const ConvertedFile& file, OptionNames names) {
    Json entry{{"input", file.source.string()},
               {"status", file.status == Status::Converted ? "converted"
                          : file.status == Status::Failed  ? "failed"
                                                           : "skipped"}};
    if (file.status == Status::Copied)
        entry["copied_to"] = file.target.string();
    if (file.status == Status::Converted)
        entry.update(toJson(WriteReport::of(file.written, file.format, file.losses), names));
    else
        entry["error"] = file.error.message(names);
    return entry;
}

}  // namespace

std::size_t FolderReport::count(Status status) const {
    return std::ranges::count(files, status, &ConvertedFile::status);
}

bool isFolderOfModels(const std::filesystem::path& source, const std::filesystem::path& target,
                      const std::optional<std::string>& extension) {
    std::error_code error;
    return std::filesystem::is_directory(source, error) && (extension || knownExtension(target).empty());
}

FolderReport convertFolder(const FolderRequest& request, Progress& progress) {
    const auto prepare = [&](Snapshot source, const Format& format, Diagnostics& losses) {
        const SketchSearch search = format.info().holds.graph ? SketchSearch::Beside : SketchSearch::No;
        Forwarded forwarded =
            forward(inLayoutFor(std::move(source), format, request.port, losses, progress), {}, search, progress);
        append(losses, forwarded.notes);
        return std::move(forwarded.model);
    };
    const auto& [target, options, replace] = request.destination;
    return {ember::convertFolder(request.folder, target, extensionFor(request.extension, options), options, replace,
                                 progress, modelOpener({.templateFile = options.templateFile}), prepare)};
}

Json toJson(const FolderReport& report, OptionNames names) {
    return {{"summary",
             {{"converted", report.count(Status::Converted)},
              {"failed", report.count(Status::Failed)},
              {"skipped", report.count(Status::Skipped) + report.count(Status::Copied)},
              {"copied", report.count(Status::Copied)}}},
            {"files", arrayOf(report.files, [names](const ConvertedFile& file) { return fileJson(file, names); })}};
}

}  // namespace ember::api
