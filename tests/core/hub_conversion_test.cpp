// Folders to GGUFs against what llama.cpp's converter wrote, and back. tests/interop has llama.cpp and transformers.
#include "core/api/hub_conversion.h"

#include "core/base/text.h"
#include "core/mapping/hub/gguf_conversion.h"
#include "core/media/chat/chat_template.h"
#include "core/media/text/tokenizer.h"
#include "core/model/hub.h"
#include "core/model/json_tree.h"
#include "core/model/tree.h"
#include "core/tensor/joined.h"
#include "tests/support/hub_fixtures.h"

#include <cmath>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

class HubConversionTest : public QObject {
    Q_OBJECT

    Progress m_progress;

    static Snapshot folderNamed(const std::string& name) { return open(fixture("hub/" + name)); }

    static Snapshot withSettings(const std::string& name, const std::string& settings) {
        const Snapshot model = folderNamed(name);
        hub::ConfigObject config(model->assets.json("config.json")->children);
        const NodePtr changes = parseJsonTree(settings);
        for (const auto& [key, value] : changes->children)
            config.set(key, value);
        return withConfig(*model, Bytes::copyOf(asBytes(jsonText(*config.node()))));
    }

    static Model withTensor(Model model, const std::string& path, const Tensor& tensor) {
        Children tensors = tensorsOf(model.tree);
        std::erase_if(tensors, [&](const Child& entry) { return entry.name == path; });
        tensors.push_back({path, paramNode(tensor)});
        model.tree = treeFromDottedNames(std::move(tensors));
        return model;
    }

    /// With the type, and all the elements of a list.
    static std::string spelled(const Node* node) {
        if (node == nullptr)
            return "absent";
        if (node->scalar)
            return std::string(node->storedType ? nameOf(*node->storedType) : "") + " " + formatScalar(*node->scalar);
        std::string text;
        const LongList::Cursor next = cursorOn(*node);
        for (std::uint64_t index = 0; index < lengthOf(*node); ++index)
            text += spelled(next().get()) + ",";
        return text;
    }

    /// The name of the first of `expected` that is missing, or has another shape or other values.
    static std::string firstDifference(const Model& actual, const Model& expected) {
        for (const auto& [name, node] : tensorsOf(expected.tree)) {
            const NodePtr found = nodeAt(actual.tree, name);
            // The converter takes the exponential of the fixture's rates of decay in f16.
            const double share = name.ends_with("ssm_a") || name.ends_with("A_log") ? 1e-3 : 1e-6;
            if (!found || found->tensor->shape() != node->tensor->shape() ||
                !std::ranges::equal(valuesOf(*found->tensor), valuesOf(*node->tensor), [share](double a, double b) {
                    return std::abs(a - b) <= share * (std::abs(b) + 0.1);
                }))
                return name;
        }
        return tensorsOf(actual.tree).size() == tensorsOf(expected.tree).size() ? "" : "a tensor too many";
    }

    std::string harmsOf(const Model& folder) {
        Diagnostics diagnostics;
        const Result<Model> gguf = attempt([&] { return api::asGguf(folder, diagnostics, m_progress); });
        std::string text = gguf ? "" : "refused: " + gguf.error().cause;
        for (const Diagnostic& each : diagnostics)
            text += each.severity == Severity::Error ? each.message : "";
        return text;
    }

    static void addFamilies() {
        QTest::addColumn<QString>("name");
        for (const char* name :
             {"llama", "llama3", "gpt2", "qwen3", "gemma2", "phi3", "mixtral", "qwen3_moe", "qwen3_5_moe"})
            QTest::newRow(name) << name;
    }

private slots:
    void aFolderHasTheConvertersKeysAndTensors_data() { addFamilies(); }
    void aFolderHasTheConvertersKeysAndTensors() {
        QFETCH(QString, name);
        Diagnostics diagnostics;
        const Model ours = api::asGguf(*folderNamed(name.toStdString()), diagnostics, m_progress, Precision::Half);
        const Snapshot theirs = open(fixture("hub/" + name.toStdString()) / "golden/model.gguf");
        QCOMPARE(firstDifference(ours, *theirs), "");
        for (const auto& [path, node] : tensorsOf(theirs->tree))
            QCOMPARE(path + std::string(tensorAt(ours, path).typeName()), path + std::string(node->tensor->typeName()));
        // The converter states four times GPT-2's width whatever it is.
        for (const auto& [key, node] : theirs->metadata) {
            if (!isOneOf(key, {"general.name", "general.size_label", "gpt2.feed_forward_length"}) &&
                !(key.ends_with("_token_id") && !media::hasTokenizer(ours)))
                QCOMPARE(key + spelled(ember::findChild(ours.metadata, key)), key + spelled(node.get()));
        }
    }

    void aGgufGivesItsFolderBack_data() { addFamilies(); }
    void aGgufGivesItsFolderBack() {
        QFETCH(QString, name);
        const TempFolder temp;
        const Snapshot gguf = open(fixture("hub/" + name.toStdString()) / "golden/model.gguf");
        api::writeHubFolder(*gguf, {.path = temp / "new"}, {}, m_progress);
        const Snapshot written = open(temp / "new");
        QCOMPARE(firstDifference(*written, *folderNamed(name.toStdString())), "");
        Diagnostics diagnostics;
        const Model again = api::asGguf(*written, diagnostics, m_progress);
        QCOMPARE(firstDifference(again, *gguf), "");
        if (media::hasTokenizer(*gguf)) {
            const std::string text = "<|start|>the weights, naïve 123<|end|>";
            QCOMPARE(media::tokenizerOf(*written, m_progress)->encode(text, true, m_progress).ids,
                     media::tokenizerOf(*folderNamed("llama"), m_progress)->encode(text, true, m_progress).ids);
            QCOMPARE(media::chatTemplateFor(*written).text, readFile(fixture("hub/llama/chat_template.jinja")));
        }
    }

    void whatAGgufCannotStateIsNamed() {
        for (const char* name : {"llama", "gpt2", "gemma2", "phi3"})
            QCOMPARE(harmsOf(*folderNamed(name)), "");
        QVERIFY_CONTAINS(harmsOf(*folderNamed("qwen3_5_moe")), "linear_value_head_dim");
        QVERIFY_CONTAINS(harmsOf(*withSettings("llama", R"({"hidden_act": "relu"})")), "hidden_act = relu");
        QVERIFY_CONTAINS(
            harmsOf(*withSettings("llama", R"({"rope_parameters": {"rope_type": "dynamic", "factor": 2}})")),
            "'dynamic'");
        QVERIFY_CONTAINS(harmsOf(*withSettings("mixtral", R"({"sliding_window": 5})")), "beyond 5 tokens");
        QVERIFY(harmsOf(*withSettings("mixtral", R"({"sliding_window": 100000})")).find("window") == std::string::npos);
        QVERIFY_CONTAINS(harmsOf(*withSettings("qwen3_moe", R"({"norm_topk_prob": false})")), "norm_topk_prob");
        QVERIFY_CONTAINS(harmsOf(*withSettings("gemma2", R"({"attn_logit_softcapping": null})")), "softcapping");
        QVERIFY_CONTAINS(harmsOf(*withSettings("gpt2", R"({"scale_attn_weights": false})")), "scale_attn_weights");
        QVERIFY_CONTAINS(harmsOf(*folderNamed("vit")), "refused: writing a GGUF of the model_type 'vit'");
        QVERIFY_CONTAINS(harmsOf(*folderNamed("bert_tokens")), "no place for the tensor 'classifier.");
    }

    void aMatrixThatWouldOverflowStaysWide() {
        const Snapshot folder = folderNamed("llama");
        const std::string path = "model.layers.0.mlp.up_proj.weight";
        const Tensor large = filledTensor(DType::F32, tensorAt(*folder, path).shape(), 1e6);
        Diagnostics diagnostics;
        const Model gguf = api::asGguf(withTensor(*folder, path, large), diagnostics, m_progress);
        QCOMPARE(tensorAt(gguf, "blk.0.ffn_up.weight").dtype(), DType::F32);
        QCOMPARE(sizeOf(tensorAt(gguf, "blk.0.ffn_down.weight").dtype()), 2U);
    }

    void aStoredHeadIsLeftOutOnlyIfItIsTheEmbedding() {
        const Snapshot folder = withSettings("llama", R"({"tie_word_embeddings": true})");
        const Tensor tokens = tensorAt(*folder, "model.embed_tokens.weight");
        for (const bool isSame : {true, false}) {
            const Tensor head = isSame ? tokens : filledTensor(tokens.dtype(), tokens.shape(), 1);
            Diagnostics diagnostics;
            const Model gguf = api::asGguf(withTensor(*folder, "lm_head.weight", head), diagnostics, m_progress);
            QCOMPARE(nodeAt(gguf.tree, "output.weight") == nullptr, isSame);
        }
    }

    void aFolderKeepsItsCompanions() {
        const TempFolder temp;
        const api::Destination destination{.path = temp / "a/b",
                                           .options = ExportOptions{.precision = Precision::Full}};
        api::writeHubFolder(*folderNamed("mpnet"), destination, {}, m_progress);
        for (const char* name : {"modules.json", "1_Pooling/config.json", "2_Dense/model.safetensors"})
            QCOMPARE(readFile(destination.path / name), readFile(fixture("hub/mpnet") / name));
        QVERIFY(!fs::exists(destination.path / "golden"));
        QVERIFY(hasText(open(destination.path)->assets.json("config.json")->children, "dtype", "float32"));
    }

    void aFolderIsReplacedOnlyOnRequestAndWhole() {
        const TempFolder temp;
        api::Destination destination{.path = temp / "new", .options = ExportOptions{.shardSize = 4000}};
        const auto write = [&](const Model& model) {
            return attempt([&] { return api::writeHubFolder(model, destination, {}, m_progress); });
        };
        QVERIFY(write(*folderNamed("llama")));
        QVERIFY(fs::exists(destination.path / "model.safetensors.index.json"));
        QCOMPARE(firstDifference(*open(destination.path), *folderNamed("llama")), "");
        QCOMPARE(write(*folderNamed("gpt2")).error().code, ErrorCode::AlreadyExists);
        destination.replace = Replace::Yes;
        destination.options.shardSize.reset();
        QVERIFY(!write(*open(destination.path)));
        QVERIFY(write(*folderNamed("gpt2")));
        std::set<std::string> names;
        for (const auto& entry : fs::directory_iterator(destination.path))
            names.insert(entry.path().filename());
        QCOMPARE(names, (std::set<std::string>{"config.json", "generation_config.json", "model.safetensors"}));
    }

    void weightsThatLeftTheirConfigBehindWriteNothing() {
        const TempFolder temp;
        const Model edited = withTensor(*folderNamed("llama"), "model.embed_tokens.weight", counting({5, 3}));
        const auto written =
            attempt([&] { return api::writeHubFolder(edited, {.path = temp / "new"}, {}, m_progress); });
        QVERIFY(!written);
        QVERIFY_CONTAINS(written.error().message(), "no longer fit config.json");
        QVERIFY(!fs::exists(temp / "new"));
    }
};

QTEST_GUILESS_MAIN(HubConversionTest)
#include "hub_conversion_test.moc"
