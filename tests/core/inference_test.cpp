// onnxruntime judges each operator's rule in tests/interop/test_shapes.py. These cover what it cannot run.

#include "core/analysis/diff/graph_merge.h"
#include "core/graph/inference.h"
#include "tests/support/graphs.h"

using namespace ember;
using namespace ember::test;

namespace {

GraphTypes inferred(const GraphBuilder& builder, const SymbolSizes& sizes = {}) {
    Progress progress;
    return inferTypes(builder.graph, sizes, progress);
}

std::string typeIn(const GraphTypes& types, const std::string& value) {
    return formatType(types.typeOf(value));
}

Names checksOf(const GraphTypes& types) {
    Names checks;
    for (const Diagnostic& finding : types.findings)
        checks.push_back(finding.check);
    return checks;
}

ModelDiff diffOf(const GraphBuilder& a, const GraphBuilder& b) {
    Progress progress;
    return diffModels(a.model(), b.model(), {}, progress);
}

Names changesOf(const GraphBuilder& a, const GraphBuilder& b) {
    Names lines;
    for (const NodeChange& change : diffOf(a, b).nodes.value_or(std::vector<NodeChange>())) {
        if (change.status != DiffStatus::Same)
            lines.push_back(std::string(nameOf(change.status)) + " " + change.name + ": " + change.text());
    }
    return lines;
}

}  // namespace

class InferenceTest : public QObject {
    Q_OBJECT

private slots:
    void followsComputedShapes() {
        GraphBuilder builder;
        builder.input("x", "batch,tokens,12").integers("first", {0}).integers("rest", {-1, 4});
        builder.node("shape", "Shape", {"x"}).node("batch", "Gather", {"shape", "first"});
        builder.node("target", "Concat", {"batch", "rest"}, {{"axis", std::int64_t{0}}});
        builder.node("y", "Reshape", {"x", "target"}).output("y");
        QCOMPARE(typeIn(inferred(builder), "y"), "f32 batch × 3·tokens × 4");
        QCOMPARE(typeIn(inferred(builder, {{"tokens", 5}}), "y"), "f32 batch × 15 × 4");
    }

    void leavesUnknownWhatDependsOnData() {
        GraphBuilder builder;
        builder.input("x", "2,3").node("found", "NonZero", {"x"}).node("odd", "Mystery", {"x"});
        const GraphTypes types = inferred(builder.node("after", "Relu", {"odd"}));
        QCOMPARE(typeIn(types, "found"), "i64 2 × ?");
        QVERIFY(!types.typeOf("after").shape);
        QCOMPARE(checksOf(types), Names{"unknown_operator"});
        QVERIFY(types.totalFlops().partial);
    }

    void aLoopWhoseBodyMayStopItHasAnOpenLength() {
        const auto lengthWith = [](const std::string& op) {
            GraphBuilder body;
            body.input("turn", "", ElementType::I64).input("going", "", ElementType::Bool).node("next", op, {"going"});
            body.output("next").output("turn");
            GraphBuilder builder;
            builder.weight("turns", tensorOf(DType::I64, {}, {3}));
            return typeIn(inferred(builder.node("y", "Loop", {"turns", ""}, {{"body", body.shared()}})), "y");
        };
        QCOMPARE(lengthWith("Identity"), "i64 3");
        QCOMPARE(lengthWith("Not"), "i64 ?");
    }

    void anEmptySliceOfAnOpenAxisIsEmpty() {
        GraphBuilder builder;
        builder.input("x", "n").integers("at", {1000}).node("y", "Slice", {"x", "at", "at"});
        QCOMPARE(typeIn(inferred(builder), "y"), "f32 0");
    }

    void aSliceIsNoLongerThanItsOpenAxis() {
        GraphBuilder builder;
        builder.input("x", "n").integers("-3", {-3}).integers("-1", {-1}).integers("3", {3}).integers("end", {1e18});
        builder.node("last", "Slice", {"x", "-3", "end"}).node("inner", "Slice", {"x", "-3", "-1"});
        builder.node("n", "Shape", {"x"})
            .node("start", "Sub", {"n", "3"})
            .node("counted", "Slice", {"x", "start", "n"});
        const GraphTypes types = inferred(builder.node("one", "Slice", {"x", "-1", "end"}));
        QCOMPARE(typeIn(types, "last"), "f32 min(n, 3)");
        QCOMPARE(typeIn(types, "inner"), "f32 min(n, 3) - 1");
        QCOMPARE(typeIn(types, "counted"), "f32 ?");
        QCOMPARE(typeIn(types, "one"), "f32 1");
    }

    void joinsASequenceWhoseShapesAreOnlyDeclared() {
        GraphBuilder builder;
        builder.input("x", "2,3").node("odd", "Mystery", {"x"}).node("both", "SequenceConstruct", {"x", "odd"});
        builder.graph.values.push_back(
            {"both", {.form = ValueType::Form::Sequence, .inner = {builder.graph.inputs[0].type}}});
        builder.node("y", "ConcatFromSequence", {"both"}, {{"axis", std::int64_t{1}}});
        QCOMPARE(typeIn(inferred(builder), "y"), "f32 2 × 6");
    }

    void countsFlops() {
        GraphBuilder builder;
        builder.input("x", "batch,4").weight("w", counting({4, 8})).node("y", "MatMul", {"x", "w"});
        QCOMPARE(formatFlops(inferred(builder).totalFlops()), "at least 64 FLOP");
        QCOMPARE(formatFlops(inferred(builder, {{"batch", 100}}).totalFlops()), "6.4 kFLOP");
    }

    void reportsFaultsAndGoesOn() {
        GraphBuilder builder;
        builder.input("x", "2,3").node("a", "Add", {"x", "b"}).node("b", "Relu", {"a"}).node("c", "Relu", {"ghost"});
        builder.node("d", "MatMul", {"x", "x"}).node("fine", "Transpose", {"x"}).output("nowhere");
        const GraphTypes types = inferred(builder);
        QCOMPARE(checksOf(types), (Names{"cycle", "dangling_input", "invalid_node", "dangling_output"}));
        QCOMPARE(typeIn(types, "fine"), "f32 3 × 2");
    }

    void infersADeepGraph() {
        const GraphBuilder builder = maskedBlocks(20'000, false);
        QCOMPARE(typeIn(inferred(builder), builder.graph.outputs[0].name), "f32 batch × 4");
    }

    void diffNamesWhatChanged() {
        const GraphBuilder a = maskedBlocks(2, true);
        QCOMPARE(changesOf(a, a), Names{});
        GraphBuilder b = a;
        b.graph.nodes[2].op = "LeakyRelu";
        b.graph.nodes[2].attributes = {{"alpha", 0.5F}};
        b.graph.initializers[1].tensor = permuted(counting({4, 4}), {1, 0});
        QCOMPARE(changesOf(a, b), (Names{"changed /layer.0/Relu: op: Relu → LeakyRelu; attribute alpha: none → 0.5",
                                         "changed /layer.1/MatMul: weight layer.1.weight: other values"}));
    }

    void diffTellsTheDefaultsOfAFunctionApart() {
        GraphBuilder a = maskedBlocks(1, true);
        a.graph.functions.push_back({.attributes = {{"low", 1.0F}, {"high", 2.0F}}, .body = GraphBuilder().shared()});
        GraphBuilder b = a;
        QVERIFY(!diffOf(a, b).differs());
        b.graph.functions[0].attributes = {{"high", 1.0F}, {"low", 2.0F}};
        QVERIFY(diffOf(a, b).differs());
    }

    void diffTellsTheOpsetsOfAFunctionApart() {
        GraphBuilder body;
        GraphBuilder a = maskedBlocks(1, true);
        GraphBuilder b = a;
        a.graph.functions.push_back({.body = body.shared()});
        body.graph.opsets[0].version = 12;
        b.graph.functions.push_back({.body = body.shared()});
        QVERIFY(diffOf(a, b).differs());
    }

    void diffMatchesByStructure() {
        const GraphBuilder a = maskedBlocks(3, true);
        GraphBuilder b = maskedBlocks(3, false);
        b.graph.nodes.erase(b.graph.nodes.begin() + 6);
        b.graph.nodes[6].inputs[0] = "n1_Mul";
        const std::vector<NodeChange> changes = diffOf(a, b).nodes.value_or(std::vector<NodeChange>());
        QCOMPARE(changes.size(), a.graph.nodes.size());
        for (const NodeChange& change : changes) {
            const std::string twin = "n" + change.name.substr(7, 1) + "_" + change.name.substr(9);
            QCOMPARE(change.otherName, twin == "n1_Relu" ? "" : twin);
        }
        const MergedGraph merged = mergeGraphs(a.graph, b.graph, changes);
        QCOMPARE(merged.graph.nodes.size(), a.graph.nodes.size());
        QCOMPARE(std::ranges::count(merged.changes, DiffStatus::Removed, &NodeChange::status), 1);
    }
};

QTEST_GUILESS_MAIN(InferenceTest)
#include "inference_test.moc"
