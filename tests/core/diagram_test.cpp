#include "core/diagram/export.h"
#include "tests/support/graphs.h"

#include <QXmlStreamReader>

#include <algorithm>
#include <random>

using namespace ember;
using namespace ember::diagram;
using namespace ember::test;

namespace {

ScenePtr sceneOf(GraphPtr graph, Folding (*fold)(OutlinePtr)) {
    Progress progress;
    return layOut(fold(outlineOf(std::move(graph), {}, progress)), progress);
}

Names titlesOf(const Scene& scene) {
    Names titles;
    for (const Box& box : std::span(scene.boxes).subspan(1))
        titles.push_back(box.card.title + (box.card.badge.empty() ? "" : " " + box.card.badge));
    return titles;
}

/// With `faulty`, also cycles, dangling inputs and values that are given twice.
GraphBuilder randomGraph(unsigned seed, bool faulty) {
    std::mt19937 random(seed);
    const std::size_t count = 2 + random() % 150;
    const std::size_t reach = 1 + random() % 30;
    Names names{"x"};
    for (std::size_t node = 0; node < count; ++node) {
        std::string scope;
        for (unsigned depth = 0; depth < seed % 4 && random() % 5 != 0; ++depth)
            scope += "/m." + std::to_string((node >> (5 - 2 * depth)) % 3 + (random() % 9 == 0 ? 1 : 0));
        names.push_back(faulty && random() % 40 == 0 ? names.back() : scope + "/n" + std::to_string(node));
    }
    GraphBuilder builder;
    builder.input("x", "2");
    for (std::size_t node = 1; node <= count; ++node) {
        Names inputs(1 + random() % 3);
        for (std::string& input : inputs) {
            input = names[node - 1 - random() % std::min(node, reach)];
            if (faulty && random() % 20 == 0)
                input = random() % 2 == 0 ? "ghost" : names[random() % names.size()];
        }
        builder.node(names[node], "Sum", inputs);
    }
    return builder.output(names.back());
}

/// Empty for a picture in which nothing overlaps, and every edge arrives at its box.
std::string flawOf(const Scene& scene, bool hasCycles) {
    for (Index index = 1; index < scene.boxes.size(); ++index) {
        const Box& box = scene.boxes[index];
        const Rect outer = scene.boxes[box.parent].rect.grown(0.01);
        if (!outer.contains(box.rect.corner()) || !outer.contains({box.rect.right(), box.rect.bottom()}))
            return "outside its frame: " + box.card.title;
        for (const Index other : scene.boxes.within(box.rect)) {
            if (other != index && scene.boxes[other].parent == box.parent)
                return "overlap: " + box.card.title;
        }
    }
    std::set<Index> reached;
    for (const Line& line : scene.lines) {
        if (line.route.to.y < line.route.from.y)
            return "a line leads up";
        if (line.target != noIndex && !scene.boxes[line.target].rect.grown(7).contains(line.route.to))
            return "a line misses its box";
        reached.insert(line.target);
    }
    std::set<std::pair<long, long>> starts;
    for (const Line& line : scene.lines)
        starts.emplace(std::lround(line.route.from.x * 3 + 0.1), line.value);
    for (const Line& line : scene.lines) {
        if (!line.hasArrow && !starts.contains({std::lround(line.route.to.x * 3 + 0.1), line.value}))
            return "a line ends where no other goes on";
    }
    for (const Scene::Link& link : scene.links) {
        if (!reached.contains(link.to))
            return "an edge is not drawn";
        if (!hasCycles && scene.boxes[link.from].rect.bottom() > scene.boxes[link.to].rect.y)
            return "a reader lies above its producer";
    }
    return {};
}

}  // namespace

class DiagramTest : public QObject {
    Q_OBJECT

private slots:
    void stacksRepeatedModules() {
        const ScenePtr scene = sceneOf(maskedBlocks(12, true).shared(), Folding::overview);
        QCOMPARE(titlesOf(*scene),
                 (Names{"x", "mask", "layer.0 × 12", "MatMul", "Mul", "Relu", "Add", "/layer.11/Add"}));
        QCOMPARE(scene->boxes[4].card.rows.at(0).value, "4 × 4");
        QCOMPARE(scene->outline().items[0].parameters, 12U * 16);
    }

    void foldsByStructureWithoutScopes() {
        const Names titles = titlesOf(*sceneOf(maskedBlocks(500, false).shared(), Folding::overview));
        QVERIFY2(titles.size() < 20, join(titles, ", ").c_str());
        QVERIFY(std::ranges::any_of(
            titles, [](const std::string& title) { return title.ends_with("× 500") || title.ends_with("× 499"); }));
    }

    void foldsCastsOfWeightsIntoTheirLayers() {
        GraphBuilder builder = maskedBlocks(100, false);
        std::vector<GraphNode> casts;
        for (GraphNode& node : builder.graph.nodes) {
            if (node.op != "MatMul")
                continue;
            casts.push_back({.op = "Cast",
                             .inputs = {node.inputs[1]},
                             .outputs = {node.name + "_f32"},
                             .attributes = {{"to", std::int64_t{1}}}});
            node.inputs[1] = node.name + "_f32";
        }
        builder.graph.nodes.insert(builder.graph.nodes.begin(), casts.begin(), casts.end());
        const ScenePtr scene = sceneOf(builder.shared(), Folding::overview);
        QVERIFY2(scene->boxes.size() < 20 && scene->lines.size() < 30, join(titlesOf(*scene), ", ").c_str());
    }

    void foldsQuantiseNodesIntoEdges() {
        GraphBuilder builder;
        builder.input("x", "1,4")
            .weight("scale", tensorOf(DType::F32, {}, {0.5}))
            .weight("other", tensorOf(DType::F32, {}, {2}));
        builder.weight("zero", tensorOf(DType::U8, {}, {3})).weight("codes", cast(counting({4, 4}), DType::I8));
        builder.node("q", "QuantizeLinear", {"x", "scale", "zero"})
            .node("d", "DequantizeLinear", {"q", "scale", "zero"});
        builder.node("w", "DequantizeLinear", {"codes", "scale"}).node("p", "MatMul", {"d", "w"});
        // This pair rescales, so it has to be seen.
        builder.node("r", "QuantizeLinear", {"p", "scale", "zero"})
            .node("y", "DequantizeLinear", {"r", "other", "zero"});
        const ScenePtr scene = sceneOf(builder.output("y").shared(), Folding::allOpen);
        QCOMPARE(titlesOf(*scene), (Names{"x", "MatMul", "QuantizeLinear", "DequantizeLinear", "y"}));
        QCOMPARE(scene->boxes[2].card.rows.at(0).value, std::string("i8 4 × 4"));
        const auto mark = std::ranges::find(scene->labels, Label::Kind::Quantized, &Label::kind);
        QVERIFY(mark != scene->labels.end());
        QCOMPARE(mark->text, std::string("QDQ u8 1 × 4"));
        QCOMPARE(describeQuantization(scene->outline(), *scene->outline().values[mark->value].quantization),
                 std::string("u8, scale 0.5, zero point 3"));
        Progress progress;
        QCOMPARE(outlineOf(builder.shared(), {}, progress, QuantizeNodes::Shown)->items.front().nodeCount, 6U);
    }

    void movesASharedMaskOutOfTheFirstLayer() {
        GraphBuilder builder;
        builder.input("x", "batch,4").input("attention_mask", "batch,4", ElementType::I64);
        builder.node("cast", "Cast", {"attention_mask"}, {{"to", std::int64_t{1}}})
            .node("/layer.0/Log", "Log", {"cast"});
        std::string last = "x";
        for (const std::string layer : {"/layer.0/", "/layer.1/", "/layer.2/"}) {
            builder.node(layer + "Add", "Add", {last, "/layer.0/Log"})
                .node(layer + "Softmax", "Softmax", {layer + "Add"});
            last = layer + "Softmax";
        }
        QCOMPARE(titlesOf(*sceneOf(builder.output(last).shared(), Folding::allClosed)),
                 (Names{"x", "attention_mask", "mask", "layer.0 × 3", last}));
    }

    void keepsAModuleThatDiffersOutOfTheStack() {
        GraphBuilder builder = maskedBlocks(12, true);
        builder.graph.nodes[4 * 5 + 2].op = "Tanh";
        QCOMPARE(titlesOf(*sceneOf(builder.shared(), Folding::allClosed)),
                 (Names{"x", "mask", "layer.0 × 5", "layer.5", "layer.6 × 6", "/layer.11/Add"}));
    }

    void stacksOnlyBlocksOfOneShape() {
        GraphBuilder builder;
        builder.input("x", "1,1,64");
        for (std::string last = "x"; const std::string scope : {"/down.0/", "/down.1/", "/down.2/"}) {
            builder.node(scope + "pool", "MaxPool", {last}, {{"kernel_shape", Ints{2}}});
            builder.node(last = scope + "act", "Relu", {scope + "pool"});
        }
        QCOMPARE(titlesOf(*sceneOf(builder.shared(), Folding::allClosed)), (Names{"x", "down.0", "down.1", "down.2"}));
    }

    void aRemovedInputDoesNotWidenItsOldReader() {
        GraphBuilder a;
        a.input("x", "2").node("gone", "Relu", {"x"}).node("y", "Concat", {"x", "gone"}, {{"axis", std::int64_t{0}}});
        GraphBuilder b;
        b.input("x", "2").node("y", "Concat", {"x", "x"}, {{"axis", std::int64_t{0}}});
        Progress progress;
        const ModelDiff diff = diffModels(a.model(), b.model(), {}, progress);
        QCOMPARE(formatType(outlineOfChanges(a.graph, b.graph, *diff.nodes, {}, progress)->types.typeOf("y")), "f32 4");
    }

    void aSharedMaskCostsNoWidth() {
        for (const bool scoped : {true, false}) {
            const ScenePtr few = sceneOf(maskedBlocks(20, scoped).shared(), Folding::allOpen);
            const ScenePtr many = sceneOf(maskedBlocks(2000, scoped).shared(), Folding::allOpen);
            QCOMPARE(flawOf(*many, false), "");
            QVERIFY2(many->bounds().width < 900, std::to_string(many->bounds().width).c_str());
            QVERIFY(many->lines.size() < 110 * few->lines.size());
        }
    }

    void drawsAnyGraphSoundly() {
        for (unsigned seed = 0; seed < 120; ++seed) {
            const bool faulty = seed % 3 == 0;
            for (const auto fold : {Folding::allOpen, Folding::overview, Folding::allClosed}) {
                const std::string flaw = flawOf(*sceneOf(randomGraph(seed, faulty).shared(), fold), faulty);
                QVERIFY2(flaw.empty(), (flaw + ", seed " + std::to_string(seed)).c_str());
            }
        }
    }

    void opensSubgraphsAndFunctions() {
        GraphBuilder builder;
        builder.input("x", "2").input("flag", "", ElementType::Bool);
        const GraphPtr branch = GraphBuilder().node("t", "Tanh", {"x"}).output("t").shared();
        builder.node("chosen", "If", {"flag"}, {{"then_branch", branch}, {"else_branch", branch}});
        GraphBuilder body;
        body.input("a", "2").node("b", "Erf", {"a"}).output("b").graph.name = "Mine";
        builder.node("y", "Mine", {"chosen"}).output("y").graph.nodes.back().domain = "local";
        builder.graph.functions.push_back({.domain = "local", .body = body.shared()});
        QCOMPARE(titlesOf(*sceneOf(builder.shared(), Folding::allClosed)), (Names{"x", "flag", "If", "Mine", "y"}));
        const ScenePtr open = sceneOf(builder.shared(), Folding::allOpen);
        QCOMPARE(std::ranges::count(titlesOf(*open), "Tanh"), 2);
        QCOMPARE(std::ranges::count(titlesOf(*open), "Erf"), 1);
        QCOMPARE(flawOf(*open, false), "");
    }

    void stopsWhenCancelled() {
        Progress progress;
        const OutlinePtr outline = outlineOf(maskedBlocks(9, true).shared(), {}, progress);
        progress.cancel();
        QCOMPARE(attempt([&] { layOut(Folding::allOpen(outline), progress); }).error().code, ErrorCode::Cancelled);
    }

    void keepsTheFilesTextAsText() {
        const TempFolder folder;
        GraphBuilder builder;
        builder.input("<script>&\"", "2").node("y", "a\x01\xff\xef\xbf\xbf</text>", {"<script>&\""}).output("y");
        const ScenePtr scene = sceneOf(builder.shared(), Folding::allOpen);
        Progress progress;
        for (const char* name : {"graph.svg", "graph.png"})
            savePicture(*scene, {}, Palette::of(true), folder / name, Replace::No, progress);
        QXmlStreamReader reader(QByteArray::fromStdString(readFile(folder / "graph.svg")));
        QStringList texts;
        while (!reader.atEnd()) {
            if (reader.readNext() == QXmlStreamReader::Characters)
                texts << reader.text().toString();
        }
        QVERIFY2(!reader.hasError(), qPrintable(reader.errorString()));
        QVERIFY(texts.contains("<script>&\""));
        QVERIFY(readFile(folder / "graph.png").starts_with("\x89PNG"));
    }
};

QTEST_GUILESS_MAIN(DiagramTest)
#include "diagram_test.moc"
