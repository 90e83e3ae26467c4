// Whole models: pairing, the diff and the health checks.
#include "core/analysis/diff/diff.h"
#include "core/analysis/health/health.h"
#include "core/model/graph.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

#include <cmath>
#include <random>

using namespace ember;
using namespace ember::test;
using Lines = std::vector<std::string>;
using Values = std::vector<double>;

namespace {

Tensor weights(const Shape& shape, unsigned seed, const std::function<void(Values&)>& change = {}) {
    std::mt19937 random(seed);
    Values values(elementCount(shape));
    for (double& value : values)
        value = static_cast<double>(random()) / std::mt19937::max() - 0.5;
    if (change)
        change(values);
    return tensorOf(DType::F32, shape, values);
}

Tensor filled(const Shape& shape, double value) {
    return tensorOf(DType::F32, shape, Values(elementCount(shape), value));
}

Tensor flipped(const Tensor& matrix) {
    return permuted(matrix, {1, 0});
}

ModelDiff diffOf(const Model& a, const Model& b, Tolerance tolerance = {}) {
    Progress progress;
    return diffModels(a, b, tolerance, progress);
}

Lines linesOf(const ModelDiff& diff) {
    Lines lines;
    for (const DiffRow& row : diff.rows) {
        const std::string pairing = row.pairingText();
        lines.push_back(std::string(nameOf(row.status)) + " " + row.pathA + ">" + row.pathB +
                        (pairing.empty() ? "" : " " + pairing));
    }
    for (const FieldChange& field : diff.fields)
        lines.push_back(std::string(nameOf(field.part)) + " " + field.path + " " + field.a.value_or("-") + ">" +
                        field.b.value_or("-"));
    return lines;
}

Lines findingsOf(const Model& model) {
    Progress progress;
    Lines lines;
    for (const Diagnostic& finding : checkHealth(model, progress))
        lines.push_back(std::string(nameOf(finding.severity)) + " " + finding.check + " " + finding.path + " " +
                        (finding.cell ? formatIndex(*finding.cell) : "-"));
    return lines;
}

Model recordOf(Children fields) {
    return {.tree = groupNode(NodeKind::Struct, std::move(fields))};
}

}  // namespace

class DiffTest : public QObject {
    Q_OBJECT

private slots:
    void everyStatusIsTold() {
        const Model a = modelOf({{"same", weights({4}, 1)},
                                 {"changed", weights({4}, 2)},
                                 {"old", weights({4}, 3)},
                                 {"reshaped", weights({2, 3}, 4)},
                                 {"gone", weights({4}, 5)},
                                 {"retyped", counting({4})},
                                 {"rounded", weights({4}, 6)}});
        const Model b = modelOf({{"fresh", weights({4}, 7)},
                                 {"same", weights({4}, 1)},
                                 {"changed", weights({4}, 2, [](Values& values) { values[1] += 0.25; })},
                                 {"new", cast(weights({4}, 3), DType::F16)},
                                 {"reshaped", weights({3, 2}, 4)},
                                 {"retyped", counting({4}, DType::I32)},
                                 {"rounded", cast(weights({4}, 6), DType::BF16)}});
        const ModelDiff diff = diffOf(a, b);
        QCOMPARE(linesOf(diff), (Lines{"same same>same", "changed changed>changed", "changed old>new by content",
                                       "reshaped reshaped>reshaped", "removed gone>", "same retyped>retyped",
                                       "changed rounded>rounded", "added >fresh"}));
        QCOMPARE(diff.summary(), "3 changed, 1 reshaped, 1 added, 1 removed, 2 same (3 retyped, 2 by rounding only)");
        QVERIFY(diff.rows[5].differs());
        QVERIFY(!diffOf(a, a).differs());
        const ModelDiff lenient = diffOf(a, b, {.absolute = 0.3});
        QCOMPARE(lenient.count(DiffStatus::Changed), 0U);
        QCOMPARE(lenient.count(DiffStatus::Renamed), 1U);
    }

    void pathsComeBeforeIdsAndIdsBeforeContent() {
        const auto param = [](unsigned seed, unsigned id) {
            return paramNode(weights({4}, seed), ParamId::fromNumber(id));
        };
        const Model a = recordOf({{"kept", param(1, 1)}, {"x", param(2, 2)}, {"y", param(3, 3)}});
        const Model b = recordOf({{"kept", param(1, 3)}, {"p", param(2, 9)}, {"q", param(3, 2)}});
        QCOMPARE(linesOf(diffOf(a, b)), (Lines{"same kept>kept", "changed x>q by param id", "removed y>", "added >p"}));
    }

    void equalContentPairsByTheEndOfItsPath() {
        const Tensor zeros = filled({100}, 0);
        const Tensor late = weights({100}, 1, [](Values& values) { std::fill_n(values.begin(), 99, 0); });
        const ModelDiff diff = diffOf(modelOf({{"a.one.bias", zeros}, {"a.two.bias", zeros}, {"a.late", late}}),
                                      modelOf({{"b.two.bias", zeros}, {"b.one.bias", zeros}, {"b.late", zeros}}));
        QCOMPARE(linesOf(diff),
                 (Lines{"renamed a.one.bias>b.one.bias by content", "renamed a.two.bias>b.two.bias by content",
                        "removed a.late>", "added >b.late"}));
        QVERIFY_CONTAINS(diff.rows[0].note, "guess");
    }

    void manyRenamesOfOneShapeAreAllFound() {
        constexpr std::uint64_t count = 20'000;
        const Tensor all = counting({count, 2});
        std::vector<std::pair<std::string, Tensor>> a, b;
        for (std::uint64_t index = 0; index < count; ++index) {
            a.emplace_back("a" + std::to_string(index), sliced(all, 0, index, 1));
            b.emplace_back("b" + std::to_string(count - 1 - index), sliced(all, 0, count - 1 - index, 1));
        }
        const ModelDiff diff = diffOf(modelOf(a), modelOf(b));
        QCOMPARE(diff.count(DiffStatus::Renamed), count);
        QCOMPARE(diff.rows[123].pathB, "b123");
    }

    void twinsPairThroughTheirLayouts() {
        const Model burn = modelOf({{"embed.weight", weights({4, 4}, 1)},
                                    {"seq.0.Linear.weight", weights({3, 4}, 2)},
                                    {"seq.1.weight", weights({4, 4}, 3)},
                                    {"seq.2.weight", weights({4, 4}, 4)},
                                    {"norm.gamma", weights({4}, 5)},
                                    {"norm.beta", weights({4}, 6)},
                                    {"head.weight", weights({4, 2}, 7)}});
        const Model torch = modelOf({{"embed.weight", weights({4, 4}, 1)},
                                     {"seq.0.weight", flipped(weights({3, 4}, 2))},
                                     {"seq.2.weight", flipped(weights({4, 4}, 3))},
                                     {"seq.4.weight", flipped(weights({4, 4}, 4, [](Values& all) { all[1] += 0.01; }))},
                                     {"norm.weight", weights({4}, 5)},
                                     {"norm.bias", weights({4}, 6)},
                                     {"norm.num_batches_tracked", counting({}, DType::I64)},
                                     {"fc.weight", flipped(weights({4, 2}, 7))}},
                                    Layout::PyTorch);
        const ModelDiff diff = diffOf(burn, torch);
        QCOMPARE(linesOf(diff),
                 (Lines{"same embed.weight>embed.weight", "same seq.0.Linear.weight>seq.0.weight by layout, transposed",
                        "same seq.1.weight>seq.2.weight by layout, transposed",
                        "changed seq.2.weight>seq.4.weight by layout, transposed",
                        "same norm.gamma>norm.weight by layout", "same norm.beta>norm.bias by layout",
                        "renamed head.weight>fc.weight by content, transposed", "added >norm.num_batches_tracked"}));
        QCOMPARE(diff.rows[3].difference->changed, 1U);
        QCOMPARE(diffOf(torch, burn).count(DiffStatus::Same), 5U);
    }

    void anAssumedTranspositionIsLabelled() {
        const ModelDiff diff = diffOf(modelOf({{"mix.weight", weights({8, 8}, 1)}}),
                                      modelOf({{"mix.weight", weights({8, 8}, 2)}}, Layout::PyTorch));
        QVERIFY(diff.rows[0].transposed);
        QVERIFY_CONTAINS(diff.rows[0].note, "assumed");
    }

    void fieldsThatAreNotTensorsAreNamed() {
        const NodePtr weight = paramNode(weights({4}, 1));
        Model a = recordOf({{"w", weight}, {"stride", noneNode()}, {"rate", scalarNode(0.5)}});
        Model b = recordOf({{"w", weight},
                            {"stride", listNode(NodeKind::Vec, {noneNode(), noneNode()})},
                            {"dropout", noneNode()},
                            {"rate", scalarNode(0.5F)}});
        a.metadata = {{"version", scalarNode(std::string("0.16"))}};
        b.metadata = {{"version", scalarNode(std::string("0.21"))}};
        const ModelDiff diff = diffOf(a, b);
        QCOMPARE(linesOf(diff),
                 (Lines{"same w>w", "metadata version 0.16>0.21", "stateless dropout ->" + formatValue(*noneNode())}));
        QVERIFY(!diff.differs());

        const Model faster = recordOf({{"w", weight}, {"stride", noneNode()}, {"rate", scalarNode(0.75)}});
        QCOMPARE(linesOf(diffOf(faster, a)).back(), "scalar rate 0.75>0.5");
        QVERIFY(diffOf(faster, a).differs());
        QVERIFY(!diffOf(faster, a, {.absolute = 0.25}).differs());
    }

    void missingValuesAreNeverCalledTheSame() {
        const Model model = modelOf({{"w", Tensor(DType::F32, {3}, nullptr)}});
        QVERIFY(diffOf(model, model).differs());
        QCOMPARE(findingsOf(model), (Lines{"error no_values w -"}));
    }

    void graphsAreComparedNodeByNode() {
        const auto modelWith = [](std::vector<GraphNode> nodes) {
            return Model{.graph = std::make_shared<Graph>(Graph{.nodes = std::move(nodes)})};
        };
        const auto constant = [](unsigned seed) {
            return GraphNode{.op = "Constant", .outputs = {"c"}, .attributes = {{"value", weights({4}, seed)}}};
        };
        const Model a = modelWith({{"kept", "Relu"}, {"swapped", "Relu"}, {"gone", "Add"}, constant(1)});
        const Model b = modelWith({{"kept", "Relu"}, {"swapped", "Tanh"}, constant(2), {"new", "Mul"}});
        const ModelDiff diff = diffOf(a, b);
        Lines lines;
        for (const NodeChange& node : *diff.nodes)
            lines.push_back(node.name + " " + std::string(nameOf(node.status)));
        QCOMPARE(lines, (Lines{"kept same", "swapped changed", "gone removed", "c changed", "new added"}));
        QVERIFY(diff.differs());
        QVERIFY(!diffOf(a, a).differs());
    }

    void eachFindingLeadsToItsCell_data() {
        QTest::addColumn<std::string>("path");
        QTest::addColumn<Tensor>("tensor");
        QTest::addColumn<Lines>("expected");
        const auto add = [](const char* name, const std::string& path, const Tensor& tensor, const Lines& expected) {
            QTest::newRow(name) << path << tensor << expected;
        };
        const auto with = [](std::size_t position, double value, std::size_t count = 1, std::size_t step = 1) {
            return weights({100, 80}, 1, [=](Values& values) {
                for (std::size_t index = 0; index < count; ++index)
                    values[position + index * step] = value;
            });
        };
        add("healthy", "w", weights({100, 80}, 1), {});
        add("NaN", "w", with(83, NAN, 2), {"error nan w [1, 3]"});
        add("Inf", "w", with(2, -INFINITY), {"error inf w [0, 2]"});
        add("mask", "mask", tensorOf(DType::F32, {2, 2}, {0, -INFINITY, 0, 0}), {"note inf mask [0, 1]"});
        add("zero weight", "w", filled({2, 2}, 0), {"warning all_zero w [0, 0]"});
        add("zero bias", "bias", filled({4}, 0), {"note all_zero bias [0]"});
        add("constant", "w", filled({2, 2}, 0.5), {"warning constant w [0, 0]"});
        add("fresh norm", "gamma", filled({4}, 1), {"note constant gamma [0]"});
        add("dead row", "w", with(160, 0, 80), {"warning dead_slices w [2, 0]"});
        add("dead column", "w", with(7, 0, 100, 80), {"warning dead_slices w [0, 7]"});
        add("dead channel", "w", reshaped(with(160, 0, 80), {100, 5, 4, 4}), {"warning dead_slices w [2, 0, 0, 0]"});
        add("padding", "embedding", with(0, 0, 80), {"note dead_slices embedding [0, 0]"});
        add("scattered zeros", "w", with(0, 0, 2000, 3), {});
        add("outlier", "w", with(81, -40), {"warning outlier w [1, 1]"});
        add("many outliers", "w", with(81, 400, 100, 7), {"warning outlier w [1, 1]"});
        add("negative variance", "running_var", tensorOf(DType::F32, {2}, {1, -0.5}),
            {"error negative_variance running_var [1]"});
        add("too large", "w", tensorOf(DType::F32, {2}, {65519, 70000}), {"warning f16_overflow w [1]"});
        add("just fits", "w", tensorOf(DType::F32, {2}, {65519, 1e-9}), {});
        add("too small", "running_var", tensorOf(DType::F32, {3}, {1, 0, 1e-9}),
            {"warning f16_underflow running_var [2]"});
        add("integers", "steps", cast(filled({4}, 100000), DType::I64), {});
    }
    void eachFindingLeadsToItsCell() {
        QFETCH(std::string, path);
        QFETCH(Tensor, tensor);
        QFETCH(Lines, expected);
        QCOMPARE(findingsOf(modelOf({{path, tensor}})), expected);
    }

    void duplicatesAreToldFromTiedWeights() {
        const Tensor original = counting({16});
        Values reversed = valuesOf(original);
        std::ranges::reverse(reversed);
        QCOMPARE(findingsOf(modelOf({{"a", original},
                                     {"tied", original},
                                     {"copy", counting({16})},
                                     {"shuffled", tensorOf(DType::F32, {16}, reversed)}})),
                 (Lines{"warning duplicate copy [0]", "note duplicate tied [0]"}));
    }
};

QTEST_GUILESS_MAIN(DiffTest)
#include "diff_test.moc"
