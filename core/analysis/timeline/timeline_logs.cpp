#include "core/analysis/timeline/timeline_run.h"
#include "core/base/error.h"
#include "core/base/file_names.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/text.h"
#include "core/base/text_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

namespace ember {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t courseLength = 40;
constexpr std::array<std::string_view, 3> splits{"train", "valid", "test"};

struct Batch {
    double value;
    double count;
};

double meanOf(std::span<const Batch> batches) {
    double sum = 0;
    double count = 0;
    for (const Batch& batch : batches) {
        if (batch.count > 0)
            sum += batch.value * batch.count;
        count += batch.count;
    }
    return sum / count;
}

struct ParsedLog {
    std::vector<Batch> batches;
    std::optional<double> finalValue;
    std::size_t strayLines = 0;
    std::size_t firstStray = 0;  ///< An offset into the text.
};

/// Each line is "value", "value,count" or "value,final".
ParsedLog parseLog(std::string_view text, Progress& progress) {
    ParsedLog log;
    for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
        progress.checkCancelled();
        end = std::min(text.size(), text.find_first_of("\r\n", start));
        const std::string_view line = trimmed(text.substr(start, end - start));
        const std::size_t comma = line.find(',');
        const auto value = parseNumber<double>(trimmed(line.substr(0, comma)));
        const std::string_view rest = comma == std::string_view::npos ? "1" : trimmed(line.substr(comma + 1));
        if (const auto count = parseNumber<std::uint64_t>(rest); value && count)
            log.batches.push_back({*value, static_cast<double>(*count)});
        else if (value && rest == "final")
            log.finalValue = value;
        else if (!line.empty() && log.strayLines++ == 0)
            log.firstStray = start;
    }
    return log;
}

/// Nothing for a metric that logs words, or has logged nothing yet.
std::optional<EpochLog> readLog(const fs::path& file, std::uint64_t epoch, TrainingRun& run, Progress& progress) {
    // The file is not verified afterwards: a run that is still going appends to it, which spoils nothing.
    const Bytes text = decodeText(mapFile(file));
    const ParsedLog parsed = parseLog(text.text(), progress);
    const std::size_t count = parsed.batches.size();
    const bool hasNumbers = count > 0 || parsed.finalValue;
    const bool looksNumeric =
        !text.empty() && std::isdigit(static_cast<unsigned char>(text.text()[parsed.firstStray])) != 0;
    if (parsed.strayLines > 0 && (hasNumbers || looksNumeric))
        run.warnings.push_back(warningThat(fmt::format("{}, {}: left out {} not of the form 'value' or 'value,count'.",
                                                       file.lexically_relative(run.folder).string(),
                                                       lineAndColumn(text.text(), parsed.firstStray),
                                                       counted(parsed.strayLines, "line"))));
    if (!hasNumbers)
        return std::nullopt;
    EpochLog log{epoch, count, parsed.finalValue.value_or(meanOf(parsed.batches))};
    const std::size_t runs = std::min(count, courseLength);
    log.course.reserve(runs);
    for (std::size_t part = 0; part < runs; ++part) {
        const std::size_t first = part * count / runs;
        log.course.push_back(meanOf(std::span(parsed.batches).subspan(first, (part + 1) * count / runs - first)));
    }
    return log;
}

}  // namespace

void readMetricLogs(TrainingRun& run, Progress& progress) {
    progress.begin("Reading the logs");
    std::map<std::tuple<bool, std::string, std::size_t>, std::vector<EpochLog>> logs;
    for (std::size_t split = 0; split < splits.size(); ++split) {
        for (const fs::directory_entry& folder : entriesOf(run.folder / splits[split])) {
            constexpr std::string_view prefix = "epoch-";
            const std::string folderName = folder.path().filename();
            const auto epoch =
                folderName.starts_with(prefix) ? parseIndex(folderName.substr(prefix.size())) : std::nullopt;
            for (const fs::directory_entry& file : epoch ? entriesOf(folder) : std::vector<fs::directory_entry>()) {
                if (!hasExtension(file.path(), ".log"))
                    continue;
                std::string name = file.path().stem();
                std::ranges::replace(name, '_', ' ');
                auto log = attempt([&] { return readLog(file, *epoch, run, progress); }, file.path());
                progress.checkCancelled();
                if (!log)
                    run.warnings.push_back(warningThat(log.error().message()));
                else if (*log)
                    logs[{toLowerAscii(name) != "loss", name, split}].push_back(std::move(**log));
            }
        }
    }
    for (auto& [key, epochs] : logs) {
        std::ranges::sort(epochs, {}, &EpochLog::epoch);
        run.metrics.push_back({std::string(splits[std::get<2>(key)]), std::get<1>(key), std::move(epochs)});
    }
}

}  // namespace ember
