// Adapters and merges against what PEFT and mergekit gave. tests/interop/test_merge.py writes those goldens, and has
// the other options.
#include "core/api/merge.h"

#include "core/api/description.h"
#include "core/api/edit_context.h"
#include "core/edit/kept_model.h"
#include "core/edit/low_rank.h"
#include "core/edit/merge_methods.h"
#include "core/mapping/adapters.h"
#include "core/mapping/hub/hub_view.h"
#include "core/model/hub.h"
#include "core/model/tree.h"
#include "core/tensor/float_tensors.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

#include <cmath>
#include <random>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

class MergeTest : public QObject {
    Q_OBJECT

    Progress m_progress;

    Snapshot edited(const fs::path& base, const Edit& edit) {
        return applyEdit(*open(base), edit, api::editContext(), m_progress).model;
    }

    static double distance(const Tensor& a, const Tensor& b) {
        const std::vector<double> left = valuesOf(a);
        const std::vector<double> right = valuesOf(b);
        double most = a.shape() == b.shape() ? 0 : HUGE_VAL;
        for (std::size_t index = 0; index < left.size() && std::isfinite(most); ++index)
            most = std::max(std::abs(left[index] - right[index]), most);
        return most;
    }

    static Tensor noise(const Shape& shape, unsigned seed, DType dtype = DType::F32) {
        std::mt19937 random(seed);
        std::vector<double> values(elementCount(shape));
        for (double& value : values)
            value = static_cast<double>(random()) * 0x1p-31 - 1;
        return tensorOf(dtype, shape, values);
    }

    /// A copy of a fixture's folder, with one text replaced in one of its files.
    static fs::path changedCopy(const TempFolder& folder, const std::string& source, const std::string& file,
                                const std::string& from, const std::string& to) {
        fs::copy(fixture(source), folder / "copy");
        std::string text = readFile(folder / "copy" / file);
        folder.write("copy/" + file, text.replace(text.find(from), from.size(), to));
        return folder / "copy";
    }

    static std::string refusalOf(std::vector<std::string> arguments) {
        const TempFolder folder;
        arguments.insert(arguments.begin(), "merge");
        arguments.insert(arguments.end(), {"--output", folder / "result"});
        const CliRun run = runCli(arguments);
        return run.status == 2 && fs::is_empty(folder.path()) ? run.errors : "it was not refused";
    }

private slots:
    void adaptersEqualPeft() {
        for (const std::string name : {"llama", "gpt2"}) {
            const Snapshot golden = open(fixture("merge/" + name + "_merged.safetensors"));
            const Snapshot folder = open(fixture("hub/" + name));
            for (const char* file : {"model.safetensors", "golden/model.gguf"}) {
                const Snapshot merged =
                    edited(fixture("hub/" + name) / file,
                           {"apply_adapter", {{"file", fixture("merge/" + name).string()}, {"saved_as", "f32"}}});
                const NodePtr view = hubViewOf(*merged).value().tree;
                for (const auto& [path, node] : tensorsOf(folder->tree)) {
                    const NodePtr changed = nodeAt(golden->tree, path);
                    QVERIFY2(distance(*nodeAt(view, path)->tensor, *(changed ? changed : node)->tensor) < 2e-6,
                             path.c_str());
                }
            }
        }
    }

    void mergesEqualMergekit() {
        const std::string one = fixture("merge/model1.safetensors");
        const std::string two = fixture("merge/model2.safetensors");
        for (Edit edit :
             {Edit{"merge", {{"method", "linear"}, {"files", Texts{one, two}}, {"weights", "1, 2, 0.5"}}},
              Edit{"merge", {{"method", "slerp"}, {"files", Texts{one}}, {"t", 0.3}}},
              Edit{"merge",
                   {{"method", "ties"}, {"files", Texts{one, two}}, {"weights", "1,0.5"}, {"density", 0.4}}}}) {
            const Snapshot golden =
                open(fixture("merge/" + std::get<std::string>(edit.arguments["method"]) + ".safetensors"));
            const Snapshot rounded = edited(fixture("merge/model0.safetensors"), edit);
            edit.arguments["saved_as"] = "f32";
            const Snapshot exact = edited(fixture("merge/model0.safetensors"), edit);
            for (const auto& [path, node] : tensorsOf(golden->tree)) {
                QVERIFY(distance(tensorAt(*exact, path), *node->tensor) < 1e-6);
                QCOMPARE(valuesOf(tensorAt(*rounded, path)), valuesOf(cast(tensorAt(*exact, path), DType::BF16)));
            }
        }
    }

    void aGgufAndItsFolderPairEitherWayRound() {
        for (const std::string name : {"llama3", "gemma2", "gpt2", "phi3", "t5", "mixtral", "qwen3_moe"}) {
            const std::string folder = fixture("hub/" + name);
            const std::string gguf = folder + "/golden/model.gguf";
            for (const auto& [base, other] : {std::pair(folder, gguf), {gguf, folder}}) {
                const Snapshot merged = edited(base, {"merge", {{"files", Texts{other}}, {"weights", "0,1"}}});
                for (const auto& [path, node] : tensorsOf(open(base)->tree))
                    QVERIFY2(distance(tensorAt(*merged, path), *node->tensor) < 1e-6, path.c_str());
            }
        }
    }

    void thinningKeepsItsShareWhereverAReadStarts() {
        const Shape shape{301, 333};
        const Tensor zero = tensorOf(DType::F32, shape, std::vector<double>(elementCount(shape)));
        const Tensor tuned = noise(shape, 1, DType::BF16);
        for (const MergeMethod method : {MergeMethod::Ties, MergeMethod::Dare}) {
            const Tensor merged = mergedTensor({zero, tuned}, {.method = method, .weights = {1}, .density = 0.25}, "a");
            const std::vector<double> values = valuesOf(merged);
            const auto kept = std::ssize(values) - std::ranges::count(values, 0.0);
            QVERIFY(std::abs(kept - std::ssize(values) / 4) <= (method == MergeMethod::Ties ? 0 : 500));
            Scratch scratch;
            std::vector<double> part(37);
            for (std::size_t first = 0; first + part.size() < values.size(); first += 997) {
                merged.readValues(first, part, scratch);
                QVERIFY(std::ranges::equal(part, std::span(values).subspan(first, part.size())));
            }
        }
    }

    void anOverflowWritesNothing() {
        const TempFolder folder;
        save(modelOf({{"weight", tensorOf(DType::F16, {2}, {1, 60000})}}), folder / "a.safetensors");
        save(modelOf({{"weight", tensorOf(DType::F16, {2}, {1, 0})}}), folder / "b.safetensors");
        const CliRun run = runCli({"merge", folder / "a.safetensors", folder / "b.safetensors", "--weights", "2,-1",
                                   "--output", folder / "c.safetensors"});
        QVERIFY_CONTAINS(run.errors, "'weight' overflow f16");
        QVERIFY(!fs::exists(folder / "c.safetensors"));
    }

    void mismatchesAreRefusedWithTheFirstDifference() {
        const std::string llama = fixture("hub/llama");
        QVERIFY_CONTAINS(refusalOf({llama, fixture("hub/qwen2")}), "model_type is 'qwen2'");
        QVERIFY_CONTAINS(refusalOf({llama, fixture("merge/gpt2")}), "that has no 'transformer.");
        QVERIFY_CONTAINS(refusalOf({fixture("merge/model0.safetensors"), llama}), "which the base lacks");
        QVERIFY_CONTAINS(refusalOf({llama, llama, "--t", "0.2"}), "linear takes no 't'");
        QVERIFY_CONTAINS(refusalOf({llama, llama, "--weights", "1"}), "takes 2 weights");
        QVERIFY_CONTAINS(refusalOf({fixture("merge/llama"), llama}), "the base is an adapter");
        const TempFolder tokens;
        QVERIFY_CONTAINS(refusalOf({llama, changedCopy(tokens, "hub/llama", "tokenizer.json", R"("~":)", R"("~~":)")}),
                         "is '~~' here, and '~' in the base");
        const TempFolder shapes;
        save(*edited(llama, {"resize", {{"path", "model.norm"}, {"size", std::int64_t{8}}}}), shapes / "a.safetensors");
        QVERIFY_CONTAINS(refusalOf({llama, shapes / "a.safetensors"}), "'model.norm.weight' is 8 here, and 32");
        save(*edited(llama, {"duplicate", {{"path", "model.layers.1"}, {"to", "model.layers.2"}}}),
             shapes / "deep.safetensors");
        QVERIFY_CONTAINS(refusalOf({shapes / "deep.safetensors", fixture("merge/llama")}), "ends with layer 1");
    }

    void otherOptionsAreRefusedByName() {
        for (const auto& [from, to, named] :
             {std::tuple(R"("LORA")", R"("LOHA")", "peft_type 'LOHA'"),
              std::tuple(R"("use_qalora": false)", R"("use_qalora": true)", "'use_qalora'"),
              std::tuple(R"("init_lora_weights": true)", R"("init_lora_weights": "olora")", "'olora'"),
              std::tuple(R"("use_dora": true)", R"("use_dora": false)", "lora_magnitude_vector"),
              std::tuple(R"("r": 3)", R"("r": 4)", "the rank 4")}) {
            const TempFolder folder;
            QVERIFY_CONTAINS(
                refusalOf({fixture("hub/llama"), changedCopy(folder, "merge/llama", "adapter_config.json", from, to)}),
                named);
        }
    }

    void aResultRunsBeforeItIsSavedAndKeepsItsTokenizer() {
        const TempFolder folder;
        const std::string adapter = fixture("merge/llama");
        const Snapshot merged = edited(fixture("hub/llama"), {"apply_adapter", {{"file", adapter}}});
        QVERIFY(api::describe(*merged, m_progress).value().generates);
        QCOMPARE(runCli({"merge", fixture("hub/llama"), adapter, "--output", folder / "merged"}).status, 0);
        QCOMPARE(readFile(folder / "merged/tokenizer.json"), readFile(fixture("hub/llama/tokenizer.json")));
        const Snapshot saved = open(folder / "merged");
        for (const auto& [path, node] : tensorsOf(merged->tree))
            QCOMPARE(valuesOf(tensorAt(*saved, path)), valuesOf(*node->tensor));
    }

    void aHeadThatWasTrainedApartStaysApartInTheHistory() {
        const TempFolder folder;
        const Snapshot base = open(fixture("hub/llama"));
        Model adapter = *open(changedCopy(folder, "merge/llama", "adapter_config.json", R"("input_layernorm")",
                                          R"("input_layernorm", "lm_head")"));
        Children leaves = leavesOf(adapter.tree);
        const Tensor head = noise({288, 32}, 1, DType::F16);
        leaves.push_back({"base_model.model.lm_head.weight", paramNode(head)});
        adapter.tree = treeFromDottedNames(leaves);
        Diagnostics notes;
        const KeptModel kept(KeptModel(base),
                             std::make_shared<const Model>(withAdapter(*base, adapter, notes, m_progress)));
        QCOMPARE(valuesOf(tensorAt(*kept.model(), "lm_head.weight")), valuesOf(head));
        QVERIFY(truthOf(hubJson(*kept.model(), "config.json")->find("tie_word_embeddings")) == false);
    }

    void anAdapterBringsItsTokensAndItsTemplate() {
        const TempFolder folder;
        const std::string base = fixture("hub/llama");
        fs::copy(fixture("merge/llama"), folder / "lora");
        std::string tokenizer = readFile(fixture("hub/llama/tokenizer.json"));
        tokenizer.insert(tokenizer.find("}]", tokenizer.find("added_tokens")) + 1,
                         R"(,{"id":288,"content":"<|new|>","special":true})");
        folder.write("lora/chat_template.jinja", "{{ messages[0].content }}!");
        QCOMPARE(runCli({"merge", base + "/golden/model.gguf", folder / "lora", "--output", folder / "a.gguf"}).status,
                 0);
        QVERIFY(hasText(open(folder / "a.gguf")->metadata, "tokenizer.chat_template", "{{ messages[0].content }}!"));
        folder.write("lora/tokenizer.json", tokenizer);
        QVERIFY_CONTAINS(refusalOf({base, folder / "lora"}), "has 289 tokens");

        Model adapter = *open(fixture("merge/llama"));
        Children leaves = leavesOf(adapter.tree);
        std::erase_if(leaves, [](const Child& leaf) { return leaf.name.find("embed_tokens") != std::string::npos; });
        const Tensor table = noise({289, 32}, 1, DType::F16);
        leaves.push_back({"base_model.model.model.embed_tokens.weight", paramNode(table)});
        adapter.tree = treeFromDottedNames(leaves);
        fs::remove(folder / "lora/adapter_model.safetensors");
        save(adapter, folder / "lora/adapter_model.safetensors");
        QCOMPARE(runCli({"merge", base, folder / "lora", "--output", folder / "merged"}).status, 0);
        const Snapshot merged = open(folder / "merged");
        QCOMPARE(valuesOf(tensorAt(*merged, "model.embed_tokens.weight")), valuesOf(table));
        QVERIFY(unsignedOf(hubJson(*merged, "config.json")->find("vocab_size")) == 289);
        for (const std::string file : {"tokenizer.json", "chat_template.jinja"})
            QCOMPARE(readFile(folder / "merged" / file), readFile(folder / "lora" / file));
        fs::remove(folder / "lora/tokenizer.json");
        QVERIFY_CONTAINS(refusalOf({base, folder / "lora"}), "289 × 32 in the adapter");
    }

    void anAdapterInGgufChangesTheStoredMatrix() {
        const Snapshot base = open(fixture("hub/llama/golden/model.gguf"));
        const Tensor down = noise({2, 32}, 1);
        const Tensor up = noise({16, 2}, 2);
        Model adapter = modelOf({{"blk.1.attn_k.weight.lora_a", down}, {"blk.1.attn_k.weight.lora_b", up}});
        adapter.metadata = {{"general.architecture", scalarNode(std::string("llama"))},
                            {"general.type", scalarNode(std::string("adapter"))},
                            {"adapter.type", scalarNode(std::string("lora"))},
                            {"adapter.lora.alpha", scalarNode(6.0)}};
        Diagnostics notes;
        const Model merged = withAdapter(*base, adapter, notes, m_progress, {.savedAs = DType::F32});
        QVERIFY(distance(tensorAt(merged, "blk.1.attn_k.weight"),
                         plusScaled(tensorAt(*base, "blk.1.attn_k.weight"), 3, matrixProduct(up, down, 1))) < 1e-5);
        for (const char* other : {"hub/llama", "hub/qwen2/golden/model.gguf"})
            QVERIFY(!attempt([&] { return withAdapter(*open(fixture(other)), adapter, notes, m_progress); }));
    }

    void aQuantisedFolderIsDecodedThroughout() {
        const TempFolder folder;
        fs::copy(fixture("hub/llama"), folder / "fp8");
        Children leaves;
        Model model = *open(fixture("hub/llama"));
        for (const auto& [name, node] : tensorsOf(model.tree)) {
            const bool isCoded = name.ends_with("_proj.weight");
            leaves.push_back({name, isCoded ? paramNode(cast(*node->tensor, DType::F8E4M3)) : node});
            if (isCoded)
                leaves.push_back({name + "_scale", paramNode(tensorOf(DType::F32, {1}, {2}))});
        }
        model.tree = treeFromDottedNames(leaves);
        fs::remove(folder / "fp8/model.safetensors");
        save(model, folder / "fp8/model.safetensors");
        folder.write(
            "fp8/config.json",
            readFile(folder / "fp8/config.json").insert(1, R"("quantization_config": {"quant_method": "fp8"},)"));
        QVERIFY(tensorAt(*open(folder / "fp8"), "model.layers.0.mlp.up_proj.weight").encoding());
        const Snapshot merged = edited(folder / "fp8", {"apply_adapter", {{"file", fixture("merge/llama").string()}}});
        QVERIFY(!tensorAt(*merged, "model.layers.0.mlp.up_proj.weight").encoding());
        QVERIFY(hubJson(*merged, "config.json")->find("quantization_config") == nullptr);
    }

    void neitherTheBaseNorAStepsWeightsAreLost() {
        const TempFolder folder;
        for (const std::string name : {"a", "b"}) {
            fs::copy(fixture("hub/bert"), folder / name);
            fs::create_directory(folder / name / "2_Dense");
            folder.write(name + "/modules.json",
                         R"([{"path": ""}, {"path": "2_Dense", "type": "sentence_transformers.models.Dense"}])");
            save(modelOf({{"linear.weight", noise({2, 2}, name[0])}}), folder / name / "2_Dense/model.safetensors");
        }
        QVERIFY_CONTAINS(refusalOf({folder / "a", folder / "b"}), "differ in 2_Dense/model.safetensors");
        QVERIFY_CONTAINS(runCli({"merge", folder / "a", fixture("hub/bert"), "--output", folder / "a/model.safetensors",
                                 "--force", "--accept-loss"})
                             .errors,
                         "an input needs this file");
    }

    void quantisedGraphsAreNotMerged() {
        const TempFolder folder;
        const std::string base = fixture("hub/llama");
        QCOMPARE(runCli({"convert", base, folder / "a.onnx", "--quantize", "int8"}).status, 0);
        QCOMPARE(
            runCli({"merge", base, fixture("merge/llama"), "--output", folder / "b.onnx", "--quantize", "int8"}).status,
            0);
        QVERIFY_CONTAINS(refusalOf({folder / "a.onnx", folder / "b.onnx"}), "belongs to a quantised weight");
    }

    void anAdapterDescribesItself() {
        const api::Description description = api::describe(*open(fixture("merge/gpt2")), m_progress).value();
        const AdapterSummary& adapter = description.adapter.value();
        QCOMPARE(description.baseModel, std::string("tiny/gpt2"));
        QCOMPARE(adapter.rank, 3.0);
        QCOMPARE(adapter.alpha, 7.0);
        QVERIFY_CONTAINS(description.refusal.value().message(), "merge");
        const Snapshot base = open(fixture("hub/gpt2"));
        double squares = 0;
        for (const auto& [path, node] : tensorsOf(open(fixture("merge/gpt2_merged.safetensors"))->tree)) {
            for (const double change : valuesOf(plusScaled(*node->tensor, -1, tensorAt(*base, path))))
                squares += path.ends_with("weight") ? change * change : 0;
        }
        QVERIFY(std::abs(adapter.deltaNorm.value() / std::sqrt(squares) - 1) < 1e-4);
    }

    void aMatrixOfLowRankIsRecovered() {
        for (const auto& [rows, columns] : {std::pair(150U, 70U), {9, 200}, {200, 9}, {3, 4}}) {
            const Tensor matrix = matrixProduct(noise({rows, 5}, 1), noise({5, columns}, 2), 1);
            const LowRank whole = lowRankOf(matrix, 6, m_progress);
            QVERIFY(distance(matrixProduct(whole.up, whole.down, 1), matrix) < 1e-4);
            const LowRank part = lowRankOf(matrix, 2, m_progress);
            double lost = 0;
            for (const double error : valuesOf(plusScaled(matrix, -1, matrixProduct(part.up, part.down, 1))))
                lost += error * error;
            QVERIFY(std::abs((lost + part.keptSquaredNorm) / part.squaredNorm - 1) < 1e-4);
        }
    }

    void anExtractedAdapterGivesTheFineTuneBack() {
        const TempFolder folder;
        const std::string base = fixture("hub/gpt2");
        QCOMPARE(
            runCli({"merge", base, fixture("merge/gpt2"), "--precision", "full", "--output", folder / "tuned"}).status,
            0);
        const CliRun run =
            runCli({"merge", base, folder / "tuned", "--extract-rank", "3", "--output", folder / "lora"});
        QVERIFY_CONTAINS(run.output, "rank 3 keeps 100.0%");
        QVERIFY_CONTAINS(run.output, "saved whole");
        const Snapshot again =
            edited(base, {"apply_adapter", {{"file", (folder / "lora").string()}, {"saved_as", "f32"}}});
        for (const auto& [path, node] : tensorsOf(open(folder / "tuned")->tree))
            QVERIFY2(distance(tensorAt(*again, path), *node->tensor) < 1e-5, path.c_str());
    }
};

QTEST_GUILESS_MAIN(MergeTest)
#include "merge_test.moc"
