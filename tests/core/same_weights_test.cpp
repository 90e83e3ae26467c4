// The same weight, however it is stored; and the grid, the tokens and the spectrum of a change.
#include "core/api/diffing/details.h"
#include "core/model/graph.h"
#include "core/model/tree.h"
#include "core/render/diff_wording.h"
#include "core/tensor/joined.h"
#include "core/tensor/views.h"
#include "tests/support/hub_fixtures.h"

#include <cmath>
#include <random>

using namespace ember;
using namespace ember::test;
using Lines = std::vector<std::string>;
using Values = std::vector<double>;
using Tensors = std::vector<std::pair<std::string, Tensor>>;

namespace {

Tensor weights(const Shape& shape, unsigned seed) {
    std::mt19937 random(seed);
    Values values(elementCount(shape));
    for (double& value : values)
        value = static_cast<double>(random()) / std::mt19937::max() - 0.5;
    return tensorOf(DType::F32, shape, values);
}

api::WeightComparison compare(const Model& a, const Model& b) {
    Progress progress;
    return api::compareWeights(std::make_shared<const Model>(a), std::make_shared<const Model>(b), {}, progress);
}

Model checkpoint(const Tensors& tensors) {
    return modelOf(tensors, Layout::PyTorch);
}

Lines linesOf(const api::WeightComparison& comparison) {
    Lines lines;
    for (const DiffRow& row : comparison.diff.rows)
        lines.push_back(std::string(nameOf(row.status)) + ' ' + row.pathA + '>' + row.pathB);
    return lines;
}

/// Three tensors with other values for each seed.
Tensors bodyUnder(const std::string& prefix, unsigned seed) {
    return {{prefix + "a.weight", weights({2, 3}, seed)},
            {prefix + "b.weight", weights({2, 3}, seed + 1)},
            {prefix + "c.weight", weights({2, 3}, seed + 2)}};
}

Model withAdded(Model model, const std::string& path, std::uint64_t position, double amount) {
    model.tree = mapTensors(model.tree, [&](const std::string& own, const Tensor& tensor) {
        if (own != path)
            return tensor;
        Values values = valuesOf(tensor);
        values.at(position) += amount;
        return tensorOf(DType::F32, tensor.shape(), values);
    });
    return model;
}

/// A matrix with these singular values, which a reflection on either side spreads over all its entries.
Tensor withSingularValues(std::uint64_t rows, std::uint64_t columns, const Values& singular) {
    Values values(rows * columns);
    for (std::size_t k = 0; k < singular.size(); ++k) {
        for (std::uint64_t row = 0; row < rows; ++row) {
            const double left = singular[k] * ((row == k ? 1 : 0) - 2.0 / rows);
            for (std::uint64_t column = 0; column < columns; ++column)
                values[row * columns + column] += left * ((column == k ? 1 : 0) - 2.0 / columns);
        }
    }
    return tensorOf(DType::F64, {rows, columns}, values);
}

}  // namespace

class SameWeightsTest : public QObject {
    Q_OBJECT
private slots:
    void aFolderEqualsItsGguf_data() {
        QTest::addColumn<QString>("name");
        for (const std::string& name : hubFixtureNames()) {
            if (std::filesystem::exists(fixture("hub/" + name + "/golden/model.gguf")))
                QTest::newRow(name.c_str()) << QString::fromStdString(name);
        }
    }
    void aFolderEqualsItsGguf() {
        QFETCH(QString, name);
        const std::filesystem::path folder = fixture("hub/" + name.toStdString());
        const Snapshot gguf = open(folder / "golden/model.gguf");
        const Snapshot whole = open(folder);
        Model bare = *whole;
        // Only its config tells that this RoBERTa skips other than the usual two positions.
        if (name != "xlm_roberta")
            bare.assets = {};
        for (const api::WeightComparison& each :
             {compare(*whole, *gguf), compare(*gguf, *whole), compare(bare, *gguf)}) {
            Lines others = linesOf(each);
            // The converter leaves out a BERT's pooler, and rounds the exponential of A_log to f16.
            std::erase_if(others, [](const std::string& line) {
                return line.starts_with("same ") || line.find("pooler.dense") != std::string::npos ||
                       (line.starts_with("changed ") && line.find("A_log") != std::string::npos);
            });
            QCOMPARE(others, Lines());
            QVERIFY(largestFiniteChange(each.diff) < 1e-3);
            QVERIFY(each.diff.count(DiffStatus::Same) > 10);
        }
    }

    void oneChangedValueIsFoundInTheGridAndTheTokens() {
        const std::string keys = "model.layers.1.self_attn.k_proj.weight";
        const std::string table = "model.embed_tokens.weight";
        const Snapshot folder = open(fixture("hub/llama"));
        const std::uint64_t width = tensorAt(*folder, table).shape()[1];
        const Model tuned = withAdded(withAdded(*folder, keys, width + 1, 0.5), table, 2 * width + 3, 0.25);
        const api::WeightComparison comparison = compare(*open(fixture("hub/llama/golden/model.gguf")), tuned);
        QCOMPARE(api::rowNamed(comparison, keys).difference->changed, 1U);

        const LayerGrid& grid = comparison.grid;
        QCOMPARE(Lines(grid.kinds.begin(), grid.kinds.begin() + 8),
                 (Lines{"q", "k", "v", "o", "gate", "up", "down", "norm"}));
        QCOMPARE(comparison.diff.rows[grid.at(1, 1).row].pathA, "blk.1.attn_k.weight");
        QCOMPARE(std::ranges::count_if(grid.cells, [](const auto& cell) { return cell.change != 0.0; }), 1);
        QVERIFY(grid.at(1, 1).change > 0.0);

        Progress progress;
        const api::TokenChanges tokens = api::tokenChangesOf(comparison, 5, progress).at(0);
        QCOMPARE(tokens.changed, 1U);
        QCOMPARE(tokens.largest.at(0).token.value(), "<|pad|>");
        QVERIFY(std::abs(tokens.largest[0].distance - 0.25) < 1e-6);
    }

    void aPrefixAndOldSpellingsPair() {
        Tensors old = bodyUnder("bert.", 1);
        old.emplace_back("bert.LayerNorm.gamma", weights({3}, 7));
        Tensors tuned = bodyUnder("", 10);
        tuned[0].second = old[0].second;
        tuned.emplace_back("LayerNorm.weight", weights({3}, 8));
        QCOMPARE(linesOf(compare(checkpoint(old), checkpoint(tuned))),
                 (Lines{"renamed bert.a.weight>a.weight", "changed bert.b.weight>b.weight",
                        "changed bert.c.weight>c.weight", "changed bert.LayerNorm.gamma>LayerNorm.weight"}));
    }

    void otherModulesAndRivalPrefixesDoNotPair() {
        QCOMPARE(compare(checkpoint(bodyUnder("encoder.", 1)), checkpoint(bodyUnder("decoder.", 10))).diff.summary(),
                 "3 added, 3 removed");
        Tensors both = bodyUnder("student.", 1);
        std::ranges::copy(bodyUnder("teacher.", 20), std::back_inserter(both));
        QCOMPARE(compare(checkpoint(both), checkpoint(bodyUnder("", 10))).diff.summary(), "3 added, 6 removed");
    }

    void fusedMatricesAreSplitOnlyWhereTheRowsAddUp() {
        const Tensor q = weights({4, 3}, 1);
        const Tensor k = weights({2, 3}, 2);
        const Model split =
            checkpoint({{"q_proj.weight", q}, {"k_proj.weight", k}, {"v_proj.weight", weights({2, 3}, 3)}});
        QCOMPARE(
            linesOf(compare(checkpoint({{"qkv_proj.weight", concatenated({q, k, k}, 0)}}), split)),
            (Lines{"renamed qkv_proj.weight[q_proj]>q_proj.weight", "renamed qkv_proj.weight[k_proj]>k_proj.weight",
                   "changed qkv_proj.weight[v_proj]>v_proj.weight"}));
        QCOMPARE(compare(checkpoint({{"qkv_proj.weight", concatenated({q, q, q}, 0)}}), split).diff.summary(),
                 "3 added, 1 removed");
    }

    void anExpertWithNoPartnerIsListed() {
        const Tensor gate = weights({2, 3}, 1);
        const Tensor up = weights({2, 3}, 2);
        const Model stacked = checkpoint(
            {{"experts.gate_up_proj", reshaped(concatenated({gate, up, weights({4, 3}, 3)}, 0), {2, 4, 3})}});
        QCOMPARE(
            linesOf(compare(checkpoint({{"experts.0.w1.weight", gate}, {"experts.0.w3.weight", up}}), stacked)),
            (Lines{"renamed experts.0.w1.weight>experts.gate_up_proj[0][gate_proj]",
                   "renamed experts.0.w3.weight>experts.gate_up_proj[0][up_proj]", "added >experts.gate_up_proj[1]"}));
    }

    void onlyAHeadThatIsTiedPairsWithTheEmbedding() {
        const Tensor table = weights({8, 8}, 1);
        const Model tied = checkpoint({{"embed_tokens.weight", table}});
        const auto withHead = [&](const Tensor& head) {
            return linesOf(compare(checkpoint({{"embed_tokens.weight", table}, {"lm_head.weight", head}}), tied))
                .back();
        };
        QCOMPARE(withHead(table), "renamed lm_head.weight>embed_tokens.weight[head]");
        QCOMPARE(withHead(weights({8, 8}, 2)), "removed lm_head.weight>");
    }

    void aGraphsCodesAreDequantisedNamedAndTurned() {
        const Tensor bias = weights({2}, 1);
        Model exported = checkpoint({{"onnx::MatMul_7_quantized", tensorOf(DType::U8, {2, 2}, {1, 2, 3, 4})},
                                     {"scale", tensorOf(DType::F32, {2}, {0.5, 2})},
                                     {"zero", tensorOf(DType::U8, {2}, {2, 1})},
                                     {"fc.bias", bias}});
        exported.graph = std::make_shared<const Graph>(Graph{
            .nodes = {
                {.op = "DequantizeLinear", .inputs = {"onnx::MatMul_7_quantized", "scale", "zero"}, .outputs = {"w"}},
                {.op = "MatMul", .inputs = {"x", "w"}, .outputs = {"y"}},
                {.op = "Add", .inputs = {"y", "fc.bias"}, .outputs = {"z"}}}});
        const Model trained =
            checkpoint({{"fc.weight", tensorOf(DType::F32, {2, 2}, {-0.5, 0.5, 2, 6})}, {"fc.bias", bias}});
        const api::WeightComparison comparison = compare(trained, exported);
        QCOMPARE(linesOf(comparison), (Lines{"same fc.weight>onnx::MatMul_7_quantized", "same fc.bias>fc.bias"}));
        QCOMPARE(comparison.diff.rows[0].b->typeName(), "u8");
        QVERIFY(comparison.diff.rows[0].transposed);
    }

    void singularValuesAndRanks_data() {
        QTest::addColumn<int>("rows");
        QTest::addColumn<int>("columns");
        QTest::newRow("tall") << 700 << 9;
        QTest::newRow("wide") << 9 << 700;
        QTest::newRow("large") << 1540 << 1541;
    }
    void singularValuesAndRanks() {
        QFETCH(int, rows);
        QFETCH(int, columns);
        Progress progress;
        const Spectrum spectrum = spectrumOf(withSingularValues(rows, columns, {1, 4, 2, 1}), progress);
        QCOMPARE(spectrum.isExact, rows < 1000);
        const Values expected{4, 2, 1, 1, 0};
        for (std::size_t at = 0; at < expected.size(); ++at)
            QVERIFY(std::abs(spectrum.values.at(at) - expected[at]) < 1e-6);
        // Shares of 1/2, 1/4, 1/8 and 1/8 have an entropy of 1.75 bits.
        QVERIFY(std::abs(spectrum.effectiveRank - std::exp2(1.75)) < 1e-3);
        QVERIFY(std::abs(spectrum.stableRank - 22.0 / 16) < 1e-6);
        QCOMPARE(spectrum.rank90.value(), 2U);
    }

    void whatHasNoSpectrumIsRefused() {
        Progress progress;
        QVERIFY(!attempt([&] { spectrumOf(weights({5}, 1), progress); }));
        QVERIFY(!attempt([&] { spectrumOf(filledTensor(DType::F32, {2, 2}, NAN), progress); }));
        QCOMPARE(spectrumOf(filledTensor(DType::F32, {2, 2}, 0), progress).effectiveRank, 0.0);
    }
};

QTEST_GUILESS_MAIN(SameWeightsTest)
#include "same_weights_test.moc"
