#include "core/model/package.h"
#include "tests/support/graphs.h"
#include "tests/ui/driver.h"
#include "ui/common/message_list.h"
#include "ui/common/widgets.h"
#include "ui/document/edit_history.h"
#include "ui/package/card_text.h"

#include <QLabel>
#include <QPlainTextEdit>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;

namespace {

void openSamplePackage(Driver& app) {
    app.run("openSample");
    app.click("Open Its Package");
}

QString listed(const Driver& app, const char* name) {
    return app.visible<MessageList>(name).text();
}

}  // namespace

class PackageTest : public QObject {
    Q_OBJECT

private slots:
    void theSampleShowsItsCardAndRunsItsTestsAndExamples() {
        Driver app;
        openSamplePackage(app);
        QCOMPARE(app.rows("inputs"), QStringList{"image | float32 | batch × 1 × 28 × 28"});
        QVERIFY(listed(app, "packageFindings").contains("all agree"));
        app.click("Run Self-Tests");
        QVERIFY(listed(app, "selfTests").startsWith("test 1: Passed"));
        app.click("Run Example");
        QCOMPARE(app.visible<QLabel>("exampleVerdict").text(), "It agrees with the packaged result.");
        const QList<QLabel*> labels = app.window.findChildren<QLabel*>();
        QCOMPARE(
            std::ranges::count_if(labels, [](const QLabel* label) { return label->text().startsWith("Trouser "); }), 2);
    }

    void aDescriptionLoadsOnlyPackagedPictures() {
        Driver app;
        openSamplePackage(app);
        QImage outside(50, 50, QImage::Format_RGB32);
        outside.fill(Qt::red);
        outside.save(fromPath(app.folder / "outside.png"));
        const std::string markdown =
            "<b>x</b> ![a](@misc/drawings.png) ![b](" + (app.folder / "outside.png").string() + ")";
        app.document().history().apply({{"set_card", {{"model_description", markdown}}}});
        Driver::settle();
        const QTextDocument& text = *app.visible<CardText>().document();
        QVERIFY(text.toPlainText().startsWith("<b>x</b>"));
        QCOMPARE(text.resource(QTextDocument::ImageResource, QUrl("@misc/drawings.png")).value<QImage>().width(), 168);
        QCOMPARE(text.resource(QTextDocument::ImageResource, QUrl(fromPath(app.folder / "outside.png")))
                     .value<QImage>()
                     .width(),
                 1);
    }

    void aFailedTestOpensAsADiff() {
        Driver app;
        openSamplePackage(app);
        app.document().history().apply({{"scale", {{"path", "classifier.weight"}, {"by", 1.1}}}});
        Driver::settle();
        app.type("testAbsolute", "100");
        app.click("Run Self-Tests");
        QVERIFY(listed(app, "selfTests").contains("Passed"));
        app.type("testAbsolute", "1e-4");
        app.click("Run Self-Tests");
        app.click("Show the Difference");
        QCOMPARE(app.window.currentTab()->title(), "expected → actual");
        QVERIFY(app.visible<QLabel>("compareSummary").text().contains("1 changed"));
    }

    void theManifestIsValidatedAsOneTypesAndUndone() {
        Driver app;
        openSamplePackage(app);
        app.click("Edit the Manifest…");
        auto& toml = app.visible<QPlainTextEdit>("toml");
        const QString original = toml.toPlainText();
        const auto retype = [&](const char* from, const char* to) {
            toml.setPlainText(QString(original).replace(from, to));
            Driver::settle();
            return listed(app, "notes");
        };
        QVERIFY(retype("\"float32\"", "\"float16\"")
                    .contains(QRegularExpression("Line \\d+, column 9: Carton has no dtype 'float16'")));
        QVERIFY(!app.visible<QAbstractButton>("apply").isEnabled());
        QVERIFY(retype("\"batch\", 10", "\"batch\", 11").contains("and the graph has f32 batch × 10"));
        app.click("Apply");
        QCOMPARE(app.rows("outputs"), QStringList{"scores | float32 | batch × 11"});
        app.run("undo");
        QCOMPARE(app.rows("outputs"), QStringList{"scores | float32 | batch × 10"});
    }

    void escapeAsksBeforeItDiscardsAManifest() {
        Driver app;
        openSamplePackage(app);
        const auto escape = [] {
            QTest::keyClick(QApplication::activeModalWidget(), Qt::Key_Escape);
            Driver::settle();
        };
        app.click("Edit the Manifest…");
        escape();
        QVERIFY(!QApplication::activeModalWidget());

        app.click("Edit the Manifest…");
        app.visible<QPlainTextEdit>("toml").appendPlainText("# mine");
        escape();
        app.click("Keep Editing");
        escape();
        escape();
        QVERIFY(app.visible<QPlainTextEdit>("toml").toPlainText().endsWith("# mine"));
        escape();
        app.click("Discard");
        QVERIFY(!QApplication::activeModalWidget() && !app.window.currentTab()->isModified());
    }

    void aSelfTestStaysWhenAnExampleIsAdded_data() {
        QTest::addColumn<bool>("isSketched");
        QTest::addRow("a checkpoint with a sketch") << true;
        QTest::addRow("ONNX") << false;
    }
    void aSelfTestStaysWhenAnExampleIsAdded() {
        QFETCH(bool, isSketched);
        Driver app;
        app.folder.write("m.sketch", readFile(fixture("sketches/fashion.sketch")));
        app.folder.write("m.mpk", readFile(sample("model.mpk")));
        save(GraphBuilder().input("x", "n,2").node("y", "Neg", {"x"}).output("y").model(), app.folder / "m.onnx");
        app.open(app.folder / (isSketched ? "m.mpk" : "m.onnx"));
        app.run("runModel");
        const auto holdsBoth = [&] {
            const Snapshot packed = test::open(app.folder / "m.carton");
            const Manifest& manifest = packed->package->manifest;
            return manifest.selfTests.size() == 1 && manifest.examples.size() == 1;
        };
        for (const auto& [keep, write] :
             {std::pair("Keep as a Self-Test", "Export"), std::pair("Keep as an Example", "Replace")}) {
            app.click(keep);
            if (!isSketched)
                app.click("Pack as Carton…");
            app.click(write);
        }
        QVERIFY(holdsBoth());
        app.run("pack");
        app.click("Replace");
        QVERIFY(holdsBoth());
        app.run("export");
        app.type("target", fromPath(app.folder / "m.carton"));
        app.click("Replace");
        QVERIFY(holdsBoth());
        if (isSketched) {
            app.run("forgetKeptRuns");
            app.run("pack");
            app.click("Replace");
            QVERIFY(!holdsBoth());
        }
    }

    void aRunIsKeptAndPacked() {
        Driver app;
        save(GraphBuilder().input("x", "n,2").node("y", "Neg", {"x"}).output("y").model(), app.folder / "m.onnx");
        app.open(app.folder / "m.onnx");
        app.run("runModel");
        app.click("Keep as a Self-Test");
        app.click("Keep as an Example");
        app.run("pack");
        app.click("Export");
        app.open(app.folder / "m.carton");
        app.click("Run Self-Tests");
        QVERIFY(listed(app, "selfTests").startsWith("test 1: Passed"));
        QCOMPARE(app.document().snapshot()->package->manifest.examples.size(), 1);
    }
};

QTEST_MAIN(PackageTest)
#include "package_test.moc"
