// The same weight, however it is stored; and the grid, the tokens and the spectrum of a change.
#include "core/api/diffing/details.h"
#include "core/base/text.h"
#include "core/model/graph.h"
#include "core/model/json_tree.h"
#include "core/model/tree.h"
#include "core/render/diff_wording.h"
#include "core/render/report.h"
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

Lines fieldsOf(const api::WeightComparison& comparison) {
    Lines lines;
    for (const FieldChange& field : comparison.diff.fields)
        lines.push_back(field.path + ": " + describeChange(field));
    return lines;
}

Model withFile(Model model, const std::string& file, const std::optional<std::string>& text) {
    model.assets = Assets([file, text, others = model.assets](std::string_view name) -> std::optional<Bytes> {
        if (name != file)
            return others.read(name);
        return text ? std::optional(Bytes::copyOf(asBytes(*text))) : std::nullopt;
    });
    return model;
}

/// The tiny Llama with one passage of one file replaced.
Model llamaWith(const std::string& file, const std::string& from, const std::string& to) {
    std::string text = readFile(fixture("hub/llama/" + file));
    return withFile(*open(fixture("hub/llama")), file, text.replace(text.find(from), from.size(), to));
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
            QVERIFY2(std::ranges::count(each.diff.fields, FieldChange::Part::Scalar, &FieldChange::part) == 0,
                     join(fieldsOf(each), "\n").c_str());
            QVERIFY(largestFiniteChange(each.diff) < 1e-3);
            QVERIFY(each.diff.count(DiffStatus::Same) > 10);
        }
    }

    void settingsBesideTheWeightsAreCompared() {
        const Snapshot folder = open(fixture("hub/llama"));
        const Snapshot gguf = open(fixture("hub/llama/golden/model.gguf"));
        QCOMPARE(fieldsOf(compare(*folder, *gguf)), Lines());
        const auto expect = [&](const Model& other, const std::string& first, bool showsInGguf) {
            const api::WeightComparison comparison = compare(*folder, other);
            QVERIFY2(comparison.diff.differs(), first.c_str());
            QVERIFY_CONTAINS(fieldsOf(comparison).at(0), first);
            QCOMPARE(compare(*gguf, other).diff.fields.empty(), !showsInGguf);
        };
        expect(llamaWith("config.json", "10000.0", "5e5"), "config.rope_parameters.rope_theta: 10000 → 5", true);
        expect(llamaWith("config.json", "silu", "gelu"), "config.hidden_act: silu → gelu", false);
        expect(llamaWith("generation_config.json", "{", R"({"top_k": 7,)"), "top_k: only in B: 7", false);
        expect(llamaWith("tokenizer.json", R"("!":3,"\"":4)", R"("!":4,"\"":3)"), "vocabulary.3: ! → \"", true);
        expect(llamaWith("tokenizer_config.json", "<|end|>", "<|pad|>"), "eos_token: <|end|> → <|pad|>", true);
        expect(llamaWith("tokenizer.json", R"("add_prefix_space":false)", R"("add_prefix_space":true)"),
               "add_prefix_space: false → true", false);
        expect(llamaWith("chat_template.jinja", "assistant", "robot"), "robot", true);
        expect(withFile(*folder, "chat_template.jinja", {}), "chat_template: only in A", true);
        expect(withFile(*folder, "tokenizer.json", {}), "tokenizer: only in A", false);
        expect(withFile(*folder, "tokenizer.json", "{"), "1 byte of other content", false);
        expect(withFile(*folder, "config.json", "{"), "1 byte of other content", true);
    }

    void spellingsOfOneSettingAreNoDifference() {
        const Snapshot folder = open(fixture("hub/llama"));
        const std::string older = R"({"_name_or_path": "/tmp/a", "vocab_size": 288, "rope_theta": 10000,
            "rope_scaling": null, "architectures": ["LlamaForCausalLM"], "attention_dropout": 0, "bos_token_id": 0,
            "torch_dtype": "float16", "eos_token_id": [1], "hidden_act": "silu", "hidden_size": 32, "pad_token_id": 2,
            "initializer_range": 0.02, "intermediate_size": 64, "max_position_embeddings": 4096, "pretraining_tp": 1,
            "model_type": "llama", "num_attention_heads": 4, "num_hidden_layers": 2, "num_key_value_heads": 2,
            "rms_norm_eps": 0.000001, "tie_word_embeddings": true, "transformers_version": "4.40.0"})";
        const std::string chat = readFile(fixture("hub/llama/chat_template.jinja"));
        const Model moved =
            withFile(llamaWith("tokenizer_config.json", "{", R"({"chat_template": )" + jsonString(chat) + ','),
                     "chat_template.jinja", {});
        Model bare = *folder;
        bare.assets = {};
        for (const Model& other : {withFile(*folder, "config.json", older), llamaWith("tokenizer.json", "{", "{\n  "),
                                   withFile(*folder, "generation_config.json", {}), moved, bare})
            QCOMPARE(fieldsOf(compare(*folder, other)), Lines());
    }

    void adaptersDifferInTheirConfigs() {
        const Snapshot adapter = open(fixture("merge/llama"));
        std::string config = readFile(fixture("merge/llama/adapter_config.json"));
        config.insert(config.find_first_of("123456789", config.find("\"lora_alpha\"")), "1");
        const Lines lines = fieldsOf(compare(*adapter, withFile(*adapter, "adapter_config.json", config)));
        QVERIFY(lines.size() == 1 && lines[0].starts_with("adapter_config.lora_alpha: "));
    }

    void theReportHasTheGridAndTheSettings() {
        const Snapshot folder = open(fixture("hub/llama"));
        const auto reportOn = [&](const Model& other) {
            Progress progress;
            const api::WeightComparison comparison = compare(*folder, other);
            return diffReport(*folder, other, comparison.diff, comparison.grid, progress);
        };
        const std::string keys = "model.layers.1.self_attn.k_proj.weight";
        const std::string tuned = reportOn(withAdded(*folder, keys, 1, 0.5));
        QVERIFY_CONTAINS(tuned, "<th>Layer<th>q<th>k<th>v");
        QVERIFY_CONTAINS(tuned, "<td title='" + keys + "' style='background:rgba(224,112,47,0.65)'>");
        const std::string set = reportOn(llamaWith("config.json", "silu", "<b>"));
        QVERIFY_CONTAINS(set, "same; 1 other field differs");
        QVERIFY_CONTAINS(set, "silu → &lt;b&gt;");
        QVERIFY(set.find("<th>Layer") == std::string::npos);
    }

    void cachedModelsGoByTheirRepositories() {
        using Names = std::pair<std::string, std::string>;
        const std::string one = "/hub/models--maker--One/snapshots/0123456789";
        QCOMPARE(distinctNames(one + '/', "/hub/models--maker--Two/snapshots/ab/model.safetensors"),
                 Names("One", "Two"));
        QCOMPARE(distinctNames(one, "/hub/models--other--One/snapshots/ab"), Names("maker/One", "other/One"));
        QCOMPARE(distinctNames(one, "/hub/models--maker--One/snapshots/ab"), Names("One@0123456", "One@ab"));
        QCOMPARE(distinctNames(one + "/onnx/model.onnx", "/r/small.onnx"), Names("One/onnx/model.onnx", "small.onnx"));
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
