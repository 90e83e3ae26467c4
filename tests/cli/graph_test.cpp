#include "tests/support/graphs.h"

using namespace ember;
using namespace ember::test;

class GraphTest : public QObject {
    Q_OBJECT

    TempFolder m_folder;
    const std::string m_model = m_folder / "model.onnx";
    const std::string m_picture = m_folder / "graph.svg";

private slots:
    void initTestCase() { save(maskedBlocks(12, true).model(), m_model); }

    void drawsWithFixedSymbols() {
        QCOMPARE(runCli({"graph", m_model, "--output", m_picture, "--symbol", "batch=7"}).status, 0);
        QVERIFY_CONTAINS(readFile(m_picture), ">f32 7 × 4<");
        QVERIFY_CONTAINS(readFile(m_picture), ">× 12<");
        QVERIFY_CONTAINS(runCli({"graph", m_model, "--output", m_picture}).errors, "--force");
    }

    void marksChanges() {
        GraphBuilder changed = maskedBlocks(12, true);
        changed.graph.nodes[22].op = "Tanh";
        const std::string other = m_folder / "other.onnx";
        save(changed.model(), other);
        QCOMPARE(runCli({"graph", other, "--against", m_model, "--output", m_picture, "--force"}).status, 0);
        QVERIFY_CONTAINS(readFile(m_picture), ">changed<");
        const CliRun diff = runCli({"diff", m_model, other});
        QCOMPARE(diff.status, 1);
        QVERIFY_CONTAINS(diff.output, "op: Relu → Tanh");
    }

    void drawsAroundACycle() {
        GraphBuilder broken = maskedBlocks(2, true);
        broken.graph.nodes[1].inputs[1] = "/layer.0/Relu";
        const std::string file = m_folder / "broken.onnx";
        save(broken.model(), file);
        const CliRun run = runCli({"graph", file, "--output", m_picture, "--force"});
        QCOMPARE(run.status, 0);
        QVERIFY_CONTAINS(run.output, "A cycle of 2 nodes");
        QVERIFY_CONTAINS(readFile(m_picture), ">layer.1<");
        QCOMPARE(runCli({"check", file}).status, 1);
    }

    void refusesClearly() {
        const auto errorOf = [](const Names& arguments) {
            const CliRun run = runCli(arguments);
            return run.status == 2 ? run.errors : "accepted";
        };
        QVERIFY_CONTAINS(errorOf({"graph", m_model, "--output", m_folder / "a.gif"}), ".svg or .png");
        QVERIFY_CONTAINS(errorOf({"graph", m_model, "--output", m_picture, "--symbol", "n=1"}), "symbols are batch");
        QVERIFY_CONTAINS(errorOf({"graph", m_model, "--output", m_picture, "--open", "none"}), "no module");
        save(modelOf({{"w", counting({2})}}), m_folder / "w.safetensors");
        QVERIFY_CONTAINS(errorOf({"graph", m_folder / "w.safetensors", "--output", m_picture}), "no graph");
    }
};

QTEST_GUILESS_MAIN(GraphTest)
#include "graph_test.moc"
