#include "app/cli/exporting.h"

#include "app/cli/json_values.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"
#include "core/formats/burn/release.h"
#include "core/formats/registry.h"

#include <fmt/core.h>

namespace ember::cli {
namespace {

const char* nameOf(Loss::Severity severity) {
    return severity == Loss::Severity::Warning ? "warning" : "note";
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
        {.name = "--format", .help = "The format to write, where the extension does not tell", .choices = formats},
        forceOption(),
    };
}

ExportOptions exportOptionsOf(const Invocation& invocation) {
    return {.format = invocation.text("--format"),
            .precision = precisionNamed(invocation.text("--precision")),
            .preset = invocation.text("--preset"),
            .burnVersion = invocation.text("--burn-version"),
            .templateFile = invocation.text("--template")};
}

Written Written::of(const std::vector<std::filesystem::path>& files, std::string format, std::vector<Loss> losses) {
    Written written{.format = std::move(format), .losses = std::move(losses)};
    for (const std::filesystem::path& file : files) {
        written.files.push_back(file.string());
        written.size += std::filesystem::file_size(file);
    }
    return written;
}

Json Written::json() const {
    Json lossList = Json::array();
    for (const Loss& loss : losses)
        lossList.push_back({{"severity", nameOf(loss.severity)},
                            {"path", loss.path.empty() ? Json() : Json(loss.path)},
                            {"message", loss.message}});
    return {{"output", files.back()}, {"files", files}, {"format", format}, {"bytes", size}, {"losses", lossList}};
}

void Written::print() const {
    printLine(fmt::format("wrote {} ({})", listSome(files), formatBytes(size)));
    for (const Loss& loss : losses)
        printLine(fmt::format("  {}: {}", nameOf(loss.severity), loss.message));
}

void exportAndReport(const Model& model, const Invocation& invocation, const std::vector<Loss>& earlierLosses) {
    const ExportPlan plan =
        orThrow(ExportPlan::make(model, invocation.text("OUT"), exportOptionsOf(invocation), invocation.progress()));
    orThrow(plan.save(invocation.replace(), invocation.progress()));
    Written written = Written::of(plan.files(), plan.format().info().id, plan.losses());
    written.losses.insert(written.losses.begin(), earlierLosses.begin(), earlierLosses.end());
    if (invocation.wantsJson())
        printJson(written.json());
    else
        written.print();
}

}  // namespace ember::cli
