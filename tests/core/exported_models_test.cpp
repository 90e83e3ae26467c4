// ONNX graphs as onnxruntime's tools and optimum write them, held to onnxruntime's results.
#include "core/api/check.h"
#include "core/api/generate.h"
#include "core/model/tree.h"
#include "tests/support/graphs.h"

#include <nlohmann/json.hpp>

#include <cmath>

using namespace ember;
using namespace ember::api;
using namespace ember::test;
using media::TokenIds;
namespace fs = std::filesystem;

namespace {

const Sampling twelve{.maxTokens = 12, .ignoresEnd = true};

nlohmann::json golden(const std::string& key) {
    return nlohmann::json::parse(readFile(fixture("exported/replies.json"))).at(key);
}

Error errorOf(const std::function<void()>& work) {
    const Result<> result = attempt(work);
    return result ? Error{.cause = "it succeeded"} : result.error();
}

}  // namespace

class ExportedModelsTest : public QObject {
    Q_OBJECT

    Progress m_progress;
    TempFolder m_folder;

    /// As on the Hub, with the configs one folder up.
    fs::path pathOf(const fs::path& file) const {
        const std::string name = file.parent_path();
        if (name == "gemma2")
            return fixture("exported") / file;
        if (!fs::exists(m_folder / name)) {
            fs::copy(fixture("hub/" + name), m_folder / name);
            fs::copy(fixture("exported/" + name), m_folder / name / "onnx");
        }
        return m_folder / name / "onnx" / file.filename();
    }
    Forwarded opened(const fs::path& path) {
        const Snapshot model = openModel(path, m_progress);
        return {.model = model, .checkpoint = model};
    }
    RunVerdict verdictOn(const GraphBuilder& builder) { return runVerdictOf(builder.model(), m_progress).value(); }

private slots:
    void operatorsGiveWhatOnnxruntimeGives() {
        const Snapshot expected = openModel(fixture("exported/operators.npz"), m_progress);
        const auto outputs = runtime::Session(*opened(fixture("exported/operators.onnx")).model).run({}, m_progress);
        QCOMPARE(outputs.size(), tensorsOf(expected->tree).size());
        for (const auto& [name, tensor] : outputs) {
            const Tensor theirs = nodeAt(expected->tree, name)->tensor.value();
            QCOMPARE(tensor.shape(), theirs.shape());
            QVERIFY2(std::ranges::equal(valuesOf(tensor), valuesOf(theirs),
                                        [](double a, double b) { return std::abs(a - b) < 1e-4; }),
                     name.c_str());
        }
    }

    void repliesAreOnnxruntimesWhateverCameBefore() {
        for (const std::string file : {"llama/model.onnx", "gemma2/model.onnx", "t5/decoder_model_merged.onnx"}) {
            const Forwarded model = opened(pathOf(file));
            QVERIFY(canGenerate(model));
            Generator generator(model, {}, m_progress);
            const TokenIds prompt = golden("prompt");
            TokenIds other = prompt;
            other[4] = 3;
            for (const TokenIds& earlier : {other, prompt, TokenIds{prompt[0]}}) {
                generator.generate(earlier, twelve, {}, m_progress);
                const Reply reply = generator.generate(prompt, twelve, {}, m_progress);
                QCOMPARE(reply.tokens.size(), 12U);
                for (std::size_t index = 0; index < reply.tokens.size(); ++index) {
                    const double probability = golden(file)["probabilities"][index];
                    QCOMPARE(reply.tokens[index].id, golden(file)["ids"][index].get<media::TokenId>());
                    QVERIFY(std::abs(reply.tokens[index].probability - probability) < 1e-4);
                }
                const Insight insight = generator.look(reply.ids(), reply.promptIds.size() + 2, m_progress);
                QVERIFY(std::abs(insight.stages.at(0).next.value().probability - reply.tokens[3].probability) < 1e-4);
                QCOMPARE(insight.attention.size(), file.starts_with("gemma2") ? 2U : 0U);
            }
        }
    }

    void theTokenizerAndTheChatTemplateLieOneFolderUp() {
        const auto replyOf = [&](const fs::path& model) {
            const std::vector<media::ChatMessage> chat{{"user", "Hello"}};
            return generate({.model = {model}, .prompt = chat, .sampling = twelve}, m_progress).reply.text;
        };
        QCOMPARE(replyOf(pathOf("llama/model.onnx")), replyOf(fixture("hub/llama")));
    }

    void aGraphWithoutACacheGeneratesIfItsConfigIsCausal() {
        // The likeliest token is the number of tokens so far.
        GraphBuilder builder;
        builder.input("input_ids", "batch,length", ElementType::I64).integers("axis", {1});
        builder.weight("one", tensorOf(DType::F32, {8, 1}, std::vector<double>(8, 1))).weight("all", counting({8}));
        builder.node("ones", "Gather", {"one", "input_ids"}).node("count", "ReduceSum", {"ones", "axis"});
        builder.node("gap", "Sub", {"count", "all"}).node("far", "Abs", {"gap"}).node("logits", "Neg", {"far"});
        builder.output("logits");
        const auto described = [&](const std::string& name) {
            fs::create_directory(m_folder / name);
            m_folder.write(name + "/config.json", R"({"architectures": [")" + name + R"("]})");
            Model model = builder.model();
            model.assets = Assets::beside(m_folder / name / "model.onnx");
            const Snapshot shared = std::make_shared<Model>(std::move(model));
            return Forwarded{.model = shared, .checkpoint = shared};
        };
        QVERIFY(!canGenerate(described("BertForMaskedLM")));
        Generator generator(described("LlamaForCausalLM"), {}, m_progress);
        QCOMPARE(generator.generate(TokenIds{7, 7}, {.maxTokens = 3}, {}, m_progress).ids(), (TokenIds{7, 7, 2, 3, 4}));
        builder.graph.inputs[0].type.shape->back() = {std::uint64_t{1}};
        QVERIFY_CONTAINS(errorOf([&] { const Generator made(described("GPT2LMHeadModel"), {}, m_progress); }).cause,
                         "fixed length of 1");
    }

    void whatItCannotDoIsSaid() {
        const Forwarded model = opened(pathOf("gemma2/model.onnx"));
        QVERIFY_CONTAINS(errorOf([&] { const Generator made(model, {.droppedLayers = {0}}, m_progress); }).cause,
                         "cannot be taken out of an ONNX graph");
        const GenerateReport report = generate(
            {.model = {.model = model.model}, .prompt = TokenIds{1}, .sampling = twelve, .lookAt = 0}, m_progress);
        QVERIFY(report.insight.value().stages.empty());
        QVERIFY_CONTAINS(report.reply.notes.back().message, "no logit lens");
        fs::copy(fixture("exported/t5/decoder_model_merged.onnx"), m_folder / "decoder_model_merged_q4.onnx");
        const Forwarded alone = opened(m_folder / "decoder_model_merged_q4.onnx");
        QVERIFY_CONTAINS(errorOf([&] { const Generator made(alone, {}, m_progress); }).remedy, "encoder_model_q4.onnx");
    }

    void theVerdictNamesWhatStopsARun() {
        GraphBuilder builder;
        builder.input("x", "batch,2,4").weight("w", counting({4, 12}));
        builder.node("y", "Attention", {"x", "w"}, {{"num_heads", std::int64_t{2}}}).output("y");
        builder.graph.nodes[0].domain = "com.microsoft";
        QVERIFY(!verdictOn(builder).refusal);
        QCOMPARE(verdictOn(builder).memory, (48U + 8U) * sizeof(float));

        GraphBuilder changed = builder;
        changed.graph.nodes[0].attributes.push_back({"do_rotary", std::int64_t{1}});
        QVERIFY_CONTAINS(verdictOn(changed).refusal.value().cause,
                         "com.microsoft.Attention with the attribute 'do_rotary' (in y)");
        const CheckReport report = check({.model = {.model = std::make_shared<Model>(changed.model())}}, m_progress);
        QVERIFY(report.passed() && report.runs.value().refusal);

        changed = builder;
        changed.graph.nodes[0].attributes[0].content = std::int64_t{3};
        QVERIFY_CONTAINS(verdictOn(changed).refusal.value().remedy, "cannot be divided by 3");
        changed = builder;
        changed.graph.inputs[0].type.shape->front() = {std::uint64_t{1} << 44};
        QCOMPARE(verdictOn(changed).refusal.value().code, ErrorCode::LimitExceeded);
    }
};

QTEST_GUILESS_MAIN(ExportedModelsTest)
#include "exported_models_test.moc"
