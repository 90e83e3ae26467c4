#include "tests/support/graphs.h"
#include "tests/ui/driver.h"
#include "ui/code/code_page.h"
#include "ui/common/message_list.h"
#include "ui/graph/graph_view.h"

#include <QClipboard>
#include <QPushButton>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;

namespace {

class CodeDriver : public Driver {
public:
    explicit CodeDriver(const GraphBuilder& builder) {
        save(builder.model(), folder / "model.onnx");
        open(folder / "model.onnx");
        run("codePage");
    }

    CodeView& code() const { return visible<CodeView>(); }
    GraphView& graph() const { return visible<GraphView>(); }
    const diagram::Outline& outline() const { return graph().scene()->outline(); }
    const codegen::Source& source() const { return *visible<CodePage>().source(); }

    std::string highlighted() const {
        std::string text;
        for (const std::size_t line : code().highlighted())
            text += source().lines[line].text + '\n';
        return text;
    }

    void clickLine(std::string_view part) const {
        std::size_t line = 0;
        while (source().lines.at(line).text.find(part) == std::string::npos)
            ++line;
        code().goTo(line);
        QTest::mouseClick(code().viewport(), Qt::LeftButton, {}, code().rectOf(line).center());
        settle();
    }
};

}  // namespace

class CodeTest : public QObject {
    Q_OBJECT

private slots:
    void linksNodesAndLinesBothWays() {
        const CodeDriver app(maskedBlocks(3, true));
        app.graph().select(app.outline().itemOfNode[4]);
        app.settle();
        QVERIFY_CONTAINS(app.highlighted(), "layer_1: Linear,");
        QVERIFY_CONTAINS(app.highlighted(), "self.layer_1.forward(");
        QVERIFY(app.highlighted().find("layer_2") == std::string::npos);

        app.clickLine("layer_2: LinearConfig");
        QCOMPARE(app.outline().items[app.graph().selection()].position, 8U);
        QVERIFY_CONTAINS(app.highlighted(), "self.layer_2.forward(");
        QTest::keyClick(&app.code(), Qt::Key_C, Qt::ControlModifier);
        QVERIFY(QGuiApplication::clipboard()->text().trimmed().startsWith("layer_2: LinearConfig::new(4, 4)"));
    }

    void marksWhatTheChosenReleaseCannotDo() {
        GraphBuilder builder;
        builder.input("x", "2").node("a", "Relu", {"x"}).node("b", "Floor", {"a"}).output("b");
        const CodeDriver app(builder);
        QCOMPARE(app.outline().items[0].faults, 0U);
        app.choose("burnVersion", "Burn 0.14");
        QCOMPARE(app.visible<MessageList>("obstacles").text(), "b: Floor: Floor needs Burn 0.21 or later.\n");
        QCOMPARE(app.outline().items[app.outline().itemOfNode[1]].faults, 1U);
        QVERIFY(!app.visible<QPushButton>("writeCrate").isEnabled());
        app.click("Show");
        QVERIFY_CONTAINS(app.highlighted(), "todo!(\"Floor\"");
    }

    void writesTheCrateAndAsksBeforeReplacingIt() {
        const CodeDriver app(maskedBlocks(1, true));
        const auto write = [&] {
            app.click("Write Crate…");
            app.pick(app.folder.path());
        };
        write();
        QCOMPARE(readFile(app.folder / "model-burn/src/model.rs"), app.source().text());
        app.choose("codePrecision", "Half");
        write();
        QCOMPARE(tensorAt(*open(app.folder / "model-burn/model.bpk"), "layer_0.weight").dtype(), DType::F32);
        app.click("Replace");
        QCOMPARE(tensorAt(*open(app.folder / "model-burn/model.bpk"), "layer_0.weight").dtype(), DType::F16);
    }
};

QTEST_MAIN(CodeTest)
#include "code_test.moc"
