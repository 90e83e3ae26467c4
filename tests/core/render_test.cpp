// Flat views of tensors, their reduction to pictures, and the colours.
#include "core/render/diff_wording.h"
#include "core/render/distribution.h"
#include "core/render/html.h"
#include "core/render/raster.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

#include <cmath>
#include <random>

using namespace ember;
using namespace ember::test;

namespace {

std::vector<double> noise(std::size_t count, unsigned seed) {
    std::mt19937 random(seed);
    std::normal_distribution<float> normal;
    std::vector<double> values(count);
    std::ranges::generate(values, [&] { return normal(random); });
    return values;
}

/// The reduction of one block, written as plainly as can be.
double plainReduction(const std::vector<double>& values, std::uint64_t columns, const Region& region, Cell block) {
    double kept = 0;
    for (std::uint64_t row = block.row * region.block.row; row < (block.row + 1) * region.block.row; ++row) {
        for (std::uint64_t step = 0; step < region.block.column; ++step) {
            const std::uint64_t column = block.column * region.block.column + step;
            if (row >= region.size.row || column >= region.size.column)
                continue;
            const double value = values[(region.first.row + row) * columns + region.first.column + column];
            if (std::isnan(value))
                return value;
            kept = std::abs(value) > std::abs(kept) ? value : kept;
        }
    }
    return kept;
}

}  // namespace

class RenderTest : public QObject {
    Q_OBJECT

    Progress m_progress;

private slots:
    void laysAnyRankFlat_data() {
        QTest::addColumn<Shape>("shape");
        QTest::addColumn<Shape>("plane");
        QTest::addColumn<bool>("tiles");
        QTest::newRow("scalar") << Shape{} << Shape{1, 1} << false;
        QTest::newRow("vector") << Shape{5} << Shape{1, 5} << false;
        QTest::newRow("matrix") << Shape{4, 6} << Shape{4, 6} << false;
        QTest::newRow("column") << Shape{7, 1} << Shape{1, 7} << false;
        QTest::newRow("kernels, a filter a row") << Shape{16, 8, 3, 3} << Shape{48, 24} << true;
        QTest::newRow("kernels of one channel") << Shape{12, 1, 3, 3} << Shape{9, 12} << true;
        QTest::newRow("pointwise kernels") << Shape{6, 4, 1, 1} << Shape{6, 4} << false;
        QTest::newRow("1-d kernels") << Shape{6, 4, 5} << Shape{6, 20} << true;
        QTest::newRow("3-d kernels") << Shape{4, 2, 3, 3, 3} << Shape{12, 18} << true;
        QTest::newRow("stack of matrices") << Shape{3, 40, 50} << Shape{40, 50} << false;
    }
    void laysAnyRankFlat() {
        QFETCH(Shape, shape);
        QFETCH(Shape, plane);
        QFETCH(bool, tiles);
        const Plane flat(counting(shape), defaultLayout(shape));
        QCOMPARE(formatShape(flat.matrix().shape()), formatShape(plane));
        QCOMPARE(flat.layout().tiles, tiles);
        // Each element of a counting tensor is its own position.
        const std::vector<double> values = valuesOf(flat.matrix());
        for (std::uint64_t place = 0; place < values.size(); ++place) {
            const Cell cell{place / flat.columns(), place % flat.columns()};
            QCOMPARE(static_cast<double>(flat.positionOf(cell)), values[place]);
            QVERIFY(flat.cellOf(flat.indexOf(cell)) == cell);
        }
    }

    void tilesKeepEachKernelTogether() {
        const Plane plane(counting({2, 2, 2, 2}), {.tiles = true});
        QCOMPARE(valuesOf(plane.matrix()), (std::vector<double>{0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15}));
    }

    void slicesAlongAnyTwoAxes() {
        const Plane plane(counting({2, 3, 4}), {.rowAxis = 2, .columnAxis = 0, .slice = {1, 2, 3}});
        QCOMPARE(valuesOf(plane.matrix()), (std::vector<double>{8, 20, 9, 21, 10, 22, 11, 23}));
        QVERIFY((plane.cellOf({1, 2, 3}) == Cell{3, 1}));
        QVERIFY(!plane.cellOf({1, 1, 3}));
        QVERIFY(!attempt([] { Plane(counting({2, 3}), {.rowAxis = 1, .columnAxis = 1, .slice = {0, 0}}); }));
    }

    void readsTypedIndices() {
        for (const char* text : {"3, 17", "[3,17]", " (3 17) "})
            QCOMPARE(formatIndex(parseCellIndex(text, {4, 18})), std::string("[3, 17]"));
        for (const char* text : {"4, 17", "3", "3, 17, 0", "-1, 2", "a, b", ""})
            QVERIFY_CONTAINS(attempt([&] { return parseCellIndex(text, {4, 18}); }).error().message(), "up to [3, 17]");
    }

    void reductionEqualsThePlainOne() {
        std::mt19937 random(7);
        const auto upTo = [&](std::uint64_t most) { return 1 + random() % most; };
        for (unsigned round = 0; round < 40; ++round) {
            // Some are wider than the stripe that one thread takes.
            const Cell size = round % 8 == 0 ? Cell{upTo(3), 20'000} : Cell{upTo(90), upTo(90)};
            std::vector<double> values = noise(size.row * size.column, round);
            for (const double odd : {NAN, INFINITY, 1e6F, NAN})
                values[random() % values.size()] = odd;
            Region region{round % 3 == 0 ? Cell{} : Cell{upTo(size.row) - 1, upTo(size.column) - 1}};
            region.size = {size.row - region.first.row, size.column - region.first.column};
            region.block = {upTo(9), round == 24 ? 9000 : upTo(9)};
            const Tensor matrix = tensorOf(round % 2 == 0 ? DType::F32 : DType::F64, {size.row, size.column}, values);
            const Raster raster = rasterise(matrix, region, 0, m_progress);
            for (std::size_t place = 0; place < raster.values.size(); ++place)
                QCOMPARE(raster.values[place],
                         plainReduction(values, size.column, region, {place / region.width(), place % region.width()}));
        }
    }

    void aDeadValueShowsAmongPositiveOnes() {
        const Tensor matrix = tensorOf(DType::F32, {2, 2}, {1.1, 0.9, 0, 1});
        const double centre = distributionOf(matrix, m_progress).centre();
        QCOMPARE(rasterise(matrix, wholeRegion(matrix, 1, 1), centre, m_progress).values, std::vector<double>{0});
    }

    void aHugeDoubleIsNoInfinity() {
        const Tensor matrix = tensorOf(DType::F64, {1, 2}, {-1e308, 1.5e308});
        QCOMPARE(rasterise(matrix, wholeRegion(matrix, 1, 1), 0, m_progress).values, std::vector<double>{1.5e308});
        const ColourScale scale = scaleFor({-1e308, 1.5e308});
        QCOMPARE(scale.colourOf(1.5e308), scale.colourAt(1));
        QCOMPARE(scale.colourOf(0), scale.colourAt(0.5));
    }

    void marksOnlyWhatIsRare() {
        Raster raster{.values = noise(10'000, 1)};
        QVERIFY(standouts(raster, 0, 4).empty());
        raster.values[17] = NAN;
        raster.values[900] = -40;
        QVERIFY((standouts(raster, 0, 4) == std::vector<std::size_t>{17, 900}));
        std::fill_n(raster.values.begin(), 5, INFINITY);
        QVERIFY((standouts(raster, 0, 4) == std::vector<std::size_t>{900}));
    }

    void coloursAreEvenInLightness() {
        for (const bool dark : {false, true}) {
            for (const ColourMap map : {ColourMap::Diverging, ColourMap::Ember, ColourMap::Grey}) {
                const ColourScale scale{map, {-1, 1}, dark};
                const auto lightness = [&](double value) { return lightnessOf(scale.colourOf(value)); };
                for (const double end : {-1.0, 1.0}) {
                    for (int step = 1; step < 10; ++step)
                        QVERIFY(std::abs(lightness(end * step / 10) -
                                         std::lerp(lightness(0), lightness(end), step / 10.0)) < 0.02);
                    QVERIFY(std::abs(lightness(end) - lightness(0)) > 0.35);
                }
                QCOMPARE(scale.colourOf(NAN), nanColour);
                QCOMPARE(scale.colourOf(-INFINITY), infinityColour);
                QCOMPARE(scale.colourOf(7), scale.colourOf(1));
            }
        }
    }

    void fitsTheBulkDespiteAFarOutlier() {
        std::vector<double> values = noise(100'000, 2);
        values[5] = 1e30;
        const Tensor tensor = tensorOf(DType::F32, {values.size()}, values);
        const ValueRange bulk = bulkOf(tensor, distributionOf(tensor, m_progress).range(), m_progress);
        // The middle 99% of a normal distribution lies within 2.576.
        QVERIFY2(std::abs(bulk.low + 2.576) < 0.15 && std::abs(bulk.high - 2.576) < 0.15,
                 qPrintable(QString("%1 %2").arg(bulk.low).arg(bulk.high)));
    }

    void aNearlyConstantTensorKeepsItsWholeRange() {
        std::vector<double> values(1000, 0);
        values[3] = 5;
        const ValueRange bulk = bulkOf(tensorOf(DType::F32, {1000}, values), {0, 5}, m_progress);
        QVERIFY((bulk == ValueRange{0, 5}));
    }

    void integersGetWholeBins() {
        const Histogram histogram = distributionOf(tensorOf(DType::I8, {5}, {-1, 0, 0, 2, 2}), m_progress).histogram;
        QVERIFY((histogram.counts == std::vector<std::uint64_t>{1, 2, 0, 2}));
        QCOMPARE(histogram.low, -1.5);
    }

    void densityCountsFinitePairs() {
        const Tensor a = tensorOf(DType::F32, {5}, {0, 0, 4, NAN, 4});
        const Tensor b = tensorOf(DType::F16, {5}, {0, 4, 4, 1, 3});
        QVERIFY((densityOf(a, b, {0, 4}, 2, m_progress).counts == std::vector<std::uint64_t>{1, 0, 1, 2}));
    }

    void aThinnedTraceKeepsItsExtremes() {
        const Trace trace = traceOf(tensorOf(DType::F32, {7}, {1, 9, -3, 2, NAN, 5, INFINITY}), 2, m_progress);
        QCOMPARE(trace.positions, (std::vector<double>{1, 2, 5}));
        QCOMPARE(trace.values, (std::vector<double>{9, -3, 5}));
        QCOMPARE(trace.broken, std::vector<double>{4});
    }

    void wordsFiguresAndNames() {
        QCOMPARE(formatPercent(0.125), std::string("12.5%"));
        QCOMPARE(formatPercent(0.99999), std::string(">99.9%"));
        QCOMPARE(formatPercent(12), std::string("1200%"));
        QCOMPARE(distinctNames("/r/model-9.mpk", "/r/model-10.mpk").second, std::string("model-10.mpk"));
        QCOMPARE(distinctNames("/r/one/model.mpk", "/r/two/model.mpk").first, std::string("one/model.mpk"));
        QCOMPARE(distinctNames("/r/model.mpk", "/r/model.mpk").first, std::string("model.mpk"));
        QCOMPARE(escapeMarkup("<a href='x'>&"), std::string("&lt;a href=&#39;x&#39;&gt;&amp;"));
        for (const QByteArray bytes : {"a", "ab", "abc", "\xff\xfe\x80\x01"})
            QCOMPARE(pngAddress(bytes.toStdString()), "data:image/png;base64," + bytes.toBase64().toStdString());
    }
};

QTEST_GUILESS_MAIN(RenderTest)
#include "render_test.moc"
