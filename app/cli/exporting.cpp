#include "app/cli/exporting.h"

#include "app/cli/terminal.h"
#include "core/base/text.h"
#include "core/formats/registry.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <charconv>
#include <map>

namespace ember::cli {
namespace {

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

std::vector<OptionSpec> exportOptions() {
    const std::vector<std::string> presets = choicesOfSetting(presetSetting);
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
         .choices = choicesOfSetting(schedulerSetting)},
        {.name = "--format", .help = "The format to write, where the extension does not tell", .choices = formats},
        {.name = "--shard-size", .help = "Split safetensors into files of this size, such as 2GB", .valueName = "SIZE"},
        forceOption(),
        acceptLossOption(),
    };
}

api::Destination destinationOf(const Invocation& invocation) {
    return {invocation.text("OUT"),
            {.format = invocation.text("--format"),
             .precision = precisionNamed(invocation.text("--precision")),
             .settings = {{presetSetting, invocation.text("--preset")},
                          {releaseSetting, invocation.text("--burn-version")},
                          {schedulerSetting, invocation.text("--scheduler")}},
             .templateFile = invocation.text("--template"),
             .shardSize = shardSizeOf(invocation),
             .acceptsLoss = invocation.has("--accept-loss")},
            invocation.replace()};
}

void printWritten(const api::WriteReport& report) {
    printLine(fmt::format("wrote {} ({})", listSome(report.files), formatBytes(report.size)));
    for (const Diagnostic& loss : report.losses)
        printLine(fmt::format("  {}: {}", api::lossSeverity(loss), api::lossText(loss, flagOf)));
}

ExitStatus present(const api::WriteReport& report, const Invocation& invocation) {
    if (invocation.wantsJson())
        printJson(toJson(report, flagOf));
    else
        printWritten(report);
    return Success;
}

}  // namespace ember::cli
