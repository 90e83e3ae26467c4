#include "core/api/generate.h"
#include "tests/ui/driver.h"
#include "ui/common/message_list.h"
#include "ui/plots/plot.h"
#include "ui/timeline/timeline_page.h"

#include <QDoubleSpinBox>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
namespace fs = std::filesystem;

class QuantizeTest : public QObject {
    Q_OBJECT
private slots:
    void theEditIsPreviewedAndRunsUnsaved() {
        Driver app;
        app.open(fixture("hub/llama/golden/model.gguf"));
        app.run("quantize");
        app.choose("to", "q4_0");
        QVERIFY_CONTAINS(app.visible<MessageList>("notes").text().toStdString(), "bits a weight");
        app.click("Apply");
        const Snapshot edited = app.document().snapshot();
        QVERIFY(tensorAt(*edited, "blk.0.attn_q.weight").typeName() == "q4_0");
        save(*edited, app.folder / "saved.gguf");
        const auto likeliest = [](const api::ModelSource& model) {
            Progress progress;
            const api::GenerateRequest request{
                .model = model, .prompt = std::string("the"), .sampling = {.maxTokens = 1}};
            return api::generate(request, progress).reply.tokens.at(0).probability;
        };
        QCOMPARE(likeliest({.model = edited}), likeliest({app.folder / "saved.gguf"}));
        app.run("undo");
        QVERIFY(likeliest({.model = edited}) != likeliest({.model = app.document().snapshot()}));
    }

    void aFolderOfQuantisationsIsNoTrainingRun() {
        Driver app;
        fs::create_directory(app.folder / "all");
        for (const char* name : {"tiny-q4_0.gguf", "tiny-q8_0.gguf"})
            fs::copy(fixture("hub/llama/golden/model.gguf"), app.folder / "all" / name);
        app.open(app.folder / "all");
        QVERIFY(!app.window.findChild<TimelinePage*>());
    }

    void aPointOfThePlotIsMeasuredAndSaved() {
        Driver app;
        app.open(fixture("hub/llama"));
        app.run("quantizeToSize");
        app.type("calibration", fromPath(app.folder / "missing.txt"));
        app.click("Plot the Sizes");
        QVERIFY_CONTAINS(app.visible<MessageList>("notes").text().toStdString(), "missing.txt");
        app.type("calibration",
                 fromPath(app.folder.write("text.txt", readFile(sourceFile("LICENSE")).substr(0, 1500))));
        app.click("Plot the Sizes");

        auto& plot = app.visible<Plot>("sizes");
        const Series curve = plot.chart().series.at(0);
        QVERIFY(std::ranges::is_sorted(curve.x) && std::ranges::is_sorted(curve.y, std::greater()));
        const QPointF point(curve.x[curve.x.size() / 2], curve.y[curve.y.size() / 2]);
        QTest::mouseClick(&plot, Qt::LeftButton, {}, plot.pixelOf(point).toPoint());
        const double size = app.visible<QDoubleSpinBox>("size").value();
        QVERIFY(std::abs(size - point.x()) < 0.02 * size);
        app.click("Measure This Size");
        QVERIFY(plot.chart().spots.at(0).label.startsWith("Measured"));

        app.click("Save As…");
        app.pick(app.folder / "small.gguf");
        QVERIFY(static_cast<double>(fs::file_size(app.folder / "small.gguf")) <= size * 1e6 + 0.5);
        app.click("Open");
        QVERIFY(app.window.currentModel()->path() == app.folder / "small.gguf");
    }
};

QTEST_MAIN(QuantizeTest)
#include "quantize_test.moc"
