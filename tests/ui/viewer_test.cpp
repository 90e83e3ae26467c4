#include "core/tensor/views.h"
#include "tests/ui/driver.h"
#include "ui/common/widgets.h"
#include "ui/compare/compare_page.h"
#include "ui/tensor/heatmap.h"
#include "ui/tensor/tensor_page.h"
#include "ui/tensor/value_table.h"
#include "ui/workspace/workspace.h"

#include <QClipboard>
#include <QSlider>
#include <QTableView>

#include <cmath>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;

namespace {

void view(Driver& app, const Tensor& tensor) {
    save(modelOf({{"values", tensor}}), app.folder / "one.safetensors");
    app.open(app.folder / "one.safetensors");
    app.clickRow({"values"});
    app.window.currentWorkspace()->showPage("viewer");
    Driver::settle();
}

void press(const Driver& app, const char* name) {
    QTest::mouseClick(&app.visible<QAbstractButton>(name), Qt::LeftButton);
    Driver::settle();
}

void enter(const Driver& app, const char* name, const QString& text) {
    app.type(name, text);
    QTest::keyClick(&app.visible<QLineEdit>(name), Qt::Key_Return);
    Driver::settle();
}

std::string textOf(const Driver& app, const char* name) {
    return dynamic_cast<ElidedLabel&>(app.visible<QLabel>(name)).fullText().toStdString();
}

bool hasColour(QWidget& widget, Rgb colour) {
    const QImage image = widget.grab().toImage();
    for (int y = 0; y < image.height(); ++y) {
        for (int x = 0; x < image.width(); ++x) {
            if (image.pixelColor(x, y) == QColor(colour))
                return true;
        }
    }
    return false;
}

void compare(Driver& app, const Model& a, const Model& b) {
    save(a, app.folder / "a.safetensors");
    save(b, app.folder / "b.safetensors");
    app.open(app.folder / "a.safetensors");
    app.drop({app.folder / "b.safetensors"}, DropZone::Compare);
}

}  // namespace

class ViewerTest : public QObject {
    Q_OBJECT
private slots:
    void oneNanAmongMoreRowsThanPixelsIsSeenAndFound() {
        std::vector<double> values(std::size_t{5000} * 40, 0.5);
        values[4321 * 40 + 7] = NAN;
        values[17 * 40 + 3] = 9;
        Driver app;
        view(app, tensorOf(DType::F32, {5000, 40}, values));
        auto& heatmap = app.visible<Heatmap>("tensorHeatmap");
        QVERIFY(heatmap.camera().cellSize().height() < 1);
        QVERIFY(hasColour(heatmap, nanColour));

        press(app, "findMaximum");
        QVERIFY_CONTAINS(textOf(app, "readout"), "[17, 3] = 9");
        QVERIFY(heatmap.camera().cellSize().height() > 10);
        QVERIFY(!hasColour(heatmap, nanColour));
        press(app, "findNan");
        QVERIFY_CONTAINS(textOf(app, "readout"), "[4321, 7] = NaN");
        QTest::keyClick(&heatmap, Qt::Key_Right);
        QVERIFY_CONTAINS(textOf(app, "readout"), "[4321, 8] = 0.5");
    }

    void anIndexBringsItsSliceAndValuesCanBeCopied() {
        Driver app;
        view(app, counting({4, 2, 3}));
        auto& mode = app.visible<QComboBox>("layoutMode");
        QTest::keyClick(&mode, Qt::Key_End);
        enter(app, "goToIndex", "2, 1, 0");
        QCOMPARE(app.visible<QSlider>("slice0").value(), 2);
        QVERIFY_CONTAINS(textOf(app, "readout"), "[2, 1, 0] = 15");

        press(app, "showValues");
        auto& table = app.visible<ValueTable>();
        table.selectAll();
        QTest::keySequence(&table, QKeySequence::Copy);
        QCOMPARE(QApplication::clipboard()->text().trimmed(), "12\t13\t14\n15\t16\t17");

        enter(app, "goToIndex", "4, 0, 0");
        QVERIFY(app.visible<Banner>().tone() == Banner::Tone::Error);
        QVERIFY((app.document().selection() == Selection{"values", 15}));
    }

    void theRangeSetsTheColoursAndThePictureIsSaved() {
        Driver app;
        view(app, counting({6, 8}));
        auto& heatmap = app.visible<Heatmap>("tensorHeatmap");
        const QImage before = heatmap.grab().toImage();
        enter(app, "rangeHigh", "10");
        QVERIFY(heatmap.grab().toImage() != before);

        auto& page = app.visible<TensorPage>();
        const QImage shown = page.picture();
        page.savePicture(app.folder / "values.png");
        Driver::settle();
        QCOMPARE(QImage(fromPath(app.folder / "values.png")).convertToFormat(shown.format()), shown);
    }

    void keysStepThroughChangesAndAToleranceHidesThem() {
        const Tensor plain = tensorOf(DType::F32, {2, 2}, {1, 2, 3, 4});
        Driver app;
        compare(app, modelOf({{"first", plain}, {"same", plain}, {"third", plain}}),
                modelOf({{"first", tensorOf(DType::F32, {2, 2}, {2, 3, 4, 5})},
                         {"same", plain},
                         {"third", tensorOf(DType::F32, {2, 2}, {1, 2, 3, 4.25})}}));
        QCOMPARE(textOf(app, "pairTitle"), "first");
        QTest::keyClick(&app.window, Qt::Key_F7);
        Driver::settle();
        QCOMPARE(textOf(app, "pairTitle"), "third");

        enter(app, "absoluteTolerance", "0.5");
        QVERIFY_CONTAINS(textOf(app, "compareSummary"), "1 changed");
        enter(app, "absoluteTolerance", "1");
        QVERIFY_CONTAINS(textOf(app, "compareSummary"), "No differences");
    }

    void theThreeHeatmapsZoomTogetherAndTheReportIsWritten() {
        Driver app;
        compare(app, modelOf({{"<i>", counting({300, 200})}}),
                modelOf({{"<i>", tensorOf(DType::F32, {300, 200}, std::vector<double>(60'000, 1))}}));
        app.visible<Heatmap>("heatmapDelta").reveal({250, 20});
        const Viewport zoomed = app.visible<Heatmap>("heatmapDelta").viewport();
        QVERIFY(zoomed.zoom > 0);
        QVERIFY(app.visible<Heatmap>("heatmapA").viewport() == zoomed);
        QVERIFY(app.visible<Heatmap>("heatmapB").viewport() == zoomed);

        app.click("Save Report…");
        app.pick(app.folder / "report.html");
        const std::string report = readFile(app.folder / "report.html");
        QVERIFY_CONTAINS(report, "&lt;i&gt;");
        QVERIFY_CONTAINS(report, "data:image/png;base64,");
    }

    void aRunMarksItsFirstNanAndOpensTwoStepsAsADiff() {
        Driver app;
        const auto run = app.folder / "run";
        std::filesystem::create_directory(run);
        for (const auto& [step, last] : {std::pair(1, 4.0), {2, 5.0}, {5, NAN}, {10, NAN}})
            save(modelOf({{"fc.weight", tensorOf(DType::F32, {2, 2}, {1, 2, 3, last})}}),
                 run / ("model-" + std::to_string(step) + ".safetensors"));
        app.drop({run}, DropZone::Open);
        QVERIFY_CONTAINS(textOf(app, "timelineSummary"), "4 checkpoints");
        QVERIFY(app.visible<Banner>().text().contains("NaN or Inf first appears at"));
        app.click("Show");
        QVERIFY(app.visible<QLabel>("checkpointName").text().endsWith(" 5"));
        QVERIFY(hasColour(app.visible<Heatmap>("checkpointHeatmap"), nanColour));

        QTest::keyClick(&app.visible<QSlider>("checkpointSlider"), Qt::Key_Left);
        Driver::settle();
        QVERIFY(!hasColour(app.visible<Heatmap>("checkpointHeatmap"), nanColour));
        app.click("Compare With");
        QVERIFY(app.visible<ComparePage>().isVisible());
        QCOMPARE(app.window.currentTab()->title(), "model-1.safetensors → model-2.safetensors");
    }
};

QTEST_MAIN(ViewerTest)
#include "viewer_test.moc"
