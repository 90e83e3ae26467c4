// A run's page while the run is written, and several runs side by side.
#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/ui/driver.h"
#include "ui/compare/compare_page.h"
#include "ui/plots/plot.h"

#include <QPushButton>
#include <QSlider>
#include <QTableView>

#include <fmt/format.h>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
namespace fs = std::filesystem;

namespace {

constexpr int patience = 20'000;

fs::path checkpointOf(const Driver& app, int epoch) {
    return app.folder / fmt::format("run/checkpoint/model-{}.safetensors", epoch);
}

void trainEpoch(const Driver& app, int epoch, double loss) {
    for (const char* split : {"train", "valid"})
        app.folder.write(fmt::format("run/{}/epoch-{}/Loss.log", split, epoch), fmt::format("{0},4\n{0},4\n", loss));
    fs::create_directories(checkpointOf(app, epoch).parent_path());
    save(modelOf({{"fc.weight", tensorOf(DType::F32, {2, 2}, {1, 2, 3, loss})}, {"fc.bias", counting({2})}}),
         checkpointOf(app, epoch));
}

QString lineOf(const Driver& app, const char* name) {
    return static_cast<ElidedLabel&>(app.visible<QLabel>(name)).fullText();
}

bool showsBanner(const Driver& app) {
    return std::ranges::any_of(app.window.findChildren<Banner*>(), &QWidget::isVisible);
}

QStringList spotsOf(const Driver& app) {
    QStringList spots;
    for (const Spot& spot : app.visible<Plot>("metricPlot").chart().spots)
        spots << QString("%1 at %2").arg(spot.label).arg(spot.point.x());
    return spots;
}

void choose(const Driver& app, const char* name, const QString& start) {
    app.choose(name, start);
    auto& box = app.visible<QComboBox>(name);
    emit box.activated(box.currentIndex());
}

}  // namespace

class TimelineTest : public QObject {
    Q_OBJECT

private slots:
    void followsARunAndKeepsTheView() {
        Driver app;
        for (int epoch = 1; epoch <= 8; ++epoch)
            trainEpoch(app, epoch, epoch == 3 ? 0.5 : 1);
        app.open(app.folder / "run");
        QTRY_COMPARE_WITH_TIMEOUT(app.visible<QTableView>("layerTable").model()->rowCount(), 2, patience);
        QCOMPARE(app.visible<QComboBox>("bestBy").currentText(), "lowest valid Loss");
        app.click("Best: epoch 3 (0.5)");
        auto& table = app.visible<QTableView>("layerTable");
        const int otherRow = 1 - table.currentIndex().row();
        table.selectRow(otherRow);
        app.visible<Plot>("metricPlot").setVisibleX({2, 6});

        trainEpoch(app, 9, 0.75);
        fs::remove(checkpointOf(app, 3));
        app.folder.write("run/train/epoch-10/Loss.log", "0.25,4\n0.");
        app.folder.write("run/train/epoch-10/Accuracy.log", "");
        QTRY_COMPARE_WITH_TIMEOUT(lineOf(app, "timelineSummary"),
                                  "8 checkpoints, 1 deleted · logs of 10 epochs · epoch 10 is partial (50% done)",
                                  patience);
        QCOMPARE(spotsOf(app), (QStringList{"partial at 9.5", "best at 3"}));
        QCOMPARE(app.visible<QLabel>("checkpointName").text(), "Epoch 3 · best · deleted");
        QVERIFY(!app.visible<QPushButton>("openCheckpoint").isEnabled());
        QCOMPARE(table.currentIndex().row(), otherRow);
        QVERIFY(!table.currentIndex().siblingAtColumn(1).data().toString().isEmpty());
        QCOMPARE(app.visible<Plot>("metricPlot").visibleX().high, 6.0);

        app.folder.write("run/checkpoint/model-10.safetensors", "half");
        QTRY_VERIFY_WITH_TIMEOUT(lineOf(app, "timelineSummary").contains("1 being written"), patience);
        QVERIFY(!showsBanner(app));

        choose(app, "bestBy", "lowest train Loss");
        QCOMPARE(app.visible<QPushButton>("showBest").text(), "Best: epoch 10 (0.25)");
    }

    void waitsForARunAndForTheNext() {
        Driver app;
        fs::create_directory(app.folder / "run");
        app.open(app.folder / "run");
        QVERIFY_CONTAINS(app.banner(), "either numbered checkpoints");
        trainEpoch(app, 1, 1);
        QTRY_VERIFY_WITH_TIMEOUT(!showsBanner(app), patience);
        trainEpoch(app, 2, 2);
        QTRY_COMPARE_WITH_TIMEOUT(app.visible<QLabel>("checkpointName").text(), "Epoch 2", patience);

        fs::remove_all(app.folder / "run");
        QTRY_VERIFY_WITH_TIMEOUT(lineOf(app, "timelineSummary").contains("holds no run now"), patience);
        QVERIFY(!showsBanner(app));
        trainEpoch(app, 1, 3);
        QTRY_COMPARE_WITH_TIMEOUT(lineOf(app, "timelineSummary"), "1 checkpoint · logs of 1 epoch", patience);
    }

    void comparesRuns() {
        Driver app;
        const fs::path runs = fixture("runs/lightning_logs");
        app.open(runs / "version_0");
        app.drop({runs / "version_1"}, DropZone::Compare);
        QCOMPARE(app.window.currentTab()->title(), "version_0 and version_1");
        QCOMPARE(app.rows("configDifferences"), QStringList{"rate | 0.1 | 0.3"});
        QVERIFY(app.rows("runList").at(1).startsWith("version_1 | 3.004 at step 12"));
        const auto& series = app.visible<Plot>("metricPlot").chart().series;
        QCOMPARE(std::ranges::count_if(series, [](const Series& each) { return !each.x.empty(); }), 4);

        app.click("Add a Run…");
        app.pick(sample("."));
        QCOMPARE(lineOf(app, "runsSummary"), "Not drawn, for lack of logs by step: fashion-mnist");
        app.clickRow({"fashion-mnist"}, "runList");
        app.click("Remove");
        QCOMPARE(app.rows("runList").size(), 2);

        choose(app, "checkpointA", "step 8");
        app.click("Compare Weights");
        QVERIFY(app.visible<ComparePage>().isVisible());
        QCOMPARE(app.window.currentTab()->title(), "epoch=1-step=8.ckpt → epoch=2-step=12.ckpt");
    }

    void severalRunsOpenTogether() {
        Driver app;
        const fs::path runs = fixture("runs/lightning_logs");
        app.open(runs);
        QCOMPARE(app.window.tabs().size(), 1U);
        QCOMPARE(app.rows("runList").size(), 2);
        app.run("closeTab");
        app.drop({runs / "version_0", runs / "version_1", fixture("runs/trainer")}, DropZone::Compare);
        QCOMPARE(app.window.currentTab()->title(), "version_0 and 2 more");
    }

    void aFinishedTrainerOffersItsRun() {
        Driver app;
        app.open(fixture("runs/trainer"));
        QVERIFY(app.window.currentModel());
        app.click("Show the Training Run");
        QCOMPARE(lineOf(app, "timelineSummary"), "3 checkpoints · logs up to step 12");
        QCOMPARE(app.visible<QComboBox>("bestBy").currentText(), "highest valid accuracy");
        app.open(fixture("runs/trainer"));
        QVERIFY(app.window.currentModel());
        QCOMPARE(app.window.tabs().size(), 2U);
    }

    void anOptimizerShowsNamesAndSavesNumbers() {
        Driver app;
        const fs::path file = fixture("runs/trainer/checkpoint-12/optimizer.pt");
        app.open(file);
        QVERIFY_CONTAINS(app.banner(), "under the parameter names of model.safetensors");
        const Snapshot named = app.document().snapshot();
        QVERIFY(nodeAt(named->tree, "state.model.layers.0.self_attn.k_proj.weight #2.exp_avg"));
        save(*named, app.folder / "saved.pt");
        const Snapshot saved = open(app.folder / "saved.pt");
        QCOMPARE(pathsOf(*saved), pathsOf(*open(file)));
        QCOMPARE(saved->tree->find("state")->kind, NodeKind::Map);  // whose keys are integers
    }
};

QTEST_MAIN(TimelineTest)
#include "timeline_test.moc"
