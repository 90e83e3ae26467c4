#include "core/api/codegen/crate.h"
#include "core/codegen/rust/names.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/support/graphs.h"

#include <QRegularExpression>

#include <algorithm>
#include <random>

using namespace ember;
using namespace ember::test;
using codegen::Source;

// That the code compiles and computes the right thing is for real Burn to say: tests/interop/test_codegen.py.

namespace {

Source sourceOf(const GraphBuilder& builder, const char* release = "0.22") {
    Progress progress;
    return api::generateSource(builder.model(), {codegen::targetRelease(release)}, progress);
}

std::string linesOf(const Source& source, std::size_t node) {
    std::string text;
    for (const codegen::Line& line : source.lines) {
        if (std::ranges::binary_search(line.nodes, node))
            text += line.text.substr(line.text.find_first_not_of(' ')) + '\n';
    }
    return text;
}

/// Blocks of two linear layers with a residual sum. Each entry is the width inside one.
GraphBuilder blocksOf(const std::vector<std::uint64_t>& widths) {
    GraphBuilder builder;
    builder.input("x", "batch,4");
    std::string last = "x";
    for (std::size_t block = 0; block < widths.size(); ++block) {
        const std::string scope = "/layers." + std::to_string(block) + "/";
        builder.weight(scope + "w1", counting({4, widths[block]}))
            .weight(scope + "w2", counting({widths[block], 4}))
            .node(scope + "up/MatMul", "MatMul", {last, scope + "w1"})
            .node(scope + "down/MatMul", "MatMul", {scope + "up/MatMul", scope + "w2"})
            .node(scope + "Add", "Add", {scope + "down/MatMul", last});
        last = scope + "Add";
    }
    return builder.output(last);
}

Names obstaclesOf(const GraphBuilder& builder, const char* release = "0.22") {
    Names found;
    for (const codegen::Obstacle& each : sourceOf(builder, release).obstacles)
        found.push_back(std::to_string(each.node.value()) + " " + each.subject + ": " + each.reason);
    return found;
}

/// A subgraph of one node, which reads `x`.
GraphPtr branchOf(const std::string& op, Names inputs = {"x"}) {
    return GraphBuilder().node("inner", op, std::move(inputs)).output("inner").shared();
}

GraphBuilder choiceBetween(const GraphPtr& yes, const GraphPtr& no) {
    GraphBuilder builder;
    builder.input("x", "1,n").input("flag", "1", ElementType::Bool).integers("axes", {0}).node("first", "Abs", {"x"});
    return builder.node("y", "If", {"flag"}, {{"then_branch", yes}, {"else_branch", no}}).output("y").output("first");
}

}  // namespace

class CodegenTest : public QObject {
    Q_OBJECT

private slots:
    void makesIdentifiersOfAnyName_data() {
        QTest::addColumn<QByteArray>("name");
        QTest::addColumn<QByteArray>("expected");
        const auto row = [](const QByteArray& name, const QByteArray& expected) {
            QTest::newRow(name.toPercentEncoding().prepend("name ")) << name << expected;
        };
        row("encoder.LayerNorm", "encoder_layer_norm");
        row("fn", "fn_");
        row("Self", "self_");
        row("relu", "relu_");
        row("mapper", "mapper_");
        row("a\"; panic!(\n", "a_panic");
        row("__a__b__", "a_b");
        row("0", "layer_0");
        row("名前", "layer");
        row("", "layer");
        row("model.encoder.stages.0.shortcut.conv", "stages_0_shortcut_conv");
    }
    void makesIdentifiersOfAnyName() {
        QFETCH(QByteArray, name);
        QFETCH(QByteArray, expected);
        QCOMPARE(codegen::identifier(name.toStdString(), "layer"), expected.toStdString());
    }

    void keepsRandomBytesOutOfTheCode() {
        std::mt19937 random(1);
        const QRegularExpression code(R"(^[\w .,:;<>()\[\]{}&=+*?#|-]*$)");
        const QRegularExpression comment(R"(^ *//[/!][ -~]*$)");
        for (int turn = 0; turn < 200; ++turn) {
            const auto name = [&](char last) {
                std::string text(random() % 12, ' ');
                std::ranges::generate(text,
                                      [&] { return random() % 2 ? "\"\n\\/*'`aZ9_."[random() % 12] : char(random()); });
                return text + last;
            };
            const std::string scope = '/' + name('s') + '/';
            const Names names{name('a'), name('b'), name('c'), scope + name('d'), scope + name('e'), name('f')};
            GraphBuilder builder;
            builder.input(names[0], "2,2").weight(names[1], counting({2, 2})).weight(names[2], counting({2, 2}));
            builder.graph.inputs[0].type.shape->front() = {std::nullopt, name('g')};
            builder.node(names[3], "MatMul", {names[0], names[1]}).node(names[4], "MatMul", {names[3], names[2]});
            builder.node(names[5], "MatMul", {names[4], names[4]}).output(names[5]).output(names[0]);
            for (const codegen::Line& line : sourceOf(builder).lines) {
                const QString text = QString::fromLatin1(line.text);
                QVERIFY2(code.match(text).hasMatch() || comment.match(text).hasMatch(), line.text.c_str());
            }
        }
    }

    void clonesOnlyWhatIsReadAgain() {
        GraphBuilder builder;
        builder.input("a", "2").input("b", "2").input("c", "2").node("square", "Mul", {"a", "a"});
        builder.node("total", "Add", {"square", "b"}).output("square").output("total");
        const std::string text = sourceOf(builder).text();
        QVERIFY_CONTAINS(
            text, "let square = a.clone() * a;\n        let total = square.clone() + b;\n        (square, total)\n");
        QVERIFY_CONTAINS(text, "_c: Tensor<1>");
        QVERIFY(text.find("burn::nn") == std::string::npos && text.find("Int") == std::string::npos);
    }

    /// For n = 6 onnxruntime adds -10 and -1, and for n = 20 it adds -11 and -7.
    void foldsNoSizeThatMayBeNegative() {
        for (const bool divides : {true, false}) {
            GraphBuilder builder;
            builder.input("x", "n").node("n", "Shape", {"x"});
            for (const int number : {0, 2, 7, 21})
                builder.weight(std::to_string(number), tensorOf(DType::I64, {1}, {static_cast<double>(number)}));
            if (divides)
                builder.node("a", "Mul", {"n", "2"}).node("b", "Sub", {"a", "21"}).node("size", "Div", {"b", "2"});
            else
                builder.node("a", "Sub", {"n", "7"}).node("b", "Slice", {"x", "0", "a"}).node("size", "Shape", {"b"});
            builder.node("gap", "Sub", {"size", "n"}).node("f", "Cast", {"gap"}, {{"to", idOf(ElementType::F32)}});
            const Source source = sourceOf(builder.node("y", "Add", {"x", "f"}).output("y"));
            QVERIFY(source.obstacles.empty());
            QVERIFY_CONTAINS(source.text(), divides ? "- 21" : "- 7");
        }
    }

    /// For n = 1 the sizes are 1, 0 and 0.
    void readsTheSizeOfASliceThatAShortInputChanges() {
        for (const Names& inputs : {Names{"x", "-3", "end"}, {"x", "2", "end"}, {"rest", "-1", "end"}}) {
            GraphBuilder builder;
            builder.input("x", "n")
                .integers("-3", {-3})
                .integers("-1", {-1})
                .integers("2", {2})
                .integers("end", {1e18});
            builder.node("rest", "Slice", {"x", "2", "end"})
                .node("part", "Slice", inputs)
                .node("size", "Shape", {"part"});
            builder.node("n", "Shape", {"x"}).node("gap", "Sub", {"size", "n"}).output("gap");
            QVERIFY_CONTAINS(linesOf(sourceOf(builder), 1), ".narrow(");
        }
    }

    void givesTheLinesOfABranchToItsNode() {
        const Source source = sourceOf(choiceBetween(branchOf("Relu"), branchOf("Neg")));
        QCOMPARE(linesOf(source, 1),
                 "let y = if flag.into_scalar::<bool>() {\nrelu(x.clone())\n} else {\n-x\n};\n(y, first)\n");
    }

    void namesTheObstacleInsideABranch() {
        QCOMPARE(obstaclesOf(choiceBetween(branchOf("Relu"), branchOf("Frobnicate"))),
                 Names{"1 inner: no Burn code is known for this operator"});
        QCOMPARE(obstaclesOf(choiceBetween(branchOf("Relu"), branchOf("Relu", {"nowhere"}))),
                 Names{"1 inner: it reads 'nowhere', which nothing gives before it"});
        QCOMPARE(obstaclesOf(choiceBetween(branchOf("Relu"), branchOf("Squeeze", {"x", "axes"}))),
                 Names{"1 y: its branches give tensors of different ranks or kinds, and Burn needs one type"});
    }

    void refusesLoopsThatBurnCannotRun() {
        const auto looping = [](const char* op, const char* most) {
            GraphBuilder body;
            body.input("turn", "1").input("going", "1").input("state", "n");
            body.node("next", op, {"state", "axes"}).output("going").output("next");
            GraphBuilder builder;
            builder.input("x", "n", ElementType::I64).integers("axes", {0}).integers("three", {3});
            return obstaclesOf(builder.node("y", "Loop", {most, "", "x"}, {{"body", body.shared()}}).output("y"));
        };
        QCOMPARE(looping("Add", "three"), Names());
        QCOMPARE(looping("Add", ""), Names{"0 y: it never ends"});
        QCOMPARE(looping("Unsqueeze", "three"), Names{"0 y: the rank of a carried value changes from turn to turn"});
    }

    /// Each function calls the next twice, and the last one may call the first.
    void refusesCallsWithoutEnd() {
        for (const bool isRecursive : {true, false}) {
            constexpr int count = 40;
            GraphBuilder builder;
            for (int level = 0; level < count; ++level) {
                const std::string next =
                    level + 1 < count || isRecursive ? "F" + std::to_string((level + 1) % count) : "Neg";
                GraphBuilder body;
                body.graph.name = "F" + std::to_string(level);
                body.input("a", "2").node("b", next, {"a"}).node("c", next, {"b"}).output("c");
                builder.graph.functions.push_back({.body = body.shared()});
            }
            const Names obstacles = obstaclesOf(builder.input("x", "2").node("y", "F0", {"x"}).output("y"));
            QCOMPARE(obstacles.size(), 1U);
            QVERIFY_CONTAINS(obstacles[0], isRecursive ? "levels of nesting" : "nodes in calls and subgraphs");
        }
    }

    void loopsOverEqualBlocks() {
        const Source source = sourceOf(blocksOf({8, 8, 8}));
        QVERIFY_CONTAINS(source.text(), "layers: (0..3).map(|_| Layer::new(device)).collect(),");
        QVERIFY_CONTAINS(source.text(), "for layer in &self.layers {\n            x = layer.forward(x);");
        QVERIFY(nodeAt(source.record, "layers.2.down.weight") != nullptr);
        QCOMPARE(linesOf(source, 0), "up: Linear,\nup: LinearConfig::new(4, 8).with_bias(false).init(device),\n"
                                     "let y = self.up.forward(x.clone());\n");
        QCOMPARE(linesOf(source, 6), linesOf(source, 0));
    }

    void passesTheSizesInWhichBlocksDiffer() {
        const std::string text = sourceOf(blocksOf({8, 6})).text();
        QVERIFY_CONTAINS(text, "layers_0: Layer::new(8, device),\n            layers_1: Layer::new(6, device),");
        QVERIFY_CONTAINS(text, "pub fn new(d_model: usize, device: &Device)");
    }

    void namesEachPartOfAListAfterItsPlaces() {
        const Source source = sourceOf(blocksOf({8, 8, 6, 4, 4, 4}));
        QVERIFY_CONTAINS(source.text(),
                         "layers_0_to_1: Vec<Layer>,\n    layers_2: Layer,\n    layers_3_to_5: Vec<Layer>,");
    }

    void storesAGemmsWeightAsBurnReadsIt() {
        GraphBuilder builder;
        builder.input("x", "1,3").weight("fc.weight", counting({2, 3}));
        builder.node("y", "Gemm", {"x", "fc.weight"}, {{"transB", std::int64_t{1}}}).output("y");
        const Tensor stored = *nodeAt(sourceOf(builder).record, "fc.weight")->tensor;
        QCOMPARE(stored.shape(), (Shape{3, 2}));
        QCOMPARE(valuesOf(stored), (std::vector<double>{0, 3, 1, 4, 2, 5}));
    }

    void listsEveryObstacleAndNoConsequence() {
        GraphBuilder builder;
        builder.input("x", "1,2,4,4")
            .input("w", "1", ElementType::I64)
            .node("odd", "Frobnicate", {"x"})
            .node("after", "Relu", {"odd"});
        builder.node("sums", "CumSum", {"x", "w"}).node("floor", "Floor", {"sums"}).node("unread", "NonZero", {"x"});
        builder.output("after").output("floor");
        Names expected{"0 odd: no Burn code is known for this operator",
                       "2 sums: its axis must be constant, but 'w' is computed"};
        QCOMPARE(obstaclesOf(builder), expected);
        expected.back() = "2 sums: CumSum needs Burn 0.21 or later";
        expected.emplace_back("3 floor: Floor needs Burn 0.21 or later");
        QCOMPARE(obstaclesOf(builder, "0.14"), expected);
        QVERIFY_CONTAINS(linesOf(sourceOf(builder), 0), "todo!(\"Frobnicate\", x)");
    }

    void survivesBrokenGraphs() {
        GraphBuilder builder;
        builder.input("x", "2").node("a", "Add", {"x", "b"}).node("b", "Relu", {"a"}).node("c", "Relu", {"nowhere"});
        builder.node("d", "Conv", {}).output("b").output("c").output("d").output("missing");
        Names subjects;
        for (const codegen::Obstacle& each : sourceOf(builder).obstacles)
            subjects.push_back(each.subject);
        std::ranges::sort(subjects);
        QCOMPARE(subjects, (Names{"a", "c", "d", "missing"}));
    }
};

QTEST_GUILESS_MAIN(CodegenTest)
#include "codegen_test.moc"
