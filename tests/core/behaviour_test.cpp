#include "core/api/behaviour/behaviour.h"
#include "core/api/edit_context.h"
#include "core/api/onnx_quantization.h"
#include "core/api/running/comparison.h"
#include "core/api/running/inputs.h"
#include "core/model/tree.h"
#include "core/tensor/joined.h"
#include "tests/support/graphs.h"
#include "tests/support/hub_fixtures.h"

#include <cmath>
#include <random>

using namespace ember;
using namespace ember::api;
using namespace ember::test;

namespace {

constexpr std::string_view text = "hello there, the little model reads the text and then it answers the user.";

bool isNear(double value, double expected) {
    return std::abs(value - expected) <= 1e-3 * std::abs(expected);
}

Snapshot scaled(const Model& model, std::string_view path, double factor) {
    auto changed = std::make_shared<Model>(model);
    changed->tree = mapTensors(model.tree, [&](const std::string& each, const Tensor& tensor) {
        if (!each.ends_with(path))
            return tensor;
        std::vector<double> values = valuesOf(tensor);
        for (double& value : values)
            value *= factor;
        return tensorOf(tensor.dtype(), tensor.shape(), values);
    });
    return changed;
}

Snapshot withTokenizer(const Model& model, const std::string& json) {
    auto changed = std::make_shared<Model>(model);
    changed->assets = Assets([bytes = Bytes::copyOf(asBytes(json)), others = model.assets](std::string_view name) {
        return name == "tokenizer.json" ? std::optional(bytes) : others.read(name);
    });
    return changed;
}

Snapshot llama() {
    return open(fixture("hub/llama"));
}

Snapshot damagedLlama(double factor = 0.5) {
    return scaled(*llama(), "layers.0.mlp.down_proj.weight", factor);
}

Behaviour compared(const Snapshot& a, const Snapshot& b, const BehaviourOptions& options = {},
                   std::string_view read = text) {
    Progress progress;
    return compareBehaviour(a, b, read, options, progress);
}

std::string refusalOf(const std::function<void()>& work) {
    const Result<> outcome = attempt(work);
    return outcome ? "it is not refused" : outcome.error().message();
}

/// Six layers. With `hasOutliers`, the third has huge rows for inputs that are always zero.
test::GraphBuilder chain(bool hasOutliers = false) {
    constexpr std::uint64_t width = 48;
    std::seed_seq seed{1};
    std::mt19937 random(seed);
    test::GraphBuilder builder;
    builder.input("h0", "4,48");
    for (int layer = 0; layer < 6; ++layer) {
        std::vector<double> values(width * width);
        for (std::size_t index = 0; index < values.size(); ++index) {
            values[index] = (static_cast<double>(random() % 2001) - 1000) / 4000;
            if (hasOutliers && layer == 1 && index % 16 == 0)
                values[index] = 0;
            if (hasOutliers && layer == 2 && index / width % 16 == 0)
                values[index] *= 300;
        }
        const std::string number = std::to_string(layer);
        builder.weight("w" + number, tensorOf(DType::F32, {width, width}, values))
            .node("p" + number, "MatMul", {"h" + number, "w" + number})
            .node("h" + std::to_string(layer + 1), "Tanh", {"p" + number});
    }
    return builder.output("h6");
}

Snapshot snapshotOf(const test::GraphBuilder& builder) {
    return std::make_shared<const Model>(builder.model());
}

api::ComparedRuns against(const Snapshot& model, const Snapshot& reference, ComparisonRequest::Depth depth) {
    Progress progress;
    const Value& input = model->graph->inputs.front();
    const FinishedRun run = runOnce(Forwarded{model, model}, std::make_shared<runtime::Session>(*model),
                                    {{input.name, randomInput(input, 0)}}, progress);
    return compare(run, {.against = ModelSource{.model = reference}, .depth = depth}, progress);
}

double outputError(const Snapshot& model, const Snapshot& reference) {
    return against(model, reference, ComparisonRequest::Depth::Outputs).values.at(0).difference.value().relL2;
}

Snapshot quantized(const Snapshot& model, const std::string& type, const Texts& kept = {}) {
    Progress progress;
    return applyEdit(*model, {"graph_quantize", {{"type", type}, {"keep", kept}, {"measure", false}}}, editContext(),
                     progress)
        .model;
}

}  // namespace

class BehaviourTest : public QObject {
    Q_OBJECT
private slots:
    // The expected figures are from transformers' logits and hidden states.
    void figuresAreThoseOfTransformers() {
        const Behaviour whole = compared(llama(), damagedLlama());
        QCOMPARE(whole.positions, 41U);
        QVERIFY(isNear(whole.kl, 0.0067772619));
        QVERIFY(isNear(whole.top1, 21.0 / 41));
        QVERIFY(std::abs(whole.perplexityA - 286.1073) < 0.01 && std::abs(whole.perplexityB - 285.5323) < 0.01);
        QCOMPARE(whole.layers.at(0).name, "layer 0");
        QVERIFY(isNear(whole.layers[0].added, 0.37382978));
        std::string spelled;
        for (const TokenDivergence& token : whole.tokens)
            spelled += token.text;
        QCOMPARE(spelled, std::string(text));

        const Behaviour parts = compared(llama(), damagedLlama(), {.window = 8, .listedTokens = 5, .replyTokens = 0});
        QVERIFY(isNear(parts.kl, 0.0064760168) && isNear(parts.perplexityA, 294.08179));
        QVERIFY(parts.tokens.size() == 5 && !parts.replies);
    }

    void aFolderBehavesAsItsGguf() {
        const Behaviour same =
            compared(llama(), open(fixture("hub/llama/golden/model.gguf")), {.replyTokens = 6, .prompt = "hello"});
        QVERIFY(same.kl < 1e-9 && same.top1 == 1 && same.notes.empty());
        QVERIFY(same.layers.size() == 4 && same.layers.front().added < 1e-5);
        QCOMPARE(same.replies.value().a, same.replies.value().b);
    }

    void onlyTheDamagedLayerAddsError() {
        const std::string tokenizer = readFile(fixture("hub/llama/tokenizer.json"));
        for (const char* name : {"llama", "mixtral", "phi3", "qwen3_5", "gemma3", "gemma4"}) {
            const Snapshot model = withTokenizer(*open(fixture(std::string("hub/") + name)), tokenizer);
            const Behaviour result = compared(model, scaled(*model, "layers.0.post_attention_layernorm.weight", -2),
                                              {.replyTokens = 0}, "!#$%&()*+,-./0123");
            QCOMPARE(result.layers.at(0).name, "layer 0");
            for (const LayerError& layer : std::span(result.layers).subspan(1))
                QVERIFY2(layer.added < 1e-5 && (layer.accumulated > 1e-3 || layer.name == "embedding"), name);
        }
    }

    void theRankingSeesTheEndOfALongText() {
        // Only the last window has the one token whose embedding is damaged.
        const std::string read = std::string(text) + std::string(text) + "!!!";
        const std::string table = "model.embed_tokens.weight";
        auto damaged = std::make_shared<Model>(*llama());
        damaged->tree = mapTensors(damaged->tree, [&](const std::string& path, const Tensor& tensor) {
            std::vector<double> values = valuesOf(tensor);
            if (path == table)
                values.at(3 * tensor.shape()[1]) += 1;
            return tensorOf(tensor.dtype(), tensor.shape(), values);
        });
        for (const std::size_t window : {4, 32}) {
            const Behaviour result = compared(llama(), damaged, {.window = window, .replyTokens = 0}, read);
            QVERIFY(std::ranges::find(result.layers, "embedding", &LayerError::name)->added > 0.1);
            QVERIFY(std::ranges::find(result.layers, "layer 1", &LayerError::name)->added < 1e-5);
            QCOMPARE(result.notes.size(), window == 4 ? 1U : 0U);
        }
    }

    void nanIsTracedToItsLayer() {
        const Behaviour result = compared(llama(), damagedLlama(NAN));
        QVERIFY(std::isnan(result.kl) && result.top1 == 0 && std::isfinite(result.perplexityA));
        QVERIFY(result.layers.at(0).layer == 0 && result.layers.at(1).added < 1e-5);
        QVERIFY_CONTAINS(result.notes.at(0).message, "NaN");
    }

    void whatCannotBeComparedIsRefused() {
        std::string tokenizer = readFile(fixture("hub/llama/tokenizer.json"));
        tokenizer.replace(tokenizer.find("\"!\":3,\"\\\"\":4"), 12, "\"!\":4,\"\\\"\":3");
        QVERIFY_CONTAINS(refusalOf([&] { compared(llama(), withTokenizer(*llama(), tokenizer)); }),
                         "token 3 is '\"' here, and '!' in");
        QVERIFY_CONTAINS(refusalOf([] { compared(llama(), open(fixture("hub/qwen2"))); }), "the vocabularies differ");
        QVERIFY_CONTAINS(refusalOf([] { compared(llama(), open(fixture("hub/bert"))); }), "a next token");
        QVERIFY_CONTAINS(refusalOf([] { compared(open(fixture("hub/t5")), llama()); }), "has an encoder");
        QVERIFY_CONTAINS(refusalOf([] { compared(llama(), llama(), {}, "a"); }), "too short");
        QVERIFY_CONTAINS(refusalOf([] { compared(llama(), llama(), {.window = 0}); }), "no room");
        QVERIFY_CONTAINS(refusalOf([] { readBehaviourText(fixture("hub/llama/model.safetensors")); }), "as UTF-8");
    }

    void nodesAreRankedByWhatTheyAdd() {
        const Snapshot reference = snapshotOf(chain());
        const Snapshot model = scaled(*reference, "w2", 1.25);
        const std::vector<NodeError> ranking = against(model, reference, ComparisonRequest::Depth::Ranking).ranking;
        QCOMPARE(ranking.size(), 12U);
        QVERIFY(ranking[0].name == "p2" && isNear(ranking[0].added, 0.25) && ranking[1].added < 1e-6);
        QVERIFY(std::ranges::find(ranking, "h6", &NodeError::name)->accumulated > 0.01);
    }

    void outputsCanBeJudgedAlone() {
        const Snapshot reference = snapshotOf(chain());
        const Snapshot model = scaled(*scaled(*reference, "w2", -1), "w3", -1);
        QVERIFY(against(model, reference, ComparisonRequest::Depth::Values).firstDivergence() != nullptr);
        const api::ComparedRuns outputs = against(model, reference, ComparisonRequest::Depth::Outputs);
        QVERIFY(outputs.values.size() == 1 && outputs.firstDivergence() == nullptr);
    }

    void aQuantisedGraphSurvivesItsFile() {
        const Snapshot model = snapshotOf(chain());
        const TempFolder folder;
        for (const auto& [type, stored, opset, bound] :
             {std::tuple("int8", "i8", 17, 0.02), {"int4", "i4", 21, 0.25}}) {
            save(*quantized(model, type, {"w0"}), folder / "small.onnx");
            const Snapshot small = open(folder / "small.onnx");
            QCOMPARE(small->graph->opsetOf(""), opset);
            QVERIFY(tensorAt(*small, "w0").typeName() == "f32" &&
                    tensorAt(*small, "w1_quantized").typeName() == stored);
            QVERIFY(outputError(small, model) > bound / 10 && outputError(small, model) < bound);
        }
    }

    void theLayerThatHurtsMostStaysInFloat() {
        const Snapshot model = snapshotOf(chain(true));
        Diagnostics notes;
        Progress progress;
        const Snapshot small = quantizedOnnx(model, {"int8"}, notes, progress);
        QCOMPARE(std::ranges::count(small->graph->nodes, "DequantizeLinear", &GraphNode::op), 5);
        QVERIFY(nodeAt(small->tree, "w2") != nullptr);
        QVERIFY(outputError(small, model) < 0.03 && outputError(quantized(model, "int8"), model) > 0.3);
    }

    void theEditMeasuresAsConvertDoes() {
        Progress progress;
        const auto edited = [&](const test::GraphBuilder& builder, const Texts& kept) {
            return applyEdit(builder.model(), {"graph_quantize", {{"keep", kept}}}, editContext(), progress);
        };
        const Edited small = edited(chain(true), {"w5"});
        QCOMPARE(std::ranges::count(small.model->graph->nodes, "DequantizeLinear", &GraphNode::op), 4);
        QVERIFY(nodeAt(small.model->tree, "w2") != nullptr && nodeAt(small.model->tree, "w5") != nullptr);
        QVERIFY_CONTAINS(small.notes.back().message, "Kept in float");

        test::GraphBuilder added = chain();
        added.weight("table", filledTensor(DType::F32, {4, 48}, 1)).node("y", "Add", {"h6", "table"}).output("y");
        const Edited whole = edited(added, {});
        QCOMPARE(std::ranges::count(whole.model->graph->nodes, "DequantizeLinear", &GraphNode::op), 6);
        QVERIFY_CONTAINS(whole.notes.front().message, "as they are: table.");
    }

    void anOpsetRisesOnlyWhereThatIsSafe() {
        const auto old = [](std::int64_t axis) {
            test::GraphBuilder builder = chain();
            builder.graph.opsets = {{"", 11}};
            builder.graph.outputs.clear();
            return snapshotOf(builder.node("cube", "Unsqueeze", {"h6"}, {{"axes", Ints{0}}})
                                  .node("y", "Softmax", {"cube"}, {{"axis", axis}})
                                  .output("y"));
        };
        QVERIFY(outputError(quantized(old(2), "int8"), old(2)) < 0.02);
        QVERIFY_CONTAINS(refusalOf([&] { quantized(old(1), "int8"); }), "the Softmax at 'y'");
        QVERIFY_CONTAINS(refusalOf([&] { quantized(old(2), "int8", {"w9"}); }), "'w9' is not among");
        QVERIFY_CONTAINS(refusalOf([&] { quantized(quantized(old(2), "int8"), "int4"); }), "no weight to quantise");
        QVERIFY_CONTAINS(refusalOf([&] { quantized(scaled(*old(2), "w1", NAN), "int8"); }), "'w1' holds NaN");
    }
};

QTEST_GUILESS_MAIN(BehaviourTest)
#include "behaviour_test.moc"
