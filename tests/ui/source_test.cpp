// A checkpoint inside its Cargo project, in the window.
#include "tests/support/steps_project.h"
#include "tests/ui/driver.h"
#include "ui/code/code_page.h"
#include "ui/common/message_list.h"
#include "ui/document/forward_state.h"
#include "ui/forward/sketch_editor.h"
#include "ui/forward/source_listing.h"
#include "ui/graph/graph_panel.h"

#include <cstring>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
namespace fs = std::filesystem;

namespace {

class SourceDriver : public Driver {
public:
    SourceDriver() : project(fs::canonical(folder.path()) / "steps"), model(writeStepsProject(project)) {}

    void show(const fs::path& file) {
        open(file);
        run("forwardPage");
    }
    SourceListing& code() const { return visible<SourceListing>(); }
    std::string messages(const char* name = "sourceMessages") const {
        return visible<MessageList>(name).text().toStdString();
    }
    QString shown(const char* name) const { return visible<QComboBox>(name).currentText(); }
    /// Lines count from 1.
    QString remarkOf(std::size_t line) const {
        return code().remarks().contains(line - 1) ? code().remarks().at(line - 1) : QString();
    }
    void clickLine(std::size_t line) const {
        code().goTo(line - 1);
        QTest::mouseClick(code().viewport(), Qt::LeftButton, {}, code().rectOf(line - 1).center());
        settle();
    }
    /// As a person does, which `choose` does not.
    void activate(const char* name, const QString& text) const {
        choose(name, text);
        emit visible<QComboBox>(name).activated(visible<QComboBox>(name).currentIndex());
        settle();
    }
    /// Does not leave the field.
    void typeSetting(const char* name, const QString& text) const {
        auto& field = visible<QLineEdit>(QString("setting:") + name);
        field.setFocus();
        field.selectAll();
        QTest::keyClicks(&field, text);
    }
    /// Saves a change, and waits until the window has read it.
    void edit(const std::string& file, const std::string& old, const std::string& text) const {
        const auto before = document().forward().result();
        replaceIn(project / file, old, text);
        require(QTest::qWaitFor([&] { return document().forward().result() != before; }),
                toQString("the change to " + text + " was not followed"));
        settle();
    }
    /// The last run's only value, by way of a package that keeps it.
    double keptOutput() {
        const fs::path package = folder / ("run" + std::to_string(++m_packages) + ".carton");
        click("Keep as a Self-Test");
        type("target", fromPath(package));
        click("Export");
        require(runCli({"check", package}).status == 0, "the self-test fails");
        run("forgetKeptRuns");
        runCli({"unpack", package, package.string() + ".files"});
        const std::string bytes = readFile(package.string() + ".files/tensor_data/tensor_1.bin");
        require(bytes.size() == sizeof(float), "there is more than one value");
        float value = 0;
        std::memcpy(&value, bytes.data(), sizeof value);
        return value;
    }

    const fs::path project;
    const fs::path model;

private:
    int m_packages = 0;
};

}  // namespace

class SourceTest : public QObject {
    Q_OBJECT

private slots:
    void theSampleShowsItsRustWithShapes() {
        SourceDriver app;
        app.open(sample("checkpoint/model-3.mpk"));
        QVERIFY_CONTAINS(app.messages("source"),
                         "FashionCnn::forward in " + (std::filesystem::path("src") / "model.rs").string());
        QVERIFY(app.rows().join('\n').contains("0 | ConvBlock"));
        app.run("forwardPage");
        QCOMPARE(app.remarkOf(42), "batch × 400");
        QVERIFY(app.code().viewport()->rect().contains(app.code().rectOf(41)));
        app.run("codePage");
        QVERIFY(app.button("Write Crate…").isEnabled());
        app.run("export");
        app.type("target", fromPath(app.folder / "net.onnx"));
        app.click("Export");
        QVERIFY_CONTAINS(runCli({"run", app.folder / "net.onnx", "--random", "--top", "10"}).output, "Ankle boot");
    }

    void theLineTheGraphAndTheTreeFollowEachOther() {
        SourceDriver app;
        app.show(app.model);
        auto& graph = app.visible<GraphPanel>();
        const std::vector<GraphNode>& nodes = app.document().runnable()->graph->nodes;
        app.clickLine(27);
        QCOMPARE(nodes.at(graph.selectedNode().value()).inputs.at(1), "head.weight");
        QCOMPARE(app.document().selection().path, "head.weight");

        graph.selectNode(std::ranges::find(nodes, "Relu", &GraphNode::op) - nodes.begin());
        QCOMPARE(app.shown("sourceFile"), QDir::toNativeSeparators("src/cell.rs"));
        QCOMPARE(app.code().cursorLine(), 16U);

        app.run("summary");
        app.clickRow({"head"});
        app.run("forwardPage");
        QCOMPARE(app.shown("sourceFile"), QDir::toNativeSeparators("src/lib.rs"));
        QCOMPARE(app.code().cursorLine(), 26U);
    }

    void aHalfTypedMistakeLeavesTheViewWhereItIs() {
        SourceDriver app;
        app.window.resize(1000, 500);
        app.show(app.model);
        app.code().scrollTo(5);
        const GraphPtr graph = app.document().runnable()->graph;
        app.edit("src/cell.rs", "relu(mixed + state)", "relu(mixed + )");
        QVERIFY(!app.document().runnable());
        QVERIFY_CONTAINS(app.messages(), "cell.rs, line 17");
        QCOMPARE(app.shown("sourceFile"), QDir::toNativeSeparators("src/lib.rs"));
        QCOMPARE(app.code().firstLineInView(), 5U);
        QCOMPARE(app.visible<GraphPanel>().view().scene()->outline().graph, graph);
        app.click("Go There");
        QVERIFY(app.remarkOf(17).startsWith("✕"));

        const std::size_t top = app.code().firstLineInView();
        app.edit("src/lib.rs", "head: Linear<B>,", "head: Linear<B, (");
        app.edit("Cargo.toml", "[package]", "[package");
        app.edit("Cargo.toml", "[package", "[package]");
        app.edit("src/lib.rs", "head: Linear<B, (", "head: Linear<B>,");
        app.edit("src/cell.rs", "relu(mixed + )", "mixed.tanh() + state");
        QCOMPARE(app.shown("sourceFile"), QDir::toNativeSeparators("src/cell.rs"));
        QCOMPARE(app.code().firstLineInView(), top);
        QCOMPARE(app.remarkOf(17), "batch × 2");
        QVERIFY(std::ranges::count(app.document().runnable()->graph->nodes, "Tanh", &GraphNode::op) > 0);
    }

    void aMistakeDoesNotTakeAnotherPageAway() {
        SourceDriver app;
        app.open(app.model);
        app.run("codePage");
        app.edit("src/cell.rs", "+ state", "+ stat");
        QVERIFY(app.window.findChild<CodePage*>()->isVisible());
        QVERIFY_CONTAINS(app.banner(), "out of date");
        app.edit("src/cell.rs", "+ stat", "+ state");
        QCOMPARE(app.banner(), "");
    }

    void aFileThatIsNoPartOfTheSourceLeavesTheRunCurrent() {
        SourceDriver app;
        app.open(app.model);
        const Snapshot before = app.document().runnable();
        bool hasLooked = false;
        connect(&app.document().forward(), &ForwardState::workChanged, &app.window, [&] { hasLooked = true; });
        app.folder.write("steps/experiment.log", "epoch 2");
        QTRY_VERIFY(hasLooked);
        Driver::settle();
        QCOMPARE(app.document().runnable(), before);
    }

    void aMethodsArgumentIsASettingOfTheRun() {
        SourceDriver app;
        app.show(app.model);
        app.activate("sourceMethod", "Steps::scaled");
        QVERIFY_CONTAINS(app.messages(), "'gain'");
        app.run("runPage");
        app.typeSetting("gain", "half");
        app.click("Run");
        QVERIFY(!app.document().runnable() && app.visible<Banner>("runBanner").text().contains("half"));
        app.typeSetting("gain", "0.5");
        Driver::press(Qt::Key_Return);
        app.choose("source", "Typed");
        app.type("typed", "1");
        app.click("Run");
        QCOMPARE(app.keptOutput(), 16);
        app.typeSetting("gain", "2");
        app.run("runModel");
        QCOMPARE(app.keptOutput(), 64);
    }

    void anInputOfAnotherLengthJustRuns() {
        SourceDriver app;
        app.open(app.model);
        app.run("runPage");
        app.choose("source", "Typed");
        app.type("typed", "1, 1, 2, 0");
        app.click("Run");
        QCOMPARE(app.keptOutput(), 6);
        QCOMPARE(app.visible<QLineEdit>("typed").text(), "1, 1, 2, 0");

        save(modelOf({{"x", counting({1, 3, 2})}}), app.folder / "x.npy");
        app.choose("source", "File");
        app.click("Choose or drop a file…");
        app.pick(app.folder / "x.npy");
        app.click("Run");
        QCOMPARE(app.keptOutput(), 33);
    }

    void whatCannotBeFollowedIsFinishedAsASketch() {
        SourceDriver app;
        replaceIn(app.project / "src/cell.rs", "relu(mixed", "other::kernel(mixed");
        app.open(app.model);
        QVERIFY_CONTAINS(app.messages("source"), "cell.rs, line 17");
        app.run("forwardPage");
        QCOMPARE(app.shown("sourceFile"), QDir::toNativeSeparators("src/cell.rs"));
        QVERIFY(app.remarkOf(17).startsWith("✕"));
        app.visible<MessageList>("sourceMessages").findChild<QAbstractButton*>()->click();
        Driver::settle();
        QVERIFY(app.visible<SketchEditor>().toPlainText().contains("# guess"));
    }

    void theUserGoesAmongSourceSketchAndGraph() {
        SourceDriver app;
        app.show(app.model);
        QCOMPARE(runCli({"convert", app.model, app.folder / "graph.onnx"}).status, 0);
        app.click("Draft a Sketch");
        QVERIFY(app.document().runnable() && !app.visible<SketchEditor>().toPlainText().contains("guess"));
        app.click("Show the Source");
        QVERIFY(!app.window.currentTab()->isModified());

        app.click("Draft a Sketch");
        app.visible<SketchEditor>().appendPlainText("# mine");
        app.click("Show the Source");
        app.click("Bind…");
        app.pick(app.folder / "graph.onnx");
        QVERIFY(app.document().forwardPass()->graph);
        app.click("Unbind");
        app.click("Show the Sketch");
        QVERIFY(app.visible<SketchEditor>().toPlainText().endsWith("# mine"));

        app.run("save");
        app.run("closeTab");
        app.open(app.model);
        QVERIFY_CONTAINS(app.messages("source"), "runs on its sketch");
        replaceIn(app.project / "src/lib.rs", "(state)", "(state).exp()");
        app.run("forwardPage");
        app.click("Show the Source");
        QCOMPARE(std::ranges::count(app.document().runnable()->graph->nodes, "Exp", &GraphNode::op), 1);
    }

    void aProjectThatIsDroppedOnACheckpointBecomesItsSource_data() {
        QTest::addColumn<QString>("dropped");
        QTest::addColumn<QString>("checkpoint");
        QTest::newRow("folder") << "" << "model.mpk";
        QTest::newRow("manifest") << "Cargo.toml" << "model.mpk";
        QTest::newRow("file") << "src/model.rs" << "model.mpk";
        QTest::newRow("no names") << "Cargo.toml" << "model.bin";
    }
    void aProjectThatIsDroppedOnACheckpointBecomesItsSource() {
        QFETCH(const QString, dropped);
        QFETCH(const QString, checkpoint);
        SourceDriver app;
        const fs::path file = app.folder / checkpoint.toStdString();
        QCOMPARE(runCli({"convert", sample("model.mpk"), file}).status, 0);
        app.open(file);
        QVERIFY(!app.document().runnable());
        app.drop({sample(dropped.toStdString())}, DropZone::Bind);
        QVERIFY_CONTAINS(app.messages(), "The source fits");
        QCOMPARE(app.document().snapshot()->tree->typeName, "FashionCnn");
    }

    void aProjectAloneOpensItsCheckpoint() {
        SourceDriver app;
        for (const char* name : {"", "Cargo.toml", "src/cell.rs"}) {
            app.drop({app.project / name}, DropZone::Open);
            QCOMPARE(app.window.tabs().size(), 1U);
            QCOMPARE(app.window.currentTab()->path(), app.model);
            app.run("closeTab");
        }
        app.folder.write("steps/runs/best.bpk", readFile(app.model));
        app.open(app.project);
        QCOMPARE(app.rows("projectCheckpoints"), (QStringList{"model.bpk", QDir::toNativeSeparators("runs/best.bpk")}));

        fs::remove_all(app.project / "runs");
        fs::rename(app.model, app.folder / "model.bpk");
        app.run("reload");
        app.click("Choose Its Checkpoint…");
        app.pick(app.folder / "model.bpk");
        QCOMPARE(app.window.tabs().size(), 1U);
        QVERIFY_CONTAINS(app.messages(), "The source fits");
    }

    void aRefusedSourceBlocksNoSaveAndNoExport() {
        SourceDriver app;
        replaceIn(app.project / "src/lib.rs", "new(2, 1)", "new(2, 5)");
        app.open(app.model);
        app.run("export");
        app.type("target", fromPath(app.folder / "m.safetensors"));
        app.click("Export");
        QCOMPARE(runCli({"diff", app.model, app.folder / "m.safetensors"}).status, 0);
        app.document().select({"head.weight"});
        app.run("deleteSelection");
        app.run("save");
        QCOMPARE(pathsOf(*open(app.model)), std::vector<std::string>{"cell.mix.weight"});
    }
};

QTEST_MAIN(SourceTest)
#include "source_test.moc"
