#include "core/analysis/timeline/figure_cache.h"
#include "core/analysis/timeline/learner_logs.h"
#include "core/analysis/timeline/lightning_logs.h"
#include "core/analysis/timeline/run_settings.h"
#include "core/analysis/timeline/trainer_logs.h"
#include "core/api/timeline.h"
#include "tests/fuzz/target.h"
#include "tests/support/support.h"

#include <nlohmann/json.hpp>

namespace ember::fuzz {
namespace {

using test::fixture;

/// As a run that is going on: a first part, and then all of it.
template <typename Parser>
void parseInParts(std::string_view content) {
    Progress progress;
    Parser parser;
    const std::size_t end = parser.parse(content.substr(0, content.size() / 2), 0, false, progress);
    parser.parse(content, end, false, progress);
    parser.remarks();
}

/// As the one file of a run that has ended.
void readRun(const std::string& folder, const std::string& name, std::string_view content) {
    test::backdate(scratchFile(folder + '/' + name, asBytes(content)));
    Progress progress;
    const api::TimelineReport report = api::timeline({{scratchFolder() / folder}}, progress);
    for (const Diagnostic& warning : report.runs.front().timeline->run.warnings)
        refuseFaultIn(warning.message);
    api::toJson(report, nullptr);
}

void readLearnerLog(const Bytes& input) {
    parseInParts<EpochLogParser>(input.text());
    readRun("learner", "train/epoch-1/Loss.log", input.text());
}

void readCsv(const Bytes& input) {
    parseInParts<CsvLogParser>(input.text());
    readRun("version_0", "metrics.csv", input.text());
}

/// A changed message would hardly ever get past its checksum, so the records get theirs anew.
void readEvents(const Bytes& input) {
    parseInParts<EventParser>(input.text());
    std::string mended(input.text());
    constexpr std::size_t header = 12;
    constexpr std::size_t frame = 16;
    const auto bytesAt = [&](std::size_t offset) { return reinterpret_cast<std::byte*>(&mended[offset]); };
    for (std::size_t at = 0; mended.size() - at >= frame;) {
        const std::uint64_t length = std::min(load<std::uint64_t>(bytesAt(at)), mended.size() - at - frame);
        store(bytesAt(at), length);
        store(bytesAt(at + sizeof length), maskedCrc32c(std::string_view(mended).substr(at, sizeof length)));
        store(bytesAt(at + header + length), maskedCrc32c(std::string_view(mended).substr(at + header, length)));
        at += frame + length;
    }
    readRun("events", "events.out.tfevents.1", mended);
}

void readTrainerState(const Bytes& input) {
    TrainerState::parse(input.text());
    readRun("trainer", "trainer_state.json", input.text());
}

void readConfig(const Bytes& input) {
    succeeds([&] { settingsOf(parsePythonJson(input.text()), "config.json"); });
    settingsOf(parseYaml(input.text()), "hparams.yaml");
}

void readFigures(const Bytes& input) {
    const std::string text = cacheText(parseCacheText(input.text()));
    if (!succeeds([&] { parseCacheText(text); }))
        fail(ErrorCode::Internal, "the figures that we wrote cannot be read");
}

Inputs configSeeds() {
    Inputs seeds = filesIn(fixture("runs"), {"hparams.yaml", "config.json"});
    seeds.emplace_back("a: &x {b: [1.0e-04, ~], ? [c] : !!python/object:m.C {d: *x}}\ne: *x\n");
    return seeds;
}

}  // namespace

std::vector<Target> runTargets() {
    return {
        {"learner-log", [] { return Inputs{"0.5,32\n0.25,8\n", "0.5\r\nNaN,3\n0.25,final\n"}; }, readLearnerLog},
        {"lightning-csv", [] { return filesIn(fixture("runs"), {".csv"}); }, readCsv},
        {"tensorboard", [] { return filesIn(fixture("runs/tensorboard"), {".host"}); }, readEvents},
        {"trainer-state", [] { return filesIn(fixture("runs"), {"trainer_state.json"}); }, readTrainerState},
        {"config", configSeeds, readConfig},
        {"figures", [] { return filesIn(fixture("figures"), {".json"}); }, readFigures},
    };
}

}  // namespace ember::fuzz
