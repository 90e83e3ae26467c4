#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/ui/driver.h"
#include "ui/commands/command_palette.h"
#include "ui/common/message_list.h"
#include "ui/common/widgets.h"
#include "ui/compare/compare_page.h"
#include "ui/tensor/tensor_page.h"
#include "ui/tree/module_tree.h"
#include "ui/workspace/workspace.h"

#include <QAbstractItemModelTester>
#include <QClipboard>
#include <QHeaderView>
#include <QProcess>

#include <cmath>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;

namespace {

QString treeFooter(const Driver& app) {
    return app.visible<ModuleTree>().findChild<QLabel*>("treeFooter")->text();
}

void clickHeader(const Driver& app, OutlineColumn column) {
    const QHeaderView& header = *app.visible<QTreeView>("moduleTree").header();
    const QPoint place(header.sectionPosition(static_cast<int>(column)) + 20, header.height() / 2);
    QTest::mouseClick(header.viewport(), Qt::LeftButton, {}, place);
    Driver::settle();
}

}  // namespace

class WindowTest : public QObject {
    Q_OBJECT
private slots:
    void theEmptyWindowOffersTheSample() {
        Driver app;
        QCOMPARE(app.window.windowTitle(), "Emberscope");
        QVERIFY(app.button("Open a Model…").hasFocus());
        QVERIFY(!app.window.commands()["export"]->isEnabled());
        app.click("Open a Sample");

        QCOMPARE(app.window.windowTitle(), "model.mpk — Emberscope");
        QVERIFY(app.rows().contains("hidden | Linear 400 → 96 | f32 | 38.5 k | 94.0%"));
        QVERIFY(app.rows().contains("dropout | no state"));
        QVERIFY(!treeFooter(app).contains("guessed"));
        QCOMPARE(app.visible<QLabel>("parameters").toolTip(), "40,890 parameters among 40,938 values");
        QVERIFY_CONTAINS(app.visible<QLabel>("subtitle").text().toStdString(), "Burn 0.21");
        QVERIFY(app.rows("modules").front().startsWith("hidden | Linear | 150.4 KiB"));
        QCOMPARE(app.rows("dtypes"), QStringList{"f32 | 16 tensors | 159.9 KiB | 100%"});

        app.run("closeTab");
        QCOMPARE(app.window.windowTitle(), "Emberscope");
        app.clickRow({"model.mpk"}, "recent");
        QCOMPARE(app.window.currentTab()->path(), sample("model.mpk"));

        app.open(app.folder.write("without-source.mpk", readFile(sample("model.mpk"))));
        QVERIFY(treeFooter(app).contains("guessed"));
    }

    void dropsOpenOrCompare() {
        Driver app;
        QVERIFY_THROWS_EXCEPTION(Failure, app.drop({sample("model.mpk")}, DropZone::Compare));
        app.drop({sample("checkpoint/model-1.mpk"), sample("checkpoint/model-2.mpk")}, DropZone::Open);
        QCOMPARE(app.window.tabs().size(), 2);
        app.drop({sample("checkpoint/../checkpoint/model-1.mpk")}, DropZone::Open);
        QCOMPARE(app.window.tabs().size(), 2);
        QCOMPARE(app.window.windowTitle(), "model-1.mpk — Emberscope");

        app.drop({sample("checkpoint/model-3.mpk")}, DropZone::Compare);
        QCOMPARE(app.window.windowTitle(), "model-1.mpk → model-3.mpk — Emberscope");
        QVERIFY(!app.window.findChild<DropZones*>()->isVisible());
        QVERIFY(app.visible<ComparePage>().isVisible());
    }

    void dialogsOpenAndCompare() {
        Driver app;
        QTest::keyClick(&app.window, Qt::Key_O, Qt::ControlModifier);
        app.pick(sample("model.mpk"));
        app.run("compare");
        app.pick(sample("checkpoint/model-1.mpk"));
        QCOMPARE(app.window.windowTitle(), "model.mpk → model-1.mpk — Emberscope");
        app.run("previousTab");
        QCOMPARE(app.window.windowTitle(), "model.mpk — Emberscope");
    }

    void theInspectorFollowsTheSelection() {
        Driver app;
        app.open(sample("model.mpk"));
        app.clickRow({"blocks", "1", "conv", "weight"});
        const PropertyList& properties = app.visible<PropertyList>("properties");
        QCOMPARE(properties.value("Path"), "blocks.1.conv.weight");
        QCOMPARE(properties.value("Containers"),
                 "blocks in Struct:FashionCnn\n1 in Vec\nconv in Struct:ConvBlock\nweight in Struct:Conv2d");
        QCOMPARE(properties.value("Shape"), "16 × 8 × 3 × 3");
        QCOMPARE(properties.value("Kind"), "float param");
        QCOMPARE(properties.value("Id").toStdString(), app.document().selectedTensor()->id()->text());
        const std::vector<double> values = valuesOf(app.document().selectedTensor()->tensor());
        QVERIFY(qAbs(app.visible<PropertyList>("statistics").value("Maximum").toDouble() - std::ranges::max(values)) <
                1e-3);
        app.run("copyPath");
        QCOMPARE(QApplication::clipboard()->text(), "blocks.1.conv.weight");

        app.clickRow({"blocks", "1", "conv"});
        QVERIFY(properties.value("Type").startsWith("Conv2d") && !properties.value("Type").contains("guessed"));
        QVERIFY(properties.value("No state").contains("stride"));

        app.clickRow({"hidden.weight"}, "largest");
        QCOMPARE(properties.value("Shape"), "400 × 96");
        QCOMPARE(app.visible<QTreeView>("moduleTree").currentIndex().parent().data(), "hidden");
        QVERIFY(app.visible<TensorPage>().isVisible());
    }

    void theTreeFiltersAndSorts() {
        Driver app;
        app.open(sample("model.mpk"));
        const QAbstractItemModelTester tester(app.visible<QTreeView>("moduleTree").model());
        app.clickRow({"classifier", "bias"});
        const QStringList unfiltered = app.rows();

        app.type("treeFilter", "BIAS blocks.0");
        QCOMPARE(app.rows().size(), 4);
        QCOMPARE(app.rows().back(), "bias | 8 | f32 | 8 | <0.1%");
        QVERIFY(treeFooter(app).startsWith("1 of 16 tensors"));
        app.type("treeFilter", "linear");
        QVERIFY(treeFooter(app).startsWith("4 of 16 tensors"));
        app.type("treeFilter", "no such thing");
        QVERIFY(app.rows().empty() && treeFooter(app).startsWith("Nothing matches"));
        app.type("treeFilter", "");
        QCOMPARE(app.rows(), unfiltered);
        QCOMPARE(app.visible<QTreeView>("moduleTree").currentIndex().data(), "bias");

        for (const char* first : {"hidden", "activation", "blocks"}) {
            clickHeader(app, OutlineColumn::Count);
            QCOMPARE(app.rows().front().section(' ', 0, 0), first);
        }
        app.run("expandAll");
        QVERIFY(app.rows().filter("stride").empty());
        app.run("showStateless");
        QVERIFY(!app.rows().filter("stride").empty());
    }

    void longListsAreSplitIntoRanges() {
        Driver app;
        std::vector<std::pair<std::string, Tensor>> tensors(1200);
        for (std::size_t index = 0; index < tensors.size(); ++index)
            tensors[index] = {"t" + std::to_string(index), counting({2})};
        save(modelOf(tensors), app.folder / "many.safetensors");
        app.open(app.folder / "many.safetensors");
        clickHeader(app, OutlineColumn::Name);
        QCOMPARE(app.rows().size(), 3);
        QVERIFY(app.rows().back().startsWith("t1000 … t1199 | 200 tensors"));
        app.document().select({"t777"});
        const QModelIndex current = app.visible<QTreeView>("moduleTree").currentIndex();
        QCOMPARE(current.data(), "t777");
        QCOMPARE(current.parent().data(), "t500 … t999");
    }

    void scalarsShowTheirValues() {
        Driver app;
        app.open(fixture("burn/0.21/state-full.mpk"));
        int scalars = 0;
        for (const Child& field : app.document().snapshot()->tree->children) {
            if (!field.node->scalar)
                continue;
            QVERIFY(app.rows().contains(displayText(field.name + " | " + formatScalar(*field.node->scalar))));
            ++scalars;
        }
        QVERIFY(scalars > 3);
    }

    void aFindingLeadsToItsCell() {
        Driver app;
        const std::string name = "<b>a&b";
        save(modelOf({{name + ".weight", tensorOf(DType::F32, {2, 3}, {1, 2, 3, 4, NAN, 6})}}),
             app.folder / "sick.safetensors");
        app.open(app.folder / "sick.safetensors");
        QVERIFY_CONTAINS(app.visible<MessageList>("findings").text().toStdString(), name + ".weight: ");
        app.click("Show");
        QVERIFY((app.document().selection() == Selection{name + ".weight", 4}));
        QCOMPARE(app.visible<PropertyList>("cell").text(), "Cell\t[1, 1]\nValue\tNaN\n");
        QCOMPARE(app.visible<PropertyList>("statistics").value("NaN"), "1  (16.7%)");
        for (const QLabel* label : app.window.findChildren<QLabel*>())
            QVERIFY(label->textFormat() == Qt::PlainText || !label->text().contains("<b>"));
    }

    void aBadFileShowsItsErrorAndCanBeTriedAgain_data() {
        const QByteArray whole = QByteArray::fromStdString(readFile(sample("model.mpk")));
        QTest::addColumn<QByteArray>("bytes");
        QTest::addColumn<QString>("said");
        QTest::newRow("missing") << QByteArray() << "bad.mpk: ";
        QTest::newRow("cut") << whole.left(whole.size() / 2) << "ends at";
        QTest::newRow("foreign") << QByteArray("version https://git-lfs.github.com/spec/v1\n") << "git lfs pull";
    }
    void aBadFileShowsItsErrorAndCanBeTriedAgain() {
        QFETCH(QByteArray, bytes);
        QFETCH(QString, said);
        Driver app;
        if (!bytes.isNull())
            app.folder.write("bad.mpk", bytes.toStdString());
        app.window.compare({sample("model.mpk")}, {app.folder / "bad.mpk"});
        Driver::settle();
        QVERIFY_CONTAINS(app.banner(), said.toStdString());
        app.open(app.folder / "bad.mpk");
        QVERIFY_CONTAINS(app.banner(), said.toStdString());
        QVERIFY(!app.window.commands()["export"]->isEnabled());

        app.folder.write("bad.mpk", readFile(sample("model.mpk")));
        app.click("Try Again");
        QCOMPARE(app.banner(), "");
        QCOMPARE(app.document().summary().totals.tensors, 16);
    }

    void aFailedReloadKeepsWhatWasLoaded() {
        Driver app;
        app.open(app.folder.write("model.mpk", readFile(sample("model.mpk"))));
        std::filesystem::remove(app.folder / "model.mpk");
        app.run("reload");
        QVERIFY_CONTAINS(app.banner(), "model.mpk: ");
        QVERIFY(app.rows().contains("dropout | no state"));
    }

    void bannersAndProgressMoveNothing() {
        Driver app;
        app.open(sample("model.mpk"));
        app.clickRow({"hidden.weight"}, "largest");
        const auto places = [&app] {
            QList<QRect> all;
            for (const QWidget* widget : app.window.currentWorkspace()->findChildren<QWidget*>()) {
                if (widget->isVisible() && (qobject_cast<const QTreeView*>(widget) || widget->inherits("QSplitter") ||
                                            widget->objectName() == "tensorHeatmap"))
                    all << QRect(widget->mapTo(&app.window, QPoint()), widget->size());
            }
            return all;
        };
        app.window.currentTab()->banner().hide();
        const QList<QRect> before = places();
        QVERIFY(before.size() > 2);

        Banner& ofTab = app.window.currentTab()->banner();
        ofTab.showMessage(Banner::Tone::Warning, "Two lines", QString("and more ").repeated(60));
        app.type("goToIndex", "400, 0");
        QTest::keyClick(&app.visible<QLineEdit>("goToIndex"), Qt::Key_Return);
        Driver::settle();
        QList<Banner*> banners = app.window.findChildren<Banner*>();
        banners.removeIf([](const Banner* banner) { return !banner->isVisible(); });
        QCOMPARE(banners.size(), 2);
        QVERIFY(!banners.front()->geometry().intersects(banners.back()->geometry()));
        QCOMPARE(places(), before);

        // The viewer's banner is in sight with the viewer, and until its index is changed.
        banners.removeOne(&ofTab);
        app.run("summary");
        QVERIFY(!banners.front()->isVisible() && ofTab.isVisible());
        app.run("viewer");
        QVERIFY(banners.front()->isVisible());
        app.type("goToIndex", "399, 0");
        QVERIFY(!banners.front()->isVisible() && ofTab.isVisible());
    }

    void theSummaryTellsWhatWasLeftOutAndGuessed() {
        Driver app;
        app.open(sample("model.mpk"));
        auto model = std::make_shared<Model>(*app.document().snapshot());
        model->omissions.push_back(harmThat("Nine bytes are unused.", "Download it again."));
        model->guesses.push_back(harmThat("The norms may be swapped.", "Confirm them.", Option::AcceptLoss));
        app.document().setContents(contentsOf(model));
        Driver::settle();
        QCOMPARE(app.visible<MessageList>("warnings").text(),
                 "Left out: Nine bytes are unused. Download it again.\n"
                 "Not confirmed: The norms may be swapped. Confirm them.\n");
        QVERIFY(!app.visible<MessageList>("findings").text().contains("Nine"));
    }

    void aHiddenTabTakesTheThemeWhenItIsShown() {
        Driver app;
        app.run("themeLight");
        app.open(sample("model.mpk"));
        app.open(sample("checkpoint/model-1.mpk"));
        const auto treeColour = [&app] {
            const QImage picture = app.visible<QTreeView>("moduleTree").grab().toImage();
            return picture.pixelColor(picture.width() / 2, picture.height() - 20);
        };
        for (const char* theme : {"themeDark", "themeLight"}) {
            const QString hiddenSheet = app.window.tabs().front()->styleSheet();
            app.run(theme);
            QCOMPARE(treeColour(), colours().surface);
            QCOMPARE(app.window.tabs().front()->styleSheet(), hiddenSheet);
            app.run("nextTab");
            QCOMPARE(treeColour(), colours().surface);
            app.run("nextTab");
        }
    }

    void aFolderOfShardsOpensAsOneModel() {
        Driver app;
        std::filesystem::create_directory(app.folder / "sharded");
        save(*test::open(sample("model.mpk")), app.folder / "sharded/model.safetensors", {.shardSize = 10'000});
        app.drop({app.folder / "sharded"}, DropZone::Open);
        QCOMPARE(app.window.windowTitle(), "sharded — Emberscope");
        QCOMPARE(app.document().summary().totals.tensors, 16);
    }

    void thePaletteFindsAndRunsCommands() {
        Driver app;
        QTest::keyClick(&app.window, Qt::Key_K, Qt::ControlModifier);
        auto* query = app.visible<CommandPalette>().findChild<QLineEdit*>();
        QTest::keyClicks(query, "theme dark");
        QTest::keyClick(query, Qt::Key_Return);
        QVERIFY(colours().dark);
        QVERIFY(app.window.commands()["themeDark"]->isChecked());
    }

    void settingsOfVersion1AreRestoredAndSaved() {
        const TempFolder folder;
        const QString file = fromPath(folder.write("window.ini", readFile(fixture("settings/version-1.ini"))));
        MainWindow window(file);
        window.resize(1400, 900);
        window.show();
        window.open(sample("model.mpk"));
        Driver::settle();
        QVERIFY(colours().dark);
        QCOMPARE(window.currentWorkspace()->sizes().front(), 420);
        QCOMPARE(window.currentWorkspace()->sizes().back(), 0);
        window.commands()["resetLayout"]->trigger();
        QVERIFY(window.currentWorkspace()->sizes().back() > 0);
        window.close();

        const Settings saved = Settings::load(file);
        QCOMPARE(saved.recent,
                 (QStringList{fromPath(sample("model.mpk")), "/models/first.mpk", "/models/second, with a comma.bpk"}));
        QVERIFY(saved.theme == Theme::Dark && saved.panes.showsInspector && !saved.geometry.isEmpty());
    }

    void settingsOfANewerVersionAreLeftAlone() {
        const TempFolder folder;
        const std::string newer = "[General]\ntheme=dark\nversion=2\n";
        const QString file = fromPath(folder.write("window.ini", newer));
        QVERIFY(Settings::load(file).theme == Theme::System);
        Settings().save(file);
        QCOMPARE(readFile(toPath(file)), newer);
    }

    void theProgramRefusesHalfAComparison() {
        QProcess process;
        process.start(fromPath(program("emberscope")), {"--diff", "only.mpk"});
        QVERIFY(process.waitForFinished());
        QCOMPARE(process.exitCode(), 2);
        QVERIFY_CONTAINS(process.readAllStandardError().toStdString(), "two files");
    }
};

QTEST_MAIN(WindowTest)
#include "window_test.moc"
