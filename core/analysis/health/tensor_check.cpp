#include "core/analysis/health/tensor_check.h"

#include "core/base/text.h"
#include "core/tensor/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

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
    TensorCheck(const CheckedTensor& entry, const Statistics& statistics, Progress& progress)
        : m_entry(entry), m_tensor(entry.tensor), m_stats(statistics), m_progress(progress),
          m_path(toLowerAscii(entry.path)), m_largest(-m_stats.min > m_stats.max ? m_stats.min : m_stats.max) {}

    Diagnostics run() {
        checkFiniteness();
        if (m_entry.role != TensorRole::Weight && m_entry.role != TensorRole::Statistic)
            return std::move(m_findings);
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
        m_findings.push_back({.severity = severity,
                              .message = std::move(message),
                              .path = m_entry.path,
                              .check = std::move(check),
                              .cell = indexAt(m_tensor.shape(), position)});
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
        if (m_stats.inf != 0 && !m_entry.mayBeInfinite) {
            const std::uint64_t position = findInfinity(m_tensor, m_progress).value_or(0);
            // An observer of quantisation starts with the widest bounds.
            const bool isBound = mentions(m_path, {"min_val", "max_val"});
            const bool isMeant = m_entry.role == TensorRole::Buffer &&
                                 (isBound || !findInRange(m_tensor, INFINITY, INFINITY, m_progress));
            report(isMeant ? Severity::Note : Severity::Error, "inf",
                   fmt::format("{} infinite (Inf), the first at {}.{}", share(m_stats.inf), placeOf(position),
                               isMeant ? " That is usual in a mask or a bound." : ""),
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
        // A Constant node under an exporter's own name is a part of the forward pass, and was never trained.
        const bool isLiteral = mentions(m_path, {"/constant"});
        report(isInitial || isLiteral || isMask() || isOptimizerState() ? Severity::Note : Severity::Warning,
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

    const CheckedTensor& m_entry;
    const Tensor& m_tensor;
    const Statistics& m_stats;
    Progress& m_progress;
    std::string m_path;  ///< In lower case.
    double m_largest;    ///< The finite value of the greatest magnitude.
    Diagnostics m_findings;
};

/// The real and imaginary parts of a complex tensor, along one more axis.
std::optional<Tensor> partsOf(const Tensor& tensor) {
    const std::string_view type = tensor.typeName();
    const bool isDouble = type == "c128" || type == "complex128";
    const DType part = isDouble ? DType::F64 : DType::F32;
    if ((!isDouble && type != "c64" && type != "complex64") ||
        tensor.storedSize() != tensor.elementCount() * 2 * sizeOf(part))
        return std::nullopt;
    Shape shape = tensor.shape();
    shape.push_back(2);
    return Tensor(part, std::move(shape), tensor.encoding()->stored);
}

}  // namespace

Diagnostics checkValues(const CheckedTensor& checked, const Statistics& statistics, Progress& progress) {
    return TensorCheck(checked, statistics, progress).run();
}

Diagnostics checkUndecoded(const CheckedTensor& checked, Progress& progress) {
    const Tensor& tensor = checked.tensor;
    if (tensor.encoding())
        tensor.encoding()->stored.verifyUnchanged();
    if (const std::optional<Tensor> parts = tensor.encoding() ? partsOf(tensor) : std::nullopt) {
        Diagnostics findings =
            checkValues({checked.path, *parts, TensorRole::Setting}, statisticsOf(*parts, progress), progress);
        for (Diagnostic& finding : findings)
            finding.cell = Shape(tensor.rank());
        return findings;
    }
    // Text and times have no value that would be wrong.
    if (tensor.elementCount() == 0 || tensor.typeName() == "string" || tensor.typeName() == "time")
        return {};
    return {{.severity = Severity::Error,
             .message = fmt::format("The values of this {} tensor could not be checked{}.", tensor.typeName(),
                                    tensor.encoding() ? ": " + tensor.encoding()->description : ""),
             .path = checked.path,
             .check = "no_values"}};
}

}  // namespace ember
