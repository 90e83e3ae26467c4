#include "core/analysis/health.h"

#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/mapping/fingerprint.h"
#include "core/ops/inference.h"
#include "core/tensor/convert.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

namespace ember {
namespace {

/// The least magnitude that rounds to infinity in f16, and the greatest that rounds to zero.
constexpr double f16Overflow = 65520;
constexpr double f16Underflow = 0x1p-25;
/// How many times the typical magnitude makes an outlier: about 80 standard deviations of a normal distribution.
constexpr double outlierFactor = 50;

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](auto word) { return text.find(word) != std::string_view::npos; });
}

/// The checks of one float tensor. All but a few are settled by its statistics, without reading it again.
class TensorCheck {
public:
    TensorCheck(const ParamEntry& entry, const Statistics& statistics, Progress& progress)
        : m_entry(entry), m_tensor(entry.tensor()), m_stats(statistics), m_progress(progress),
          m_path(toLowerAscii(entry.path)), m_largest(-m_stats.min > m_stats.max ? m_stats.min : m_stats.max) {}

    std::vector<Finding> run() {
        checkFiniteness();
        if (m_stats.finite != 0) {
            checkVariance();
            checkHalfRange();
        }
        if (m_stats.finite == m_stats.count() && m_stats.finite > 1) {
            if (m_stats.min == m_stats.max)
                reportConstant();
            else
                checkDeadSlices();
        }
        checkOutlier();
        return std::move(m_findings);
    }

private:
    void report(Severity severity, std::string check, std::string message, std::uint64_t position) {
        m_findings.push_back(
            {severity, std::move(check), m_entry.path, std::move(message), indexAt(m_tensor.shape(), position)});
    }
    std::string placeOf(std::uint64_t position) const { return formatIndex(indexAt(m_tensor.shape(), position)); }
    std::uint64_t positionOf(double value) const { return findInRange(m_tensor, value, value, m_progress).value_or(0); }
    std::string share(std::uint64_t count) const {
        return fmt::format("{} of {} {}", formatExactCount(count), counted(m_stats.count(), "value"),
                           count == 1 ? "is" : "are");
    }

    bool isVariance() const { return mentions(m_path, {"running_var", "moving_var"}); }
    /// Masks and an optimizer's moments are sparse and span many magnitudes by nature.
    bool isMask() const { return mentions(m_path, {"mask"}) && !mentions(m_path, {"weight"}); }
    bool isOptimizerState() const { return mentions(m_path, {"exp_avg", "moment", "square_avg", "velocity"}); }

    void checkFiniteness() {
        if (m_stats.nan != 0) {
            const std::uint64_t position = findNan(m_tensor, m_progress).value_or(0);
            report(Severity::Error, "nan",
                   fmt::format("{} NaN, the first at {}.", share(m_stats.nan), placeOf(position)), position);
        }
        if (m_stats.inf != 0) {
            const std::uint64_t position = findInfinity(m_tensor, m_progress).value_or(0);
            const bool isMeant = isMask() && !findInRange(m_tensor, INFINITY, INFINITY, m_progress);
            report(isMeant ? Severity::Note : Severity::Error, "inf",
                   fmt::format("{} infinite (Inf), the first at {}.{}", share(m_stats.inf), placeOf(position),
                               isMeant ? " That is usual in an attention mask." : ""),
                   position);
        }
    }

    void checkVariance() {
        if (!isVariance() || m_stats.min >= 0)
            return;
        const std::uint64_t position = positionOf(m_stats.min);
        report(Severity::Error, "negative_variance",
               fmt::format("The running variance is negative, down to {} at {}; its square root will be NaN.",
                           formatNumber(m_stats.min), placeOf(position)),
               position);
    }

    void checkHalfRange() {
        if (holdsExactly(DType::F16, m_tensor.dtype()))
            return;
        if (std::abs(m_largest) >= f16Overflow) {
            const std::uint64_t position = positionOf(m_largest);
            report(isMask() || isOptimizerState() ? Severity::Note : Severity::Warning, "f16_overflow",
                   fmt::format("The value {} at {} is too large for f16, which ends at 65504.", formatNumber(m_largest),
                               placeOf(position)),
                   position);
        }
        // A few tiny weights among ordinary ones lose nothing that matters.
        std::optional<std::uint64_t> position;
        if (m_largest != 0 && std::abs(m_largest) <= f16Underflow)
            position = positionOf(m_largest);
        else if (isVariance() && m_stats.min <= f16Underflow)
            position = findInRange(m_tensor, std::numeric_limits<double>::denorm_min(), f16Underflow, m_progress);
        if (position)
            report(isOptimizerState() ? Severity::Note : Severity::Warning, "f16_underflow",
                   fmt::format("The value {} at {} is too small for f16, where {} zero.",
                               m_tensor.elementText(*position), placeOf(*position),
                               isVariance() ? "this variance becomes" : "the whole tensor becomes"),
                   *position);
    }

    void reportConstant() {
        const std::string_view field = std::string_view(m_path).substr(m_path.rfind('.') + 1);
        const bool isZero = m_stats.max == 0;
        const bool isInitial = isZero ? mentions(field, {"bias", "beta", "mean"})
                                      : m_tensor.rank() == 1 && (m_stats.max == 1 || field == "alpha");
        report(isInitial || isMask() || isOptimizerState() ? Severity::Note : Severity::Warning,
               isZero ? "all_zero" : "constant",
               fmt::format("{} {} are {}{}.", isZero ? "All" : "The tensor is constant: all",
                           counted(m_stats.count(), "value"), isZero ? "zero" : m_tensor.elementText(0),
                           isInitial ? ", as they are before training" : ""),
               0);
    }

    void checkDeadSlices() {
        const Shape& shape = m_tensor.shape();
        if (shape.size() < 2 || isMask() || isOptimizerState())
            return;
        for (const std::size_t axis : {0, 1}) {
            const std::uint64_t sliceLength = m_stats.count() / shape[axis];
            if (sliceLength < 2 || m_stats.zeros < sliceLength)
                continue;
            const std::vector<double> norms = normsAlong(m_tensor, axis, m_progress);
            const std::uint64_t dead = std::ranges::count(norms, 0.0);
            if (dead == 0)
                continue;
            const std::uint64_t first = std::ranges::find(norms, 0.0) - norms.begin();
            const bool isPadding = axis == 0 && dead == 1 && shape.size() == 2 && mentions(m_path, {"emb"});
            const std::string_view noun = shape.size() > 2 ? "channel" : axis == 0 ? "row" : "column";
            report(isPadding ? Severity::Note : Severity::Warning, "dead_slices",
                   fmt::format("{} of {}{} {} dead (all zero), the first at index {}.{}", formatExactCount(dead),
                               counted(shape[axis], noun), shape.size() > 2 ? fmt::format(" along axis {}", axis) : "",
                               dead == 1 ? "is" : "are", first, isPadding ? " That is usual for a padding token." : ""),
                   first * rowMajorStrides(shape)[axis]);
        }
    }

    /// What nine in ten of the values that are not zero stay within, by a sample. Outliers do not move it.
    std::optional<double> typicalMagnitude() const {
        constexpr std::uint64_t runs = 64;
        constexpr std::uint64_t runLength = 61;
        const std::uint64_t count = m_stats.count();
        std::vector<double> sample(std::min(count, runs * runLength));
        Scratch scratch;
        if (sample.size() == count)
            m_tensor.readValues(0, sample, scratch);
        for (std::uint64_t run = 0; run < runs && sample.size() < count; ++run)
            m_tensor.readValues((count - runLength) * run / (runs - 1),
                                std::span(sample).subspan(run * runLength, runLength), scratch);
        m_tensor.verifyUnchanged();
        std::erase_if(sample, [](double value) { return value == 0 || !std::isfinite(value); });
        if (sample.size() < 12)
            return std::nullopt;
        const auto ninth = sample.begin() + (sample.size() - 1) * 9 / 10;
        std::ranges::nth_element(sample, ninth, {}, [](double value) { return std::abs(value); });
        return std::abs(*ninth);
    }

    void checkOutlier() {
        const double meanMagnitude = m_stats.absSum / static_cast<double>(m_stats.finite);
        if (!(std::abs(m_largest) > 8 * meanMagnitude) || isVariance() || isMask() || isOptimizerState())
            return;
        const std::optional<double> typical = typicalMagnitude();
        if (!typical || std::abs(m_largest) <= outlierFactor * *typical)
            return;
        const std::uint64_t position = positionOf(m_largest);
        report(Severity::Warning, "outlier",
               fmt::format("The value {} at {} is an extreme outlier: nine in ten lie within about ±{}.",
                           formatNumber(m_largest), placeOf(position), formatNumber(*typical)),
               position);
    }

    const ParamEntry& m_entry;
    const Tensor& m_tensor;
    const Statistics& m_stats;
    Progress& m_progress;
    std::string m_path;  ///< In lower case.
    double m_largest;    ///< The finite value of the greatest magnitude.
    std::vector<Finding> m_findings;
};

bool areTied(const ParamEntry& a, const ParamEntry& b) {
    const Bytes storage = a.tensor().source()->storage();
    return (a.id() && a.id() == b.id()) ||
           (!storage.empty() && storage.data() == b.tensor().source()->storage().data());
}

void addDuplicates(const std::vector<ParamEntry>& entries, std::span<const std::optional<Statistics>> statistics,
                   std::vector<std::vector<Finding>>& findings, Progress& progress) {
    // Equal tensors have equal statistics, so only those that share theirs are read.
    std::map<std::tuple<double, double, double, DType, Shape>, std::vector<std::size_t>> alike;
    for (std::size_t position = 0; position < entries.size(); ++position) {
        const Tensor& tensor = entries[position].tensor();
        if (const auto& stats = statistics[position];
            stats && tensor.kind() == Kind::Float && stats->finite >= 4 && stats->min != stats->max)
            alike[{stats->absSum, stats->min, stats->max, tensor.dtype(), tensor.shape()}].push_back(position);
    }
    for (const auto& [key, positions] : alike) {
        if (positions.size() < 2)
            continue;
        std::vector<std::uint64_t> prints(positions.size());
        parallelFor(positions.size(), [&, &group = positions](std::size_t index, unsigned) {
            prints[index] = fingerprintOf(entries[group[index]].tensor(), progress);
        });
        std::unordered_map<std::uint64_t, const ParamEntry*> originals;
        for (std::size_t index = 0; index < positions.size(); ++index) {
            const ParamEntry& entry = entries[positions[index]];
            const ParamEntry& original = *originals.try_emplace(prints[index], &entry).first->second;
            if (&original == &entry)
                continue;
            const bool isTied = areTied(original, entry);
            findings[positions[index]].push_back({isTied ? Severity::Note : Severity::Warning, "duplicate", entry.path,
                                                  fmt::format("This is a duplicate of {}{}.", original.path,
                                                              isTied ? ", to which it is tied" : ", value for value"),
                                                  Shape(entry.tensor().rank())});
        }
    }
}

void addGraphFindings(const Graph& graph, std::vector<Finding>& findings, Progress& progress) {
    for (const GraphFinding& found : inferTypes(graph, {}, progress).findings) {
        const Severity lesser = found.check == "unknown_operator" ? Severity::Note : Severity::Warning;
        findings.push_back(
            {.severity = found.isError ? Severity::Error : lesser, .check = found.check, .message = found.text()});
    }
}

}  // namespace

std::string_view nameOf(Severity severity) {
    return severity == Severity::Error ? "error" : severity == Severity::Warning ? "warning" : "note";
}

std::vector<Finding> checkHealth(const Model& model, Progress& progress) {
    const ParamMap params(model);
    return checkHealth(model, params, statisticsOf(params, progress), progress);
}

std::vector<Finding> checkHealth(const Model& model, const ParamMap& params,
                                 std::span<const std::optional<Statistics>> statistics, Progress& progress) {
    progress.begin("Checking the values");
    const std::vector<ParamEntry>& entries = params.entries();
    std::vector<std::vector<Finding>> byTensor(entries.size());
    parallelFor(entries.size(), [&](std::size_t position, unsigned) {
        progress.checkCancelled();
        const ParamEntry& entry = entries[position];
        if (!statistics[position])
            byTensor[position].push_back(
                {Severity::Warning, "no_values", entry.path,
                 fmt::format("The values of this {} tensor are not available, so they were not checked.",
                             entry.tensor().typeName())});
        else if (entry.kind() == Kind::Float)
            byTensor[position] = TensorCheck(entry, *statistics[position], progress).run();
    });
    addDuplicates(entries, statistics, byTensor, progress);

    std::vector<Finding> findings;
    findings.reserve(model.warnings.size());
    for (const std::string& warning : model.warnings)
        findings.push_back({.severity = Severity::Warning, .check = "file", .message = warning});
    if (model.graph)
        addGraphFindings(*model.graph, findings, progress);
    for (std::vector<Finding>& ofTensor : byTensor)
        std::ranges::move(ofTensor, std::back_inserter(findings));
    std::ranges::stable_sort(findings, {}, &Finding::severity);
    return findings;
}

std::size_t countOf(std::span<const Finding> findings, Severity severity) {
    return std::ranges::count(findings, severity, &Finding::severity);
}

}  // namespace ember
