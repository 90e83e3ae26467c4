#include "app/cli/exporting.h"

#include "app/cli/json_values.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"
#include "core/formats/burn/release.h"
#include "core/formats/burn/record/scheduler.h"
#include "core/formats/registry.h"

#include <fmt/core.h>

#include <charconv>
#include <map>

namespace ember::cli {
namespace {

const char* nameOf(Severity severity) {
    return severity == Severity::Note ? "note" : "warning";
}

/// "500MB", "1.5GiB" or a plain number of bytes.
std::optional<std::uint64_t> shardSizeOf(const Invocation& invocation) {
    if (!invocation.has("--shard-size"))
        return std::nullopt;
    static const std::map<std::string, double> units{{"", 1},     {"b", 1},        {"kb", 1e3},     {"mb", 1e6},
                                                     {"gb", 1e9}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}};
    const std::string text = invocation.text("--shard-size");
    double amount = 0;
    std::string unit = toLowerAscii(std::from_chars(text.data(), text.data() + text.size(), amount).ptr);
    std::erase(unit, ' ');
    const double size = units.contains(unit) ? amount * units.at(unit) : 0;
    if (size >= 1 && size < 0x1p63)
        return static_cast<std::uint64_t>(size);
    fail(ErrorCode::InvalidArgument, fmt::format("--shard-size takes a size, not '{}'", text),
         "Write it like 500MB, 2GiB or 1000000.");
}

}  // namespace

std::vector<Option> exportOptions() {
    std::vector<std::string> presets;
    for (const burn::Preset& preset : burn::allPresets())
        presets.emplace_back(preset.name);
    std::vector<std::string> formats;
    for (const auto& format : allFormats()) {
        if (format->info().canWrite)
            formats.push_back(format->info().id);
    }
    return {
        {.name = "--precision", .help = "Convert the floats", .choices = {"half", "full", "double", "bf16"}},
        {.name = "--preset", .help = "Write as one of Burn's recorders: " + join(presets, ", "), .valueName = "NAME"},
        {.name = "--burn-version", .help = "The Burn release that is to load the file", .valueName = "X.Y"},
        templateOption(),
        linksOption(),
        {.name = "--scheduler",
         .help = "Which of Burn's schedulers saved a bare count",
         .choices = burn::schedulerNames()},
        {.name = "--format", .help = "The format to write, where the extension does not tell", .choices = formats},
        {.name = "--shard-size", .help = "Split safetensors into files of this size, such as 2GB", .valueName = "SIZE"},
        forceOption(),
        acceptLossOption(),
    };
}

ExportOptions exportOptionsOf(const Invocation& invocation) {
    return {.format = invocation.text("--format"),
            .precision = precisionNamed(invocation.text("--precision")),
            .preset = invocation.text("--preset"),
            .burnVersion = invocation.text("--burn-version"),
            .templateFile = invocation.text("--template"),
            .scheduler = invocation.text("--scheduler"),
            .shardSize = shardSizeOf(invocation),
            .acceptsLoss = invocation.has("--accept-loss")};
}

Written Written::of(const std::vector<std::filesystem::path>& files, std::string format, Diagnostics losses) {
    Written written{.format = std::move(format), .losses = std::move(losses)};
    for (const std::filesystem::path& file : files) {
        written.files.push_back(file.string());
        written.size += std::filesystem::file_size(file);
    }
    return written;
}

Json Written::json() const {
    Json lossList = Json::array();
    for (const Diagnostic& loss : losses)
        lossList.push_back({{"severity", nameOf(loss.severity)},
                            {"path", loss.path.empty() ? Json() : Json(loss.path)},
                            {"message", loss.message},
                            {"harmful", loss.severity == Severity::Error}});
    return {{"output", files.back()}, {"files", files}, {"format", format}, {"bytes", size}, {"losses", lossList}};
}

void Written::print() const {
    printLine(fmt::format("wrote {} ({})", listSome(files), formatBytes(size)));
    for (const Diagnostic& loss : losses)
        printLine(fmt::format("  {}: {}", nameOf(loss.severity), loss.message));
}

void Written::report(const Invocation& invocation) const {
    if (invocation.wantsJson())
        printJson(json());
    else
        print();
}

void exportAndReport(const Model& model, const Invocation& invocation, const Diagnostics& earlierLosses,
                     const ExportOptions& options) {
    const ExportPlan plan = orThrow(ExportPlan::make(model, invocation.text("OUT"), options, invocation.progress()));
    if (!options.acceptsLoss)
        refuseHarm(earlierLosses);
    orThrow(plan.save(invocation.replace(), invocation.progress()));
    Written written = Written::of(plan.files(), plan.format().info().id, plan.losses());
    written.losses.insert(written.losses.begin(), earlierLosses.begin(), earlierLosses.end());
    written.report(invocation);
}

}  // namespace ember::cli
