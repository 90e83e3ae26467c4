#include "core/api/merge.h"

#include "core/api/convert.h"
#include "core/api/edit_context.h"
#include "core/api/folder_harms.h"
#include "core/api/hub_conversion.h"
#include "core/api/json/values.h"
#include "core/base/platform/file_places.h"
#include "core/base/text.h"
#include "core/edit/merge_edits.h"
#include "core/formats/registry.h"
#include "core/mapping/adapter_file.h"
#include "core/mapping/adapters.h"
#include "core/mapping/hub/hub_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember::api {
namespace {

namespace fs = std::filesystem;

std::vector<Edit> editsFor(const MergeRequest& request, const Texts& files, bool areAdapters) {
    const auto& settings = request.settings;
    if (!areAdapters || settings.size() > settings.count("weights")) {
        Edit edit{"merge", settings};
        edit.arguments["files"] = files;
        return {edit};
    }
    const std::vector<double> strengths =
        settings.empty() ? std::vector(files.size(), 1.0) : parseWeights(std::get<std::string>(settings.at("weights")));
    if (strengths.size() != files.size())
        refuse(fmt::format("this takes {}, not {}", counted(files.size(), "weight"), strengths.size()),
               "Give the strength of each adapter.");
    std::vector<Edit> edits;
    edits.reserve(files.size());
    for (std::size_t index = 0; index < files.size(); ++index)
        edits.push_back({"apply_adapter", {{"file", files[index]}, {"strength", strengths[index]}}});
    return edits;
}

}  // namespace

WriteReport merge(const MergeRequest& request, Progress& progress) {
    Snapshot model = request.base.load(progress);
    if (savesInPlace(*model, request.destination.path))
        refuseToReplaceInput(request.destination.path);
    Texts files;
    std::map<fs::path, Snapshot> others;
    for (const ModelSource& other : request.others) {
        files.push_back(other.path.empty() ? fmt::format("model {}", files.size() + 2) : other.path.string());
        others.emplace(files.back(), other.load(progress));
    }
    EditContext context = editContext();
    context.open = [&](const fs::path& file, const fs::path& /*templateFile*/, Progress& /*progress*/) {
        return others.at(file);
    };
    const bool areAdapters =
        !others.empty() && std::ranges::all_of(others, [](const auto& other) { return isAdapter(*other.second); });

    Destination destination = request.destination;
    if (destination.options.format.empty() && knownExtension(destination.path).empty() && hubViewOf(*model))
        destination.options.format = hubFolderFormat;
    Diagnostics notes;
    for (Edit& edit : editsFor(request, files, areAdapters)) {
        if (const std::optional<Precision> precision = destination.options.precision)
            edit.arguments["saved_as"] = std::string(nameOf(floatTypeOf(*precision)));
        const Edited edited = applyEdit(*model, edit, context, progress);
        model = edited.model;
        append(notes, edited.notes);
    }
    ConvertRequest conversion;
    conversion.model.model = model;
    conversion.destination = destination;
    conversion.quantize = request.quantize;
    WriteReport report = convert(conversion, progress);
    report.losses.insert(report.losses.begin(), notes.begin(), notes.end());
    return report;
}

double ExtractReport::kept() const {
    double all = 0;
    double part = 0;
    for (const ExtractedChange& change : changes) {
        all += change.isWhole ? 0 : change.squaredNorm;
        part += change.isWhole ? 0 : change.squaredNorm * change.kept;
    }
    return all > 0 ? part / all : 1;
}

ExtractReport extract(const ExtractRequest& request, Progress& progress) {
    const fs::path& folder = request.destination.path;
    const fs::path config = folder / adapterConfigName;
    Destination destination = request.destination;
    destination.path = folder / "adapter_model.safetensors";
    const ExportOptions& options = destination.options;
    if (!knownExtension(folder).empty() || !options.format.empty() || options.shardSize)
        fail({.code = ErrorCode::InvalidArgument,
              .file = folder.string(),
              .cause = "an adapter is written as a folder with one safetensors file",
              .remedy = "Give a name with no extension, and no format or shard size."});
    if (fs::exists(folder / "config.json"))
        fail({.code = ErrorCode::InvalidArgument,
              .file = folder.string(),
              .cause = "this folder holds a model, to which transformers would then apply the adapter",
              .remedy = "Choose a folder of its own."});
    requireReplaceable(destination.path, destination.replace);
    requireReplaceable(config, destination.replace);

    const Snapshot base = request.base.load(progress);
    const Snapshot tuned = request.tuned.load(progress);
    ExtractedAdapter adapter = extractAdapter(*base, *tuned, request.rank, progress);
    append(adapter.notes, base->omissions);
    append(adapter.notes, tuned->omissions);
    if (!options.acceptsLoss)
        refuseHarm(adapter.notes);
    const bool isNew = fs::create_directories(folder);
    const Result<WriteReport> written = attempt([&] {
        AtomicFile settings(config, destination.replace);
        settings.write(adapter.config);
        const WriteReport report = writeModel(adapter.tensors, destination, adapter.notes, progress);
        settings.commit();
        return WriteReport::of({config, destination.path}, report.format, report.losses);
    });
    if (std::error_code ignored; !written && isNew)
        fs::remove(folder, ignored);
    return {orThrow(written), request.rank, std::move(adapter.changes)};
}

Json toJson(const ExtractReport& report, OptionNames names) {
    Json json = toJson(report.written, names);
    json["rank"] = report.rank;
    json["kept"] = report.kept();
    json["changes"] = arrayOf(report.changes, [](const ExtractedChange& change) {
        return objectOf({{"path", change.path},
                         {"whole", change.isWhole},
                         {"norm", std::sqrt(change.squaredNorm)},
                         {"kept", change.kept}});
    });
    return json;
}

}  // namespace ember::api
