#include "core/formats/folder_conversion.h"

#include "core/formats/open.h"
#include "core/formats/registry.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace ember {
namespace {

namespace fs = std::filesystem;
using Status = ConvertedFile::Status;

void failOn(const std::error_code& error, const fs::path& folder, std::string_view action) {
    if (error)
        fail({.code = ErrorCode::Io,
              .file = folder.string(),
              .cause = fmt::format("cannot {} the folder: {}", action, error.message()),
              .remedy = "Check its name and its permissions."});
}

/// Without hidden folders, and without the results of an earlier run where `to` lies inside `from`.
std::vector<fs::path> filesBelow(const fs::path& from, const fs::path& to) {
    std::vector<fs::path> files;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(from, error); !error && entry != end(entry); entry.increment(error)) {
        std::error_code ignored;
        if (entry->path().filename().string().starts_with(".") || fs::equivalent(entry->path(), to, ignored))
            entry.disable_recursion_pending();
        else if (!entry->is_directory(ignored))
            files.push_back(entry->path());
    }
    failOn(error, from, "list");
    std::ranges::sort(files);
    return files;
}

/// A file under a model's name that is not one has failed; a log or a configuration is merely not ours.
bool isNoneOfOurs(const fs::path& file) {
    const std::string extension = knownExtension(file);
    return formatOfFile(file) == nullptr && (extension.empty() || extension.ends_with("json") || extension == "toml");
}

}  // namespace

Result<std::vector<ConvertedFile>> convertFolder(const fs::path& from, const fs::path& to, const std::string& extension,
                                                 const ExportOptions& options, Replace replace, Progress& progress,
                                                 const Preparation& prepare) {
    std::set<fs::path> written;
    const auto convert = [&](ConvertedFile& file) {
        if (!written.insert(file.target).second)
            fail(ErrorCode::AlreadyExists,
                 fmt::format("another file of the folder becomes {} too", file.target.string()),
                 "Convert this one on its own.");
        Snapshot model = orThrow(openModel(file.source, progress, {.templateFile = options.templateFile}));
        if (prepare)
            model = prepare(model, file.losses);
        const ExportPlan plan = orThrow(ExportPlan::make(*model, file.target, options, progress));
        std::error_code error;
        fs::create_directories(file.target.parent_path(), error);
        failOn(error, file.target.parent_path(), "create");
        orThrow(plan.save(replace, progress));
        file.format = plan.format().info().id;
        std::ranges::copy(plan.losses(), std::back_inserter(file.losses));
    };

    return attempt(
        [&] {
            if (options.format.empty() && options.preset.empty() && formatForName("model." + extension) == nullptr)
                fail(ErrorCode::InvalidArgument, fmt::format("no format has the extension '{}'", extension),
                     "Choose one such as bpk, mpk or safetensors.");
            std::vector<ConvertedFile> files;
            for (const fs::path& source : filesBelow(from, to)) {
                ConvertedFile& file = files.emplace_back(ConvertedFile{source});
                if (isNoneOfOurs(source)) {
                    file.error = {.code = ErrorCode::NotAModel, .file = source.string(), .cause = "it is not a model"};
                    continue;
                }
                file.target = to / withExtension(source.lexically_relative(from), extension);
                const Result<> outcome = attempt([&] { convert(file); }, source.string());
                file.status = outcome ? Status::Converted : Status::Failed;
                if (!outcome)
                    file.error = outcome.error();
                if (progress.isCancelled())
                    break;
            }
            if (written.empty())
                fail(ErrorCode::NotAModel, "the folder holds no model", "Choose the folder with the checkpoints.");
            return files;
        },
        from.string());
}

}  // namespace ember
