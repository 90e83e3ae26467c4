// Version 2 of sketches: a config, PyTorch's layout and state.
#include "core/frontends/architectures/architectures.h"
#include "core/frontends/forward_pass.h"
#include "core/model/tree.h"
#include "core/runtime/decoding/decoder.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

#include <fmt/format.h>

using namespace ember;
using namespace ember::test;

namespace {

template <typename T>
Tensor tensorOf(DType dtype, const Shape& shape, const std::vector<T>& values) {
    return {dtype, shape, Bytes::copyOf(std::as_bytes(std::span(values)))};
}

Tensor ramp(const Shape& shape, int step) {
    std::vector<float> values(elementCount(shape));
    for (std::size_t index = 0; index < values.size(); ++index)
        values[index] = static_cast<float>(static_cast<int>(index) * step % 11 - 5) / 8;
    return tensorOf(DType::F32, shape, values);
}

Tensor idsOf(const std::vector<std::int64_t>& ids) {
    return tensorOf(DType::I64, {1, ids.size()}, ids);
}

}  // namespace

class HubSketchTest : public QObject {
    Q_OBJECT

    const TempFolder m_folder;
    const std::string m_text = readFile(fixture("sketches/version-2.sketch"));
    const std::vector<std::int64_t> m_ids{1, 4, 2};
    /// What the same steps give in PyTorch, for the last token and a scale of 2.
    const std::vector<double> m_logits{-0.2593, 0.33823, 0.93577, 0.33603, -0.83303};
    Progress m_progress;

    Snapshot modelWith(const std::string& settings) {
        m_folder.write("config.json", fmt::format(R"({{"model_type": "bigram", {}}})", settings));
        return open(m_folder / "model.safetensors");
    }

    Runnable under(const std::string& text, const std::string& settings = R"("scale": 2)",
                   const sketch::Options& options = {}) {
        return withForwardPass(*modelWith(settings), {.sketch = text, .options = options}, m_progress);
    }

    std::vector<double> lastRow(const Runnable& runnable) {
        const runtime::Inputs inputs{{"input_ids", idsOf(m_ids)}, {"attention_mask", idsOf({1, 1, 1})}};
        const Tensor all = runtime::Session(*runnable.accepted()).run(inputs, m_progress).front().tensor;
        const std::vector<double> values = valuesOf(all);
        return {values.end() - static_cast<std::ptrdiff_t>(all.shape().back()), values.end()};
    }

    static bool areClose(const std::vector<double>& found, const std::vector<double>& wanted) {
        return std::ranges::equal(found, wanted, [](double a, double b) { return std::abs(a - b) < 1e-4; });
    }

    std::string with(std::string_view before, std::string_view after) const {
        return std::string(m_text).replace(m_text.find(before), before.size(), after);
    }

private slots:
    void initTestCase() {
        save(modelOf({{"model.embed.weight", ramp({5, 8}, 3)},
                      {"model.layers.0.norm.weight", ramp({8}, 2)},
                      {"model.layers.0.query.weight", ramp({8, 8}, 4)},
                      {"model.layers.1.norm.weight", ramp({8}, 7)},
                      {"model.layers.1.query.weight", ramp({8, 8}, 5)}},
                     Layout::PyTorch),
             m_folder / "model.safetensors");
    }

    void versionTwoStillOpens() {
        const Runnable result = under(m_text);
        QVERIFY(areClose(lastRow(result), m_logits));
        QVERIFY(result.notes.empty());
        QCOMPARE(result.compiled->types.at("model.layers.1"), "Block");
        QCOMPARE(result.compiled->types.at("model.layers.1.norm"), "RMSNorm");
    }

    void tokenByTokenItGivesTheSame() {
        runtime::Decoder decoder(*under(m_text, R"("scale": 2)", {.decodes = true}).accepted());
        decoder.logitsAfter(std::span(m_ids).first(2), m_progress);
        const std::span<const float> logits = decoder.logitsAfter(m_ids, m_progress);
        QVERIFY(areClose({logits.begin(), logits.end()}, m_logits));
    }

    void theTaskPicksTheOutput() {
        const Runnable result = under(m_text, R"("architectures": ["BigramModel"])");
        QCOMPARE(result.accepted()->graph->outputs.front().name, "last_hidden_state");
        QVERIFY(!result.compiled->canDecode);
    }

    void aDroppedLayerIsAsIfTheLoopSkippedIt() {
        const std::vector<double> dropped = lastRow(under(m_text, R"("scale": 2)", {.ablations = {{1}}}));
        QCOMPARE(dropped, lastRow(under(with("layers(base.layers, config.num_hidden_layers)", "[base.layers.0]"))));
        QVERIFY(!areClose(dropped, m_logits));
    }

    void aSettingIsRefusedByName_data() {
        QTest::addColumn<QString>("settings");
        QTest::addColumn<QString>("message");
        const auto row = [](const char* settings, const char* message) {
            QTest::newRow(settings) << settings << message;
        };
        row(R"("scale": -1)", "scale = -1");
        row(R"("hidden_act": "xielu", "scale": 1)", "hidden_act");
        row(R"("rope_parameters": {"rope_type": "spiral"})", "spiral");
        row(R"("is_causal": false)", "is_causal = false");
        row(R"("auto_map": {"AutoModel": "own.Model"}, "twist": 3)",
            "Python code of its own, and its config has twist");
        row(R"("num_hidden_layers": 3)", "the config has 3 layers, but the checkpoint has no 'model.layers.2'");
        row(R"("num_attention_heads": 3)", "3 heads");
    }

    void aSettingIsRefusedByName() {
        QFETCH(QString, settings);
        QFETCH(QString, message);
        const Runnable result = under(m_text, settings.toStdString());
        QVERIFY(result.refusal);
        QVERIFY_CONTAINS(result.refusal->message(), message.toStdString());
    }

    void aKeyThatNothingReadsIsSaid() {
        const Runnable result = under(m_text, R"("twist": 3, "training_only": 1, "unused": null)");
        QCOMPARE(result.notes.size(), 1U);
        QVERIFY_CONTAINS(result.notes.front().message, "The config has twist, which");
    }

    void whatCannotGoTokenByTokenIsRefused() {
        const auto refusal = [&](const std::string& text) {
            return under(text, R"("scale": 2)", {.decodes = true}).refusal.value_or(Error()).message();
        };
        QVERIFY_CONTAINS(refusal(with("causal=true", "causal=false")), "does not write text");
        QVERIFY_CONTAINS(refusal(with("return x\n", "return cumsum(x, 1)\n")), "cumsum would see only the newest");
    }

    void aStateCarriesASumFromStepToStep() {
        const std::string text = with("return x\n", "before = state([batch, 1, 8])\n"
                                                    "total = keep(before, before + sum_dim(x, 1))\n"
                                                    "return before + cumsum(x, 1)\n");
        runtime::Decoder decoder(*under(text, R"("scale": 2)", {.decodes = true}).accepted());
        decoder.logitsAfter(std::span(m_ids).first(2), m_progress);
        const std::span<const float> logits = decoder.logitsAfter(m_ids, m_progress);
        QVERIFY(areClose({logits.begin(), logits.end()}, lastRow(under(text))));
    }

    void theSketchBesideAModelTakesItsOwnType() {
        const Snapshot model = modelWith(R"("scale": 2)");
        QVERIFY_CONTAINS(attempt([&] { return architectureFor(*model); }).error().cause, "'bigram' is not known");
        QVERIFY_CONTAINS(draftArchitecture(*model, m_progress).value(), "architecture \"bigram\"  # guess");
        QVERIFY_CONTAINS(under(with("\"bigram\", ", "")).refusal->cause, "which this line does not name");
        m_folder.write("model.sketch", m_text);
        QCOMPARE(nodeAt(withArchitectureTypes(model, m_progress)->tree, "model.layers.0")->typeName, "Block");
    }
};

QTEST_GUILESS_MAIN(HubSketchTest)
#include "hub_sketch_test.moc"
