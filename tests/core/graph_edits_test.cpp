// tests/interop/test_graph_edits.py has onnx and onnxruntime judge the edited files.

#include "core/api/edit_context.h"
#include "core/edit/simplify/simplify.h"
#include "core/graph/inference.h"
#include "core/graph/weights/bind_weights.h"
#include "core/graph/weights/module_names.h"
#include "core/model/tree.h"
#include "tests/support/graphs.h"

#include <random>

using namespace ember;
using namespace ember::test;
using namespace std::string_literals;

Q_DECLARE_METATYPE(ember::Edit)

namespace {

Model classifier() {
    GraphBuilder builder;
    builder.input("x", "batch,4").weight("a.weight", counting({4, 8})).weight("b.weight", counting({8, 3}));
    builder.node("a", "MatMul", {"x", "a.weight"}).node("act", "LeakyRelu", {"a"}, {{"alpha", 0.1F}});
    return builder.node("b", "MatMul", {"act", "b.weight"}).node("y", "Softmax", {"b"}).output("y").model();
}

Result<Edited> tried(const Model& model, const Edit& edit) {
    Progress progress;
    return attempt([&] { return applyEdit(model, edit, api::editContext(), progress); });
}

/// "x → MatMul Relu → y; weights".
std::string sketchOf(const Model& model) {
    std::string text;
    for (const Value& input : model.graph->inputs)
        text += input.name + " ";
    text += "→";
    for (const GraphNode& node : model.graph->nodes)
        text += " " + node.op;
    text += " →";
    for (const Value& output : model.graph->outputs)
        text += " " + output.name + (output.type.shape ? ": " + formatType(output.type) : "");
    return text + "; " + join(pathsOf(model), " ");
}

/// A LayerNorm as exporters spell it out, whose gain is itself computed.
GraphBuilder spelledOutNorm() {
    GraphBuilder builder;
    builder.graph.opsets = {{"", 13}};
    builder.input("x", "batch,4").weight("gain", counting({4})).weight("two", tensorOf(DType::F32, {}, {2}));
    builder.weight("epsilon", tensorOf(DType::F32, {}, {1e-5})).node("same", "Identity", {"x"});
    builder.node("mean", "ReduceMean", {"same"}, {{"axes", Ints{-1}}}).node("centred", "Sub", {"same", "mean"});
    builder.node("square", "Pow", {"centred", "two"}).node("variance", "ReduceMean", {"square"}, {{"axes", Ints{1}}});
    builder.node("guarded", "Add", {"variance", "epsilon"}).node("root", "Sqrt", {"guarded"});
    builder.node("unit", "Div", {"centred", "root"}).node("doubled", "Mul", {"gain", "two"});
    return builder.node("idle", "Neg", {"x"}).node("y", "Mul", {"unit", "doubled"}).output("y");
}

/// Both branches have a node called "act".
Model branching() {
    const auto branch = [](const std::string& name) {
        GraphBuilder body;
        body.node(name, "Softmax", {"x"}).node(name + "_out", "Neg", {name}).output(name + "_out");
        body.graph.nodes[0].name = "act";
        body.graph.opsets.clear();
        return body.shared();
    };
    GraphBuilder builder;
    builder.input("x", "batch,4").input("flag", "1", ElementType::Bool);
    builder.node("y", "If", {"flag"}, {{"then_branch", branch("a")}, {"else_branch", branch("b")}});
    return builder.output("y").model();
}

Model withExportersNames() {
    GraphBuilder builder;
    builder.input("x", "batch,4").weight("val_7", counting({4, 8})).weight("fc.bias", counting({8}));
    builder.weight("onnx::MatMul_3", counting({8, 3})).node("a", "MatMul", {"x", "val_7"});
    builder.node("b", "Add", {"a", "fc.bias"}).node("/head/MatMul", "MatMul", {"b", "onnx::MatMul_3"});
    return builder.output("/head/MatMul").model();
}

}  // namespace

class GraphEditsTest : public QObject {
    Q_OBJECT

private slots:
    void aDuplicateStandsInForItsOriginal() {
        const Snapshot copied = tried(classifier(), {"duplicate", {{"path", "a.weight"s}, {"to", "c"s}}}).value().model;
        const Snapshot rest = tried(*copied, {"delete", {{"path", "a.weight"s}}}).value().model;
        Diagnostics notes;
        QCOMPARE(bindWeights(*rest, notes).nodes[0].inputs[1], "c");
    }

    void replacedTrainingStateStaysOutOfTheGraph() {
        // y = x + w, with a training step that has the tensor m.
        const QByteArray bytes = QByteArray::fromHex(
            "08083a480a0e0a01780a017712017922034164641201672a11080210014201774a080000803f000000405a0f0a0178120a0a0808"
            "0112040a020802620f0a0179120a0a08080112040a02080242021011a2013b12390a0f0a01770a016d1202773222034164641201"
            "612a110802100142016d4a080000803f0000004062100a027732120a0a08080112040a020802");
        const TempFolder folder;
        const std::string file = folder.write("m.onnx", bytes.toStdString());
        const Edit edit{"copy_in", {{"file", file}, {"from", "training_info"s}, {"replace", true}}};
        save(*tried(*open(file), edit).value().model, folder / "out.onnx");
        QCOMPARE(pathsOf(*open(folder / "out.onnx")), (Names{"w", "training_info.0.algorithm.m"}));
    }

    void changes_data() {
        QTest::addColumn<Edit>("edit");
        QTest::addColumn<QString>("outcome");
        QTest::newRow("rename") << Edit{"graph_rename_value", {{"value", "x"s}, {"to", "image"s}}}
                                << "image → MatMul LeakyRelu MatMul Softmax → y; a.weight b.weight";
        QTest::newRow("shape") << Edit{"graph_set_input_shape", {{"input", "x"s}, {"shape", "2, n, 4"s}}}
                               << "x → MatMul LeakyRelu MatMul Softmax → y: f32 2 × n × 3; a.weight b.weight";
        QTest::newRow("output") << Edit{"graph_add_output", {{"value", "act"s}}}
                                << "x → MatMul LeakyRelu MatMul Softmax → y act: f32 batch × 8; a.weight b.weight";
        QTest::newRow("bypass") << Edit{"graph_bypass_node", {{"node", "b"s}}}
                                << "x → MatMul LeakyRelu Softmax → y: f32 batch × 8; a.weight";
        QTest::newRow("bypass the last") << Edit{"graph_bypass_node", {{"node", "y"s}}}
                                         << "x → MatMul LeakyRelu MatMul → y; a.weight b.weight";
        QTest::newRow("delete") << Edit{"graph_delete_node", {{"node", "b"s}, {"dependents", true}}}
                                << "x → MatMul LeakyRelu → act: f32 batch × 8; a.weight";
        QTest::newRow("extract") << Edit{"graph_extract", {{"inputs", Texts{"a"}}, {"outputs", Texts{"b"}}}}
                                 << "a → LeakyRelu MatMul → b: f32 batch × 3; b.weight";
    }
    void changes() {
        QFETCH(Edit, edit);
        QFETCH(QString, outcome);
        QCOMPARE(sketchOf(*orThrow(tried(classifier(), edit)).model), outcome.toStdString());
    }

    void refuses_data() {
        QTest::addColumn<Edit>("edit");
        QTest::addColumn<QString>("reason");
        const auto attribute = [](const std::string& node, const std::string& name, const std::string& value) {
            return Edit{"graph_set_attribute", {{"node", node}, {"name", name}, {"value", value}}};
        };
        const auto shape = [](const std::string& axes) {
            return Edit{"graph_set_input_shape", {{"input", "x"s}, {"shape", axes}}};
        };
        QTest::newRow("name taken") << Edit{"graph_rename_value", {{"value", "x"s}, {"to", "act"s}}} << "already has";
        QTest::newRow("no node") << Edit{"graph_rename_node", {{"node", "z"s}, {"to", "q"s}}} << "no node 'z'";
        QTest::newRow("foreign attribute") << attribute("act", "beta", "1") << "it can have alpha";
        QTest::newRow("wrong kind") << attribute("y", "axis", "1.5") << "not a whole number";
        QTest::newRow("axis out of range") << attribute("y", "axis", "2") << "would break at 'y'";
        QTest::newRow("shapes clash") << shape("1, 5") << "would break at 'a'";
        QTest::newRow("negative size") << shape("-3, 4") << "not the size";
        QTest::newRow("bypass changes the width") << Edit{"graph_bypass_node", {{"node", "a"s}}} << "break at 'b'";
        QTest::newRow("still read") << Edit{"graph_delete_node", {{"node", "a"s}}} << "'act' reads";
        QTest::newRow("last output") << Edit{"graph_remove_output", {{"value", "y"s}}} << "no output";
        QTest::newRow("backwards") << Edit{"graph_extract", {{"inputs", Texts{"b"}}, {"outputs", Texts{"a"}}}}
                                   << "do not depend on 'b'";
    }
    void refuses() {
        QFETCH(Edit, edit);
        QFETCH(QString, reason);
        const Result<Edited> outcome = tried(classifier(), edit);
        QVERIFY(!outcome);
        QVERIFY_CONTAINS(outcome.error().message(), reason.toStdString());
    }

    void aReshapeFollowsAnOpenedBatchAxis() {
        const auto opened = [](const std::vector<double>& shape) {
            GraphBuilder builder;
            builder.input("x", "1,2,4").integers("shape", shape).node("y", "Reshape", {"x", "shape"}).output("y");
            const Result<Edited> outcome =
                tried(builder.model(), {"graph_set_input_shape", {{"input", "x"s}, {"shape", "batch, 2, 4"s}}});
            return outcome ? formatType(outcome->model->graph->outputs.at(0).type) : outcome.error().message();
        };
        QCOMPARE(opened({1, 8}), "f32 batch × 8"s);
        QCOMPARE(opened({1, -1}), "f32 batch × 8"s);
        QVERIFY_CONTAINS(opened({2, 4}), "does not tell where the changed axis goes");
    }

    void simplifiesAsFarAsTheOpsetMayRise() {
        const Edited edited = orThrow(tried(spelledOutNorm().model(), {"graph_simplify"}));
        QCOMPARE(sketchOf(*edited.model), "x → LayerNormalization → y; doubled"s);
        QCOMPARE(edited.model->graph->opsetOf(""), 17);
        QVERIFY_CONTAINS(edited.notes.back().message, "in 3 runs on made-up inputs: batch = 2; batch = 3; batch = 1");
        const Edited held =
            orThrow(tried(spelledOutNorm().model(), {"graph_simplify", {{"max_opset", std::int64_t{13}}}}));
        QCOMPARE(sketchOf(*held.model), "x → ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul → y; two epsilon doubled"s);
    }

    void aSimplifiedGraphThatDiffersIsRefused() {
        EditContext faulty = api::editContext();
        // NOLINTNEXTLINE(performance-unnecessary-value-param): the context fixes the signature
        faulty.evaluate = [](GraphNode, std::int64_t, const std::vector<std::optional<Tensor>>& inputs, Progress&) {
            return std::vector{*inputs.at(0)};
        };
        Progress progress;
        const auto outcome =
            attempt([&] { return applyEdit(spelledOutNorm().model(), {"graph_simplify"}, faulty, progress); });
        QVERIFY(!outcome);
        QVERIFY_CONTAINS(outcome.error().cause, "off by 0.5 in 'y' at batch");
    }

    void simplifySaysWhereItCouldNotRun() {
        GraphBuilder builder = spelledOutNorm();
        builder.node("z", "Mystery", {"y"}).output("z").graph.nodes.back().domain = "custom";
        const Edited edited = orThrow(tried(builder.model(), {"graph_simplify"}));
        QCOMPARE(edited.notes.back().severity, Severity::Warning);
        QVERIFY_CONTAINS(edited.notes.back().message, "could not be run");
    }

    void foldingDoesNotGrowTheFile() {
        GraphBuilder builder;
        builder.input("ids", "batch", ElementType::I64).weight("tied", counting({64, 32})).integers("shape", {512, 64});
        builder.node("rows", "Gather", {"tied", "ids"}).node("turned", "Transpose", {"tied"});
        builder.node("y", "MatMul", {"rows", "turned"}).node("zeros", "ConstantOfShape", {"shape"});
        const Edited edited = orThrow(tried(builder.output("y").output("zeros").model(), {"graph_simplify"}));
        QCOMPARE(edited.notes.back().message, "There is nothing to simplify."s);
    }

    void editsReachIntoASubgraph() {
        const auto opsAfter = [](const Edit& edit) {
            const Result<Edited> outcome = tried(branching(), edit);
            std::string text = outcome ? "" : outcome.error().message();
            for (const GraphPtr& body :
                 outcome ? outcome->model->graph->nodes[0].subgraphs() : std::vector<GraphPtr>()) {
                for (const GraphNode& node : body->nodes)
                    text += node.op + ' ';
            }
            return text;
        };
        QCOMPARE(opsAfter({"graph_bypass_node", {{"node", "b"s}}}), "Softmax Neg Neg "s);
        QCOMPARE(opsAfter({"graph_bypass_node", {{"node", "act"s}, {"inside", "y > then_branch"s}}}),
                 "Neg Softmax Neg "s);
        QCOMPARE(opsAfter({"graph_delete_node", {{"node", "a"s}, {"dependents", true}}}), "Identity Softmax Neg "s);
        QVERIFY_CONTAINS(opsAfter({"graph_bypass_node", {{"node", "act"s}}}), "y > then_branch, y > else_branch");
        QVERIFY_CONTAINS(opsAfter({"graph_rename_value", {{"value", "a"s}, {"to", "x"s}}}), "already has");
        QVERIFY_CONTAINS(opsAfter({"graph_set_attribute", {{"node", "a"s}, {"name", "axis"s}, {"value", "2"s}}}),
                         "would break at 'act' inside 'y > then_branch'");
    }

    void aWeightAnswersToBothOfItsNames() {
        const Model model = withExportersNames();
        const ModuleNames names = moduleNamesOf(*model.graph);
        QCOMPARE(names.at("val_7").path, "fc.weight"s);
        QCOMPARE(names.at("onnx::MatMul_3").path, "head.weight"s);
        for (const std::string path : {"val_7", "fc.weight", "fc"}) {
            const Snapshot filled = orThrow(tried(model, {"fill", {{"path", path}, {"value", 9.0}}})).model;
            QCOMPARE(nodeAt(filled->tree, "val_7")->tensor->elementText(0),
                     tensorOf(DType::F32, {}, {9}).elementText(0));
            QCOMPARE(filled->graph->nodes[0].inputs[1], "val_7"s);
        }
        QCOMPARE(orThrow(tried(model, {"graph_name_weights"})).model->graph->nodes[0].inputs[1], "fc.weight"s);
    }

    void noRunOfEditsLeavesAFault() {
        std::mt19937 random(1);
        const TempFolder folder;
        int accepted = 0;
        for (int round = 0; round < 40; ++round) {
            Model model = maskedBlocks(4, true).model();
            for (int step = 0; step < 4; ++step) {
                const auto any = [&] { return model.graph->nodes[random() % model.graph->nodes.size()].outputs[0]; };
                const std::vector<Edit> edits{{"graph_bypass_node", {{"node", any()}}},
                                              {"graph_delete_node", {{"node", any()}, {"dependents", true}}},
                                              {"graph_add_output", {{"value", any()}}},
                                              {"graph_extract", {{"inputs", Texts{any()}}, {"outputs", Texts{any()}}}}};
                const Result<Edited> edited = tried(model, edits[random() % edits.size()]);
                QVERIFY(edited || edited.error().code == ErrorCode::InvalidArgument);
                if (edited && !edited->model->graph->nodes.empty()) {
                    model = *edited->model;
                    ++accepted;
                }
            }
            save(model, folder / "edited.onnx");
            Progress progress;
            const GraphTypes types = inferTypes(*open(folder / "edited.onnx")->graph, {}, progress);
            QVERIFY2(types.findings.empty(), types.findings.empty() ? "" : types.findings[0].text().c_str());
        }
        QVERIFY(accepted > 80);
    }
};

QTEST_GUILESS_MAIN(GraphEditsTest)
#include "graph_edits_test.moc"
