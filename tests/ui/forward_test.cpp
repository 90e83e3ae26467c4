#include "tests/ui/driver.h"
#include "ui/common/message_list.h"
#include "ui/document/edit_history.h"
#include "ui/document/forward_state.h"
#include "ui/forward/sketch_editor.h"
#include "ui/graph/graph_panel.h"
#include "ui/run/drawing_pad.h"

#include <QCompleter>
#include <QLabel>
#include <QTabWidget>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
namespace fs = std::filesystem;

namespace {

/// A copy of the sample's checkpoint, with no sketch beside it.
class ForwardDriver : public Driver {
public:
    ForwardDriver() {
        fs::copy(sample("model.mpk"), folder / "net-1.mpk");
        open(folder / "net-1.mpk");
        run("forwardPage");
    }

    SketchEditor& editor() const { return visible<SketchEditor>(); }
    std::string messages(const char* name = "sketchMessages") const {
        return visible<MessageList>(name).text().toStdString();
    }
    void write(const QString& text) const {
        QTest::keyClicks(&editor(), text);
        settle();
    }
    void useSampleSketch() {
        fs::copy(fixture("sketches/fashion.sketch"), folder / "other.sketch");
        drop({folder / "other.sketch"}, DropZone::Open);
    }
};

}  // namespace

class ForwardTest : public QObject {
    Q_OBJECT

private slots:
    void theSampleNamesWhatIsDrawnOnIt() {
        Driver driver;
        driver.run("openSample");
        driver.click("Draw on It");
        auto& pad = driver.visible<DrawingPad>();
        // Two legs that join at the top.
        for (const auto& [from, to] :
             {std::pair(QPointF(0.42, 0.05), QPointF(0.4, 0.95)), std::pair(QPointF(0.58, 0.05), QPointF(0.62, 0.95)),
              std::pair(QPointF(0.42, 0.1), QPointF(0.58, 0.1)), std::pair(QPointF(0.42, 0.2), QPointF(0.58, 0.2))}) {
            QTest::mousePress(&pad, Qt::LeftButton, {}, (from * pad.width()).toPoint());
            QTest::mouseMove(&pad, (to * pad.width()).toPoint());
            QTest::mouseRelease(&pad, Qt::LeftButton, {}, (to * pad.width()).toPoint());
        }
        Driver::settle();
        QVERIFY_CONTAINS(driver.rows("scores").front().toStdString(), "Trouser");
        QVERIFY(!driver.window.currentTab()->isModified());
    }

    void aDraftIsFinishedSavedAndFoundForAnotherEpoch() {
        ForwardDriver driver;
        QVERIFY(!driver.window.commands()["runModel"]->isEnabled());
        driver.click("Draft a Sketch");
        QVERIFY(!driver.window.currentTab()->hasWorkToLose());
        QVERIFY_CONTAINS(driver.messages(), "marked guesses");
        QCOMPARE(driver.editor().annotationOf(3), "batch × 1 × 28 × 28");
        driver.click("Next Guess");
        for (std::size_t left = driver.document().forward().result()->compiled->guesses.size(); left > 0; --left)
            driver.click("Accept Guess");
        QVERIFY(!driver.editor().toPlainText().contains("guess"));
        QVERIFY(driver.window.currentTab()->hasWorkToLose());

        const std::string before = readFile(driver.folder / "net-1.mpk");
        driver.run("save");
        QCOMPARE(readFile(driver.folder / "net.sketch"), driver.editor().toPlainText().toStdString());
        QVERIFY(!driver.window.currentTab()->isModified() && readFile(driver.folder / "net-1.mpk") == before);
        fs::copy(sample("checkpoint/model-2.mpk"), driver.folder / "net-2.mpk");
        driver.open(driver.folder / "net-2.mpk");
        QVERIFY(driver.document().runnable());
    }

    void aMistakeShowsInPlaceAndStopsRunsUntilItIsUndone() {
        ForwardDriver driver;
        driver.useSampleSketch();
        driver.editor().goTo({11, 23});
        driver.write("1");
        QVERIFY_CONTAINS(driver.messages(), "Line 11, column 20");
        QVERIFY(driver.editor().annotationOf(11).contains("at least 12"));
        QVERIFY(!driver.document().runnable());
        driver.editor().undo();
        Driver::settle();
        QVERIFY(driver.document().runnable() && !driver.window.currentTab()->isModified());
    }

    void completionInsertsAModule() {
        ForwardDriver driver;
        driver.useSampleSketch();
        driver.editor().moveCursor(QTextCursor::End);
        driver.write("y = hid");
        QTest::keyClick(driver.editor().findChild<QCompleter*>()->popup(), Qt::Key_Return);
        driver.write("(");
        QVERIFY(driver.editor().toPlainText().endsWith("\ny = hidden("));
        QVERIFY(driver.visible<QLabel>("signature").text().startsWith("Linear(x"));
    }

    void thePalettesKeyIsNotTakenForAnEdit() {
        ForwardDriver driver;
        driver.useSampleSketch();
        QKeyEvent offer(QEvent::ShortcutOverride, Qt::Key_K, Qt::ControlModifier);
        offer.ignore();
        QApplication::sendEvent(&driver.editor(), &offer);
        QVERIFY(!offer.isAccepted());
    }

    void theCaretAndTheGraphFollowEachOther() {
        ForwardDriver driver;
        driver.useSampleSketch();
        auto& graph = driver.visible<GraphPanel>();
        driver.editor().goTo({14});
        Driver::settle();
        QCOMPARE(driver.document().runnable()->graph->nodes.at(graph.selectedNode().value()).op, "Flatten");
        graph.view().setFocus();
        graph.selectNode(driver.document().runnable()->graph->nodes.size() - 1);
        QCOMPARE(driver.editor().currentLine(), 16U);
    }

    void theSketchFollowsEditsAndItsFile() {
        ForwardDriver driver;
        driver.useSampleSketch();
        driver.document().history().apply({{"rename", {{"path", "hidden"}, {"to", "dense"}}}});
        Driver::settle();
        QVERIFY_CONTAINS(driver.messages(), "nothing is called 'hidden'");
        driver.folder.write("other.sketch", driver.editor().toPlainText().replace("hidden", "dense").toStdString());
        QTRY_VERIFY(driver.document().runnable());
    }

    void closingAsksAboutTheSketch() {
        ForwardDriver driver;
        driver.useSampleSketch();
        driver.write("# mine");
        driver.run("closeTab");
        driver.click("Save");
        QVERIFY(driver.window.tabs().empty());
        QVERIFY(readFile(driver.folder / "other.sketch").starts_with("# mine"));
    }

    void itExportsPacksAndComparesEpochs() {
        ForwardDriver driver;
        driver.useSampleSketch();
        driver.run("export");
        driver.type("target", fromPath(driver.folder / "net.onnx"));
        driver.click("Export");
        QCOMPARE(open(driver.folder / "net.onnx")->graph->outputs.front().name, "logits");

        driver.run("runModel");
        driver.visible<QTabWidget>("runViews").setCurrentIndex(3);
        QTest::mouseClick(&driver.visible<QAbstractButton>("otherFile"), Qt::LeftButton);
        driver.pick(sample("checkpoint/model-1.mpk"));
        QVERIFY(
            driver.visible<QLabel>("runVerdict").text().contains("diverges from model-1.mpk at /blocks/blocks.0/conv"));

        driver.click("Keep as a Self-Test");
        driver.click("Export");
        QVERIFY_CONTAINS(runCli({"check", driver.folder / "net-1.carton", "--json"}).output, "\"passed\"");
    }

    void anExportSaysThatGuessesAreLeft() {
        ForwardDriver driver;
        driver.click("Draft a Sketch");
        driver.run("export");
        driver.type("target", fromPath(driver.folder / "net.onnx"));
        QVERIFY_CONTAINS(driver.messages("losses"), "The sketch still has");
    }

    void aGraphIsBoundByDroppingEitherOnTheOther() {
        const fs::path graph = sourceFile("resources/samples/fashion-mnist.carton");
        ForwardDriver driver;
        driver.drop({graph}, DropZone::Bind);
        QVERIFY_CONTAINS(driver.messages("bindingMessages"), "fills 16 of the graph's 16 weights");
        QVERIFY(driver.rows("boundWeights").join('\n').contains("classifier.weight"));
        driver.click("Unbind");
        QVERIFY(!driver.document().runnable());

        QCOMPARE(runCli({"edit", sample("model.mpk"), driver.folder / "part.bpk", "--drop", "^classifier"}).status, 0);
        driver.open(graph);
        driver.drop({driver.folder / "part.bpk"}, DropZone::Bind);
        QCOMPARE(driver.window.currentTab()->title(), "part.bpk");
        QVERIFY(!driver.document().runnable() && driver.rows("boundWeights").front().endsWith("unfilled"));
        driver.visible<QAbstractButton>("acceptUnmatched").click();
        Driver::settle();
        QVERIFY(driver.document().runnable());
    }

    void openingASketchOpensItsCheckpoint() {
        Driver driver;
        fs::copy(sample("model.mpk"), driver.folder.path());
        driver.open(driver.folder.write("model.sketch", readFile(fixture("sketches/fashion.sketch"))));
        QCOMPARE(driver.window.currentTab()->title(), "model.mpk");
        QVERIFY(driver.visible<SketchEditor>().toPlainText().startsWith("sketch 1"));
    }
};

QTEST_MAIN(ForwardTest)
#include "forward_test.moc"
