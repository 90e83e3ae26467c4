#include "core/analysis/timeline/training_run.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember {
namespace {

bool hasWord(std::string_view name, std::string_view words) {
    std::string spaced = toLowerAscii(name);
    std::ranges::replace_if(spaced, [](char letter) { return !isLower(letter) && !isDigit(letter); }, ' ');
    return std::ranges::any_of(split(spaced, ' '),
                               [&](std::string_view word) { return !word.empty() && isInWordList(word, words); });
}

int rankOf(std::string_view name) {
    if (isOneOf(toLowerAscii(name), {"loss", "loss_epoch", "epoch_loss"}))
        return 0;
    return isTiming(name) ? 3 : isBetterHigh(name).has_value() ? 1 : 2;
}

std::optional<Criterion> defaultCriterion(const TrainingRun& run) {
    const MetricLog* choice = nullptr;
    const auto order = [](const MetricLog& metric) {
        return std::tuple(metric.split != "valid", rankOf(metric.name), !hasWord(metric.name, "loss"));
    };
    for (const MetricLog& metric : run.metrics) {
        // The luckiest single batch says nothing.
        const bool isMean = (metric.split == "valid" && !metric.name.ends_with("_step")) ||
                            (metric.split == "train" && run.logUnit == "epoch");
        if (isMean && isBetterHigh(metric.name).has_value() && (choice == nullptr || order(metric) < order(*choice)))
            choice = &metric;
    }
    if (choice == nullptr)
        return std::nullopt;
    const bool isLearners = run.logFormat == "burn" && choice->title() == "valid Loss";
    return Criterion{choice->title(), isBetterHigh(choice->name).value_or(false),
                     isLearners ? "the Learner's default" : "by default, as the run names no metric"};
}

}  // namespace

const MetricLog* TrainingRun::findMetric(std::string_view title) const {
    const auto found = std::ranges::find(metrics, title, &MetricLog::title);
    return found == metrics.end() ? nullptr : &*found;
}

std::optional<std::size_t> TrainingRun::findCheckpoint(std::uint64_t step) const {
    const auto found = std::ranges::lower_bound(checkpoints, step, {}, &CheckpointFile::step);
    if (found == checkpoints.end() || found->step != step)
        return std::nullopt;
    return found - checkpoints.begin();
}

std::optional<bool> isBetterHigh(std::string_view name) {
    const bool low = hasWord(name, "loss error err mse mae rmse nll perplexity ppl wer cer fid");
    const bool high = hasWord(name, "accuracy acc f1 auc auroc precision recall iou miou dice bleu psnr ssim");
    return low == high || hasWord(name, "scale weight std neg negative") ? std::nullopt : std::optional(high);
}

bool isTiming(std::string_view name) {
    return hasWord(name, "runtime second time speed");
}

std::optional<Criterion> criterionOf(const TrainingRun& run) {
    return run.criterion ? run.criterion : defaultCriterion(run);
}

std::optional<Best> bestOf(const TrainingRun& run, const std::optional<Criterion>& chosen) {
    const std::optional<Criterion> criterion = chosen ? chosen : criterionOf(run);
    const MetricLog* metric = criterion ? run.findMetric(criterion->metric) : nullptr;
    if (!criterion || metric == nullptr)
        return std::nullopt;
    const LoggedValue* best = nullptr;
    for (const LoggedValue& logged : metric->values) {
        if (!logged.isPartial && std::isfinite(logged.value) &&
            (best == nullptr || (criterion->highest ? logged.value > best->value : logged.value < best->value)))
            best = &logged;
    }
    if (best == nullptr)
        return std::nullopt;
    return Best{*criterion, best->step, best->value, run.hasOneAxis() ? run.findCheckpoint(best->step) : std::nullopt};
}

std::string progressText(const TrainingRun& run) {
    if (!run.partial)
        return {};
    const std::optional<double> share = run.partial->share;
    return fmt::format("epoch {} is partial{}", run.partial->epoch,
                       !share        ? ""
                       : *share >= 1 ? " (trained, not yet validated)"
                                     : fmt::format(" ({}% done)", std::floor(100 * *share + 1e-9)));
}

std::vector<std::string> metricNames(const TrainingRun& run) {
    std::vector<std::string> names;
    for (const MetricLog& metric : run.metrics) {
        if (names.empty() || names.back() != metric.name)
            names.push_back(metric.name);
    }
    std::ranges::stable_sort(names, {}, rankOf);
    return names;
}

}  // namespace ember
