// Statistics and differences against a plain reference, on every SIMD target of the machine.
#include "core/analysis/statistics/statistics.h"

#include "core/analysis/diff/difference.h"
#include "core/analysis/statistics/sweep.h"
#include "core/base/parallel.h"
#include "core/base/platform/mapped_file.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

#include <hwy/targets.h>

#include <cmath>
#include <random>

using namespace ember;
using namespace ember::test;
using Values = std::vector<double>;
using Wide = long double;

Q_DECLARE_METATYPE(DType)

namespace {

constexpr std::uint64_t small = 20'011;
constexpr std::uint64_t large = singlePrecisionFrom + 77;

Values noise(std::uint64_t count, double mean, double spread, unsigned seed = 1) {
    std::minstd_rand random(seed);
    Values values(count);
    for (double& value : values)
        value = mean + spread * (static_cast<double>(random()) / std::minstd_rand::max() * 2 - 1);
    return values;
}

/// At an odd address, as in a MessagePack record.
Tensor unaligned(DType dtype, const Values& values) {
    std::vector<std::byte> bytes(1 + values.size() * sizeOf(dtype));
    convertElements(DType::F64, std::as_bytes(std::span(values)), dtype, bytes.data() + 1);
    const std::size_t size = bytes.size() - 1;
    return {dtype, {values.size()}, Bytes::owning(std::move(bytes)).slice(1, size)};
}

template <typename Integer>
Tensor integers(DType dtype, const std::vector<Integer>& values) {
    return {dtype, {values.size()}, Bytes::copyOf(std::as_bytes(std::span(values)))};
}

Statistics referenceStatistics(const Values& values) {
    Statistics stats{.min = INFINITY, .max = -INFINITY};
    Wide sum = 0, absSum = 0, squares = 0, deviations = 0;
    for (const double value : values) {
        ++(std::isnan(value) ? stats.nan : std::isinf(value) ? stats.inf : stats.finite);
        if (!std::isfinite(value))
            continue;
        stats.zeros += value == 0;
        stats.min = std::min(stats.min, value);
        stats.max = std::max(stats.max, value);
        sum += value;
        absSum += std::abs(value);
        squares += Wide{value} * value;
    }
    const Wide mean = sum / stats.finite;
    for (const double value : values)
        deviations += std::isfinite(value) ? (value - mean) * (value - mean) : 0;
    stats.mean = mean;
    stats.std = std::sqrt(deviations / stats.finite);
    stats.sum = sum;
    stats.absSum = absSum;
    stats.norm = std::sqrt(squares);
    return stats;
}

Difference referenceDifference(const Values& a, const Values& b, Tolerance tolerance) {
    Difference result;
    Wide aa = 0, bb = 0, ab = 0, dd = 0, finite = 0;
    for (std::size_t index = 0; index < a.size(); ++index) {
        const double x = a[index], y = b[index];
        if (!std::isfinite(x) || !std::isfinite(y)) {
            result.nonFinite += x != y && !(std::isnan(x) && std::isnan(y));
            continue;
        }
        result.changed += std::abs(y - x) > tolerance.absolute + tolerance.relative * std::abs(x);
        result.maxAbs = std::max(result.maxAbs, std::abs(y - x));
        aa += Wide{x} * x;
        bb += Wide{y} * y;
        ab += Wide{x} * y;
        dd += Wide{y - x} * (y - x);
        ++finite;
    }
    result.changed += result.nonFinite;
    result.rms = std::sqrt(dd / finite);
    result.relL2 = std::sqrt(dd / aa);
    result.cosine = ab / std::sqrt(aa * bb);
    return result;
}

/// One block of values over and over, so that a billion elements need no memory.
class Repeating final : public ElementSource {
public:
    static constexpr std::uint64_t period = 1 << 18;

    explicit Repeating(Bytes block) : m_block(std::move(block)) {}
    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& /*scratch*/) const override {
        return m_block.slice(first % period * 4, count * 4).span();
    }
    void verifyUnchanged() const override {}

private:
    Bytes m_block;
};

}  // namespace

#define QVERIFY_NEAR(actual, expected, allowed)                                                                        \
    QVERIFY2(std::abs((actual) - (expected)) <= (allowed),                                                             \
             qPrintable(QString::asprintf(#actual " is %.17g, not %.17g", double(actual), double(expected))))

class StatisticsTest : public QObject {
    Q_OBJECT

    Progress m_progress;

    static void addCases() {
        QTest::addColumn<DType>("dtype");
        QTest::addColumn<std::uint64_t>("count");
        QTest::addColumn<double>("mean");
        QTest::addColumn<double>("spread");
        const auto add = [](DType dtype, std::uint64_t count, double mean, double spread) {
            QTest::addRow("%s, %d of %g ± %g", std::string(nameOf(dtype)).c_str(), int(count), mean, spread)
                << dtype << count << mean << spread;
        };
        for (const DType dtype : allDTypes())
            add(dtype, small, 3, 9);
        for (const DType dtype : {DType::F32, DType::F16, DType::BF16}) {
            add(dtype, large, 0, 1);
            add(dtype, large, 2, 1.9);
            add(dtype, large, -2, 1.9);
        }
        add(DType::F32, 7, 0, 1);
        add(DType::F32, large, 1e6, 1);
        add(DType::F32, large, 0, 1e30);
        add(DType::F32, large, 0, 1e-30);
        add(DType::F64, small, 1e9, 1);
        add(DType::F64, small, 0, 1e200);
        add(DType::F64, small, 0, 1e-200);
    }

private slots:
    void cleanup() {
        hwy::SetSupportedTargetsForTest(0);
        setThreadCount(0);
    }

    void figuresMatchTheReference_data() { addCases(); }
    void figuresMatchTheReference() {
        QFETCH(DType, dtype);
        QFETCH(std::uint64_t, count);
        QFETCH(double, mean);
        QFETCH(double, spread);
        Values before = noise(count, mean, spread);
        Values after = noise(count, 0, spread / 4, 2);
        for (std::size_t index = 0; index < count; ++index)
            after[index] = before[index] + (index % 3 == 0 ? 0 : after[index]);
        before[count / 2] = after[count / 2] = before[1] = after[1] = before[2] = NAN;
        before[3] = after[3] = after[4] = -INFINITY;
        if (mean < 10) {
            before[count / 3 + 3] = before[count - 1] = 0;
            before[count * 3 / 4] = -0.0;
        }
        if (kindOf(dtype) == Kind::Int)
            before[3] = after[3] = after[4] = 0;
        const Tensor a = unaligned(dtype, before);
        const Tensor b = unaligned(dtype, after);
        const Values inA = valuesOf(a), inB = valuesOf(b);
        const Statistics expected = referenceStatistics(inA);
        const std::vector<Tolerance> tolerances{{}, {spread / 11, 0.013}, {spread * 100, 0}};
        std::vector<Difference> differences;
        differences.reserve(tolerances.size());
        for (const Tolerance tolerance : tolerances)
            differences.push_back(referenceDifference(inA, inB, tolerance));
        const double error = count < singlePrecisionFrom ? 1e-9 : 1e-6;

        for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
            hwy::SetSupportedTargetsForTest(target);
            const Statistics stats = statisticsOf(a, m_progress);
            QCOMPARE(stats.finite, expected.finite);
            QCOMPARE(stats.nan, expected.nan);
            QCOMPARE(stats.inf, expected.inf);
            QCOMPARE(stats.zeros, expected.zeros);
            QVERIFY_NEAR(stats.min, expected.min, 0);
            QVERIFY_NEAR(stats.max, expected.max, 0);
            QVERIFY_NEAR(stats.mean, expected.mean, error * expected.std + 1e-15 * std::abs(expected.mean));
            QVERIFY_NEAR(stats.std, expected.std, error * expected.std);
            QVERIFY_NEAR(stats.sum, expected.sum, error * expected.absSum / 10);
            QVERIFY_NEAR(stats.absSum, expected.absSum, error * expected.absSum);
            QVERIFY_NEAR(stats.norm, expected.norm, error * expected.norm);

            for (std::size_t index = 0; index < tolerances.size(); ++index) {
                const Difference found = differenceOf(a, b, tolerances[index], m_progress);
                const Difference& right = differences[index];
                QCOMPARE(found.changed, right.changed);
                QCOMPARE(found.nonFinite, right.nonFinite);
                QVERIFY_NEAR(found.maxAbs, right.maxAbs, error * right.maxAbs);
                QVERIFY_NEAR(found.rms, right.rms, error * right.rms);
                QVERIFY_NEAR(found.relL2, right.relL2, error * right.relL2);
                QVERIFY_NEAR(found.cosine, right.cosine, error);
            }
        }
    }

    void aBillionElementsStayAccurate() {
#ifdef __SANITIZE_THREAD__
        QSKIP("this takes too long under ThreadSanitizer");
#endif
        for (const double mean : {0.5, 1e4}) {
            const Tensor block = tensorOf(DType::F32, {Repeating::period}, noise(Repeating::period, mean, 1));
            const Tensor all(DType::F32, {4096, Repeating::period},
                             std::make_shared<Repeating>(block.contiguous(m_progress)));
            const Statistics expected = referenceStatistics(valuesOf(block));
            const Statistics stats = statisticsOf(all, m_progress);
            QCOMPARE(stats.finite, std::uint64_t{1} << 30);
            QVERIFY_NEAR(stats.mean, expected.mean, 1e-7 * expected.std);
            QVERIFY_NEAR(stats.std, expected.std, 1e-7 * expected.std);
        }
    }

    void constantsAndEmptinessAreExact() {
        const Statistics constant = statisticsOf(tensorOf(DType::F32, {large}, Values(large, 0.1)), m_progress);
        QVERIFY_NEAR(constant.mean, double{0.1F}, 0);
        QVERIFY_NEAR(constant.std, 0, 0);
        const Statistics none = statisticsOf(tensorOf(DType::F16, {2}, {NAN, INFINITY}), m_progress);
        QCOMPARE(none.count(), 2U);
        QVERIFY(std::isnan(none.min) && std::isnan(none.sum));
        QCOMPARE(statisticsOf(Tensor(), m_progress).count(), 0U);
    }

    void manyTensorsGiveOneResultOnAnyNumberOfThreads() {
        const Tensor row = tensorOf(DType::F32, {5000}, noise(5000, 0, 1));
        std::vector<Tensor> tensors{strided(row, {1500, 5000}, {0, 1}, 0), Tensor(DType::F32, {3}, nullptr), Tensor()};
        for (std::uint64_t length = 1; length < 400; ++length)
            tensors.push_back(counting({length}));
        setThreadCount(1);
        const auto alone = statisticsOf(tensors, m_progress);
        setThreadCount(5);
        std::atomic<std::size_t> told = 0;
        const auto together = statisticsOf(tensors, m_progress, [&](std::size_t, const Statistics&) { ++told; });
        QCOMPARE(told.load(), tensors.size() - 1);
        QCOMPARE(*m_progress.fraction(), 1.0);
        QVERIFY(!together[1]);
        QCOMPARE(together[0]->finite, 7'500'000U);
        QVERIFY_NEAR(together[0]->std, alone[0]->std, 0);
        for (std::uint64_t length = 1; length < 400; ++length)
            QCOMPARE(together[length + 2]->sum, length * (length - 1) / 2.0);
    }

    void cancellationAndAChangedFileFail() {
        Progress cancelled;
        cancelled.cancel();
        QCOMPARE(attempt([&] { statisticsOf(counting({3}), cancelled); }).error().code, ErrorCode::Cancelled);
        const TempFolder folder;
        const Tensor mapped(DType::U8, {20'000}, mapFile(folder.write("bytes", std::string(20'000, 'x'))));
        std::filesystem::resize_file(folder / "bytes", 10);
        QCOMPARE(attempt([&] { statisticsOf(mapped, m_progress); }).error().code, ErrorCode::FileChanged);
        QCOMPARE(attempt([&] { differenceOf(mapped, mapped, {}, m_progress); }).error().code, ErrorCode::FileChanged);
    }

    void longIntegersCompareExactly() {
        const Tensor a = integers<std::int64_t>(DType::I64, {INT64_MAX - 1, INT64_MIN, 5});
        const Tensor b = integers<std::int64_t>(DType::I64, {INT64_MAX, INT64_MIN, 5});
        const Difference difference = differenceOf(a, b, {}, m_progress);
        QCOMPARE(difference.changed, 1U);
        QCOMPARE(difference.maxAbs, 1.0);
        QCOMPARE(valuesOf(subtracted(a, b)), (Values{1, 0, 0}));
        QCOMPARE(largestChanges(a, b, 5, {}, m_progress).size(), 1U);
        const Tensor odd = integers<std::uint64_t>(DType::U64, {(1ULL << 53) + 1});
        QCOMPARE(differenceOf(odd, cast(odd, DType::F64), {}, m_progress).changed, 1U);
    }

    void roundingIsToldFromChange() {
        Values values = noise(small, 0, 1);
        values[0] = NAN;
        values[1] = 1e-12;
        const Tensor full = tensorOf(DType::F32, {small}, values);
        const Tensor half = cast(full, DType::F16);
        const auto isRounding = [&](const Tensor& a, const Tensor& b) {
            return differenceOf(a, b, {}, m_progress).roundingOnly;
        };
        QVERIFY(isRounding(full, half));
        QVERIFY(isRounding(cast(full, DType::BF16), full));
        QVERIFY(isRounding(half, cast(full, DType::BF16)));
        QVERIFY(!isRounding(half, cast(half, DType::F32)));
        values[9] *= 1.02;
        QVERIFY(!isRounding(full, tensorOf(DType::F16, {small}, values)));
        QVERIFY(!isRounding(half, tensorOf(DType::BF16, {small}, values)));
        const Tensor overflowing = tensorOf(DType::F32, {2}, {0.1, 70000});
        QVERIFY(!isRounding(overflowing, cast(overflowing, DType::F16)));
    }

    void changesAreListedLargestFirst() {
        const Tensor a = counting({200, 200});
        Values values = valuesOf(a);
        values[5] += 1;
        values[17'000] -= 8;
        values[20'000] += 8;
        values[39'999] = NAN;
        const Tensor b = tensorOf(DType::F32, {200, 200}, values);
        Shape positions;
        for (const ElementChange& change : largestChanges(a, b, 3, {}, m_progress))
            positions.push_back(change.position);
        QCOMPARE(positions, (Shape{39'999, 17'000, 20'000}));
        QCOMPARE(largestChanges(a, b, 9, {.absolute = 1}, m_progress).size(), 3U);

        // Both sides are computed here, so they compete for the scratch.
        const Values delta = valuesOf(subtracted(cast(a, DType::F64), cast(b, DType::F64)));
        QCOMPARE(delta[17'000], -8.0);
        QVERIFY(std::isnan(delta.back()));
        QCOMPARE(std::ranges::count(delta, 0.0), 39'996);
    }

    void histogramsNormsAndSearches() {
        const Tensor tensor = tensorOf(DType::F32, {2, 2, 2}, {0, 3, NAN, 4, -5, INFINITY, 1, 12});
        const Histogram histogram = histogramOf(tensor, 0, 4, 4, m_progress);
        QCOMPARE(histogram.counts, (Shape{1, 1, 0, 2}));
        QCOMPARE(histogram.below, 1U);
        QCOMPARE(histogram.above, 1U);
        QCOMPARE(histogramOf(tensor, 3, 3, 3, m_progress).counts, (Shape{0, 1, 0}));
        QCOMPARE(histogramOf(tensor, -1e308, 1e308, 1, m_progress).counts, (Shape{6}));

        QCOMPARE(normsAlong(tensor, 0, m_progress), (Values{5, std::sqrt(170.0)}));
        QCOMPARE(normsAlong(tensor, 1, m_progress), (Values{std::sqrt(34.0), std::sqrt(161.0)}));
        QCOMPARE(normsAlong(tensor, 2, m_progress), (Values{std::sqrt(26.0), 13}));

        QCOMPARE(findNan(tensor, m_progress), 2U);
        QVERIFY(!findNan(tensor, m_progress, 3));
        QCOMPARE(findInfinity(tensor, m_progress), 5U);
        QCOMPARE(findInRange(counting({50'000}), 100, 1e9, m_progress, 40'000), 40'000U);
    }
};

QTEST_GUILESS_MAIN(StatisticsTest)
#include "statistics_test.moc"
