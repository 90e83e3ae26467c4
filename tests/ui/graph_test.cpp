#include "tests/support/graphs.h"
#include "tests/ui/driver.h"
#include "ui/common/message_list.h"
#include "ui/common/widgets.h"
#include "ui/graph/graph_panel.h"
#include "ui/graph/minimap.h"
#include "ui/tensor/tensor_page.h"
#include "ui/tree/outline.h"

#include <QDialog>
#include <QLabel>
#include <QMenu>
#include <QPushButton>
#include <QTabWidget>

#include <algorithm>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;

namespace {

class GraphDriver : public Driver {
public:
    explicit GraphDriver(const GraphBuilder& builder) {
        save(builder.model(), folder / "model.onnx");
        open(folder / "model.onnx");
    }

    GraphView& view() const { return visible<GraphView>(); }
    const diagram::Scene& scene() const { return *view().scene(); }
    diagram::Index boxTitled(const std::string& title) const {
        const auto found = std::ranges::find(scene().boxes, title, [](const auto& box) { return box.card.title; });
        require(found != scene().boxes.end(), "no box " + toQString(title));
        return found - scene().boxes.begin();
    }
    QPoint placeOf(const std::string& title) const {
        return view().headerOf(scene().boxes[boxTitled(title)].item).center().toPoint();
    }
    void clickBox(const std::string& title) const {
        QTest::mouseClick(&view(), Qt::LeftButton, {}, placeOf(title));
        settle();
    }
    void press(Qt::Key key) const {
        QTest::keyClick(&view(), key);
        settle();
    }
    std::string inspected() const {
        return dynamic_cast<ElidedLabel&>(visible<QLabel>("nodeTitle")).fullText().toStdString();
    }
    bool hasLabel(const std::string& text) const {
        return std::ranges::count(scene().labels, text, &diagram::Label::text) > 0;
    }
};

}  // namespace

class GraphTest : public QObject {
    Q_OBJECT

private slots:
    void sharesTheSelectionAndOpensWeights() {
        const GraphDriver app(maskedBlocks(12, true));
        app.clickBox("MatMul");
        QCOMPARE(app.inspected(), "MatMul");
        QCOMPARE(app.visible<PropertyList>("nodeProperties").value("Parameters"), "16");
        QCOMPARE(app.document().selection().path, "layer.0.weight");
        app.document().select({"layer.7.weight"});
        app.settle();
        QCOMPARE(app.visible<GraphPanel>().selectedNode(), 28U);
        QCOMPARE(app.scene().boxes[app.boxTitled("layer.7")].card.badge, "× 12");
        app.press(Qt::Key_Return);
        QVERIFY(app.visible<TensorPage>().isVisible());
    }

    void opensAndClosesInPlace() {
        const GraphDriver app(maskedBlocks(12, true));
        const int top = app.placeOf("layer.0").y();
        app.clickBox("MatMul");
        app.press(Qt::Key_Backspace);
        QCOMPARE(app.scene().boxes.size(), 5U);
        QCOMPARE(app.placeOf("layer.0").y(), top);
        QTest::mouseDClick(&app.view(), Qt::LeftButton, {}, app.placeOf("layer.0"));
        app.settle();
        QCOMPARE(app.scene().boxes.size(), 9U);
        app.press(Qt::Key_X);
        QVERIFY(app.scene().boxes[app.boxTitled("layer.11")].card.badge.empty());
    }

    void walksAlongEdgesAndHighlights() {
        const GraphDriver app(maskedBlocks(1, false));
        app.clickBox("x");
        app.press(Qt::Key_Down);
        QCOMPARE(app.inspected(), "MatMul");
        app.press(Qt::Key_Right);
        QCOMPARE(app.inspected(), "Add");
        app.press(Qt::Key_Up);
        QCOMPARE(app.inspected(), "Relu");
        app.click("Upstream");
        QVERIFY(app.view().overlay().litBoxes.at(app.boxTitled("mask")));
        QVERIFY(!app.view().overlay().litBoxes.at(app.boxTitled("Add")));
        app.click("Downstream");
        QVERIFY(!app.view().overlay().litBoxes.at(app.boxTitled("mask")));
        QVERIFY(app.view().overlay().litBoxes.at(app.boxTitled("Add")));
    }

    void findsAHiddenNodeAndPansByTheMinimap() {
        const GraphDriver app(maskedBlocks(40, true));
        app.type("graphSearch", "relu LAYER.33");
        QCOMPARE(app.visible<QLabel>("graphMatches").text(), "1 match");
        QTest::keyClick(&app.visible<QLineEdit>("graphSearch"), Qt::Key_Return);
        app.settle();
        QCOMPARE(app.visible<GraphPanel>().selectedNode(), 33U * 4 + 2);
        app.window.findChild<QAction*>("openAll")->trigger();
        app.settle();
        QVERIFY(app.view().rect().contains(app.placeOf("layer.33")));
        app.view().panBy({app.view().width() / 2.0 - app.view().headerOf(app.view().selection()).center().x(),
                          -app.placeOf("layer.33").y() - 40.0});
        QCOMPARE(app.view().trail(), "layer × 40  ›  layer.33");
        auto& minimap = app.visible<Minimap>();
        QTest::mouseClick(&minimap, Qt::LeftButton, {}, {minimap.width() / 2, 1});
        QVERIFY(app.view().rect().contains(app.placeOf("x")));
    }

    void spreadsAFixedSymbolIntoThePicture() {
        const GraphDriver app(maskedBlocks(3, true));
        QVERIFY(app.hasLabel("f32 batch × 4"));
        app.type("size of batch", "32");
        QVERIFY(app.hasLabel("f32 32 × 4") && !app.hasLabel("f32 batch × 4"));
        app.visible<GraphPanel>().savePicture(app.folder / "graph.svg");
        app.settle();
        QVERIFY_CONTAINS(readFile(app.folder / "graph.svg"), "f32 32 × 4");
    }

    void addsUpTheHeatOfAStack() {
        const GraphDriver app(maskedBlocks(12, true));
        app.view().setHeat({.values = std::vector<std::optional<double>>(48, 0.5), .format = formatNumber});
        QCOMPARE(app.view().overlay().heat.at(app.boxTitled("Relu")).text, formatNumber(6));
    }

    void showsAFindingAndDrawsTheRest() {
        GraphBuilder broken = maskedBlocks(12, true);
        broken.graph.nodes[21].inputs[1] = "ghost";
        const GraphDriver app(broken);
        QVERIFY(app.visible<MessageList>("graphFindings").text().contains("'ghost', which nothing gives"));
        app.click("Show");
        QCOMPARE(app.visible<GraphPanel>().selectedNode(), 21U);
    }

    void editsFromTheMenuAndUndoes() {
        const GraphDriver app(maskedBlocks(3, true));
        const auto choose = [&](const std::string& box, const QString& text) {
            QContextMenuEvent event(QContextMenuEvent::Mouse, app.placeOf(box),
                                    app.view().mapToGlobal(app.placeOf(box)));
            QCoreApplication::sendEvent(&app.view(), &event);
            auto& menu = app.visible<QMenu>();
            const QList<QAction*> actions = menu.actions();
            const auto found = std::ranges::find(actions, text, &QAction::text);
            Driver::require(found != actions.end(), "no item " + text);
            (*found)->trigger();
            menu.close();
            app.settle();
        };
        choose("Relu", "Bypass…");
        app.click("Apply");
        QCOMPARE(app.scene().outline().graph->nodes.size(), 11U);
        app.run("undo");
        QCOMPARE(app.scene().outline().graph->nodes.size(), 12U);
        choose("x", "Set Shape…");
        QCOMPARE(app.visible<QLineEdit>("shape").text(), "batch, 4");
        app.type("shape", "batch, 5");
        QVERIFY(!attempt([&] { app.button("Apply"); }));
        app.type("shape", "6, 4");
        app.click("Apply");
        QVERIFY(app.hasLabel("f32 6 × 4"));
    }

    void givesThePictureTheRoomAndUnfoldsQuantiseNodes() {
        GraphBuilder builder;
        builder.input("x", "1,4").weight("scale", tensorOf(DType::F32, {}, {0.5}));
        builder.node("q", "QuantizeLinear", {"x", "scale"}).node("d", "DequantizeLinear", {"q", "scale"});
        const GraphDriver driver(builder.node("y", "Relu", {"d"}).output("y"));
        QVERIFY(driver.view().width() * 3 > driver.view().window()->width() * 2);
        QVERIFY(driver.hasLabel("QDQ u8 1 × 4"));
        driver.visible<GraphPanel>().findChild<QAction*>("quantizeNodes")->trigger();
        driver.settle();
        driver.clickBox("QuantizeLinear");
        QCOMPARE(driver.inspected(), "QuantizeLinear");
    }

    void showsAnExportersWeightInItsModule() {
        GraphBuilder builder;
        builder.input("x", "1,4").weight("val_7", counting({4, 8})).weight("fc.bias", counting({8}));
        builder.node("a", "MatMul", {"x", "val_7"}).node("y", "Add", {"a", "fc.bias"}).output("y");
        Progress progress;
        const ui::Outline tree(std::make_shared<const Model>(builder.model()), {}, progress);
        const OutlineRow& row = *tree.find("val_7");
        QCOMPARE(row.parent->name + '.' + row.name, "fc.weight");
        QCOMPARE(row.path(), "val_7");
        QCOMPARE(row.type, "4 × 8");
    }

    void editsANodeInsideABranch() {
        GraphBuilder body;
        body.node("a", "Tanh", {"x"}).node("b", "Neg", {"a"}).output("b");
        GraphBuilder other;
        other.node("c", "Abs", {"x"}).output("c");
        GraphBuilder builder;
        builder.input("x", "1,4").input("flag", "1", ElementType::Bool);
        builder.node("y", "If", {"flag"}, {{"then_branch", body.shared()}, {"else_branch", other.shared()}});
        const GraphDriver driver(builder.output("y"));
        driver.view().select(driver.scene().boxes[driver.boxTitled("Tanh")].item);
        emit driver.view().menuRequested({});
        for (QAction* action : driver.visible<GraphPanel>().findChildren<QMenu*>().back()->actions()) {
            if (action->text() == "Bypass…")
                action->trigger();
        }
        driver.settle();
        auto* dialog = driver.view().window()->findChild<QDialog*>("editDialog");
        QVERIFY(dialog != nullptr);
        dialog->findChild<QPushButton*>("apply")->click();
        driver.settle();
        QCOMPARE(driver.scene().outline().graph->nodes[0].subgraphs()[0]->nodes.size(), 1U);
    }

    void stepsThroughTheChangesOfAComparison() {
        GraphDriver app(maskedBlocks(12, true));
        GraphBuilder changed = maskedBlocks(12, true);
        changed.graph.nodes[22].op = "Tanh";
        save(changed.model(), app.folder / "other.onnx");
        app.window.compare({app.folder / "model.onnx"}, {app.folder / "other.onnx"});
        app.settle();
        app.visible<QTabWidget>("compareViews").setCurrentIndex(1);
        app.settle();
        app.click("Next");
        QCOMPARE(app.inspected(), "Tanh");
        QVERIFY(app.visible<PropertyList>("nodeChanges").text().contains("Relu → Tanh"));
    }
};

QTEST_MAIN(GraphTest)
#include "graph_test.moc"
