#include "core/api/write.h"

#include "core/api/json/values.h"

namespace ember::api {

WriteReport WriteReport::of(const std::vector<std::filesystem::path>& files, std::string format, Diagnostics losses) {
    WriteReport written{.format = std::move(format), .losses = std::move(losses)};
    for (const std::filesystem::path& file : files) {
        written.files.push_back(file.string());
        written.size += std::filesystem::file_size(file);
    }
    return written;
}

WriteReport writeModel(const Model& model, const Destination& destination, Diagnostics losses, Progress& progress) {
    const ExportPlan plan = ExportPlan::make(model, destination.path, destination.options, progress);
    if (!destination.options.acceptsLoss)
        refuseHarm(losses);
    plan.save(destination.replace, progress);
    append(losses, plan.losses());
    return WriteReport::of(plan.files(), plan.format().info().id, std::move(losses));
}

std::string_view lossSeverity(const Diagnostic& loss) {
    return loss.severity == Severity::Note ? "note" : "warning";
}

std::string lossText(const Diagnostic& loss, OptionNames names) {
    return loss.severity == Severity::Error ? loss.message : loss.text(names);
}

Json toJson(const WriteReport& report, OptionNames names) {
    const auto lossJson = [names](const Diagnostic& loss) {
        return objectOf({{"severity", lossSeverity(loss)},
                         {"path", textOrNull(loss.path)},
                         {"message", lossText(loss, names)},
                         {"harmful", loss.severity == Severity::Error}});
    };
    return {{"output", report.files.back()},
            {"files", report.files},
            {"format", report.format},
            {"bytes", report.size},
            {"losses", arrayOf(report.losses, lossJson)}};
}

}  // namespace ember::api
